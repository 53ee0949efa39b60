"""The service's applications. Each is a store in the ledger, and has no other."""

from collections.abc import Iterable, Sequence

from .._base.backend import Entry, Written
from .._base.scope import SERVED
from .._engine.gate import Gate
from .._guard import Guard, engine_of


class _LedgerOnly:
    """The active records are the memory."""

    def write(self, entry: Entry) -> Written:
        place = entry.record.store_id  # an edit has that of the memory which it replaces
        return Written(place or entry.record.id, changed=place is None or not entry.retried)

    def remove(self, entry: Entry) -> None:
        pass

    def erase(self, user_id: str, store_ids: Sequence[str]) -> None:
        pass


def attach(guard: Guard, applications: Iterable[str]) -> dict[str, Gate]:
    return {name: guard.attach(SERVED + name, _LedgerOnly(), evidence_hint="") for name in set(applications)}


def served_before(guard: Guard) -> list[str]:
    with engine_of(guard).ledger.stores() as stores:
        return [name.removeprefix(SERVED) for name in stores.all() if name.startswith(SERVED)]
