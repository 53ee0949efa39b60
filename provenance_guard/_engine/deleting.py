"""Keeps the ledger in step with what an app deletes from its store, and with what the store lets expire."""

from collections.abc import Collection

from .._base.backend import Entry, Expiring
from .._base.scope import Scope
from .._base.values import Closure, Status
from .sync import finish_erasure, sync
from .work import Engine


def delete_scope(engine: Engine, scope: Scope) -> None:
    """Whoever loses all their memories by it is erased. Anyone else's can be restored."""
    with engine.ledger.catalog() as catalog:
        covered = catalog.covered(scope, scope.application)
        some = covered if scope.user_id else catalog.with_records(store=scope.application, **scope.ids)
    whole = [] if scope.user_id and len(scope.ids) > 1 else covered
    for person in {*some, *whole}:
        if scope.tenant in (None, person.tenant):
            with engine.work(person) as work:
                work.book.records.delete(work.book.records.all(**scope.ids), None)
                sync(work, persist=True)  # for a write that has landed since the store's own delete
                if person in whole:
                    with engine.ledger.locked(person, "intake"):
                        work.book.privacy.erase(whole=bool(work.refused), keep_digests=True)
                    finish_erasure(work)
    if whole:
        engine.compact()


def empty(engine: Engine, store: str, busy: Collection[Scope]) -> None:
    """After a store's own reset. A write of the `busy` may have landed since."""
    with engine.ledger.catalog() as catalog:
        people = catalog.covered(None, store)
    for person in people:
        with engine.work(person) as work:
            with engine.ledger.locked(person, "intake"):
                work.book.privacy.erase(whole=person in busy)
            finish_erasure(work, compact=False)
    engine.compact()


def drop_expired(engine: Engine, store: str) -> None:
    """A time to live is a retention period, so the text leaves the ledger too."""
    backend, dropped = engine.backends[store], False
    if not (isinstance(backend, Expiring) and backend.expires):
        return
    with engine.ledger.catalog() as catalog:
        people = catalog.with_records(store=store, in_store=True)
    for person in people:
        with engine.work(person) as work:
            records = work.book.records
            stored = records.all(status=Status.ACTIVE, in_store=True, to_sync=False)
            gone = [row for row in stored if backend.has_expired(Entry(records.view(row), row.payload, True))]
            earlier = (records.all(store_id=row.store_id, closure=Closure.OVERWRITE) for row in gone)
            if gone:
                work.book.privacy.drop([*gone, *(row for rows in earlier for row in rows)])
                dropped = True
    if dropped:
        engine.compact()
