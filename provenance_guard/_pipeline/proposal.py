"""Writes candidates to the ledger, before anything can go wrong with them."""

import uuid

from pydantic_core import to_jsonable_python

from .._backend import Candidate, Scope
from .._ledger import records
from .._ledger.tables import AliasRow, RecordRow, now
from .._values import Status
from .work import Work

_UNJUDGED = {
    "trusted": "A person's own edit; not judged.",
    "procedural": "A procedural memory; not judged.",
}


def propose(work: Work, scope: Scope, candidate: Candidate, *, resent: bool) -> RecordRow:
    """The candidate's record: a new pending one, or the one that it repeats."""
    row = _twin(work, scope, candidate, resent) or _new(work, scope, candidate)
    if row.status != Status.ACTIVE or candidate.store_id:
        row.payload = to_jsonable_python(candidate.payload, fallback=str)
    if row.status != Status.ACTIVE:
        row.text, row.origin = candidate.text, candidate.origin
    if candidate.origin not in _UNJUDGED:
        row.to_judge, row.failures = True, 0
    elif row.status != Status.ACTIVE:
        row.said_at, row.said_turn, row.verdict_id, row.to_judge = now(), work.turns.last_id(), None, False
        records.move(work.session, row, Status.ACTIVE, candidate.origin, _UNJUDGED[candidate.origin])
        work.admitted.add(row.id)
    # Also for a repeat: the store may have lost the memory without the ledger being told.
    row.to_sync = row.to_sync or row.status == Status.ACTIVE
    return row


def refuse(work: Work, scope: Scope, text: str, reason: str) -> None:
    """Leaves a trace of a write that was too malformed to judge."""
    same = work.records(RecordRow.digest == records.text_digest(text), RecordRow.origin == "refused")
    row = same[0] if same else _new(work, scope, Candidate(text, "refused"))
    records.move(work.session, row, Status.REJECTED, "refused", reason)


def _twin(work: Work, scope: Scope, candidate: Candidate, resent: bool) -> RecordRow | None:
    if candidate.origin == "procedural":
        return None
    rows = work.records(RecordRow.digest == records.text_digest(candidate.text))
    active = [row for row in rows if row.status == Status.ACTIVE]
    inactive = [row for row in reversed(rows) if row.status != Status.ACTIVE]
    if candidate.store_id:
        same = (row for row in active if row.text == candidate.text)
        return next((row for row in (*same, *inactive) if row.store_id == candidate.store_id), None)
    # Where nothing is revised, the store gets the copies that it would get unguarded.
    if work.revises or resent or candidate.origin == "extracted":
        for row in active:
            visible = scope.ids.items() <= scope_of(row).ids.items()
            if visible and (work.revises or row.text == candidate.text):
                return row
    # A candidate of this very call that is worded otherwise is not overwritten.
    reusable = (
        row for row in inactive if not (row.addressed or (row.to_judge and row.text != candidate.text))
    )
    return next((row for row in reusable if scope_of(row) == scope), None)


def _new(work: Work, scope: Scope, candidate: Candidate) -> RecordRow:
    row = RecordRow(
        id=uuid.uuid4().hex,
        store=work.turns.store,
        owner=work.turns.owner,
        **vars(scope),
        text=candidate.text,
        digest=records.text_digest(candidate.text),
        origin=candidate.origin,
        payload={},
        status=Status.PENDING,
        reason="Waiting for the judge.",
        store_id=candidate.store_id,
        addressed=candidate.store_id is not None,
        said_at=now(),
        said_turn=work.turns.last_id(),
    )
    work.session.add(row)
    work.unattempted.add(row.id)
    if candidate.alias:
        work.session.add(AliasRow(alias=candidate.alias, record_id=row.id))
    records.note(work.session, row, "proposed", "")
    return row


def scope_of(row: RecordRow) -> Scope:
    return Scope(row.user_id, row.agent_id, row.run_id)
