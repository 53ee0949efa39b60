"""Reads through `GuardedStore` beside reads of the LangGraph SQLite store that it wraps."""

import importlib.util
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from provenance_guard import Guard
from provenance_guard.formats.terminal import note

from .measure import Comparison, interleaved

_USERS = 50
_READS: dict[str, Callable[[Any, int], object]] = {
    "get": lambda store, n: store.get(("memories", f"u{n % _USERS}"), "0"),
    "search": lambda store, n: store.search(("memories", f"u{n % _USERS}")),
}


def compare(folder: Path, rounds: int = 5_000) -> list[Comparison]:
    if not (importlib.util.find_spec("langchain") and importlib.util.find_spec("langgraph.store.sqlite")):
        note("Reads are not measured. They need the [langchain] extra and langgraph-checkpoint-sqlite.")
        return []
    from langgraph.store.sqlite import SqliteStore

    from provenance_guard_langchain import GuardedStore

    with (
        SqliteStore.from_conn_string(str(folder / "store.db")) as bare,
        Guard(ledger=folder / "reads.db") as guard,
    ):
        bare.setup()
        guarded = GuardedStore(bare, guard)
        with guarded.trusted():
            for number in range(10 * _USERS):
                value = {"content": f"Owns stamp number {number}"}
                guarded.put(("memories", f"u{number % _USERS}"), str(number // _USERS), value)
        found = []
        for name, read in _READS.items():
            ours, theirs = interleaved([partial(read, guarded), partial(read, bare)], rounds)
            found.append(Comparison(f"GuardedStore.{name}", "ms", ours, "bare SqliteStore", theirs, rounds))
        return found
