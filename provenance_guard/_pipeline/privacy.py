"""Erasing a user, forgetting a conversation, expiring turns, and exporting all that is held."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, delete, select

from .._ledger import records
from .._ledger.tables import AliasRow, Closure, ErasureRow, EventRow, JobRow, RecordRow, TurnRow, VerdictRow
from .._values import Status
from .work import Work

_FORGOTTEN = "The conversation behind it was forgotten."


def stores_of(session: Session, owner: str) -> set[str]:
    tables: Sequence[Any] = TurnRow, RecordRow, ErasureRow
    return {
        store for t in tables for store in session.exec(select(t.store).where(t.owner == owner).distinct())
    }


def erase(work: Work) -> tuple[int, int]:
    """Empties the ledger of one user in one store, and queues the store's part. Returns turns and records."""
    session, store, owner = work.session, work.turns.store, work.turns.owner
    ids = select(RecordRow.id).where(RecordRow.store == store, RecordRow.owner == owner)
    erasure = session.get(ErasureRow, (store, owner)) or ErasureRow(store=store, owner=owner, store_ids=[])
    once_stored = select(AliasRow.alias).where(col(AliasRow.record_id).in_(ids))
    # A write may have reached the store just before a crash, under the id that it was addressed to.
    addressed = (row.store_id for row in work.records(col(RecordRow.to_sync)) if row.store_id)
    erasure.store_ids = sorted({*erasure.store_ids, *session.exec(once_stored), *addressed})
    session.add(erasure)
    records.delete_history(session, ids)
    tables: Sequence[Any] = TurnRow, RecordRow, JobRow
    counts = [session.exec(delete(t).where(t.store == store, t.owner == owner)).rowcount for t in tables]
    session.commit()
    return counts[0], counts[1]


def forget(work: Work, conversation: str) -> list[RecordRow]:
    """Blanks a conversation's turns and every quote of them. Returns the records that rested only on it."""
    turns = work.session.exec(
        select(TurnRow).where(*work.turns.mine[:2], TurnRow.conversation == conversation)
    ).all()
    gone, withdrawn = {turn.id for turn in turns}, []
    for row in work.records() if gone else ():
        verdict = records.verdict_of(work.session, row)
        quoted = {span.message for span in verdict.evidence} if verdict and verdict.supported else set()
        _unquote(work.session, row, gone)
        if quoted and quoted <= gone:
            if row.status not in records.CLOSED:
                records.close(work.session, row, Closure.DELETION, _FORGOTTEN, last_turn=work.turns.last_id())
                withdrawn.append(row)
            # With no quote it has no tag, so a restore sends it back to the judge.
            row.verdict_id, row.restores_to, row.closed_by = None, Status.PENDING, "forgotten"
        elif quoted & gone:
            row.to_sync = row.to_sync or row.in_store  # the store may show one of those quotes
    for turn in turns:
        _blank(turn)
    return withdrawn


def expire(work: Work, before: datetime) -> int:
    """Blanks the turns recorded before a moment that no record quotes. A quoted answer keeps its question."""
    old = *work.turns.mine[:2], *expirable(before)
    turns = work.session.exec(select(TurnRow).where(*old)).all()
    quoted = {
        span["message"]
        for row in work.records()
        for cited in _quoting(work.session, row)
        for evidence in (cited.evidence, *(part["evidence"] for part in getattr(cited, "parts", ())))
        for span in evidence
    }
    answered = {turn.parent_id for turn in work.turns.by_id(quoted)}
    questions = {turn.id for turn in turns if turn.id in answered and turn.role != "user"}
    unquoted = [turn for turn in turns if turn.id not in quoted and turn.id not in questions]
    for turn in unquoted:
        _blank(turn)
    return len(unquoted)


def expirable(before: datetime) -> list[Any]:
    return [TurnRow.recorded_at < before, TurnRow.content != ""]


def export(session: Session, owner: str) -> dict[str, Any]:
    turns = session.exec(select(TurnRow).where(TurnRow.owner == owner).order_by(col(TurnRow.id)))
    rows = session.exec(
        select(RecordRow).where(RecordRow.owner == owner).order_by(col(RecordRow.number))
    ).all()
    shown = {
        "id",
        "store",
        "conversation",
        "message_id",
        "role",
        "content",
        "user_name",
        "said_at",
        "recorded_at",
    }
    return {
        "turns": [turn.model_dump(mode="json", include=shown) for turn in turns],
        "records": [
            {
                **records.explain(session, row).model_dump(mode="json", exclude={"turns"}),
                "payload": row.payload,
            }
            for row in rows
        ],
    }


def _quoting(session: Session, row: RecordRow) -> Iterator[VerdictRow | EventRow]:
    yield from session.exec(select(VerdictRow).where(VerdictRow.record_id == row.id)).all()
    yield from session.exec(select(EventRow).where(EventRow.record_id == row.id)).all()


def _unquote(session: Session, row: RecordRow, gone: set[int]) -> None:
    for cited in _quoting(session, row):
        if isinstance(cited, VerdictRow) and any(
            s["message"] in gone for p in cited.parts for s in p["evidence"]
        ):
            cited.parts = []
        left = [span for span in cited.evidence if span["message"] not in gone]
        if left != cited.evidence:
            # A reason may repeat the quote.
            if row.reason == cited.reason:
                row.reason = _FORGOTTEN if not left else "The user said so in another conversation too."
            cited.evidence, cited.reason = left, "A quote from a forgotten conversation was removed."
            if isinstance(cited, VerdictRow) and not left:
                cited.label, cited.basis = None, ""


def _blank(turn: TurnRow) -> None:
    turn.content, turn.recalled, turn.user_name, turn.vectors, turn.to_revise = "", [], None, b"", False
