"""Writes accepted records to the service."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from mem0.exceptions import MemoryNotFoundError

from provenance_guard.stores import Entry, Scope, Written, place_of

ENTITIES = ("user_id", "agent_id", "app_id", "run_id")
DELETE_SECONDS = 20.0


def scope_of(fields: Mapping[str, Any]) -> Scope:
    """Of a call's arguments or a memory, which has its run as `session_id`. An app is a tenant."""
    ids = ids_of(fields)
    app = ids.pop("app_id", None)
    return Scope(**ids, tenant=app) if ids or app is None else Scope(agent_id=f"app:{app}")


def ids_of(fields: Mapping[str, Any]) -> dict[str, Any]:
    filters = fields.get("filters")
    given = {"run_id": fields.get("session_id"), **(filters if isinstance(filters, Mapping) else {})}
    given |= {name: value for name, value in fields.items() if value is not None}
    return {
        name: given[name] for name in ENTITIES if isinstance(given.get(name), str | int) and given[name] != ""
    }


class HostedBackend:
    """A payload holds the arguments of the `add`, or those that would make the updated memory again."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.place = place_of("hosted", {"project": client.project_id, "host": client.host})
        self.layout = "app_id"

    def tenant_of(self, entry: Entry) -> str | None:
        return scope_of(entry.payload).tenant if ids_of(entry.payload) else entry.record.tenant

    def some_record_ids(self) -> list[str]:
        found = self._client.get_all(filters={"AND": [{"user_id": "*"}]}, page=1, page_size=100)["results"]
        return [id for memory in found if (id := (memory.get("metadata") or {}).get("provenance_record"))]

    def text_at(self, store_id: str, payload: Mapping[str, Any]) -> str | None:
        try:
            return str(self._client.get(store_id)["memory"])
        except MemoryNotFoundError:
            return None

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

    def retag(self, entry: Entry) -> None:
        if self._find(entry):
            self.write(entry)

    def remove(self, entry: Entry) -> None:
        existing = self._find(entry)
        if existing and _is_ours(existing, entry):
            self._client.delete(existing["id"])

    def erase(self, user_id: str, store_ids: Sequence[str]) -> None:
        person = Scope.named(user_id)
        if person.user_id and not person.tenant:
            with suppress(MemoryNotFoundError):
                self._client.delete_users(user_id=person.user_id)
        else:
            for memory in self.export(person):
                self._client.delete(memory["id"])
        # The service only queues a delete.
        deadline, pause = time.monotonic() + DELETE_SECONDS, 0.05
        while self.export(person):
            if time.monotonic() > deadline:
                raise RuntimeError("the service has taken the delete, but still lists the memories")
            time.sleep(pause := min(2 * pause, 2))

    def export(self, person: Scope) -> list[dict[str, Any]]:
        ids = person.ids | ({"app_id": person.tenant} if person.tenant else {})
        if (person.agent_id or "").startswith("app:") and len(ids) == 1:
            ids = {"app_id": ids["agent_id"].removeprefix("app:")}
        return [memory for memory in self._pages(ids) if person.covers(scope_of(ids | ids_of(memory)))]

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
        message = {"role": options.pop("role", "user"), "content": entry.record.text}
        reply = self._client.add([message], infer=False, **options)
        results = reply.get("results") if isinstance(reply, dict) else reply
        return next((str(result["id"]) for result in results or () if result.get("id")), None)

    def _repeated(self, entry: Entry) -> dict[str, Any]:
        """The memory that made the service drop this one as a repeat."""
        for memory in self._listed(entry):
            if memory["memory"] == entry.record.text:
                return memory
        raise RuntimeError("the service has not confirmed the write")

    def _listed(self, entry: Entry, *conditions: dict[str, Any]) -> Iterator[dict[str, Any]]:
        return self._pages(ids_of(entry.payload), *conditions)

    def _pages(self, ids: Mapping[str, Any], *conditions: dict[str, Any]) -> Iterator[dict[str, Any]]:
        filters = {"AND": [*({name: id} for name, id in ids.items()), *conditions]}
        for page in itertools.count(1):
            reply = self._client.get_all(filters=filters, page=page, page_size=100)
            yield from reply["results"]
            if not reply.get("next"):
                return


def _is_ours(memory: dict[str, Any], entry: Entry) -> bool:
    return (memory.get("metadata") or {}).get("provenance_record") == entry.record.id
