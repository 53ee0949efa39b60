"""An audit's scratch file: JSON values, sorted by owner."""

import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from .._base.errors import InputError

# The inputs are read anew on every run. A user's findings last for as long as their inputs are the same.
_SCHEMA = """
PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;
CREATE TEMP TABLE memory (place INTEGER PRIMARY KEY, owner TEXT, nth INTEGER, value TEXT);
CREATE TEMP TABLE part (place INTEGER PRIMARY KEY, owner TEXT, value TEXT);
CREATE INDEX temp.memory_owner ON memory (owner, nth);
CREATE INDEX temp.part_owner ON part (owner);
CREATE TABLE IF NOT EXISTS finding (owner TEXT, nth INTEGER, value TEXT, PRIMARY KEY (owner, nth));
CREATE TABLE IF NOT EXISTS done (owner TEXT PRIMARY KEY, inputs TEXT);
"""


class Spool:
    def __init__(self, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
            self._db = sqlite3.connect(path)
            self._db.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"Cannot keep the audit in {path.parent}: {error}.") from None
        self.counts: dict[str, int] = {}
        """Each owner's number of memories."""

    def fill(self, memories: Iterable[tuple[str, bytes]], parts: Iterable[tuple[str, str]]) -> None:
        with self._db:
            for owner, value in memories:
                nth = self.counts[owner] = self.counts.get(owner, 0) + 1
                self._db.execute("INSERT INTO memory VALUES (NULL, ?, ?, ?)", (owner, nth, value.decode()))
            self._db.executemany("INSERT INTO part VALUES (NULL, ?, ?)", parts)
            for table in ("finding", "done"):
                self._db.execute(f"DELETE FROM {table} WHERE owner NOT IN (SELECT owner FROM memory)")

    def read(self, table: Literal["memory", "part"], owner: str) -> list[str]:
        return [
            value
            for (value,) in self._db.execute(
                f"SELECT value FROM {table} WHERE owner = ? ORDER BY place", (owner,)
            )
        ]

    def owners_with_transcripts(self) -> list[str]:
        return [owner for (owner,) in self._db.execute("SELECT DISTINCT owner FROM part")]

    def is_done(self, owner: str, inputs: str) -> bool:
        return bool(
            self._db.execute("SELECT 1 FROM done WHERE owner = ? AND inputs = ?", (owner, inputs)).fetchone()
        )

    def keep_findings(self, owner: str, inputs: str, findings: list[str]) -> None:
        with self._db:
            self._db.execute("DELETE FROM finding WHERE owner = ?", (owner,))
            self._db.executemany(
                "INSERT INTO finding VALUES (?, ?, ?)", ((owner, *row) for row in enumerate(findings, 1))
            )
            self._db.execute("REPLACE INTO done VALUES (?, ?)", (owner, inputs))

    def read_findings(self, owner: str | None) -> Iterator[str]:
        """In the order of the input."""
        where, arguments = ("", ()) if owner is None else ("WHERE owner = ?", (owner,))
        query = f"SELECT finding.value FROM memory JOIN finding USING (owner, nth) {where} ORDER BY place"
        return (value for (value,) in self._db.execute(query, arguments))

    def close(self) -> None:
        self._db.close()
