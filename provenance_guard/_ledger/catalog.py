"""Questions that go across people."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, func, select, update

from .._base.backend import Entry
from .._base.scope import Scope
from .._base.values import CLOSED, Closure, Explanation, Record, Status
from . import views
from .privacy import expirable
from .tables import ErasureRow, EventRow, JobRow, RecordRow, TurnRow, is_set, now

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
    def __init__(self, session: Session) -> None:
        self._session = session

    def records(self, **fields: object) -> list[Record]:
        return [views.as_record(self._session, row) for row in self._rows(*_equal(fields))]

    def find(self, id: str) -> RecordRow:
        return views.find(self._session, id)

    def explain(self, id: str) -> Explanation:
        return views.explain(self._session, self.find(id))

    def export(self, owner: str) -> dict[str, Any]:
        turns = self._session.exec(select(TurnRow).where(TurnRow.owner == owner).order_by(col(TurnRow.id)))
        return {
            "turns": [turn.model_dump(mode="json", include=_EXPORTED) for turn in turns],
            "records": [
                views.explain(self._session, row).model_dump(mode="json", exclude={"turns"})
                | {"payload": row.payload}
                for row in self._rows(RecordRow.owner == owner)
            ],
        }

    def at(self, store: str, store_id: str, *, prefix: bool = False) -> list[RecordRow]:
        """The records addressed to an id, or to all ids that start with it."""
        column = col(RecordRow.store_id)
        return self._rows(
            RecordRow.store == store, views.starts_with(column, store_id) if prefix else column == store_id
        )

    def entry(self, row: RecordRow) -> Entry:
        return Entry(views.as_record(self._session, row), row.payload, retried=True)

    def last_decisions(self, kinds: Sequence[str]) -> list[tuple[RecordRow, EventRow]]:
        """Each record with an event of these kinds, and the latest such event."""
        events = select(RecordRow, EventRow).where(
            EventRow.record_id == RecordRow.id, col(EventRow.kind).in_(kinds)
        )
        return list(
            {pair[0].id: pair for pair in self._session.exec(events.order_by(col(EventRow.id)))}.values()
        )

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
        return _sorted([*self._people(RecordRow, records), *self._people(JobRow), *turns])

    def everywhere(self, owner: str) -> list[Scope]:
        """One person, in each application that knows them."""
        tables: Sequence[Any] = TurnRow, RecordRow, ErasureRow
        return _sorted(person for table in tables for person in self._people(table, table.owner == owner))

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

    # A store's reset

    def disown_history(self, store: str) -> None:
        """Its turns stop being evidence, and its closed records bar nothing."""
        self._session.exec(
            update(TurnRow).where(col(TurnRow.store) == store).values(forgotten=True, to_revise=False)
        )
        self._session.exec(update(RecordRow).where(col(RecordRow.store) == store).values(closure=None))

    def emptied(self, store: str) -> None:
        gone = col(RecordRow.store) == store, col(RecordRow.status).in_(CLOSED)
        self._session.exec(update(RecordRow).where(*gone).values(in_store=False, to_sync=False))

    def _rows(self, *conditions: Any) -> list[RecordRow]:
        return sorted(self._session.exec(select(RecordRow).where(*conditions)), key=lambda row: row.number)

    def _people(self, table: Any, *conditions: Any) -> list[Scope]:
        pairs = self._session.exec(select(table.store, table.owner).where(*conditions))
        return _sorted(Scope.of(*pair) for pair in set(pairs))


def _equal(fields: dict[str, object]) -> list[Any]:
    return [getattr(RecordRow, name) == value for name, value in fields.items() if value is not None]


def _sorted(people: Iterable[Scope]) -> list[Scope]:
    return sorted(set(people), key=lambda person: person.key)
