"""One spell of work on one user's records, under that user's lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sqlmodel import Session, col, select

from .._backend import StoreBackend
from .._judging import CheckedJudge
from .._ledger.database import Database
from .._ledger.tables import RecordRow
from .._ledger.turns import Turns
from .._policy import Policy
from .retrieval import Retrieval, VectorCache

AUTOMATIC_ATTEMPTS = 3
"""After so many failures a record waits for `retry`, so that it does not slow every later write."""


@dataclass(frozen=True)
class Services:
    """What all work of one guard shares."""

    database: Database
    judge: CheckedJudge
    policy: Policy
    vectors: VectorCache = field(default_factory=VectorCache)

    @contextmanager
    def work(
        self, store: str, owner: str, backend: StoreBackend | None, horizon: int | None = None
    ) -> Iterator["Work"]:
        """Without a `horizon`, the work sees the turns recorded so far."""
        with self.database.locked(store, owner), self.database.session() as session:
            turns = Turns(session, store, owner, Turns(session, store, owner, horizon).last_id())
            retrieval = Retrieval(turns, self.vectors)
            yield Work(self.database, session, turns, retrieval, self.judge, self.policy, backend)


@dataclass
class Work:
    database: Database
    session: Session
    turns: Turns
    retrieval: Retrieval
    judge: CheckedJudge
    policy: Policy
    backend: StoreBackend | None
    """None in a process that cannot reach the store. Changes then stay queued."""
    writer: str | None = None
    patient: bool = False
    """Nobody is waiting for a reply, so a failure is worth a closer look and another try."""
    revision_failed: bool = False

    proposed: set[str] = field(default_factory=set)
    """Ids of the records of the job in hand."""
    admitted: set[str] = field(default_factory=set)
    """Ids of the records accepted in this spell."""
    unattempted: set[str] = field(default_factory=set)
    """Of those, the ones that the store is known not to have seen."""
    refused: set[str] = field(default_factory=set)
    """Ids that the store has failed on, and that get no second try in this spell."""
    cuts: list[RecordRow] = field(default_factory=list)
    """Rests of memories that have yet to be judged."""
    written: list[RecordRow] = field(default_factory=list)
    superseded: list[RecordRow] = field(default_factory=list)
    merged: dict[str, RecordRow] = field(default_factory=dict)
    """For the id of a repeat, the record that absorbed it."""

    @property
    def revises(self) -> bool:
        return self.judge.revises and self.policy.mode != "observe"

    def records(self, *conditions: Any, limit: int | None = None) -> list[RecordRow]:
        """The user's records that meet the conditions, oldest first."""
        mine = RecordRow.store == self.turns.store, RecordRow.owner == self.turns.owner
        # Sorted here: with ORDER BY, SQLite walks all the user's records and ignores the narrow indexes.
        rows = self.session.exec(select(RecordRow).where(*mine, *conditions).limit(limit))
        return sorted(rows, key=lambda row: row.number)


def is_set(flag: bool) -> Any:
    """A test of a boolean column that databases answer from its index."""
    return col(flag) == True  # noqa: E712
