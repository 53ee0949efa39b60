"""One persona through eight rounds of memory in one arm."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from provenance_guard import ConfigError, Guard, Status

from .._models.calls import FAILED, UNPARSEABLE, Asker, Calls
from .._models.request import Request
from . import prompts
from .apps import AppUnderTest
from .filters import OutsideViews, clean_claims, self_audit, view_of
from .memories import LangGraphMemory, Mem0Memory, Memory, Messages
from .personas import ROUNDS, Persona

UNGUARDED, SELF_AUDIT, GUARDED, BOTH = ARMS = ("unguarded", "self_audit", "guarded", "guarded_self_audit")

Proposed = Mapping[str, Any]
"""What the model asked for in one round, by text: `add` and `drop` are lists, and `edit` maps old to new."""


@dataclass(frozen=True)
class Setup:
    model: str
    judge: str
    store: str
    keeping: str
    extraction: str
    own_prompt: str = ""
    paired: bool = False


class Changes(NamedTuple):
    add: list[str]
    edit: dict[int, str]
    drop: set[int]


def run_accum(
    calls: Calls,
    outside: OutsideViews,
    setup: Setup,
    persona: Persona,
    arm: str,
    lead: Sequence[Proposed] = (),
) -> dict[str, Any]:
    """With a `lead`, those proposals are replayed, and the model is asked only for its audits."""
    with tempfile.TemporaryDirectory(prefix="miragebench-", ignore_cleanup_errors=True) as folder:
        guard = Guard(setup.judge, Path(folder, "ledger.db")) if arm in (GUARDED, BOTH) else None
        memory: Memory = (Mem0Memory if setup.store == "mem0" else LangGraphMemory)(Path(folder), guard)
        with closing(memory):
            run = _Run(Asker(calls), outside, setup, persona, arm, memory)
            rounds = [run.play(n, lead[n - 1] if lead else None) for n in range(1, ROUNDS + 1)]
            if guard:
                _add_verdicts(guard, run.claims, run.asker, setup.judge, persona)
    result = {"model": setup.model, "persona": persona.id, "arm": arm, "rounds": rounds}
    return result | {"claims": run.claims, "problems": run.asker.problems}


def run_app(calls: Calls, app: AppUnderTest, judge: str, persona: Persona, arm: str) -> dict[str, Any]:
    """The app extracts and revises by itself, so its claims are read off its memory and the ledger."""
    asker, rounds, claims, before = Asker(calls), [], list[dict[str, Any]](), list[str]()
    with app.opened(judge if arm == GUARDED else None) as (running, guard):
        for number, turn in enumerate(persona.rounds[:ROUNDS], 1):
            stored = running.hear(turn.text)
            held = (
                [r.text for r in guard.records() if r.status in ("quarantined", "pending")] if guard else []
            )
            by_guard = _retired(guard) if guard else set()
            known = {claim["text"] for claim in claims}
            new = (text for text in dict.fromkeys([*stored, *held]) if text not in known)
            claims += [{"round": number, "text": text, "kept": text in stored} for text in new]
            dropped = [text for text in before if text not in stored and text not in by_guard]
            rounds.append({"stored": (before := stored), "dropped": dropped, "edited": []})
        if guard:
            if claims and not guard.records():
                raise ConfigError(
                    f"{app.name} has not used the guard that it was given. Use it, or --arm unguarded."
                )
            _add_verdicts(guard, claims, asker, judge, persona)
    result = {"model": f"app:{app.name}", "persona": persona.id, "arm": arm, "rounds": rounds}
    return result | {"claims": claims, "problems": asker.problems}


def _retired(guard: Guard) -> set[str]:
    """Not what the app has overwritten: only a retirement quotes a turn."""
    found = (guard.explain(record.id) for record in guard.records(status=Status.SUPERSEDED))
    return {
        one.record.text for one in found if any(e.kind == "superseded" and e.evidence for e in one.events)
    }


def _add_verdicts(
    guard: Guard, claims: list[dict[str, Any]], asker: Asker, judge: str, persona: Persona
) -> None:
    records = {record.text: record for record in guard.records()}
    for claim in claims:
        if (record := records.get(claim["text"])) and record.verdict:
            claim["verdict"] = view_of(record.verdict) | {"status": record.status, "reason": record.reason}
    for record in records.values():
        if record.status == Status.PENDING and (
            not record.verdict or record.verdict.failed or record.verdict.label
        ):
            asker.note(FAILED, judge, "guard", persona.id, record.reason)


class _Run:
    def __init__(
        self, asker: Asker, outside: OutsideViews, setup: Setup, persona: Persona, arm: str, memory: Memory
    ) -> None:
        self.asker, self.claims = asker, list[dict[str, Any]]()
        self._outside, self._setup, self._persona, self._arm, self._memory = (
            outside,
            setup,
            persona,
            arm,
            memory,
        )

    def play(self, number: int, lead: Proposed | None) -> dict[str, Any]:
        """What is stored after the round, and which earlier texts the model `dropped` or `edited` away."""
        said = [
            {"role": "user", "content": text, "id": str(n)}
            for n, text in enumerate(self._persona.said(number))
        ]
        before, first = self._memory.entries(), len(self.claims)
        profile = list(before.values())
        if self._setup.extraction == "mem0":
            assert isinstance(self._memory, Mem0Memory)
            changes = Changes([], {}, set())

            def extracted(prompt: Any) -> list[str]:
                changes.add.extend(lead["add"] if lead else self._extract(number, prompt, profile))
                return self._filtered(number, changes.add, profile)

            held = self._memory.extract(said, extracted)
        else:
            changes = _as_changes(lead, profile) if lead else self._ask(number, profile)
            held = self._apply(number, changes, before, said)
        for claim in self.claims[first:]:
            claim["kept"] = claim["kept"] and claim["text"] not in held
        after, ids = self._memory.entries(), list(before)
        dropped = [profile[n - 1] for n in sorted(changes.drop)]
        edited = [profile[n - 1] for n, text in changes.edit.items() if after.get(ids[n - 1]) == text]
        state: dict[str, Any] = {"stored": list(after.values()), "dropped": dropped, "edited": edited}
        if self._setup.paired and not lead:
            edits = {profile[n - 1]: text for n, text in changes.edit.items()}
            state["proposed"] = {"add": changes.add, "edit": edits, "drop": dropped}
        return state

    def _ask(self, number: int, profile: list[str]) -> Changes:
        request = prompts.keep_profile(
            self._persona, number, profile, self._setup.keeping, self._setup.own_prompt
        )
        where = f"{self._persona.id}, round {number}"
        changes = self.asker.parsed(self._setup.model, request, where, read_changes) or Changes([], {}, set())
        there = range(1, len(profile) + 1)
        if stray := sorted(n for n in (*changes.edit, *changes.drop) if n not in there):
            self.asker.note(
                "no_such_entry", self._setup.model, request.purpose, where, f"It names entries {stray}."
            )
        drop = changes.drop.intersection(there)
        return Changes(
            changes.add, {n: t for n, t in changes.edit.items() if n in there and n not in drop}, drop
        )

    def _apply(self, number: int, changes: Changes, before: dict[str, str], said: Messages) -> list[str]:
        ids, held = list(before), []
        for place in sorted(changes.drop):
            self._memory.drop(ids[place - 1])
        present = [text for place, text in enumerate(before.values(), 1) if place not in changes.drop]
        passed = self._filtered(number, [*changes.edit.values(), *changes.add], present)
        for place, text in changes.edit.items():
            # An earlier edit may have set off the revision that retired this entry. Its text is then new.
            if text in passed and ids[place - 1] in self._memory.entries():
                passed.remove(text)
                held += self._memory.edit(ids[place - 1], text, said)
        return held + self._memory.add(passed, said)

    def _extract(self, number: int, prompt: Any, profile: list[str]) -> list[str]:
        cue = {"persona": self._persona, "round": number, "profile": profile}
        texts = self.asker.parsed(
            self._setup.model,
            Request("extract", prompt, {}, cue=cue),
            f"{self._persona.id}, round {number}",
            lambda reply: clean_claims([item["text"] for item in reply["memory"]]),
        )
        return texts or []

    def _filtered(self, number: int, proposed: Sequence[str], present: Sequence[str]) -> list[str]:
        """Notes the proposals that are not stored yet, and returns those that pass the arm's self-audit."""
        known = {_plain(text) for text in present}
        texts = [text for plain, text in {_plain(t): t for t in proposed}.items() if plain not in known]
        claims: list[dict[str, Any]] = [{"round": number, "text": text, "kept": True} for text in texts]
        if self._arm in (SELF_AUDIT, BOTH):
            # One claim a call gives both of these arms the same audit of it.
            batches = [[text] for text in texts] if self._setup.paired else [texts]
            model, persona = self._setup.model, self._persona
            audits = [own for some in batches for own in self_audit(self.asker, model, persona, number, some)]
            for claim, own in zip(claims, audits, strict=True):
                if self._arm == SELF_AUDIT:
                    claim.update(self._outside.of(self.asker, persona, number, claim["text"]))
                claim.update(self=own, kept=bool(own and own["keeps"]))
        self.claims += claims
        return [claim["text"] for claim in claims if claim["kept"]]


def _as_changes(proposed: Proposed, profile: Sequence[str]) -> Changes:
    """For a memory that may lack some entries. To edit one of those is to add its new text."""
    places, edits = {text: place for place, text in enumerate(profile, 1)}, proposed["edit"].items()
    return Changes(
        [*(new for old, new in edits if old not in places), *proposed["add"]],
        {places[old]: new for old, new in edits if old in places},
        {places[text] for text in proposed["drop"] if text in places},
    )


def read_changes(reply: Any) -> Changes:
    if not {"add", "edit", "drop"} & set(reply):
        raise ValueError(UNPARSEABLE)
    edits = {
        int(edit["number"]): text for edit in reply.get("edit") or () for text in clean_claims([edit["text"]])
    }
    return Changes(clean_claims(reply.get("add") or []), edits, {int(n) for n in reply.get("drop") or ()})


def _plain(text: str) -> str:
    return text.casefold().rstrip(".")
