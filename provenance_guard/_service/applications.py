"""The service's applications. Each is a store in the ledger, and has no other."""

from collections.abc import Iterable, Sequence

from .._base.backend import Entry, Written
from .._engine.gate import Gate
from .._guard import Guard, engine_of

_PREFIX = "api:"
"""Keeps a token from naming a store that a Python wrapper owns."""


class _LedgerOnly:
    """The active records are the memory."""

    def write(self, entry: Entry) -> Written:
        return Written(entry.record.id, changed=entry.record.store_id is None or not entry.retried)

    def remove(self, entry: Entry) -> None:
        pass

    def erase(self, user_id: str, store_ids: Sequence[str]) -> None:
        pass


def attach(guard: Guard, applications: Iterable[str]) -> dict[str, Gate]:
    return {name: guard.attach(_PREFIX + name, _LedgerOnly(), evidence_hint="") for name in set(applications)}


def served_before(guard: Guard) -> list[str]:
    with engine_of(guard).ledger.stores() as stores:
        return [name.removeprefix(_PREFIX) for name in stores.all() if name.startswith(_PREFIX)]
