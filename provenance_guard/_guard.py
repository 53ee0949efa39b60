"""The guard: a judge, a policy and a ledger."""

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import Any, Self

from sqlmodel import col, select

from ._backend import Scope, StoreBackend
from ._background import Background, Due, Runner
from ._embedder import embedder
from ._errors import ConfigError, InputError
from ._intake.messages import When, read_claims, read_transcript
from ._judging import CheckedJudge, resolve_judge
from ._ledger import records
from ._ledger.database import Database, ledger_url
from ._ledger.tables import Closure, JobRow, RecordRow, TurnRow, now
from ._limits import Limits, Meter
from ._pipeline import healing, jobs, overrule, privacy, run
from ._pipeline.sync import finish_erasure, sync
from ._pipeline.work import Services, Work, is_set
from ._policy import Policy
from ._values import Erasure, Explanation, Healing, Record, Status, Verdict
from .judges import Judge
from .stores._gate import Gate, Later


class Guard:
    """Judges memories and keeps the ledger. One guard may serve several stores, from many threads.

    `judge` is "local", "local:<hub name or folder>", "cascade:<litellm model>", a litellm model or a judge
    object. `ledger` is a SQLite or PostgreSQL URL, or a path. `self_audit` allows the extractor's own model
    as the judge. `background` takes judging off the reply path, and `limits` caps an LLM judge's use.
    """

    def __init__(
        self,
        judge: str | Judge = "local",
        ledger: str | os.PathLike[str] | None = None,
        policy: Policy | None = None,
        *,
        self_audit: bool = False,
        background: bool | Background = False,
        limits: Limits | None = None,
    ) -> None:
        self._policy = policy or Policy()
        meter = Meter(limits, lambda: self._services.database) if limits else None
        self._judge = CheckedJudge(resolve_judge(judge), str(self._policy), self_audit, meter)
        self._url = ledger_url(ledger)
        self._background = Background() if background is True else background or None
        self._runner: Runner | None = None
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

    def approve(self, id: str, *, by: str = "api") -> Record:
        """Notes that a person found a stored memory right. Nothing else changes."""
        return self._overrule(overrule.approve, id, by)

    def edit(self, id: str, text: str, *, by: str = "api") -> Record:
        """Replaces a memory with a person's own text, which is not judged. Returns the new record."""
        (text,), old = read_claims([text]), self.explain(id).record
        with self._work(old.store, Scope(old.user_id, old.agent_id, old.run_id).owner) as work:
            return records.as_record(
                work.session, overrule.edit(work, records.find(work.session, old.id), text.strip(), by)
            )

    def retry(self, user_id: str | None = None) -> list[Record]:
        """Finishes pending records, queued changes and revision. Returns those records as they now are."""
        unfinished = (
            is_set(RecordRow.to_judge) | is_set(RecordRow.to_sync) | (RecordRow.status == Status.PENDING)
        )
        with self._services.database.session() as session:
            owners = {
                *session.exec(select(RecordRow.store, RecordRow.owner).where(unfinished)),
                *session.exec(select(JobRow.store, JobRow.owner)),
                *session.exec(select(TurnRow.store, TurnRow.owner).where(is_set(TurnRow.to_revise))),
            }
        retried = []
        for store, owner in sorted(owners):
            if user_id is None or owner == Scope(user_id).owner:
                retried += self._retry(store, owner)
        return retried

    def heal(self, user_id: str | None = None, *, apply: bool = False) -> list[Healing]:
        """Examines every retirement again with this judge. Only with `apply` are the wrong ones restored."""
        if not self._judge.revises:
            raise ConfigError(
                f"The judge {self.judge.name} does not revise, so it cannot examine retirements."
            )
        mine = [] if user_id is None else [RecordRow.owner == Scope(user_id).owner]
        with self._services.database.session() as session:
            retired = select(RecordRow.store, RecordRow.owner).where(RecordRow.closure == Closure.TURN, *mine)
            owners = sorted(set(session.exec(retired)))
        found: list[Healing] = []
        for store, owner in owners:
            with self._work(store, owner) as work:
                found += healing.heal(work, apply=apply)
        return found

    def erase(self, user_id: str) -> Erasure:
        """Removes all that the ledger and the stores hold on a user. It cannot be undone."""
        database, owner = self._services.database, Scope(user_id).owner
        turns = removed = 0
        unreached = []
        for store in self._stores_of(owner, *self._backends):
            with self._work(store, owner) as work:
                with database.locked(store, owner, "intake"):
                    counts = privacy.erase(work)
                turns, removed = turns + counts[0], removed + counts[1]
                unreached += [] if finish_erasure(work) else [store]
        self._forget_caches()
        database.compact()
        return Erasure(turns=turns, records=removed, unreached=unreached)

    def forget(self, user_id: str, conversation_id: str) -> list[Record]:
        """Removes a conversation's text, and withdraws the memories that rested only on it. Returns those."""
        owner, withdrawn = Scope(user_id).owner, []
        for store in self._stores_of(owner):
            with self._work(store, owner) as work:
                rows = privacy.forget(work, str(conversation_id))
                sync(work, persist=True)
                withdrawn += [records.as_record(work.session, row) for row in rows]
        self._forget_caches()
        return withdrawn

    def expire_turns(self, days: float) -> int:
        """Removes the text of the turns recorded more than so many days ago that no record quotes."""
        if not 0 <= days <= 100_000:
            raise InputError(f"days must be between 0 and 100,000, not {days}.")
        before, expired = now() - timedelta(days), 0
        with self._services.database.session() as session:
            old = set(
                session.exec(
                    select(TurnRow.store, TurnRow.owner).where(*privacy.expirable(before)).distinct()
                )
            )
            # A write that is still waiting may need them.
            old -= set(session.exec(select(JobRow.store, JobRow.owner)))
        for store, owner in sorted(old):
            with self._work(store, owner) as work:
                expired += privacy.expire(work, before)
        self._forget_caches()
        return expired

    def export(self, user_id: str) -> dict[str, Any]:
        """All that the ledger holds on a user, as JSON values."""
        scope = Scope(user_id)
        with self._services.database.session() as session:
            return {"user_id": scope.user_id, **privacy.export(session, scope.owner)}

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
        later = Later(self._background.max_backlog, self._wake) if self._background else None
        gate = Gate(self._services, name, backend, evidence_hint, later)
        if self._background and self._background.threads:
            self._runner = self._runner or Runner(
                Due(self._services, self._backends), self._background.threads
            )
            self._runner.start()
        return gate

    def close(self) -> None:
        """Stops background threads and closes the ledger's connections. Further use starts them again."""
        if self._runner:
            self._runner.stop()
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
                self._opened = Services(Database(self._url), self._judge, self._policy)
            return self._opened

    def _work(self, store: str, owner: str) -> AbstractContextManager[Work]:
        return self._services.work(store, owner, self._backends.get(store))

    def _wake(self) -> None:
        if self._runner:
            self._runner.wake()

    def _stores_of(self, owner: str, *others: str) -> list[str]:
        with self._services.database.session() as session:
            return sorted(privacy.stores_of(session, owner).union(others))

    def _forget_caches(self) -> None:
        self._services.vectors.forget()
        embedder.forget()

    def _retry(self, store: str, owner: str) -> list[Record]:
        with self._work(store, owner) as work:
            waiting = [row.id for row in work.records(col(RecordRow.waiting))]
        jobs.drain(self._services, store, owner, self._backends.get(store), patient=False)
        with self._work(store, owner) as work:
            rows = [*run.retry(work), *(records.find(work.session, id) for id in waiting)]
            return [records.as_record(work.session, row) for row in {row.id: row for row in rows}.values()]

    def _overrule(self, decision: Callable[[Work, RecordRow, str], None], id: str, by: str) -> Record:
        with self._services.database.session() as session:
            found = records.find(session, str(id))
        with self._work(found.store, found.owner) as work:
            row = records.find(work.session, found.id)
            decision(work, row, by)
            sync(work, persist=True)
            return records.as_record(work.session, row)


def _status(status: str) -> Status:
    try:
        return Status(status.lower())
    except ValueError:
        raise InputError(f"Unknown status {status!r}. Choose from {', '.join(Status)}.") from None
