"""An audit's inputs and findings, sorted by user in a SQLite file, so that memory holds one at a time."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from pydantic_core import to_json

from .._backend import Existing, Scope
from .._errors import InputError
from .._intake.messages import MAX_MESSAGES, storable
from ._findings import Finding
from ._inputs import Part

# The inputs are read anew on every run. A user's findings last for as long as their inputs are the same.
_SCHEMA = """
PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;
CREATE TEMP TABLE memory (place INTEGER PRIMARY KEY, owner TEXT, nth INTEGER, id TEXT, value TEXT);
CREATE TEMP TABLE part (place INTEGER PRIMARY KEY, owner TEXT, value TEXT);
CREATE INDEX temp.memory_owner ON memory (owner, nth);
CREATE INDEX temp.part_owner ON part (owner);
CREATE TABLE IF NOT EXISTS finding (owner TEXT, nth INTEGER, value TEXT, PRIMARY KEY (owner, nth));
CREATE TABLE IF NOT EXISTS done (owner TEXT PRIMARY KEY, inputs TEXT);
"""


class Workspace:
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

    def load(self, memories: Iterable[tuple[str | int, Existing]], parts: Iterable[Part]) -> None:
        with self._db:
            for id, memory in memories:
                owner = storable(memory.scope.owner)
                nth = self.counts[owner] = self.counts.get(owner, 0) + 1
                value = to_json(
                    [memory.scope.ids, memory.store_id, storable(memory.text), memory.payload], fallback=str
                )
                self._db.execute(
                    "INSERT INTO memory VALUES (NULL, ?, ?, ?, ?)", (owner, nth, json.dumps(id), value)
                )
            self._db.executemany(
                "INSERT INTO part VALUES (NULL, ?, ?)", ((storable(p.owner), json.dumps(p)) for p in parts)
            )
            for table in ("finding", "done"):
                self._db.execute(f"DELETE FROM {table} WHERE owner NOT IN (SELECT owner FROM memory)")

    def memories(self, owner: str) -> list[tuple[str | int, Existing]]:
        rows = self._db.execute("SELECT id, value FROM memory WHERE owner = ? ORDER BY nth", (owner,))
        loaded = ((json.loads(id), json.loads(value)) for id, value in rows)
        return [(id, Existing(Scope(**value[0]), *value[1:])) for id, value in loaded]

    def transcripts(self, owner: str) -> list[Part]:
        """With neighbouring loose messages joined into their conversations."""
        rows = self._db.execute("SELECT value FROM part WHERE owner = ? ORDER BY place", (owner,))
        parts = [Part(*json.loads(value)) for (value,) in rows]
        if all(part.loose and part.messages[0]["observed_at"] for part in parts):
            # Times say what came later, so the rows may be in any order.
            parts.sort(key=lambda p: (p.conversation, datetime.fromisoformat(p.messages[0]["observed_at"])))
        joined: list[Part] = []
        for part in parts:
            last = joined[-1] if joined and joined[-1].loose and part.loose else None
            if last and last.conversation == part.conversation and len(last.messages) < MAX_MESSAGES:
                last.messages.extend(part.messages)
            else:
                joined.append(part)
        return joined

    def owners_with_transcripts(self) -> list[str]:
        return [owner for (owner,) in self._db.execute("SELECT DISTINCT owner FROM part")]

    def inputs_digest(self, owner: str, setting: str) -> str:
        digest = hashlib.sha256(setting.encode())
        texts = [[id, memory.scope.ids, memory.text] for id, memory in self.memories(owner)]
        digest.update(json.dumps(texts).encode())
        for (value,) in self._db.execute("SELECT value FROM part WHERE owner = ? ORDER BY place", (owner,)):
            digest.update(value.encode())
        return digest.hexdigest()

    def is_done(self, owner: str, inputs: str) -> bool:
        return bool(
            self._db.execute("SELECT 1 FROM done WHERE owner = ? AND inputs = ?", (owner, inputs)).fetchone()
        )

    def save(self, owner: str, inputs: str, findings: list[Finding]) -> None:
        """A user on whom the judge failed is not done."""
        with self._db:
            self._db.execute("DELETE FROM finding WHERE owner = ?", (owner,))
            rows = ((owner, nth, finding.model_dump_json()) for nth, finding in enumerate(findings, 1))
            self._db.executemany("INSERT INTO finding VALUES (?, ?, ?)", rows)
            self._db.execute(
                "REPLACE INTO done VALUES (?, ?)", (owner, "" if any(f.failed for f in findings) else inputs)
            )

    def findings(self, owner: str | None = None) -> Iterator[Finding]:
        """In the order of the input."""
        where, arguments = ("", ()) if owner is None else ("WHERE owner = ?", (owner,))
        query = f"SELECT finding.value FROM memory JOIN finding USING (owner, nth) {where} ORDER BY place"
        return (Finding.model_validate_json(value) for (value,) in self._db.execute(query, arguments))

    def close(self) -> None:
        self._db.close()
