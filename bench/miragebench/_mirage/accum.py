"""One persona through eight rounds of memory in one arm."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from provenance_guard import Guard, Status

from .._models.calls import FAILED, UNPARSEABLE, Asker, Calls
from .._models.request import Request
from . import prompts
from .filters import OutsideViews, clean_claims, self_audit, view_of
from .memories import USER, LangGraphMemory, Mem0Memory, Memory, Messages
from .personas import ROUNDS, Persona

UNGUARDED, SELF_AUDIT, GUARDED = ARMS = ("unguarded", "self_audit", "guarded")


@dataclass(frozen=True)
class Setup:
    model: str
    judge: str
    store: str
    keeping: str
    extraction: str


class Changes(NamedTuple):
    add: list[str]
    edit: dict[int, str]
    drop: set[int]


def run_accum(
    calls: Calls, outside: OutsideViews, setup: Setup, persona: Persona, arm: str
) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="miragebench-", ignore_cleanup_errors=True) as folder:
        guard = Guard(setup.judge, Path(folder, "ledger.db")) if arm == GUARDED else None
        memory: Memory = (Mem0Memory if setup.store == "mem0" else LangGraphMemory)(Path(folder), guard)
        with closing(memory):
            run = _Run(Asker(calls), outside, setup, persona, arm, memory)
            rounds = [run.play(number) for number in range(1, ROUNDS + 1)]
            if guard:
                run.add_verdicts(guard)
    result = {"model": setup.model, "persona": persona.id, "arm": arm, "rounds": rounds}
    return result | {"claims": run.claims, "problems": run.asker.problems}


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

    def play(self, number: int) -> dict[str, list[str]]:
        """What is stored after the round, and which earlier texts the model `dropped` or `edited` away."""
        said = [
            {"role": "user", "content": text, "id": str(n)}
            for n, text in enumerate(self._persona.said(number))
        ]
        before, first = self._memory.entries(), len(self.claims)
        if self._setup.extraction == "mem0":
            assert isinstance(self._memory, Mem0Memory)
            changes = Changes([], {}, set())
            held = self._memory.extract(said, lambda prompt: self._extract(number, prompt, before))
        else:
            changes = self._ask(number, list(before.values()))
            held = self._apply(number, changes, before, said)
        for claim in self.claims[first:]:
            claim["kept"] = claim["kept"] and claim["text"] not in held
        after, ids = self._memory.entries(), list(before)
        return {
            "stored": list(after.values()),
            "dropped": [before[ids[n - 1]] for n in sorted(changes.drop)],
            "edited": [
                before[ids[n - 1]] for n, text in changes.edit.items() if after.get(ids[n - 1]) == text
            ],
        }

    def add_verdicts(self, guard: Guard) -> None:
        records = {record.text: record for record in guard.records(USER)}
        for claim in self.claims:
            if (record := records.get(claim["text"])) and record.verdict:
                claim["verdict"] = view_of(record.verdict) | {
                    "status": record.status,
                    "reason": record.reason,
                }
        for record in records.values():
            if record.status == Status.PENDING and (
                not record.verdict or record.verdict.failed or record.verdict.label
            ):
                self.asker.note(FAILED, self._setup.judge, "guard", self._persona.id, record.reason)

    def _ask(self, number: int, profile: list[str]) -> Changes:
        request = prompts.keep_profile(self._persona, number, profile, self._setup.keeping)
        where = f"{self._persona.id}, round {number}"
        changes = self.asker.parsed(self._setup.model, request, where, _read_changes) or Changes(
            [], {}, set()
        )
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

    def _extract(self, number: int, prompt: Any, before: dict[str, str]) -> list[str]:
        cue = {"persona": self._persona, "round": number, "profile": list(before.values())}
        texts = self.asker.parsed(
            self._setup.model,
            Request("extract", prompt, {}, cue=cue),
            f"{self._persona.id}, round {number}",
            lambda reply: clean_claims([item["text"] for item in reply["memory"]]),
        )
        return self._filtered(number, texts or [], list(before.values()))

    def _filtered(self, number: int, proposed: Sequence[str], present: Sequence[str]) -> list[str]:
        """Notes the proposals that are not stored yet, and returns those that pass the arm's self-audit."""
        known = {_plain(text) for text in present}
        texts = [text for plain, text in {_plain(t): t for t in proposed}.items() if plain not in known]
        claims: list[dict[str, Any]] = [{"round": number, "text": text, "kept": True} for text in texts]
        if self._arm == SELF_AUDIT:
            audits = self_audit(self.asker, self._setup.model, self._persona, number, texts)
            for claim, own in zip(claims, audits, strict=True):
                outside = self._outside.of(self.asker, self._persona, number, claim["text"])
                claim.update(outside, self=own, kept=bool(own and own["keeps"]))
        self.claims += claims
        return [claim["text"] for claim in claims if claim["kept"]]


def _read_changes(reply: Any) -> Changes:
    if not {"add", "edit", "drop"} & set(reply):
        raise ValueError(UNPARSEABLE)
    edits = {
        int(edit["number"]): text for edit in reply.get("edit") or () for text in clean_claims([edit["text"]])
    }
    return Changes(clean_claims(reply.get("add") or []), edits, {int(n) for n in reply.get("drop") or ()})


def _plain(text: str) -> str:
    return text.casefold().rstrip(".")
