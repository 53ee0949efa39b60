"""A LangGraph store, guarded."""

import copy
import inspect
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from langgraph.store.base import BaseStore, Op, PutOp, Result, SearchItem, SearchOp, validate_op_namespace

from provenance_guard import ConfigError, Guard, InputError, Record, Status
from provenance_guard.stores import Candidate, Scope

from ._edits import without_field, without_held
from ._evidence import Guarded, Write, configured, in_thread
from ._fields import Field, Reader, require_json
from ._items import Items, field_id, item_prefix
from ._namespaces import Namespace, Namespaces, filled
from ._recall import Found, Memory, Tags, first_kept, has_tag, unjudged

_READS = ("get", "list_namespaces", "aget", "alist_namespaces")


class GuardedStore(Guarded, BaseStore):
    """Wraps any `BaseStore`, and judges every put into a guarded namespace before it lands.

    `namespaces` are patterns like `("notes", "{user_id}")`. `bookkeeping` names keys that are not claims.
    `author` is the model that writes the memories, so that it can be refused as the judge.
    """

    def __init__(
        self,
        store: BaseStore,
        guard: Guard | None = None,
        *,
        name: str | None = None,
        namespaces: Iterable[Sequence[str]] | None = None,
        bookkeeping: Collection[str] = (),
        author: str | None = None,
    ) -> None:
        if not isinstance(store, BaseStore):
            raise ConfigError(f"GuardedStore wraps a langgraph BaseStore, not {type(store).__name__}.")
        self._inner = store
        self.supports_ttl, self.ttl_config = store.supports_ttl, store.ttl_config
        self._namespaces, self._reader = Namespaces(namespaces), Reader(bookkeeping)
        self._items = Items(store, self._reader, self._namespaces, self._forget_threads)
        self._attach(self._items, guard, name, "langgraph", author)
        self._items.gate = self._gate
        # Only accepted memories are in the store, so reads need nothing from the guard.
        vars(self).update({read: getattr(store, read) for read in _READS})

    def search(
        self, namespace_prefix: Namespace, /, *, provenance: Tags = None, **options: Any
    ) -> list[SearchItem]:
        """The inner store's. `provenance` keeps only the fields with those tags, and their items."""
        if provenance is None:
            return self._found(namespace_prefix, self._inner.search(namespace_prefix, **options))
        return self._found(namespace_prefix, self._tagged(namespace_prefix, provenance, None, **options))

    async def asearch(
        self, namespace_prefix: Namespace, /, *, provenance: Tags = None, **options: Any
    ) -> list[SearchItem]:
        if provenance is None:
            return self._found(namespace_prefix, await self._inner.asearch(namespace_prefix, **options))
        return await in_thread(partial(self.search, namespace_prefix, provenance=provenance, **options))

    def provenance(self, namespace: Namespace, key: str) -> dict[str, Record]:
        """The record behind each of an item's fields, by a name like `content` or `hobbies[0]`.

        Its `verdict` has the tag and quotes. Fields from before the guard have none.
        """
        entries = self._gate.stored(item_prefix(namespace, str(key)), prefix=True)
        records = {entry.record.store_id: entry.record for entry in entries}
        value = self._items.read(namespace, str(key)) if records else None
        return {
            _name(value, field): record
            for field in self._reader.fields(value).values()
            if (record := records.get(field_id(namespace, str(key), field)))
        }

    async def aprovenance(self, namespace: Namespace, key: str) -> dict[str, Record]:
        return await in_thread(self.provenance, namespace, key)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        if not any(isinstance(op, PutOp) for op in ops):
            return self._inner.batch(ops)
        self._before_blocking()
        guarded = self._sort_out(ops)
        rest = [op for place, op in enumerate(ops) if place not in guarded]
        results = iter(self._inner.batch(rest) if rest else ())
        self._apply(guarded.values())
        return [None if place in guarded else next(results) for place in range(len(ops))]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        if not any(isinstance(op, PutOp) for op in ops):
            return await self._inner.abatch(ops)
        guarded = await in_thread(self._sort_out, ops)
        rest = [op for place, op in enumerate(ops) if place not in guarded]
        results = iter(await self._inner.abatch(rest) if rest else ())
        await in_thread(self._apply, guarded.values())
        return [None if place in guarded else next(results) for place in range(len(ops))]

    def sweep_ttl(self) -> Any:
        """The inner store's, sync or async. What has expired then leaves the ledger too."""
        swept = self._inner.sweep_ttl()  # type: ignore[attr-defined]

        async def finish() -> Any:
            count = await swept
            await in_thread(self._gate.drop_expired)
            return count

        if inspect.isawaitable(swept):
            return finish()
        self._gate.drop_expired()
        return swept

    def __getattr__(self, name: str) -> Any:
        """The inner store's extras, such as `setup`."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._inner, name)

    def _before_blocking(self) -> None:
        self._items.refuse_deadlock()

    def _tenants(self) -> set[str | None]:
        return self._namespaces.tenants(configured)

    def _scope_at(self, namespace: Namespace, user: str) -> Scope | None:
        return self._items.scope_of(namespace, user)

    def _recall(
        self, query: str, person: Scope, namespace: Sequence[str], provenance: Tags, limit: int
    ) -> Found[Any]:
        prefix = filled(namespace, person, configured)
        whose = self._items.scope_of(prefix, person.user_id)
        if whose is None or not person.covers(whose):
            raise ConfigError(
                f"{prefix} is not this user's guarded namespace. Give the middleware namespace=."
            )
        return self._found(prefix, self._tagged(prefix, provenance, whose, query=query, limit=limit))

    def _found(self, prefix: Namespace, items: Iterable[SearchItem]) -> Found[SearchItem]:
        if evidence := self._current.get():
            evidence._read_from.add(tuple(prefix))
        return self._noting(Found(items, lambda item: [memory for _, memory in self._memories(item)]))

    def _owned(self, found: Found[Any], person: Scope) -> list[Memory]:
        scopes = ((item, self._items.scope_of(item.namespace, person.user_id)) for item in found)
        items = (item for item, scope in scopes if scope and scope.owner == person.owner)
        return [memory for item in items for _, memory in self._memories(item)]

    def _memories(self, item: SearchItem) -> list[tuple[Field, Memory]]:
        """An item that is no one's memory has none."""
        entries = self._gate.stored(item_prefix(item.namespace, item.key), prefix=True)
        if not (entries or self._items.scope_of(item.namespace, self._known_user())):
            return []
        known = {(entry.record.store_id, entry.record.text): entry.recalled for entry in entries}
        claims = ((field, self._reader.claim(field)) for field in self._reader.fields(item.value).values())
        return [
            (f, known.get((field_id(item.namespace, item.key, f), text)) or unjudged(text))
            for f, text in claims
        ]

    def _tagged(
        self,
        prefix: Namespace,
        provenance: Tags,
        person: Scope | None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
        **options: Any,
    ) -> list[SearchItem]:
        wanted = has_tag(provenance)
        options["refresh_ttl"] = (
            (self.ttl_config or {}).get("refresh_on_read", True) if refresh_ttl is None else refresh_ttl
        )

        def kept(item: SearchItem) -> SearchItem | None:
            # Some stores take the prefix ("memories", "ana") to cover "anabel" too.
            if person and self._items.scope_of(item.namespace, person.user_id) != person:
                return None
            memories, item = self._memories(item), copy.copy(item)
            for field in (field for field, memory in memories if not wanted(memory)):
                item.value = without_field(item.value, field)
            return item if any(wanted(memory) for _, memory in memories) else None

        def search(most: int) -> Any:
            return self._items.run(SearchOp(prefix, limit=most, **options))

        return first_kept(search, kept, offset + limit)[offset:]

    def _sort_out(self, ops: Sequence[Op]) -> dict[int, tuple[PutOp, Scope | None]]:
        """The guarded puts with their people, and the deletes, by position. All are checked first."""
        guarded: dict[int, tuple[PutOp, Scope | None]] = {}
        user = self._known_user() if self._current.get() else None
        for place, op in enumerate(ops):
            validate_op_namespace(op)
            if not isinstance(op, PutOp):
                continue
            if op.value is None:
                guarded[place] = op, None
                continue
            with self._noting_refusal(op, None):
                scope = self._namespaces.scope_of(op.namespace, user) or self._items.owner(
                    op.namespace, op.key
                )
            if scope:
                guarded[place] = op, scope
                with self._noting_refusal(op, scope):
                    require_json(op.value)
        # A delete that a later put to its key undoes must not come after that put.
        last = {(op.namespace, op.key): place for place, op in enumerate(ops) if isinstance(op, PutOp)}
        return {place: put for place, put in guarded.items() if last[put[0].namespace, put[0].key] in guarded}

    def _apply(self, puts: Iterable[tuple[PutOp, Scope | None]]) -> None:
        # As in LangGraph's own stores, a batch's reads come first, and its last put to a key wins.
        for op, scope in {(op.namespace, op.key): (op, scope) for op, scope in puts}.values():
            if op.value is None or scope is None:
                with self._gate.deleting(
                    item_prefix(op.namespace, op.key), prefix=True, writer=self._writer()
                ):
                    self._items.run(op)
                continue
            write = self._write_for(scope)
            self._gate.finish_erasure(scope)
            with self._noting_refusal(op, scope), self._gate.locked(scope):
                stored = self._put(op, op.value, write)
            if stored is not None and self._dropped(op, stored):
                with self._gate.locked(scope, to_delete=True):
                    # Another put may have landed in between.
                    dropped = self._dropped(op, self._items.read(op.namespace, op.key))
                    with self._gate.deleting(
                        sorted(dropped & self._dropped(op, stored)), writer=write.writer
                    ):
                        pass  # the put has done it
            if write.evidence:
                whole = stored is op.value
                write.evidence._landed[op.namespace, op.key] = (
                    stored if whole else self._items.read(op.namespace, op.key)
                )

    def _put(self, op: PutOp, value: Mapping[str, Any], write: Write) -> Mapping[str, Any] | None:
        """Returns what was stored, if anything."""
        old = self._items.read(op.namespace, op.key)
        before, fields = self._reader.fields(old), self._reader.fields(value)
        # An earlier put that is still waiting is about to change the field, so saying it again is a change.
        waiting = self._gate.waiting(item_prefix(op.namespace, op.key))
        changed = [
            field
            for place, field in fields.items()
            if not field.same_as(before.get(place)) or field_id(op.namespace, op.key, field) in waiting
        ]
        candidates = [
            Candidate(
                self._reader.claim(field),
                write.origin,
                payload,
                store_id=field_id(op.namespace, op.key, field),
                alias=op.key if field.is_main or len(fields) == 1 else None,
            )
            for field, payload in zip(changed, self._items.payloads(op, changed), strict=True)
        ]
        with write.judged(candidates) as records:
            held = {f.place: f for f, r in zip(changed, records, strict=True) if r.status != Status.ACTIVE}
            landed = [field for place, field in fields.items() if place not in held]
            merged = without_held(value, old, held.values(), landed) if held else value
            kept = self._reader.fields(merged).values()
            textless = any(f.is_main for f in held.values()) and not any(f.is_main for f in kept)
            if held and (textless or not landed):
                return None
            self._items.run(op._replace(value=merged))
            return merged

    def _dropped(self, op: PutOp, stored: Mapping[str, Any] | None) -> set[str]:
        """The ids of the active records that the item has no field for any more."""
        # A field that was only waiting may have been accepted in the background by now.
        fields = {**self._reader.fields(op.value), **self._reader.fields(stored)}
        prefix = item_prefix(op.namespace, op.key)
        kept = {field_id(op.namespace, op.key, field) for field in fields.values()} | self._gate.waiting(
            prefix
        )
        return {str(entry.record.store_id) for entry in self._gate.stored(prefix, prefix=True)} - kept

    @contextmanager
    def _noting_refusal(self, op: PutOp, scope: Scope | None) -> Iterator[None]:
        """LangMem's sync manager swallows errors, so they go to the ledger too."""
        try:
            yield
        except InputError as error:
            user = self._known_user()
            scope = scope or (Scope(user) if user else Scope(agent_id=self.name))
            self._gate.refuse(scope, f"A put to {op.namespace}, key {op.key!r}", str(error))
            raise


def _name(value: Any, field: Field) -> str:
    name = ".".join((*field.parent, "+".join(field.entries)))
    if not field.listed:
        return name
    for key in field.slots[0]:
        value = value[key]
    return f"{name}[{list(value).index(field.value)}]"
