"""Taking a person's words out of the ledger: all of them, one conversation, or what is old."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, delete, select

from .._base.reasons import Why
from .._base.values import CLOSED, Closure, Status
from . import views
from .records import Records
from .tables import AliasRow, ErasureRow, EventRow, JobRow, RecordRow, TurnRow, VerdictRow, chunks, of_person
from .turns import Turns


def expirable(before: datetime) -> list[Any]:
    return [TurnRow.recorded_at < before, TurnRow.content != ""]


class Privacy:
    def __init__(self, session: Session, turns: Turns, records: Records) -> None:
        self._session, self._turns, self._records, self._person = session, turns, records, turns.person

    def erase(self) -> tuple[int, int]:
        """Deletes everything, and queues the store's part. Returns the numbers of turns and records."""
        session, person = self._session, self._person
        ids = select(RecordRow.id).where(*of_person(RecordRow, person))
        erasure = self._erasure() or ErasureRow(store=person.application, owner=person.owner, store_ids=[])
        once_stored = session.exec(select(AliasRow.alias).where(col(AliasRow.record_id).in_(ids)))
        # A write may have reached the store just before a crash, under the id that it was addressed to.
        addressed = (row.store_id for row in self._records.all(to_sync=True) if row.store_id)
        erasure.store_ids = sorted({*erasure.store_ids, *once_stored, *addressed})
        session.add(erasure)
        views.delete_history(session, ids)
        turns, records, _ = (
            session.exec(delete(t).where(*of_person(t, person))).rowcount
            for t in (TurnRow, RecordRow, JobRow)
        )
        session.commit()
        return turns, records

    def to_erase(self) -> list[str] | None:
        """If the store has yet to erase the person, the ids that their records had there."""
        if (erasure := self._erasure()) is None:
            return None
        # An id that was once this person's may be another's now.
        held = select(RecordRow.store_id).where(RecordRow.store == erasure.store, col(RecordRow.in_store))
        queries = (held.where(col(RecordRow.store_id).in_(ids)) for ids in chunks(erasure.store_ids))
        return sorted(set(erasure.store_ids).difference(*(self._session.exec(query) for query in queries)))

    def erased(self) -> None:
        self._session.exec(delete(ErasureRow).where(*of_person(ErasureRow, self._person)))
        self._session.commit()

    def forget(self, conversation: str) -> list[RecordRow]:
        """Blanks a conversation and every quote of it. Returns the records that rested only on it."""
        turns = self._turns_where(TurnRow.conversation == conversation)
        gone, withdrawn = {turn.id for turn in turns}, []
        for row in self._records.all() if gone else ():
            verdict = self._records.verdict(row)
            quoted = {span.message for span in verdict.evidence} if verdict and verdict.supported else set()
            self._unquote(row, gone)
            if quoted and quoted <= gone:
                if row.status not in CLOSED:
                    self._records.close(row, Closure.DELETION, Why.FORGOTTEN())
                    withdrawn.append(row)
                # With no quote it has no tag, so a restore sends it back to the judge.
                row.verdict_id, row.restores_to, row.closed_by = None, Status.PENDING, "forgotten"
            elif quoted & gone:
                row.to_sync = row.to_sync or row.in_store  # the store may show one of those quotes
        _blank(turns)
        return withdrawn

    def expire(self, before: datetime) -> int:
        """Blanks the older turns that no record quotes. A quoted answer keeps its question."""
        quoted = {
            span["message"]
            for row in self._records.all()
            for cited in self._quoting(row)
            for evidence in (cited.evidence, *(part["evidence"] for part in getattr(cited, "parts", ())))
            for span in evidence
        }
        answered = {turn.parent_id for turn in self._turns.by_id(quoted)}
        old = (turn for turn in self._turns_where(*expirable(before)) if turn.id not in quoted)
        return _blank([turn for turn in old if turn.role == "user" or turn.id not in answered])

    def _erasure(self) -> ErasureRow | None:
        return self._session.get(ErasureRow, (self._person.application, self._person.owner))

    def _turns_where(self, *conditions: Any) -> Sequence[TurnRow]:
        return self._session.exec(select(TurnRow).where(*of_person(TurnRow, self._person), *conditions)).all()

    def _quoting(self, row: RecordRow) -> Iterator[VerdictRow | EventRow]:
        yield from self._session.exec(select(VerdictRow).where(VerdictRow.record_id == row.id)).all()
        yield from self._records.events(row)

    def _unquote(self, row: RecordRow, gone: set[int]) -> None:
        for cited in self._quoting(row):
            if isinstance(cited, VerdictRow) and any(
                s["message"] in gone for p in cited.parts for s in p["evidence"]
            ):
                cited.parts = []
            left = [span for span in cited.evidence if span["message"] not in gone]
            if left != cited.evidence:
                # A reason may repeat the quote.
                if row.reason == cited.reason:
                    row.reason = str((Why.SAID_ELSEWHERE if left else Why.FORGOTTEN)())
                cited.evidence, cited.reason = left, str(Why.QUOTE_FORGOTTEN())
                if isinstance(cited, VerdictRow) and not left:
                    cited.label, cited.basis = None, ""


def _blank(turns: Sequence[TurnRow]) -> int:
    for turn in turns:
        turn.content, turn.recalled, turn.user_name, turn.vectors, turn.to_revise = "", [], None, b"", False
    return len(turns)
