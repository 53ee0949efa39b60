"""The stores that a ledger serves, and filing their records under tenants."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from sqlmodel import Session, col, select, update

from .._base.backend import Entry
from .._base.scope import Scope
from .._base.values import Record
from . import views
from .tables import ErasureRow, JobRow, RecordRow, StoreRow, TurnRow, chunks, is_set

_SAMPLE = 5


class Stores:
    def __init__(self, session: Session) -> None:
        self._session = session

    def all(self) -> dict[str, StoreRow]:
        return {row.name: row for row in self._session.exec(select(StoreRow))}

    def add(self, name: str, place: str | None) -> StoreRow:
        row = self._session.get(StoreRow, name) or StoreRow(name=name, places=[])
        row.places = list(dict.fromkeys(filter(None, [*row.places, place])))
        self._session.add(row)
        return row

    def get(self, name: str) -> StoreRow:
        return self._session.get_one(StoreRow, name)

    def being_erased(self) -> set[str]:
        return set(self._session.exec(select(ErasureRow.store).where(is_set(ErasureRow.whole))))

    def latest_stored(self, name: str) -> Sequence[RecordRow]:
        stored = select(RecordRow).where(RecordRow.store == name, is_set(RecordRow.in_store))
        return self._session.exec(stored.order_by(col(RecordRow.number).desc()).limit(_SAMPLE)).all()

    def with_any_of(self, record_ids: Collection[str]) -> set[str]:
        known = select(RecordRow.store).where(col(RecordRow.id).in_(list(record_ids)[:500]))
        return set(self._session.exec(known))

    def file_anew(self, store: StoreRow, layout: str, tenant_of: Callable[[Entry], str | None]) -> None:
        """Gives each record to its tenant's person, with the turns that must be that person's."""
        owners = select(RecordRow.owner).where(RecordRow.store == store.name).distinct()
        filed = {
            owner: self._homes(store.name, owner, tenant_of) for owner in self._session.exec(owners).all()
        }
        tenants = {Scope.of("", home).tenant for homes in filed.values() for home in homes}
        store.tenanted = any(tenants)
        moves: list[tuple[Any, Sequence[object], str]] = []
        for owner, homes in filed.items():
            for home in homes.keys() - {owner}:
                ids = [record.id for record in homes[home]]
                quoted = {s.message for r in homes[home] if r.verdict for s in r.verdict.evidence}
                # Among several tenants, a turn that no record quotes may be a namesake's.
                turns = self._turns(store.name, owner, None if len(tenants) == 1 else quoted)
                jobs = select(JobRow).where(JobRow.store == store.name, JobRow.owner == owner)
                waiting = [
                    j.id for j in self._session.exec(jobs) if len(tenants) == 1 or {*j.records} & {*ids}
                ]
                moves += [(RecordRow, ids, home), (TurnRow, turns, home), (JobRow, waiting, home)]
        for table, moved, home in reversed(moves):
            self._move(table, moved, home)
        store.layout = layout

    def _homes(
        self, store: str, owner: str, tenant_of: Callable[[Entry], str | None]
    ) -> dict[str, list[Record]]:
        theirs = select(RecordRow).where(RecordRow.store == store, RecordRow.owner == owner)
        homes = defaultdict(list)
        for row in self._session.exec(theirs.where(RecordRow.origin != "refused")).all():
            entry = Entry(views.as_record(self._session, row), row.payload, retried=True)
            homes[replace(row.scope, tenant=tenant_of(entry)).owner].append(entry.record)
        return homes

    def _turns(self, store: str, owner: str, quoted: Collection[int] | None) -> list[int]:
        """All of them, or the quoted ones with their questions and, where those are named, conversations."""
        columns = select(TurnRow.id, TurnRow.parent_id, TurnRow.conversation, TurnRow.role)
        turns = self._session.exec(columns.where(TurnRow.store == store, TurnRow.owner == owner)).all()
        if quoted is None:
            return [id for id, *_ in turns]
        asked = {parent for id, parent, _, _ in turns if id in quoted}
        named = {conversation for id, _, conversation, _ in turns if id in quoted and conversation}
        return [
            id
            for id, _, conversation, role in turns
            if id in quoted or conversation in named or (id in asked and role == "assistant")
        ]

    def _move(self, table: Any, ids: Sequence[object], owner: str) -> None:
        for some in chunks(ids):
            self._session.exec(update(table).where(table.id.in_(some)).values(owner=owner))
