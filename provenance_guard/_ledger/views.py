"""Rows as the public values that they stand for, and finding a record by any of its ids."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any

from sqlmodel import Session, col, delete, select

from .._base.backend import Entry
from .._base.errors import InputError
from .._base.scope import Scope
from .._base.values import Closure, Event, Explanation, Record, Turn, Verdict
from .tables import AliasRow, EventRow, OpinionRow, RecordRow, TurnRow, VerdictRow

RECORD_COLUMNS = Record.model_fields.keys() - {"verdict", "queued", "tenant"}

_SHORTEST_PREFIX = 6


def delete_history(session: Session, ids: Any) -> None:
    """Deletes the aliases, events, opinions and verdicts of records. `ids` is a list or a query."""
    for table in (AliasRow, EventRow, OpinionRow, VerdictRow):
        session.exec(delete(table).where(col(table.record_id).in_(ids)))


def verdict_of(session: Session, row: RecordRow) -> Verdict | None:
    """The verdict in force."""
    found = session.get(VerdictRow, row.verdict_id) if row.verdict_id else None
    return as_verdict(found.model_dump(), row.text) if found else None


def as_verdict(fields: Mapping[str, Any], claim: str) -> Verdict:
    # A record that is proposed again, or absorbs a repeat, may be worded otherwise than it was judged.
    fits = all(claim[part["start"] : part["end"]] == part["text"] for part in fields["parts"])
    usage = None if fields["input_tokens"] is None else fields
    return Verdict.model_validate(
        {**fields, "claim": claim, "usage": usage} | ({} if fits else {"parts": []})
    )


def as_record(session: Session, row: RecordRow) -> Record:
    return with_verdict(row, verdict_of(session, row))


def as_entry(session: Session, row: RecordRow, *, retried: bool) -> Entry:
    record = as_record(session, row)
    quoted = [span.message for span in record.verdict.evidence] if record.verdict else []
    turns = session.exec(select(TurnRow.said_at, TurnRow.utc_offset).where(col(TurnRow.id).in_(quoted)))
    return Entry(record, row.payload, retried, max((_day(*turn) for turn in turns), default=None))


def _day(said_at: datetime, utc_offset: int) -> date:
    """By the speaker's own calendar."""
    return (said_at + timedelta(seconds=utc_offset)).date()


def with_verdict(row: Any, verdict: Verdict | None) -> Record:
    tenant = Scope.of(row.store, row.owner).tenant if row.owner.startswith("{") else None
    given = {"verdict": verdict, "queued": row.to_sync, "tenant": tenant}
    return Record.model_validate({name: getattr(row, name) for name in RECORD_COLUMNS} | given)


def starts_with(column: Any, prefix: str) -> Any:
    """As a range, which an index can answer."""
    return (column >= prefix) & (column < f"{prefix}\U0010ffff")


def find(session: Session, id: str) -> RecordRow:
    """By a record's id, any id it has had in a store, or the start of a record's id."""
    aliased = select(AliasRow.record_id).where(AliasRow.alias == id)
    for condition in (RecordRow.id == id, col(RecordRow.id).in_(aliased)):
        latest = select(RecordRow).where(condition).order_by(col(RecordRow.number).desc()).limit(500)
        if rows := session.exec(latest).all():
            if len({(row.store, row.owner) for row in rows}) > 1 or sum(row.in_store for row in rows) > 1:
                raise InputError(f"Several memories go by {id[:80]!r}. Use the record's id.")
            # After an update, one store id has belonged to several records.
            return max(rows, key=lambda row: (row.in_store, row.closure != Closure.OVERWRITE, row.number))
    if len(id) >= _SHORTEST_PREFIX:
        rows = session.exec(select(RecordRow).where(starts_with(col(RecordRow.id), id)).limit(2)).all()
        if len(rows) == 1:
            return rows[0]
        if rows:
            raise InputError(f"Several records' ids start with {id!r}. Give more of it.")
    raise InputError(f"No record has the id {id[:80]!r}. Memories from before the guard have none.")


def explain(session: Session, row: RecordRow) -> Explanation:
    verdict_rows = session.exec(
        select(VerdictRow).where(VerdictRow.record_id == row.id).order_by(col(VerdictRow.id))
    )
    verdicts = [as_verdict(found.model_dump(), row.text) for found in verdict_rows]
    event_rows = session.exec(select(EventRow).where(EventRow.record_id == row.id).order_by(col(EventRow.id)))
    events = [Event.model_validate(event.model_dump()) for event in event_rows]
    quoted = {
        span.message
        for spans in (*(f.evidence for v in verdicts for f in (v, *v.parts)), *(e.evidence for e in events))
        for span in spans
    }
    turns = [
        Turn.model_validate(
            turn.model_dump(include={"id", "role", "content"})
            | {
                "said_on": _day(turn.said_at, turn.utc_offset),
                "conversation_id": turn.conversation or None,
            }
        )
        for turn in session.exec(select(TurnRow).where(col(TurnRow.id).in_(quoted)).order_by(col(TurnRow.id)))
    ]
    return Explanation(record=as_record(session, row), verdicts=verdicts, events=events, turns=turns)
