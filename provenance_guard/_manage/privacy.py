"""Erasing a person, forgetting a conversation, expiring turns and exporting, in every application."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from .._base.backend import Exportable, KeepsTurns
from .._base.errors import InputError
from .._base.places import is_gone
from .._base.scope import SERVED, Scope
from .._base.values import Erasure, Record
from .._engine.deleting import drop_expired
from .._engine.sync import finish_erasure, sync
from .._engine.work import Engine

_CHECKPOINTED = "It keeps whole conversations. Call its delete_thread for each of `threads`."


def erase(engine: Engine, who: Scope, only: str | None = None) -> Erasure:
    """In every store, or `only` in one."""
    with engine.ledger.stores() as listed:
        stores = {name: store for name, store in listed.all().items() if only in (None, name)}
    if not stores:
        raise InputError(
            f"Nothing was erased: no store has used the ledger {engine.ledger.name}. Is it the right one?"
        )
    gone = {name for name, store in stores.items() if store.places and all(map(is_gone, store.places))}
    with engine.ledger.catalog() as catalog:
        known = catalog.covered(who, only)
    # Any store may hold memories from before the guard.
    asked = [Scope.of(name, who.owner) for name in stores.keys() - gone]
    turns, records, unreached, threads = 0, 0, dict[str, str | None](), set[str]()
    for person in sorted({*known, *asked}, key=lambda person: person.key, reverse=True):
        name = person.application
        if who.tenant and not name.startswith(SERVED):  # the service is always told the tenant
            _forget_copies(engine, person)
        with engine.work(person) as work:
            if name in stores and stores[name].checkpointed and (kept := work.book.privacy.conversations()):
                threads.update(kept)
                unreached[f"checkpointer of {name}"] = _CHECKPOINTED
            with engine.ledger.locked(person, "intake"):
                counts = work.book.privacy.erase()
            turns, records = turns + counts[0], records + counts[1]
            if name in gone and not work.backend:
                for erasure, _ in work.book.privacy.to_erase():
                    work.book.privacy.erased(erasure)
            elif not finish_erasure(work) or work.unreached:
                unreached[name] = work.unreached
    engine.compact()
    reasons = {name: reason for name, reason in unreached.items() if reason}
    return Erasure(
        turns=turns, records=records, unreached=sorted(unreached), reasons=reasons, threads=sorted(threads)
    )


def _forget_copies(engine: Engine, person: Scope) -> None:
    """Turns are filed under the bare user id while their tenant is not known."""
    with engine.ledger.book(person) as book:
        digests = book.privacy.digests()
    with engine.work(replace(person, tenant=None)) as work:
        # With no memories there, they serve nobody, and any of them may be this person's.
        work.book.privacy.forget_copies(digests if work.book.records.all() else work.book.privacy.digests())
        sync(work, persist=True)


def forget(engine: Engine, who: Scope, conversation: str) -> list[Record]:
    with engine.ledger.catalog() as catalog:
        people, withdrawn = catalog.covered(who), list[Record]()
    for person in people:
        with engine.work(person) as work:
            rows = work.book.privacy.forget(conversation)
            sync(work, persist=True)
            withdrawn += map(work.book.records.view, rows)
    engine.compact()
    return withdrawn


def expire(engine: Engine, before: datetime) -> int:
    for store in engine.backends:
        drop_expired(engine, store)
    with engine.ledger.catalog() as catalog:
        people, expired = catalog.with_old_turns(before), 0
    for person in people:
        with engine.work(person) as work:
            expired += work.book.privacy.expire(before)
            work.book.commit()
            finish_erasure(work, compact=False)
    for backend in engine.backends.values():
        if isinstance(backend, KeepsTurns):
            backend.compact()
    engine.compact()
    return expired


def export(engine: Engine, who: Scope) -> dict[str, Any]:
    with engine.ledger.catalog() as catalog:
        people = catalog.covered(who)
        if len(tenants := sorted({person.tenant for person in people if person.tenant})) > 1:
            raise InputError(
                f"That id is in several tenants, such as {tenants[0]!r} and {tenants[1]!r}. Name one."
            )
        held = catalog.export({person.owner for person in people})
    stores = {
        name: to_jsonable_python(list(backend.export(who)), fallback=str)
        for name, backend in engine.backends.items()
        if isinstance(backend, Exportable)
    }
    unreached = sorted({*engine.backends, *(person.application for person in people)} - stores.keys())
    return {"user_id": who.user_id, **held, "stores": stores, "unreached": unreached}
