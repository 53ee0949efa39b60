"""Decides which part of the ledger is a store's, so that two stores never share one by accident."""

import hashlib
import logging
from contextlib import suppress

from .._base.backend import Identifiable, StoreBackend, Tenanted
from .._base.errors import ConfigError, LedgerError
from .._engine.work import Engine
from .._ledger.stores import Stores

logger = logging.getLogger("provenance_guard")


def settle_name(engine: Engine, wanted: str, backend: StoreBackend, *, chosen: bool, new_ledger: bool) -> str:
    """A name that the user has `chosen` is taken at their word. A default one may get a suffix."""
    place = backend.place if isinstance(backend, Identifiable) else None
    with engine.ledger.stores() as stores:
        known = stores.all()
        kin = [name for name in known if name == wanted or (not chosen and name.rpartition("~")[0] == wanted)]
        name = next((name for name in kin if place in known[name].places), None)
        if name is None and isinstance(backend, Identifiable):
            name = _recognised(engine, stores, kin, backend, new_ledger)
            if name is None and not chosen and wanted in known and _is_anothers(stores, wanted, backend):
                name = f"{wanted}~{hashlib.sha256(backend.place.encode()).hexdigest()[:6]}"
                logger.info("The ledger's %s is another store, so this one is %s.", wanted, name)
        name = name or wanted
        attached = engine.backends.get(name, backend)
        if attached is not backend and (place is None or getattr(attached, "place", None) != place):
            raise ConfigError(f"This guard has another store named {name!r}. Give each its own name=.")
        row = stores.add(name, place)
        if isinstance(backend, Tenanted) and row.layout != backend.layout:
            stores.file_anew(row, backend.layout, backend.tenant_of)
            engine.forget_caches()
    return name


def _recognised(
    engine: Engine, stores: Stores, kin: list[str], backend: Identifiable, new_ledger: bool
) -> str | None:
    """The name of a store that has moved, going by what it holds."""
    tagged = set(backend.some_record_ids())
    theirs = stores.with_any_of(tagged)
    if tagged and not theirs and not new_ledger:
        raise LedgerError(
            f"The store holds memories that a guard has tagged, but the ledger {engine.ledger.name} knows "
            "none of them. Give Guard(ledger=...) the right one. If that is lost, open it once with "
            "Guard(new_ledger=True), and audit the store."
        )
    for name in kin:
        with suppress(Exception):
            if name in theirs or (not tagged and _holds_any(stores, name, backend)):
                return name
    return None


def _is_anothers(stores: Stores, name: str, backend: Identifiable) -> bool:
    """Before migration 0002 no place was noted, so only missing memories can show it."""
    if stores.all()[name].places:
        return True
    try:
        return bool(stores.latest_stored(name)) and not _holds_any(stores, name, backend)
    except Exception:  # an async store cannot be asked from its own loop
        return False


def _holds_any(stores: Stores, name: str, backend: Identifiable) -> bool:
    return any(
        backend.text_at(str(row.store_id), row.payload) == row.text for row in stores.latest_stored(name)
    )
