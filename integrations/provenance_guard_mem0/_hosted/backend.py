"""Writes accepted records to the service."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from mem0.exceptions import MemoryNotFoundError

from provenance_guard.stores import Entry, Written

ENTITIES = ("user_id", "agent_id", "app_id", "run_id")


class HostedBackend:
    """A payload holds the arguments of the `add`, or those that would make the updated memory again."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def write(self, entry: Entry) -> Written:
        existing = self._find(entry)
        if existing is None:
            if added := self._add(entry):
                return Written(added)
            existing = self._repeated(entry)
        metadata, text = existing.get("metadata") or {}, entry.record.text
        changed = existing["memory"] != text
        if changed or not entry.tags.items() <= metadata.items():
            options = {"metadata": metadata}
            if metadata.get("provenance_record") != entry.record.id:
                options = {
                    k: entry.payload[k] for k in ("timestamp", "expiration_date") if k in entry.payload
                }
                options["metadata"] = metadata | entry.payload.get("metadata", {})
            self._client.update(
                existing["id"], text=text, **options | {"metadata": options["metadata"] | entry.tags}
            )
        return Written(existing["id"], changed or (_is_ours(existing, entry) and not entry.record.store_id))

    def remove(self, entry: Entry) -> None:
        existing = self._find(entry)
        if existing and _is_ours(existing, entry):
            self._client.delete(existing["id"])

    def erase(self, user_id: str, store_ids: Sequence[str]) -> None:
        with suppress(MemoryNotFoundError):
            self._client.delete_users(user_id=user_id)

    def _find(self, entry: Entry) -> dict[str, Any] | None:
        if entry.record.store_id:
            try:
                return dict(self._client.get(entry.record.store_id))
            except MemoryNotFoundError:
                pass
        tagged = (
            self._listed(entry, {"metadata": {"provenance_record": entry.record.id}}) if entry.retried else ()
        )
        return next((memory for memory in tagged if _is_ours(memory, entry)), None)

    def _add(self, entry: Entry) -> str | None:
        options = {**entry.payload, "metadata": {**entry.payload.get("metadata", {}), **entry.tags}}
        reply = self._client.add([{"role": "user", "content": entry.record.text}], infer=False, **options)
        results = reply.get("results") if isinstance(reply, dict) else reply
        return next((str(result["id"]) for result in results or () if result.get("id")), None)

    def _repeated(self, entry: Entry) -> dict[str, Any]:
        """The memory that made the service drop this one as a repeat."""
        for memory in self._listed(entry):
            if memory["memory"] == entry.record.text:
                return memory
        raise RuntimeError("the service has not confirmed the write")

    def _listed(self, entry: Entry, *conditions: dict[str, Any]) -> Iterator[dict[str, Any]]:
        ids = {**entry.payload.get("filters", {}), **entry.payload}
        filters = {"AND": [*({name: ids[name]} for name in ENTITIES if name in ids), *conditions]}
        for page in itertools.count(1):
            reply = self._client.get_all(filters=filters, page=page, page_size=100)
            yield from reply["results"]
            if not reply.get("next"):
                return


def _is_ours(memory: dict[str, Any], entry: Entry) -> bool:
    return (memory.get("metadata") or {}).get("provenance_record") == entry.record.id
