"""Keeps a LangGraph store's items in step with the ledger, field by field."""

import asyncio
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, SearchOp
from langgraph.store.base.batch import AsyncBatchedBaseStore

from provenance_guard import ConfigError, InputError
from provenance_guard.stores import Entry, Gate, Scope, Written

from ._edits import with_field, without_field
from ._evidence import on_event_loop
from ._fields import Field, Reader
from ._namespaces import Namespace, Namespaces

_PAGE = 10_000


def item_prefix(namespace: Namespace, key: str) -> str:
    """How the store ids of all an item's fields start."""
    return json.dumps([namespace, key])[:-1] + ", "


def field_id(namespace: Namespace, key: str, field: Field) -> str:
    return json.dumps([namespace, key, *field.place])


class Items:
    """The store backend. A payload has the put's arguments, the field, and the value without its claims."""

    gate: Gate

    def __init__(
        self, inner: BaseStore, reader: Reader, namespaces: Namespaces, on_erase: Callable[[], None]
    ) -> None:
        self._inner, self._reader, self._namespaces, self._on_erase = inner, reader, namespaces, on_erase

    def read(self, namespace: Namespace, key: str) -> Mapping[str, Any] | None:
        item: Item | None = self.run(GetOp(namespace, key, refresh_ttl=False))
        return None if item is None else item.value

    def run(self, op: Op) -> Any:
        self.refuse_deadlock()
        try:
            return self._inner.batch([op])[0]
        except (NotImplementedError, ValueError) as error:
            # A store, or its embedding function, may be async only.
            if not (isinstance(error, NotImplementedError) or "async" in str(error)):
                raise
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, self._inner.abatch([op])).result()[0]

    def refuse_deadlock(self) -> None:
        if isinstance(self._inner, AsyncBatchedBaseStore) and on_event_loop():
            raise ConfigError(
                f"{type(self._inner).__name__} cannot be used from sync code on its event loop. "
                "Use aput and `async with store.evidence(...)`, or asyncio.to_thread."
            )

    def write(self, entry: Entry) -> Written:
        with self.gate.locked(Scope(entry.record.user_id)):
            return self._write(entry)

    def remove(self, entry: Entry) -> None:
        with self.gate.locked(Scope(entry.record.user_id)):
            self._remove(entry)

    def erase(self, user_id: str, store_ids: Sequence[str]) -> None:
        """Every item in the user's guarded namespaces, those from before the guard too."""
        self._on_erase()
        theirs = []
        for offset in itertools.count(0, _PAGE):
            page = self.run(ListNamespacesOp(limit=_PAGE, offset=offset))
            theirs += [namespace for namespace in page if self._belongs(namespace, user_id)]
            if len(page) < _PAGE:
                break
        for namespace in theirs:
            # A search also finds the namespaces that start with this one, and in SQL those that start alike.
            found = self.run(SearchOp(namespace, limit=1 << 30, refresh_ttl=False))
            for item in (item for item in found if item.namespace == namespace):
                self.run(PutOp(namespace, item.key, None))

    def _belongs(self, namespace: Namespace, user_id: str) -> bool:
        try:
            return self._namespaces.user_of(namespace) == user_id
        except InputError:
            return False

    def _write(self, entry: Entry) -> Written:
        op, field = _read(entry)
        done = Written(field_id(op.namespace, op.key, field))
        current = self.read(op.namespace, op.key)
        present = self._reader.fields(current)
        needs = entry.payload["needs"]
        if field.same_as(present.get(field.place)) or (needs and tuple(needs) not in present):
            return done
        value = with_field(entry.payload["skeleton"] if current is None else current, field)
        if field.is_main:
            for other in self.gate.stored(item_prefix(op.namespace, op.key), prefix=True):
                sibling = _read(other)[1]
                if other.payload["needs"] and sibling.place not in present:
                    value = with_field(value, sibling)
        self.run(op._replace(value=value))
        return done

    def _remove(self, entry: Entry) -> None:
        op, field = _read(entry)
        current = self.read(op.namespace, op.key)
        present = self._reader.fields(current)
        if current is not None and field.same_as(present.pop(field.place, None)):
            emptied = not any(other.is_main for other in present.values()) if field.is_main else not present
            self.run(op._replace(value=None if emptied else without_field(current, field)))


def _read(entry: Entry) -> tuple[PutOp, Field]:
    put, field = entry.payload["put"], entry.payload["field"]
    return (
        PutOp(tuple(put["namespace"]), put["key"], None, put["index"], put["ttl"]),
        Field(tuple(field["parent"]), field["entries"], field["listed"]),
    )
