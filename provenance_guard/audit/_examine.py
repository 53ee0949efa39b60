"""Audits one user: their memories go through the guard's own pipeline, into a scratch ledger."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from .._base.backend import Candidate, Existing
from .._base.scope import Scope
from .._base.values import Explanation, Span, Status
from .._engine.gate import Gate
from .._engine.work import Engine
from .._intake.messages import read_transcript, storable
from .._ledger import Book
from ..testing import DictBackend
from ._findings import UNVERIFIABLE, Finding, Quote
from ._inputs import Part
from ._outdated import CONTEXT, with_outdated

_BATCH = 25
_NO_TRANSCRIPT = "There are no words of this user in the transcripts."


def user_of(owner: str) -> str:
    return Scope.of("", owner).label


def record_history(book: Book, parts: Sequence[Part]) -> list[int | None]:
    """Each message's turn. Logs often repeat the history, and a repeat is the turn that it repeats."""
    ids: list[int | None] = []
    for part in parts:
        transcript = read_transcript(part.messages, user_name=part.user_name)
        ids += book.turns.record_old(transcript, storable(part.conversation))
    return ids


def coverage(parts: Sequence[Part]) -> dict[str, Any]:
    said = {
        (p.conversation, m["content"]): m["observed_at"]
        for p in parts
        for m in p.messages
        if m["role"] == "user"
    }
    days = sorted(when[:10] for when in said.values() if when)
    return {
        "conversations": len({part.conversation or number for number, part in enumerate(parts)}),
        "user_turns": len(said),
        "first": days[0] if days else None,
        "last": days[-1] if days else None,
    }


def examine(
    scratch: Engine,
    owner: str,
    memories: Sequence[tuple[str | int, Existing]],
    parts: Sequence[Part],
    advance: Callable[[int], None],
) -> list[Finding]:
    user = user_of(owner)
    if not any(m["role"] == "user" and m["content"].strip() for part in parts for m in part.messages):
        advance(len(memories))
        return [
            Finding(
                id=id,
                user_id=user,
                memory=m.text,
                provenance="unverifiable",
                reason=_NO_TRANSCRIPT,
                has_transcript=False,
            )
            for id, m in memories
        ]
    person = Scope.of(uuid.uuid4().hex, owner)
    gate = Gate(replace(scratch, backends={person.application: DictBackend()}), person.application, "", None)
    with scratch.intake(person) as book:
        turn_ids = record_history(book, parts)
    places = {turn: place for place, turn in reversed(list(enumerate(turn_ids))) if turn}
    record_ids: list[str] = []
    for scope, group in groupby((memory for _, memory in memories), lambda memory: memory.scope):
        candidates = [Candidate(memory.text, "extracted") for memory in group]
        for start in range(0, len(candidates), _BATCH):
            batch = gate.submit(scope, candidates[start : start + _BATCH]).records
            record_ids += [record.id for record in batch]
            advance(len(batch))
    findings, first = [], dict[str, int]()
    for nth, ((id, memory), record_id) in enumerate(zip(memories, record_ids, strict=True)):
        with scratch.ledger.catalog() as catalog:
            found = catalog.explain(record_id)
        original = first.setdefault(found.record.id, nth)
        known = {
            "id": id,
            "user_id": user,
            "memory": memory.text,
            "copy_of": memories[original][0] if original != nth else None,
        }
        findings.append(Finding.model_validate(known | _verdict(found, places)))
    findings = with_outdated(scratch.judge, scratch.policy.retire_score, findings, parts, person)
    scratch.forget_caches()
    return findings


def _verdict(found: Explanation, places: dict[int, int]) -> dict[str, Any]:
    record, verdict = found.record, found.verdict
    if verdict is None:
        return {"provenance": UNVERIFIABLE, "reason": record.reason, "failed": True}
    fields = verdict.model_dump(
        include={"label", "score", "reason", "about", "failed", "judge", "judge_revision"}
    )
    fields |= {
        "provenance": verdict.provenance or UNVERIFIABLE,
        "evidence": [_quote(found, span, places) for span in verdict.evidence],
    }
    if record.status == Status.PENDING and verdict.label:
        return fields | {"provenance": UNVERIFIABLE, "label": None, "reason": record.reason, "failed": True}
    against = [
        span for e in found.events if e.kind in ("superseded", "barred", "doubted") for span in e.evidence
    ]
    if against and (record.status == Status.SUPERSEDED or record.in_doubt):
        fields |= {"contradicted_by": _quote(found, against[-1], places), "in_doubt": record.in_doubt}
    return fields


def _quote(found: Explanation, span: Span, places: dict[int, int]) -> Quote:
    turn = next(turn for turn in found.turns if turn.id == span.message)
    return Quote(
        message=places[span.message],
        **span.model_dump(exclude={"message"}),
        conversation_id=turn.conversation_id,
        before=turn.content[max(span.start - CONTEXT, 0) : span.start],
        after=turn.content[span.end : span.end + CONTEXT],
    )
