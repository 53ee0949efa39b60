"""Lists all that Mem0 holds, which its own methods cannot, and puts a memory back as it was."""

from collections.abc import Iterator, Mapping
from typing import Any

from provenance_guard.stores import Existing, Scope

from ._context import TAGS

_PAGE = 1000
_IDS = ("user_id", "agent_id", "run_id")
_MEM0S_OWN = {
    *_IDS,
    "data",
    "hash",
    "text_lemmatized",
    "updated_at",
    "role",
    "actor_id",
    "attributed_to",
    "expiration_date",
}


def existing_memories(memory: Any) -> Iterator[Existing]:
    """Oldest first within a page, so that of two copies the later tends to be called the copy."""
    for page in _pages(memory.vector_store):
        for row in sorted(page, key=lambda row: str((row.payload or {}).get("created_at"))):
            stored = row.payload or {}
            # Mem0 keeps a telemetry id of its own in some stores. It has no text.
            if str(stored.get("data") or "").strip() and any(stored.get(name) for name in _IDS):
                payload = {
                    name: stored[name] for name in ("attributed_to", "expiration_date") if name in stored
                }
                payload["metadata"] = {k: v for k, v in stored.items() if k not in _MEM0S_OWN | TAGS}
                payload["setting"] = [
                    payload.get("expiration_date"),
                    payload["metadata"] | {"created_at": None},
                ]
                scope = Scope(**{name: stored[name] for name in _IDS if name in stored})
                yield Existing(scope, str(row.id), stored["data"], {**payload, "original": stored})


def put_back(memory: Any, id: str, stored: Mapping[str, Any]) -> None:
    """Beneath Mem0's methods, which would give it a new id and new dates."""
    vector, store = memory.embedding_model.embed(stored["data"], "add"), memory.vector_store
    if store.get(vector_id=id) is None:
        store.insert(vectors=[vector], ids=[id], payloads=[dict(stored)])
    else:
        store.update(vector_id=id, vector=vector, payload=dict(stored))


def listed_rows(listed: Any) -> list[Any]:
    """Most stores wrap the rows of `list` in a list or tuple, and some do not."""
    return list(listed[0] if listed and isinstance(listed[0], list | tuple) else listed or ())


def _pages(store: Any) -> Iterator[list[Any]]:
    if hasattr(getattr(store, "client", None), "scroll") and hasattr(store, "is_local"):  # Qdrant
        page, offset = store.client.scroll(store.collection_name, limit=_PAGE)
        yield page
        while offset is not None:
            page, offset = store.client.scroll(store.collection_name, limit=_PAGE, offset=offset)
            yield page
        return
    # The other stores have no paging, only a limit, which is raised until it is not reached.
    limit = _PAGE
    while len(rows := listed_rows(store.list(filters={}, top_k=limit))) >= limit:
        limit *= 10
    yield rows
