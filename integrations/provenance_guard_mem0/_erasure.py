"""Removes a user from Mem0, with what its own `delete_all` leaves behind."""

from collections.abc import Sequence
from typing import Any

from mem0.memory.main import _build_session_scope

from ._existing import listed_rows
from ._views import Views


def erase_user(views: Views, user_id: str, store_ids: Sequence[str]) -> None:
    if len(user_id.split()) > 1:
        return  # Mem0 refuses such an id, so it holds nothing under it
    view, filters = views(), {"user_id": user_id}
    while memories := _some(view.vector_store, filters):
        # History first: once a memory from before the guard is gone, nothing says whose its history was.
        _clear_tables(view.db, user_id, [str(memory.id) for memory in memories])
        _delete(view.vector_store, memories, filters)
    while view._entity_store and (entities := _some(view._entity_store, filters)):
        _delete(view._entity_store, entities, filters)
    _clear_tables(view.db, user_id, store_ids)
    with view.db._lock:
        view.db.connection.execute("VACUUM")


def _some(store: Any, filters: dict[str, str]) -> list[Any]:
    rows = listed_rows(store.list(filters=filters, top_k=500))
    # Checked again, for vector stores that ignore filters they do not know.
    return [row for row in rows if (row.payload or {}).get("user_id") == filters["user_id"]]


def _delete(store: Any, rows: Sequence[Any], filters: dict[str, str]) -> None:
    for row in rows:
        store.delete(vector_id=row.id)
    if {row.id for row in _some(store, filters)} >= {row.id for row in rows}:
        raise RuntimeError("the vector store still lists what was deleted")


def _clear_tables(db: Any, user_id: str, memory_ids: Sequence[str]) -> None:
    """A turn's scope is its ids in alphabetical order, so the user's comes last."""
    scope = _build_session_scope({"user_id": user_id})
    with db._lock, db.connection:
        db.connection.executemany("DELETE FROM history WHERE memory_id = ?", [(id,) for id in memory_ids])
        db.connection.execute(
            "DELETE FROM messages WHERE substr('&' || session_scope, -length(:scope)) = :scope",
            {"scope": f"&{scope}"},
        )
