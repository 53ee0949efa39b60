"""Writes accepted records through Mem0's own methods, so that dedupe, history and entity links all work."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from provenance_guard import Record
from provenance_guard.stores import Entry, Existing, Scope, Written, place_in_memory, place_of

from . import _erasure
from ._existing import existing_memories, put_back
from ._extraction import replay
from ._listing import can_list, some
from ._views import Proxy, Views, call

_SAMPLE = 100


class Mem0Backend:
    """A payload has `metadata`, and maybe `expiration_date`, `attributed_to` or, if verbatim, `message`."""

    def __init__(self, views: Views) -> None:
        self._views = views

    @property
    def place(self) -> str:
        config = self._views.memory.config.vector_store
        settings = dict(config.config)
        if client := settings.get("client"):  # an object of the user's, and the other settings are unused
            settings = {**vars(client), **getattr(client, "init_options", {})}
            if not any(isinstance(value, str) and value != ":memory:" for value in settings.values()):
                return place_in_memory(client)
        if settings.get("path") == ":memory:":
            return place_in_memory(self._views.memory)
        return place_of(f"{config.provider} {self._views.memory.collection_name}", settings, client)

    def some_record_ids(self) -> list[str]:
        store = self._views().vector_store
        rows = some(store, {}, _SAMPLE)
        with suppress(Exception):  # not every store can filter by metadata
            rows += some(store, {"provenance_about": "user"}, _SAMPLE) if len(rows) == _SAMPLE else []
        return [id for row in rows if (id := (row.payload or {}).get("provenance_record"))]

    def write(self, entry: Entry) -> Written:
        existing = self._find(entry)
        if existing is None:
            if added := self._add(entry):
                return Written(added)
            existing = self._duplicate(entry.record)
        metadata = existing.get("metadata") or {}
        taking_over = metadata.get("provenance_record") != entry.record.id
        changed = existing["memory"] != entry.record.text
        if changed or not entry.tags.items() <= metadata.items():
            extra: dict[str, Any] = _options(entry) if taking_over else {"metadata": entry.tags}
            if existing["id"] != entry.record.store_id and taking_over:
                extra.setdefault("expiration_date", None)  # the copy's own may have passed
            call(self._views().update, existing["id"], text=entry.record.text, **extra)
        return Written(
            existing["id"], changed or (entry.retried and not entry.record.store_id and not taking_over)
        )

    def retag(self, entry: Entry) -> None:
        if self._find(entry):
            self.write(entry)

    def remove(self, entry: Entry) -> None:
        existing = self._find(entry)
        if existing is None:
            can_list(self._views())  # several stores answer an outage with "not found"
            return
        # A memory that an audit found has no tag yet.
        untagged = entry.record.id if existing["memory"] == entry.record.text else None
        if (existing.get("metadata") or {}).get("provenance_record", untagged) == entry.record.id:
            call(self._views().delete, existing["id"])

    def existing(self) -> Iterator[Existing]:
        return existing_memories(self._views())

    def text_at(self, store_id: str, payload: Mapping[str, Any]) -> str | None:
        found = self._views().vector_store.get(vector_id=store_id)
        return found.payload.get("data") if found else None

    def put_back(self, entry: Entry) -> None:
        put_back(self._views(), str(entry.record.store_id), entry.payload["original"])

    def erase(self, user_id: str, store_ids: Sequence[str]) -> str | None:
        return _erasure.erase(self._views(), Scope.named(user_id), store_ids)

    def forget(self, person: Scope, store_ids: Sequence[str], keep: Collection[str]) -> None:
        _erasure.forget(self._views.memory.db, person, store_ids, keep)

    def compact(self) -> None:
        _erasure.compact(self._views(), self._views.lock)

    def export(self, person: Scope) -> list[dict[str, Any]]:
        rows = _erasure.listed(self._views().vector_store, person)
        return [
            {"id": str(row.id), "memory": row.payload.get("data"), "payload": row.payload} for row in rows
        ]

    def _find(self, entry: Entry) -> dict[str, Any] | None:
        record, view = entry.record, self._views()
        found: dict[str, Any] | None = call(view.get, record.store_id) if record.store_id else None
        if found is None and entry.retried:
            filters = {**record.scope.ids, "provenance_record": record.id}
            listed = call(view.get_all, filters=filters, show_expired=True)["results"]
            # Checked again, for vector stores that ignore filters they do not know.
            found = next(
                (m for m in listed if (m.get("metadata") or {}).get("provenance_record") == record.id), None
            )
        return found

    def _add(self, entry: Entry) -> str | None:
        record, memory = entry.record, self._views.memory
        message = {"role": "user", **entry.payload.get("message", {}), "content": record.text}
        options = {**record.scope.ids, **_options(entry)}
        if record.origin == "procedural":
            view = self._views(llm=Proxy(memory.llm, generate_response=lambda **_: record.text))
            reply = call(view.add, [], memory_type="procedural_memory", **options)
        elif "message" in entry.payload:
            reply = call(self._views().add, [message], infer=False, **options)
        else:
            reply = self._replay(entry, message, options)
        return str(reply["results"][0]["id"]) if reply["results"] else None

    def _replay(self, entry: Entry, message: dict[str, Any], options: dict[str, Any]) -> Any:
        memory, text = self._views.memory, entry.record.text
        # Embedded once and up front: Mem0 would swallow a failure here and drop the memory.
        vector = memory.embedding_model.embed(text, "add")

        def embed(wanted: str, action: str | None = None) -> Any:
            return (
                vector
                if action == "search" or wanted == text
                else memory.embedding_model.embed(wanted, action)
            )

        def embed_batch(texts: list[str], action: str = "add") -> Any:
            return [vector] if texts == [text] else memory.embedding_model.embed_batch(texts, action)

        view = self._views(
            llm=Proxy(
                memory.llm, generate_response=lambda **_: replay(text, entry.payload.get("attributed_to"))
            ),
            db=Proxy(memory.db, save_messages=lambda *_: None, get_last_messages=lambda *_, **__: []),
            embedding_model=Proxy(memory.embedding_model, embed=embed, embed_batch=embed_batch),
        )
        return call(view.add, [message], **options)

    def _duplicate(self, record: Record) -> dict[str, Any]:
        """The memory that made Mem0 drop this one as a repeat: one from before the guard."""
        filters = {**record.scope.ids, "data": record.text}
        listed = call(self._views().get_all, filters=filters, show_expired=True)["results"]
        same: list[dict[str, Any]] = [memory for memory in listed if memory["memory"] == record.text]
        if not same:
            raise RuntimeError("Mem0 neither stored the memory nor holds a copy of it")
        return same[0]


def _options(entry: Entry) -> dict[str, Any]:
    options = {"metadata": {**entry.payload.get("metadata", {}), **entry.tags}}
    if "expiration_date" in entry.payload:
        options["expiration_date"] = entry.payload["expiration_date"]
    return options
