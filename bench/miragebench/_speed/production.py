"""A background add and a guarded search beside bare Mem0's, with a small ledger and a large one."""

import json
import sqlite3
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from provenance_guard import Guard
from provenance_guard.formats.terminal import note
from provenance_guard_mem0 import GuardedMemory

from .._mem0 import local_mem0
from .history import errands
from .measure import Comparison, interleaved

_USERS = 10
_FACTS = errands()


def compare(folder: Path, records: int = 1_000_000, rounds: int = 60) -> list[Comparison]:
    """The extractor is scripted and takes no time, so the figures are all Mem0's and the guard's own."""
    with ExitStack() as stack:
        guarded = [
            stack.enter_context(filled_memory(folder / f"ledger{size}", size))
            for size in (records // 10, records)
        ]
        sides = [local_mem0(folder / "bare"), *guarded]

        def settle() -> None:
            """Outside the timing, so that no call competes with the judge for the cores."""
            for memory in guarded:
                memory.flush()

        adds = interleaved([partial(_add, side) for side in sides], rounds, settle)
        searches = interleaved([partial(_search, side) for side in sides], 10 * rounds)
    small, large = (f"{size:,} ledger records" for size in (records // 10, records))
    return [
        row
        for name, (bare, few, many), samples in (
            ("Background add", adds, rounds),
            ("Search", searches, 10 * rounds),
        )
        for row in (
            Comparison(f"{name}, {small}", "ms", few, "bare Mem0", bare, samples),
            Comparison(f"{name}, {large}", "ms", many, small, few, samples),
        )
    ]


def _add(memory: Any, number: int) -> None:
    proposed = json.dumps({"memory": [{"text": f"User {_FACTS[number].replace(' my ', ' their ')}"}]})
    memory.llm = SimpleNamespace(generate_response=lambda **_: proposed)
    messages = [
        {"role": "user", "content": f"I {_FACTS[number]}."},
        {"role": "assistant", "content": "Noted."},
    ]
    memory.add(messages, user_id=f"u{number % _USERS}")


def _search(memory: Any, number: int) -> None:
    memory.search(_FACTS[number], filters={"user_id": f"u{number % _USERS}"})


def filled_memory(folder: Path, records: int) -> GuardedMemory:
    note(f"Building a ledger of {records:,} records")
    memory = GuardedMemory(local_mem0(folder), Guard(ledger=folder / "ledger.db", background=True))
    _add(memory, -1)
    memory.flush()
    _fill_ledger(folder / "ledger.db", records)
    return memory


def _fill_ledger(path: Path, records: int, a_user: int = 100) -> None:
    """Copies the first record, with a turn, a verdict and an event, for other users."""
    owner, unique = f"'user:filler' || (n / {a_user})", "lower(hex(randomblob(16)))"
    record = "printf('%032x', n * 2654435761 % 4294967311)"
    changes: dict[str, dict[str, str]] = {
        "guard_turn": {"id": "NULL", "owner": owner, "digest": unique, "vectors": "NULL"},
        "guard_record": {
            "number": "NULL",
            "id": record,
            "owner": owner,
            "user_id": f"substr({owner}, 6)",
            "digest": unique,
            "store_id": unique,
            "vectors": "NULL",
        },
        "guard_verdict": {"id": "NULL", "record_id": record},
        "guard_event": {"id": "NULL", "record_id": record},
    }
    with closing(sqlite3.connect(path, timeout=60)) as db:
        db.execute("PRAGMA cache_size=-1000000")
        with db:
            for table, changed in changes.items():
                copy_first_row(db, table, changed, records)
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def copy_first_row(database: Any, table: str, changed: dict[str, str], copies: int) -> None:
    """`changed` has SQL for some columns, in which n is the copy's number."""
    names = (column[0] for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description)
    columns = ", ".join(changed.get(name, f'"{name}"') for name in names)
    database.execute(
        f"INSERT INTO {table} WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies "
        f"WHERE n < {copies}) SELECT {columns} FROM copies, (SELECT * FROM {table} LIMIT 1) AS first"
    )
