"""Removes a person from Mem0, with what its own `delete_all` leaves behind."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from provenance_guard.stores import Scope

from ._listing import ListingError, can_list, pages, scope_of

_OWNERS = "CREATE TABLE IF NOT EXISTS provenance_owners (memory_id TEXT PRIMARY KEY, owner TEXT)"


def erase(view: Any, person: Scope, store_ids: Sequence[str]) -> str | None:
    store, left = view.vector_store, None
    if any(len(id.split()) > 1 for id in person.ids.values()):
        return None  # Mem0 refuses such an id, so it holds nothing under it
    if not can_list(view):
        left = "Its vector store cannot be listed, so any memories from before the guard stay."
    for where in filter(None, (store, view._entity_store)):
        left = _delete_listed(view, where, person) or left
    for id in store_ids:
        if (row := store.get(vector_id=id)) and _is_theirs(row, person):
            store.delete(vector_id=id)
            left = left or "Its vector store lists only some memories, so any from before the guard may stay."
            if store.get(vector_id=id):
                raise RuntimeError("the vector store still has what was deleted")
    forget(view.db, person, store_ids, keep=())
    return left


def listed(store: Any, person: Scope) -> Iterator[Any]:
    # Checked again, for vector stores that ignore filters they do not know.
    return (row for page in pages(store, person.ids) for row in page if _is_theirs(row, person))


def note_owners(db: Any, rows: Iterable[Any]) -> None:
    """Before a delete. Nothing else says whose the history of a memory from before the guard is."""
    untagged = (row for row in rows if row and "provenance_record" not in row.payload)
    if owners := [(str(row.id), scope.name) for row in untagged if (scope := scope_of(row))]:
        with db._lock, db.connection as tables:
            tables.execute(_OWNERS)
            tables.executemany("REPLACE INTO provenance_owners VALUES (?, ?)", owners)


def forget(db: Any, person: Scope, memory_ids: Sequence[str], keep: Collection[str]) -> None:
    with db._lock, db.connection as tables:
        tables.execute(_OWNERS)
        noted = tables.execute("SELECT memory_id, owner FROM provenance_owners").fetchall()
        gone = [*memory_ids, *(id for id, owner in noted if not keep and person.covers(Scope.named(owner)))]
        for table in ("history", "provenance_owners"):
            tables.executemany(f"DELETE FROM {table} WHERE memory_id = ?", [(id,) for id in gone])
        for (session,) in tables.execute("SELECT DISTINCT session_scope FROM messages").fetchall():
            ids = {
                name: unquote(id)
                for name, _, id in (p.partition("=") for p in (session or "").split("&"))
                if id
            }
            if ids and person.covers(Scope(**ids)):
                turns = tables.execute("SELECT id, content FROM messages WHERE session_scope = ?", [session])
                tables.executemany(
                    "DELETE FROM messages WHERE id = ?", [(id,) for id, text in turns if text not in keep]
                )


def compact(view: Any, lock: Any) -> None:
    """SQLite keeps what was deleted until it rewrites the file. Embedded Qdrant is SQLite too."""
    with view.db._lock:
        view.db.connection.execute("VACUUM")
    local = getattr(view.vector_store, "is_local", False) and getattr(
        view.vector_store.client, "_client", None
    )
    with lock:
        for collection in getattr(local, "collections", {}).values():
            if collection.storage:
                collection.storage.storage.execute("VACUUM")


def _is_theirs(row: Any, person: Scope) -> bool:
    return (scope := scope_of(row)) is not None and person.covers(scope)


def _delete_listed(view: Any, store: Any, person: Scope) -> str | None:
    """Until a list has none of theirs, which gets past a cap."""
    deleted: set[str] = set()
    while True:
        ids, left = list[str](), None
        try:
            for row in listed(store, person):
                ids.append(str(row.id))
        except ListingError as error:
            left = f"{error} Memories from before the guard may stay."
        if not ids:
            return left
        if deleted.issuperset(ids):
            raise RuntimeError("the vector store still lists what was deleted")
        # History first: once a memory from before the guard is gone, nothing says whose its history was.
        forget(view.db, person, ids, keep=())
        for id in ids:
            store.delete(vector_id=id)
        deleted.update(ids)
