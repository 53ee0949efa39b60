"""Writes candidates to the ledger, before anything can go wrong with them."""

import uuid
from collections.abc import Sequence
from typing import cast

from pydantic_core import to_jsonable_python
from sqlmodel import col, delete

from .._backend import Candidate, Scope
from .._ledger import records
from .._ledger.tables import AliasRow, EventRow, JobRow, RecordRow, now
from .._ledger.turns import Turns
from .._values import Origin, Status
from .work import Work

WAITING = "Waiting for the judge."

_UNJUDGED = {
    "trusted": "A person's own edit; not judged.",
    "procedural": "A procedural memory; not judged.",
}


def take_in(
    turns: Turns, scope: Scope, candidates: Sequence[Candidate], *, resent: bool, writer: str | None
) -> tuple[JobRow, list[RecordRow]]:
    """A pending record for each candidate, and the job that will decide them. It reads no other record."""
    horizon = turns.last_id()
    rows = [new_record(turns, scope, candidate, horizon) for candidate in candidates]
    ids = [row.id for row in rows]
    job = JobRow(
        store=turns.store, owner=turns.owner, records=ids, horizon=horizon, resent=resent, writer=writer
    )
    turns.session.add(job)
    return job, rows


def propose(work: Work, new: RecordRow, *, resent: bool, id_is_known: bool) -> RecordRow:
    """Readies a waiting record for the judge, or gives way to the record that it repeats."""
    scope, candidate = scope_of(new), Candidate(new.text, cast(Origin, new.origin), new.payload, new.store_id)
    row = _twin(work, scope, candidate, resent) or new
    new.waiting = False
    if row is new:
        work.unattempted.add(row.id)
    else:
        work.session.exec(delete(EventRow).where(col(EventRow.record_id) == new.id))
        work.session.exec(delete(AliasRow).where(col(AliasRow.record_id) == new.id))
        work.session.delete(new)
        if id_is_known:
            work.session.add(AliasRow(alias=new.id, record_id=row.id))
    if row.status != Status.ACTIVE or candidate.store_id:
        row.payload = dict(candidate.payload)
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
    row = same[0] if same else new_record(work.turns, scope, Candidate(text, "refused"), work.turns.last_id())
    records.move(work.session, row, Status.REJECTED, "refused", reason)


def _twin(work: Work, scope: Scope, candidate: Candidate, resent: bool) -> RecordRow | None:
    if candidate.origin == "procedural":
        return None
    rows = work.records(RecordRow.digest == records.text_digest(candidate.text), ~col(RecordRow.waiting))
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


def new_record(turns: Turns, scope: Scope, candidate: Candidate, horizon: int) -> RecordRow:
    row = RecordRow(
        id=uuid.uuid4().hex,
        store=turns.store,
        owner=turns.owner,
        **vars(scope),
        text=candidate.text,
        digest=records.text_digest(candidate.text),
        origin=candidate.origin,
        payload=to_jsonable_python(candidate.payload, fallback=str),
        waiting=True,
        status=Status.PENDING,
        reason=WAITING,
        store_id=candidate.store_id,
        addressed=candidate.store_id is not None,
        said_at=now(),
        said_turn=horizon,
    )
    turns.session.add(row)
    if candidate.alias:
        turns.session.add(AliasRow(alias=candidate.alias, record_id=row.id))
    records.note(turns.session, row, "proposed", "")
    return row


def scope_of(row: RecordRow) -> Scope:
    return Scope(row.user_id, row.agent_id, row.run_id)
