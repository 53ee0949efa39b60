"""Where LangGraph's and LangChain's stores keep their data."""

import inspect
import sqlite3
from typing import Any

from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.store.memory import InMemoryStore

from provenance_guard.stores import place_in_memory, place_of


def place(store: Any) -> str:
    connection = getattr(store, "conn", None)
    path = None
    if isinstance(connection, sqlite3.Connection):
        path = connection.execute("PRAGMA database_list").fetchone()[2]
    elif hasattr(connection, "_connector"):  # aiosqlite, which cannot be asked without its loop
        path = inspect.getclosurevars(connection._connector).nonlocals.get("database")  # type: ignore[union-attr]
    if isinstance(store, InMemoryStore | InMemoryVectorStore) or path in ("", ":memory:"):
        return place_in_memory(store)
    if path:
        return place_of("sqlite", {"path": path})
    if conninfo := getattr(connection, "conninfo", None) or getattr(
        getattr(connection, "info", None), "dsn", None
    ):
        from psycopg.conninfo import conninfo_to_dict

        return place_of("postgres", conninfo_to_dict(conninfo))
    return place_of(type(store).__name__.removeprefix("Async"), getattr(store, "__dict__", {}), store)
