"""Lists all that Mem0 holds, which its own methods cannot, and puts a memory back as it was."""

from collections.abc import Iterator, Mapping
from typing import Any

from provenance_guard.stores import Existing

from ._context import TAGS
from ._listing import IDS, ListingError, can_list, pages, scope_of

_MEM0S_OWN = {
    *IDS,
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
    if not can_list(memory):
        raise ListingError("This vector store cannot be listed. Audit an export of it instead.")
    for page in pages(memory.vector_store, {}):
        for row in sorted(page, key=lambda row: str((row.payload or {}).get("created_at"))):
            stored = row.payload or {}
            if str(stored.get("data") or "").strip() and (scope := scope_of(row)):
                payload = {
                    name: stored[name] for name in ("attributed_to", "expiration_date") if name in stored
                }
                payload["metadata"] = {k: v for k, v in stored.items() if k not in _MEM0S_OWN | TAGS}
                payload["setting"] = [
                    payload.get("expiration_date"),
                    payload["metadata"] | {"created_at": None},
                ]
                yield Existing(scope, str(row.id), stored["data"], {**payload, "original": stored})


def put_back(memory: Any, id: str, stored: Mapping[str, Any]) -> None:
    """Beneath Mem0's methods, which would give it a new id and new dates."""
    vector, store = memory.embedding_model.embed(stored["data"], "add"), memory.vector_store
    if store.get(vector_id=id) is None:
        store.insert(vectors=[vector], ids=[id], payloads=[dict(stored)])
    else:
        store.update(vector_id=id, vector=vector, payload=dict(stored))
