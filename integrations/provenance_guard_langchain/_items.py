"""Keeps a LangGraph store's items in step with the ledger, field by field."""

import asyncio
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, SearchOp
from langgraph.store.base.batch import AsyncBatchedBaseStore

from provenance_guard import ConfigError, InputError
from provenance_guard.stores import Entry, Existing, Gate, Scope, Written

from ._edits import with_field, without_field, without_held
from ._evidence import on_event_loop
from ._fields import Field, Reader
from ._namespaces import Namespace, Namespaces
from ._places import place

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
        self.place, self.layout, self.expires = place(inner), namespaces.layout, inner.supports_ttl

    def some_record_ids(self) -> list[str]:
        return []  # nothing is added to a value

    def tenant_of(self, entry: Entry) -> str | None:
        scope = self.scope_of(tuple(entry.payload["put"]["namespace"]), entry.record.user_id)
        return (scope or entry.record.scope).tenant

    def owner(self, namespace: Namespace, key: str) -> Scope | None:
        """Of an item that was judged for being in a conversation's namespace. It stays guarded."""
        judged = (
            self.gate.stored(item_prefix(namespace, key), prefix=True) if self._namespaces.default else []
        )
        return judged[0].record.scope if judged else None

    def has_expired(self, entry: Entry) -> bool:
        put = entry.payload["put"]
        return put["ttl"] is not None and self.read(tuple(put["namespace"]), put["key"]) is None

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
        with self.gate.locked(entry.record.scope):
            return self._write(entry)

    def remove(self, entry: Entry) -> None:
        with self.gate.locked(entry.record.scope):
            self._remove(entry)

    def erase(self, user_id: str, store_ids: Sequence[str]) -> str | None:
        """The items that went through the guard, and every other in the person's guarded namespaces."""
        self._on_erase()
        person = Scope.named(user_id)
        known = {(item.namespace, item.key) for item in self._items_of(person)} | set(_addresses(store_ids))
        for namespace, key in known:
            if person.covers(self.scope_of(namespace, person.user_id) or person):
                self.run(PutOp(namespace, key, None))
        if self._items_of(person):
            raise RuntimeError("the store still lists what was deleted")
        if left := [namespace for namespace in self._unguarded(person) if self._items_in(namespace)]:
            return f"Items stay in unguarded namespaces that have the user's id in them, such as {left[0]}."
        return None

    def export(self, person: Scope) -> list[dict[str, Any]]:
        others = (item for namespace in self._unguarded(person) for item in self._items_in(namespace))
        judged = (i for i in others if (owner := self.owner(i.namespace, i.key)) and person.covers(owner))
        return [item.dict() for item in (*self._items_of(person), *judged)]

    def takes(self, text: str, payload: Mapping[str, Any]) -> bool:
        """A plain text can be cut, unless it was meant to overwrite another: that one then stays."""
        field, put = _as_proposed(payload), payload["put"]
        try:
            self._reader.reworded(field, text)
        except (InputError, ValueError):
            return False
        present = self._reader.fields(self.read(tuple(put["namespace"]), put["key"])).get(field.place)
        return not field.listed and (present is None or _is_cut_of(str(present.value), str(field.value)))

    def existing(self) -> Iterator[Existing]:
        ttl = (self._inner.ttl_config or {}).get("default_ttl")
        for namespace, scope in self._guarded_namespaces():
            for item in sorted(self._items_in(namespace), key=lambda item: item.created_at):
                op, fields = PutOp(namespace, item.key, item.value, ttl=ttl), self._reader.fields(item.value)
                for field, payload in zip(fields.values(), self.payloads(op, fields.values()), strict=True):
                    id = field_id(namespace, item.key, field)
                    # A field of a larger item is never a mere copy.
                    setting = namespace if len(fields) == 1 else id
                    payload |= {"original": item.value, "setting": setting}
                    yield Existing(scope, id, self._reader.claim(field), payload)

    def text_at(self, store_id: str, payload: Mapping[str, Any]) -> str | None:
        namespace, key = tuple(payload["put"]["namespace"]), payload["put"]["key"]
        fields = self._reader.fields(self.read(namespace, key)).values()
        return next((self._reader.claim(f) for f in fields if field_id(namespace, key, f) == store_id), None)

    def put_back(self, entry: Entry) -> None:
        (op, field), original = self._read(entry), entry.payload["original"]
        with self.gate.locked(entry.record.scope):
            gone = field.is_main and self.read(op.namespace, op.key) is None
            if not gone:
                self._write(entry)
            current = self.read(op.namespace, op.key)
            now, then = self._reader.fields(current), self._reader.fields(original)
            # Once every field is back, so are the order of lists and the empty parts.
            whole = now.keys() == then.keys() and all(now[at].same_as(then[at]) for at in now)
            if gone or (whole and current != original):
                self.run(op._replace(value=original))

    def payloads(self, op: PutOp, changed: Iterable[Field]) -> list[dict[str, Any]]:
        fields = list(self._reader.fields(op.value).values())
        main = next((field for field in fields if field.is_main), None)
        shared = {
            "put": {"namespace": op.namespace, "key": op.key, "index": op.index, "ttl": op.ttl},
            "skeleton": without_held(op.value or {}, None, fields, []),
        }
        return [
            {**shared, "field": vars(f), "needs": main.place if main and not f.is_main else None}
            for f in changed
        ]

    def scope_of(self, namespace: Namespace, user: str | None = None) -> Scope | None:
        try:
            return self._namespaces.scope_of(namespace, user)
        except InputError:
            return None

    def _all_namespaces(self) -> list[Namespace]:
        """Until a page is empty, since a store may cap its pages."""
        found: list[Namespace] = []
        while page := self.run(ListNamespacesOp(limit=_PAGE, offset=len(found))):
            found += page
        return found

    def _guarded_namespaces(self) -> list[tuple[Namespace, Scope]]:
        return [(n, scope) for n in self._all_namespaces() if (scope := self.scope_of(n))]

    def _unguarded(self, person: Scope) -> list[Namespace]:
        """The other namespaces that have the person's labels in them."""
        labels = {person.user_id, *(person.tenant.split(".") if person.tenant else ())}
        return [n for n in self._all_namespaces() if labels <= set(n) and not self.scope_of(n)]

    def _items_of(self, person: Scope) -> list[Item]:
        theirs = (namespace for namespace, scope in self._guarded_namespaces() if person.covers(scope))
        return [item for namespace in theirs for item in self._items_in(namespace)]

    def _items_in(self, namespace: Namespace) -> list[Item]:
        """In one search if the store allows, since pages of items with equal dates may overlap."""
        found: list[Item] = []
        while page := self.run(SearchOp(namespace, limit=1 << 30, offset=len(found), refresh_ttl=False)):
            found += page
        return [item for item in found if item.namespace == namespace]

    def _write(self, entry: Entry) -> Written:
        op, field = self._read(entry)
        done = Written(field_id(op.namespace, op.key, field))
        current = self.read(op.namespace, op.key)
        present = self._reader.fields(current)
        if (
            current
            and field.listed
            and (replaced := present.get(_as_proposed(entry.payload).place))
            and replaced != field
        ):
            current = without_field(current, replaced)
        needs = entry.payload["needs"]
        if field.same_as(present.get(field.place)) or (needs and tuple(needs) not in present):
            return done
        value = with_field(entry.payload["skeleton"] if current is None else current, field)
        if field.is_main:
            for other in self.gate.stored(item_prefix(op.namespace, op.key), prefix=True):
                sibling = self._read(other)[1]
                if other.payload["needs"] and sibling.place not in present:
                    value = with_field(value, sibling)
        self.run(op._replace(value=value))
        return done

    def _remove(self, entry: Entry) -> None:
        op, field = self._read(entry)
        current = self.read(op.namespace, op.key)
        present = self._reader.fields(current)
        if current is not None and field.same_as(present.pop(field.place, None)):
            emptied = not any(other.is_main for other in present.values()) if field.is_main else not present
            self.run(op._replace(value=None if emptied else without_field(current, field)))

    def _read(self, entry: Entry) -> tuple[PutOp, Field]:
        put, field = entry.payload["put"], _as_proposed(entry.payload)
        op = PutOp(tuple(put["namespace"]), put["key"], None, put["index"], put["ttl"])
        reworded = entry.record.origin == "edited" or entry.record.cut_from
        return op, self._reader.reworded(field, entry.record.text) if reworded else field


def _addresses(store_ids: Iterable[str]) -> Iterator[tuple[Namespace, str]]:
    """An item's key is among its ids too, and may look like anything."""
    for id in store_ids:
        with suppress(ValueError):
            match json.loads(id):
                case [[str(), *_] as namespace, str(key), *_]:
                    yield tuple(namespace), key


def _is_cut_of(text: str, whole: str) -> bool:
    words = iter(re.findall(r"\w+", whole.casefold()))
    return all(word in words for word in re.findall(r"\w+", text.casefold()))


def _as_proposed(payload: Mapping[str, Any]) -> Field:
    field = payload["field"]
    return Field(tuple(field["parent"]), field["entries"], field["listed"])
