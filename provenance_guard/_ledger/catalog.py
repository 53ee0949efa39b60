"""Questions that go across people."""

import json
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy
from sqlmodel import Session, col, func, select

from .._base.backend import Entry
from .._base.scope import Scope
from .._base.values import Closure, Explanation, Record, Status
from . import views
from .privacy import expirable
from .tables import (
    ErasureRow,
    EventRow,
    JobRow,
    RecordRow,
    ReplyRow,
    StoreRow,
    TurnRow,
    VerdictRow,
    is_set,
    now,
    of_person,
)

_EXPORTED = {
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


class Catalog:
    PAGE = 500

    def __init__(self, session: Session) -> None:
        self._session = session
        self._collates = session.get_bind().dialect.name != "sqlite"

    def records(self, owners: Collection[str] | None, after: int, **fields: object) -> dict[int, Record]:
        """A page of them by number. In plain columns, as making objects of the rows costs most of a list."""
        names = *views.RECORD_COLUMNS, "number", "owner", "to_sync", "verdict_id"
        theirs = [] if owners is None else [col(RecordRow.owner).in_(owners)]
        listed = sqlalchemy.select(*(getattr(RecordRow, name) for name in names))
        listed = listed.where(col(RecordRow.number) > after, *theirs, *_equal(fields))
        database = self._session.connection()
        rows = database.execute(listed.order_by(col(RecordRow.number)).limit(self.PAGE)).all()
        in_force = select(VerdictRow).where(col(VerdictRow.id).in_([row.verdict_id for row in rows]))
        verdicts = {found.id: found._asdict() for found in database.execute(in_force)}
        return {
            row.number: views.with_verdict(
                row,
                views.as_verdict(verdicts[row.verdict_id], row.text) if row.verdict_id in verdicts else None,
            )
            for row in rows
        }

    def find(self, id: str) -> RecordRow:
        return views.find(self._session, id)

    def explain(self, id: str) -> Explanation:
        return views.explain(self._session, self.find(id))

    def export(self, owners: Collection[str]) -> dict[str, Any]:
        theirs = select(TurnRow).where(col(TurnRow.owner).in_(owners))
        turns = self._session.exec(theirs.order_by(col(TurnRow.id)))
        return {
            "turns": [turn.model_dump(mode="json", include=_EXPORTED) for turn in turns],
            "records": [
                views.explain(self._session, row).model_dump(mode="json", exclude={"turns"})
                | {"payload": row.payload}
                for row in self._rows(col(RecordRow.owner).in_(owners))
            ],
        }

    def at(self, store: str, store_id: str, *, prefix: bool = False) -> list[RecordRow]:
        """The records addressed to an id, or to all ids that start with it."""
        column = col(RecordRow.store_id)
        return self._rows(
            RecordRow.store == store, views.starts_with(column, store_id) if prefix else column == store_id
        )

    def entry(self, row: RecordRow) -> Entry:
        return views.as_entry(self._session, row, retried=True)

    def decisions(self, kinds: Sequence[str]) -> list[tuple[RecordRow, list[EventRow]]]:
        """Each record with events of these kinds, and those events."""
        events = select(RecordRow, EventRow).where(
            EventRow.record_id == RecordRow.id, col(EventRow.kind).in_(kinds)
        )
        found: dict[str, tuple[RecordRow, list[EventRow]]] = {}
        for row, event in self._session.exec(events.order_by(col(EventRow.id))):
            found.setdefault(row.id, (row, []))[1].append(event)
        return list(found.values())

    def lacks_tenant(self, person: Scope) -> bool:
        theirs = select(RecordRow.id).where(*of_person(RecordRow, person), RecordRow.origin != "refused")
        tenanted = self._session.get_one(StoreRow, person.application).tenanted
        return tenanted and self._session.exec(theirs.limit(1)).first() is None

    # Who has something to be done

    def with_records(self, **fields: object) -> list[Scope]:
        return self._people(RecordRow, *_equal(fields))

    def retired(self) -> list[Scope]:
        return self.with_records(closure=Closure.TURN)

    def unfinished(self) -> list[Scope]:
        records = (
            is_set(RecordRow.to_judge) | is_set(RecordRow.to_sync) | (RecordRow.status == Status.PENDING)
        )
        turns = self._people(TurnRow, is_set(TurnRow.to_revise))
        return _sorted(
            [*self._people(RecordRow, records | is_set(RecordRow.to_enforce)), *self._people(JobRow), *turns]
        )

    def covered(self, who: Scope | None, store: str | None = None) -> list[Scope]:
        """The people whom a scope covers, or all, in one application or in each."""
        tables: Sequence[Any] = TurnRow, RecordRow, JobRow, ReplyRow, ErasureRow
        found: list[Scope] = []
        for table in tables:
            here = [] if store is None else [table.store == store]
            if who is None:
                found += self._people(table, *here)
                continue
            id = json.dumps(who.user_id or who.run_id or who.agent_id)
            # As a range, so that only the owners that are JSON are searched.
            json_owner = table.owner.like("{%") if self._collates else table.owner.between("{", "|")
            found += self._people(table, *here, table.owner == who.owner)
            found += filter(
                who.covers, self._people(table, *here, json_owner, table.owner.contains(id, autoescape=True))
            )
        return _sorted(found)

    def with_old_turns(self, before: datetime) -> list[Scope]:
        """Not those with a write that is still waiting, which may need the turns."""
        return _sorted(set(self._people(TurnRow, *expirable(before))) - set(self._people(JobRow)))

    def with_jobs(self, store: str) -> list[Scope]:
        return self._people(JobRow, JobRow.store == store)

    def erased(self, store: str) -> list[Scope]:
        return self._people(ErasureRow, ErasureRow.store == store)

    def queued(self, store: str, fewer_failures_than: int | None = None) -> list[Scope]:
        """Those for whom the store is behind the ledger."""
        few = [] if fewer_failures_than is None else [RecordRow.failures < fewer_failures_than]
        return self._people(RecordRow, RecordRow.store == store, is_set(RecordRow.to_sync), *few)

    def with_a_job_due(self, store: str) -> list[Scope]:
        """Longest waiting first."""
        heads = select(func.min(JobRow.id)).where(JobRow.store == store).group_by(JobRow.owner)
        ready = col(JobRow.not_before).is_(None) | (col(JobRow.not_before) <= now())
        owners = select(JobRow.owner).where(col(JobRow.id).in_(heads), ready).order_by(col(JobRow.id))
        return [Scope.of(store, owner) for owner in self._session.exec(owners)]

    def last_job(self) -> int:
        return self._session.exec(select(func.max(JobRow.id))).one() or 0

    def backlog(self, store: str, up_to: int | None = None) -> int:
        earlier = () if up_to is None else (JobRow.id <= up_to,)
        return self._session.exec(
            select(func.count()).select_from(JobRow).where(JobRow.store == store, *earlier)
        ).one()

    def _rows(self, *conditions: Any) -> list[RecordRow]:
        return sorted(self._session.exec(select(RecordRow).where(*conditions)), key=lambda row: row.number)

    def _people(self, table: Any, *conditions: Any) -> list[Scope]:
        pairs = self._session.exec(select(table.store, table.owner).where(*conditions))
        return _sorted(Scope.of(*pair) for pair in set(pairs))


def _equal(fields: dict[str, object]) -> list[Any]:
    return [getattr(RecordRow, name) == value for name, value in fields.items() if value is not None]


def _sorted(people: Iterable[Scope]) -> list[Scope]:
    return sorted(set(people), key=lambda person: person.key)
