"""The guard: a judge, a policy and a ledger."""

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from typing import Self

from sqlmodel import col, select

from ._backend import Scope, StoreBackend
from ._errors import ConfigError, InputError
from ._intake.messages import When, read_claims, read_transcript
from ._judging import CheckedJudge, resolve_judge
from ._ledger import records
from ._ledger.database import Database, ledger_path
from ._ledger.tables import RecordRow, TurnRow
from ._pipeline import overrule, run
from ._pipeline.sync import sync
from ._pipeline.work import Services, Work, is_set
from ._policy import Policy
from ._values import Explanation, Record, Status, Verdict
from .judges import Judge
from .stores import Gate


class Guard:
    """Judges memories and keeps the ledger. One guard may serve several stores, from many threads.

    `judge` is "local", "local:<hub name or folder>", "cascade:<litellm model>", a litellm model or a judge
    object. `ledger` is a SQLite URL or a path. `self_audit` allows the extractor's own model as the judge.
    """

    def __init__(
        self,
        judge: str | Judge = "local",
        ledger: str | os.PathLike[str] | None = None,
        policy: Policy | None = None,
        *,
        self_audit: bool = False,
    ) -> None:
        self._policy = policy or Policy()
        self._judge = CheckedJudge(resolve_judge(judge), str(self._policy), self_audit)
        self._path = ledger_path(ledger)
        self._opened: Services | None = None
        self._opening = threading.Lock()
        self._backends: dict[str, StoreBackend] = {}

    @property
    def judge(self) -> Judge:
        return self._judge.inner

    @property
    def policy(self) -> Policy:
        return self._policy

    def check(
        self,
        claims: str | Sequence[str],
        messages: object,
        user_name: str | None = None,
        observed_at: When = None,
    ) -> list[Verdict]:
        """One verdict a claim. Stores nothing. When the judge fails, verdicts have no label and say why."""
        transcript = read_transcript(messages, user_name=user_name, observed_at=observed_at)
        return self._judge.judge(read_claims(claims), transcript)

    async def acheck(
        self,
        claims: str | Sequence[str],
        messages: object,
        user_name: str | None = None,
        observed_at: When = None,
    ) -> list[Verdict]:
        return await asyncio.to_thread(self.check, claims, messages, user_name, observed_at)

    def records(
        self,
        user_id: str | None = None,
        status: Status | str | None = None,
        *,
        agent_id: str | None = None,
        run_id: str | None = None,
        store: str | None = None,
    ) -> list[Record]:
        """The records that match all that is given, oldest first."""
        wanted = {"store": store, "status": None if status is None else _status(status)}
        if (user_id, agent_id, run_id) != (None, None, None):
            scope = Scope(user_id, agent_id, run_id)
            wanted |= {**scope.ids, "owner": scope.owner if scope.user_id else None}
        conditions = [
            getattr(RecordRow, name) == value for name, value in wanted.items() if value is not None
        ]
        with self._services.database.session() as session:
            rows = session.exec(select(RecordRow).where(*conditions).order_by(col(RecordRow.number))).all()
            return [records.as_record(session, row) for row in rows]

    def explain(self, id: str) -> Explanation:
        """A record's verdicts, events and quoted turns. Every method takes the record's id or the store's."""
        with self._services.database.session() as session:
            return records.explain(session, records.find(session, str(id)))

    def release(self, id: str, *, by: str = "api") -> Record:
        """Stores a held memory. It keeps the judge's tag, and `by` is recorded as having overruled it."""
        return self._overrule(overrule.release, id, by)

    def reject(self, id: str, *, by: str = "api") -> Record:
        """Keeps a memory out of the store until the user says it again."""
        return self._overrule(overrule.reject, id, by)

    def restore(self, id: str, *, by: str = "api") -> Record:
        """Undoes a retirement, rejection, deletion or overwrite, or dismisses a doubt."""
        return self._overrule(overrule.restore, id, by)

    def retry(self, user_id: str | None = None) -> list[Record]:
        """Finishes pending records, queued changes and revision. Returns those records as they now are."""
        unfinished = (
            is_set(RecordRow.to_judge) | is_set(RecordRow.to_sync) | (RecordRow.status == Status.PENDING)
        )
        with self._services.database.session() as session:
            owners = {
                *session.exec(select(RecordRow.store, RecordRow.owner).where(unfinished)),
                *session.exec(select(TurnRow.store, TurnRow.owner).where(is_set(TurnRow.to_revise))),
            }
        retried = []
        for store, owner in sorted(owners):
            if user_id is None or owner == Scope(user_id).owner:
                with self._services.work(store, owner, self._backends.get(store)) as work:
                    retried += [records.as_record(work.session, row) for row in run.retry(work)]
        return retried

    def attach(
        self,
        name: str,
        backend: StoreBackend,
        *,
        author: str | None = None,
        evidence_hint: str = "Pass the conversation.",
    ) -> Gate:
        """For integrations: connects a store. `author` is the model that writes its memories, if known."""
        if not isinstance(name, str) or not name.strip():
            raise ConfigError("A store's name must be a string that is not blank.")
        if author:
            self._judge.refuse_author(author)
        self._backends[name] = backend
        return Gate(self._services, name, backend, evidence_hint)

    def close(self) -> None:
        """Closes the ledger's connections. Using the guard again reopens them."""
        if self._opened:
            self._opened.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _services(self) -> Services:
        # Opened on first need, so that `check` leaves nothing on disk.
        with self._opening:
            if self._opened is None:
                self._opened = Services(Database(self._path), self._judge, self._policy)
            return self._opened

    def _overrule(self, decision: Callable[[Work, RecordRow, str], None], id: str, by: str) -> Record:
        with self._services.database.session() as session:
            found = records.find(session, str(id))
        with self._services.work(found.store, found.owner, self._backends.get(found.store)) as work:
            row = records.find(work.session, found.id)
            decision(work, row, by)
            sync(work, persist=True)
            return records.as_record(work.session, row)


def _status(status: str) -> Status:
    try:
        return Status(status.lower())
    except ValueError:
        raise InputError(f"Unknown status {status!r}. Choose from {', '.join(Status)}.") from None
