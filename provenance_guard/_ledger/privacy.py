"""Taking a person's words out of the ledger: all of them, one conversation, or what is old."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, delete, select

from .._base.reasons import Why
from .._base.scope import Scope
from .._base.values import CLOSED, Closure, Status
from . import views
from .records import Records
from .tables import (
    AliasRow,
    ErasureRow,
    EventRow,
    JobRow,
    RecordRow,
    ReplyRow,
    TurnRow,
    VerdictRow,
    chunks,
    of_person,
)
from .turns import Turns


def expirable(before: datetime) -> list[Any]:
    return [TurnRow.recorded_at < before, TurnRow.content != ""]


class Privacy:
    def __init__(self, session: Session, turns: Turns, records: Records) -> None:
        self._session, self._turns, self._records, self._person = session, turns, records, turns.person

    def erase(self, *, whole: bool = True, keep_digests: bool = False) -> tuple[int, int]:
        """Deletes everything, and queues the store's part. Returns the numbers of turns and records.

        With `keep_digests`, blank turns stay, by which history is recognised if it is resent.
        """
        session, person = self._session, self._person
        ids = select(RecordRow.id).where(*of_person(RecordRow, person))
        # A write may have reached the store just before a crash, under the id that it was addressed to.
        addressed = [row.store_id for row in self._records.all(to_sync=True) if row.store_id]
        self._queue([*self._aliases(ids), *addressed], whole=whole)
        views.delete_history(session, ids)
        records, *_ = (
            session.exec(delete(t).where(*of_person(t, person))).rowcount
            for t in (RecordRow, JobRow, ReplyRow)
        )
        if keep_digests:
            turns = _blank(self._turns_where())
        else:
            turns = session.exec(delete(TurnRow).where(*of_person(TurnRow, person))).rowcount
        session.commit()
        return turns, records

    def conversations(self) -> list[str]:
        named = select(TurnRow.conversation).where(
            *of_person(TurnRow, self._person), TurnRow.conversation != ""
        )
        return list(self._session.exec(named.distinct()))

    def digests(self) -> set[tuple[str, str]]:
        columns = select(TurnRow.conversation, TurnRow.digest)
        return set(self._session.exec(columns.where(*of_person(TurnRow, self._person))))

    def to_erase(self) -> list[tuple[ErasureRow, list[str]]]:
        """What the store has yet to erase of this person, each with the ids that records had there."""
        person = self._person
        wider = {person.owner, *(Scope(**{name: id}).owner for name, id in person.ids.items())}
        queued = select(ErasureRow).where(
            ErasureRow.store == person.application, col(ErasureRow.owner).in_(wider)
        )
        rows = self._session.exec(queued).all()
        return [(row, self._unused(row.store_ids)) for row in rows if Scope.of("", row.owner).covers(person)]

    def erased(self, row: ErasureRow) -> None:
        self._session.exec(delete(ErasureRow).where(*of_person(ErasureRow, Scope.of(row.store, row.owner))))
        self._session.commit()

    def forget(self, conversation: str) -> list[RecordRow]:
        """Blanks a conversation and every quote of it. Returns the records that rested only on it."""
        return self._forget(self._turns_where(TurnRow.conversation == conversation))

    def forget_copies(self, digests: Collection[tuple[str, str]]) -> list[RecordRow]:
        """The same, for the turns that are among another scope's `digests`."""
        return self._forget([t for t in self._turns_where() if (t.conversation, t.digest) in digests])

    def _forget(self, turns: Sequence[TurnRow]) -> list[RecordRow]:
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
                row.verdict_id, row.tag, row.restores_to, row.closed_by = (
                    None,
                    "",
                    Status.PENDING,
                    "forgotten",
                )
            elif quoted & gone:
                row.to_sync = row.to_sync or row.in_store  # the store may show one of those quotes
        if _blank(turns):
            self._queue(self._aliases([row.id for row in withdrawn]), whole=False)
        return withdrawn

    def expire(self, before: datetime) -> int:
        """Blanks the older turns that no record quotes."""
        return self._blank_unquoted(self._turns_where(*expirable(before)))

    def drop(self, rows: Sequence[RecordRow]) -> None:
        """Deletes records, with the turns that only they quote."""
        quoted = self._quoted_by(rows)
        for row in rows:
            self._records.discard(row)
        turns = self._turns.by_id(quoted)
        asked = self._turns.by_id({turn.parent_id for turn in turns if turn.parent_id})
        self._blank_unquoted([*turns, *(turn for turn in asked if turn.role == "assistant")])

    def _blank_unquoted(self, turns: Sequence[TurnRow]) -> int:
        """A quoted answer keeps its question."""
        quoted = self._quoted_by(self._records.all())
        answered = {turn.parent_id for turn in self._turns.by_id(quoted)}
        if count := _blank(
            [t for t in turns if t.id not in quoted and (t.role == "user" or t.id not in answered)]
        ):
            self._queue([], whole=False)
        return count

    def _quoted_by(self, rows: Sequence[RecordRow]) -> set[int]:
        return {
            span["message"]
            for row in rows
            for cited in self._quoting(row)
            for evidence in (cited.evidence, *(part["evidence"] for part in getattr(cited, "parts", ())))
            for span in evidence
        }

    def _aliases(self, ids: Any) -> Sequence[str]:
        return self._session.exec(select(AliasRow.alias).where(col(AliasRow.record_id).in_(ids))).all()

    def _queue(self, store_ids: Sequence[str], *, whole: bool) -> None:
        store, owner = self._person.application, self._person.owner
        row = self._session.get(ErasureRow, (store, owner))
        row = row or ErasureRow(store=store, owner=owner, store_ids=[], whole=False)
        row.store_ids, row.whole = sorted({*row.store_ids, *store_ids}), row.whole or whole
        self._session.add(row)

    def _unused(self, store_ids: Sequence[str]) -> list[str]:
        """An id that was once this person's may be another's now."""
        active = RecordRow.store == self._person.application, RecordRow.status == Status.ACTIVE
        held = select(RecordRow.store_id).where(*active, col(RecordRow.in_store))
        queries = (held.where(col(RecordRow.store_id).in_(ids)) for ids in chunks(store_ids))
        return sorted(set(store_ids).difference(*(self._session.exec(query) for query in queries)))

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
