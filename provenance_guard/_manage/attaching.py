"""Decides which part of the ledger is a store's, so that two stores never share one by accident."""

import hashlib
import logging

from .._base.backend import Identifiable, StoreBackend, Tenanted
from .._base.errors import ConfigError, LedgerError
from .._base.places import is_gone
from .._engine.work import Engine
from .._ledger.stores import Stores

logger = logging.getLogger("provenance_guard")

_RENAMED = "The ledger's %s seems to be another store, so this one is %s. If it has moved, pass name=%r."


def settle_name(engine: Engine, wanted: str, backend: StoreBackend, *, chosen: bool, new_ledger: bool) -> str:
    """A name that the user has `chosen` is taken at their word. A default one may get a suffix."""
    place = backend.place if isinstance(backend, Identifiable) else None
    with engine.ledger.stores() as stores:
        known = stores.all()
        kin = [name for name in known if name == wanted or (not chosen and name.rpartition("~")[0] == wanted)]
        name = next((name for name in kin if place in known[name].places), None)
        if name is None and isinstance(backend, Identifiable):
            _require_known(engine, stores, wanted, kin, backend, new_ledger)
            name = next((name for name in kin if _is_the_same(stores, name, backend)), None)
            if name is None and not chosen and wanted in known:
                name = f"{wanted}~{hashlib.sha256(backend.place.encode()).hexdigest()[:6]}"
                ended = all(map(is_gone, known[wanted].places))
                logger.log(logging.INFO if ended else logging.WARNING, _RENAMED, wanted, name, wanted)
        name = name or wanted
        attached = engine.backends.get(name, backend)
        if attached is not backend and (place is None or getattr(attached, "place", None) != place):
            raise ConfigError(f"This guard has another store named {name!r}. Give each its own name=.")
        row = stores.add(name, place)
        first_filing = False
        if isinstance(backend, Tenanted) and row.layout != backend.layout:
            first_filing = not row.layout
            stores.file_anew(row, backend.layout, backend.tenant_of)
            engine.forget_caches()
    if first_filing:
        _erase_refiled(engine, name)
    return name


def _require_known(
    engine: Engine, stores: Stores, wanted: str, kin: list[str], backend: Identifiable, new_ledger: bool
) -> None:
    """Raises where a store would start afresh, though its tags show that it has a history."""
    tagged = set(backend.some_record_ids())
    if new_ledger or not tagged or stores.being_erased() & set(kin):
        return
    if not (theirs := stores.with_any_of(tagged)):
        raise LedgerError(
            f"The store holds memories that a guard has tagged, but the ledger {engine.ledger.name} knows "
            "none of them. Give Guard(ledger=...) the right one. If that is lost, open it once with "
            "Guard(new_ledger=True), and audit the store."
        )
    if not theirs & set(kin):
        raise ConfigError(f"The ledger knows this store as {min(theirs)!r}, not {wanted!r}. Pass that name=.")


def _is_the_same(stores: Stores, name: str, backend: Identifiable) -> bool:
    """Whether it is that store, moved, or from before migration 0002, when no place was noted."""
    sample, placed = stores.latest_stored(name), bool(stores.get(name).places)
    try:
        held = [backend.text_at(str(row.store_id), row.payload) == row.text for row in sample]
        if placed:
            return bool(held) and all(held)
        return not held or any(held) or name in stores.with_any_of(set(backend.some_record_ids()))
    except Exception:  # an async store cannot be asked from its own loop
        return not placed


def _erase_refiled(engine: Engine, name: str) -> None:
    """A tenant's user may have been erased while their records were still under the bare user id."""
    with engine.ledger.catalog() as catalog:
        people = [person for person in catalog.erased(name) if person.tenant]
    for person in people:
        with engine.work(person) as work:
            if any(erasure.whole for erasure, _ in work.book.privacy.to_erase()):
                work.book.privacy.erase()
