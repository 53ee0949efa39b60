"""Lists Mem0's vector stores, which may cap a list, ignore its filter, or hide an outage."""

import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from provenance_guard import GuardError
from provenance_guard.stores import Scope

IDS = ("user_id", "agent_id", "run_id")

_PAGE = 1000


class ListingError(GuardError):
    """The store answers, but cannot show all that it holds."""


def scope_of(row: Any) -> Scope | None:
    """Mem0 keeps a telemetry id of its own in some stores. It is nobody's."""
    ids = {name: value for name in IDS if str(value := (row.payload or {}).get(name) or "").strip()}
    return Scope(**ids) if ids else None


def some(store: Any, filters: Mapping[str, str], most: int) -> list[Any]:
    """Most stores wrap the rows of `list` in a list or tuple, and some do not."""
    listed = store.list(filters=dict(filters), top_k=most)
    return list(listed[0] if listed and isinstance(listed[0], list | tuple) else listed or ())


def pages(store: Any, filters: Mapping[str, str]) -> Iterator[list[Any]]:
    """Raises `ListingError` after the last, if there seem to be more."""
    if (
        not filters and hasattr(getattr(store, "client", None), "scroll") and hasattr(store, "is_local")
    ):  # Qdrant
        page, offset = store.client.scroll(store.collection_name, limit=_PAGE)
        yield page
        while offset is not None:
            page, offset = store.client.scroll(store.collection_name, limit=_PAGE, offset=offset)
            yield page
        return
    # The other stores have no paging, only a limit, which is raised until it is not reached.
    limit = _PAGE
    while len(rows := some(store, filters, limit)) >= limit:
        limit *= 10
    yield rows
    if len(rows) == limit // 10 and not hasattr(store, "is_local"):
        raise ListingError(f"The vector store seems to list at most {len(rows):,} memories.")


def can_list(memory: Any) -> bool:
    """Raises if the store is down. An empty store looks the same, so it is given a row to find."""
    store = memory.vector_store
    if hasattr(store, "is_local") or some(store, {}, 1):  # Qdrant raises its errors
        return True
    id = str(uuid.uuid4())
    store.insert(vectors=[memory.embedding_model.embed("probe", "add")], ids=[id], payloads=[{"user_id": id}])
    try:
        if store.get(vector_id=id) is None:
            raise RuntimeError("the vector store answers with nothing, and may be down")
        return bool(some(store, {"user_id": id}, 1))
    finally:
        store.delete(vector_id=id)
