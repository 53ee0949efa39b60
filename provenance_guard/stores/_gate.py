"""The guard as one wrapped store sees it."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python
from sqlmodel import col, func, select, update

from .._backend import Candidate, Entry, Outcome, Scope, StoreBackend
from .._errors import BacklogError, NoEvidenceWarning
from .._intake.messages import read_claims, storable
from .._intake.transcript import Transcript
from .._judging import NO_EVIDENCE
from .._ledger import records
from .._ledger.tables import Closure, JobRow, RecordRow, TurnRow
from .._ledger.turns import Turns
from .._pipeline import jobs
from .._pipeline.proposal import refuse, take_in
from .._pipeline.sync import sync
from .._pipeline.work import AUTOMATIC_ATTEMPTS, Services, Work
from .._telemetry import span
from .._values import Record, Status

logger = logging.getLogger("provenance_guard")


class Later(NamedTuple):
    """How a gate hands work to the background."""

    max_backlog: int
    wake: Callable[[], None]


class Gate:
    """Made by `Guard.attach`. Its methods block, and are safe to call from many threads and processes."""

    def __init__(
        self, services: Services, name: str, backend: StoreBackend, evidence_hint: str, later: Later | None
    ) -> None:
        self.name = name
        self._services, self._backend, self._later = services, backend, later
        self._evidence_hint: str | None = evidence_hint

    @property
    def in_background(self) -> bool:
        return self._later is not None

    def submit(
        self,
        scope: Scope,
        candidates: Sequence[Candidate] = (),
        transcript: Transcript | None = None,
        *,
        conversation_id: str | None = None,
        writer: str | None = None,
        before_write: Callable[[list[Record]], None] | None = None,
    ) -> Outcome:
        """Records the turns, judges the candidates, stores the accepted ones and revises.

        `writer` is as in `deleting`. `before_write` gets each candidate's record, and lets a store make all
        its changes in one write; the backend then finds them done. In the background, this returns after
        the first step, and every record is pending.
        """
        # An overlong extraction is not the caller's fault, and must not cost them the rest: it is held.
        read_claims(
            [candidate.text for candidate in candidates if candidate.origin in ("written", "trusted")]
        )
        candidates = [replace(candidate, text=storable(candidate.text)) for candidate in candidates]
        acknowledge = partial(self._take_in, scope, candidates, transcript, conversation_id, writer)
        store = before_write or (lambda _: None)
        with span("submit", store=self.name, candidates=len(candidates)):
            if self._later:
                job, pending = acknowledge()
                store(pending)
                self._later.wake()
                outcome = Outcome(records=pending, stored=[], held=pending, superseded=[])
                self._warn_once(bool(pending) and not job.horizon and candidates[0].origin == "written")
                return outcome
            with self._services.database.locked(self.name, scope.owner):
                jobs.drain(self._services, self.name, scope.owner, self._backend, patient=False)
                job, _ = acknowledge()
                with self._services.work(self.name, scope.owner, self._backend, job.horizon) as work:
                    current = jobs.run_job(work, job.id, lambda rows: store(_as_records(work, rows())))
                    outcome = _outcome(work, _as_records(work, current()))
        self._catch_up(but=scope.owner)
        self._warn_once(any(record.reason == NO_EVIDENCE for record in outcome.held))
        return outcome

    def record(self, scope: Scope, transcript: Transcript, *, conversation_id: str | None = None) -> None:
        """Only records the turns. The next `submit` for this user revises with them."""
        with self._intake(scope) as turns:
            turns.record(transcript, _conversation(scope, conversation_id))

    def refuse(self, scope: Scope, text: str, reason: str) -> None:
        """Notes a malformed write in the ledger, for callers that swallow the error."""
        with (
            self._work(scope.owner) as work,
            self._services.database.locked(self.name, scope.owner, "intake"),
        ):
            refuse(work, scope, storable(text[:500]), storable(reason))
            work.session.commit()

    def check_author(self, model: str) -> None:
        """Raises `ConfigError` if the model that writes the memories is also the judge."""
        self._services.judge.refuse_author(model)

    def stored(self, store_id: str, *, prefix: bool = False) -> list[Entry]:
        """The active records at an id, or at all ids that start with it, oldest first."""
        with self._services.database.session() as session:
            rows = session.exec(select(RecordRow).where(*self._at(store_id, prefix))).all()
            return [
                Entry(records.as_record(session, row), row.payload, retried=True)
                for row in sorted(rows, key=lambda row: row.number)
                if row.status == Status.ACTIVE
            ]

    def waiting(self, prefix: str) -> set[str]:
        """The ids with this start that pending writes are addressed to."""
        with self._services.database.session() as session:
            unfinished = *self._at(prefix, True), RecordRow.status == Status.PENDING
            return {str(id) for id in session.exec(select(RecordRow.store_id).where(*unfinished))}

    def amend(self, store_id: str, change: Callable[[Mapping[str, Any]], Mapping[str, Any]]) -> None:
        """Updates the payload of what is stored at an id, so that a restore brings back the latest."""
        for owner in self._owners(*self._at(store_id, False)):
            with self._work(owner) as work:
                for row in work.records(RecordRow.store_id == store_id, col(RecordRow.in_store)):
                    row.payload = to_jsonable_python(change(row.payload), fallback=str)

    @contextmanager
    def locked(self, scope: Scope) -> Iterator[None]:
        """For a store that reads an item and writes it back, in its wrapper and in its backend alike."""
        database = self._services.database
        with (
            nullcontext() if self._later else database.locked(self.name, scope.owner),
            database.locked(self.name, scope.owner, "item"),
        ):
            yield

    @contextmanager
    def deleting(
        self, what: Scope | str | Sequence[str], *, prefix: bool = False, writer: str | None = None
    ) -> Iterator[None]:
        """Wrap it round the store's own delete of a scope or of ids. Held writes to them are deleted too.

        The same `writer` may put a deleted text back at an id; anyone else needs a new user turn.
        """
        if isinstance(what, Scope):
            conditions = [getattr(RecordRow, name) == value for name, value in what.ids.items()]
            targets = [conditions + ([RecordRow.owner == what.owner] if what.user_id else [])]
        else:
            targets = [self._at(id, prefix) for id in ([what] if isinstance(what, str) else what)]
        owners = sorted({owner for target in targets for owner in self._delete(target, writer)})
        with ExitStack() as stack:
            if len(owners) == 1:
                stack.enter_context(self._services.database.locked(self.name, owners[0]))
            yield
        self._catch_up()

    @contextmanager
    def resetting(self) -> Iterator[None]:
        """Wrap it round the store's own reset. Records are deleted, and turns stop being evidence."""
        self._delete([], None)
        with self._services.database.session() as session:
            session.exec(
                update(TurnRow).where(col(TurnRow.store) == self.name).values(forgotten=True, to_revise=False)
            )
            session.exec(update(RecordRow).where(col(RecordRow.store) == self.name).values(closure=None))
        yield
        with self._services.database.session() as session:
            gone = col(RecordRow.store) == self.name, col(RecordRow.status).in_(records.CLOSED)
            session.exec(update(RecordRow).where(*gone).values(in_store=False, to_sync=False))

    def flush(self, timeout: float = 300.0) -> None:
        """Waits for the writes so far, finishes any that a crash cut short, and applies queued changes."""
        database, deadline = self._services.database, time.monotonic() + timeout
        with database.session() as session:
            last = session.exec(select(func.max(JobRow.id))).one() or 0
            unfinished = jobs.owners_with_jobs(session, self.name)
        for owner in () if self._later else unfinished:
            jobs.drain(self._services, self.name, owner, self._backend, patient=False)
        pause = 0.002
        while self._later and (left := self._backlog(last)):
            if time.monotonic() > deadline:
                raise BacklogError(
                    f"{left} writes still wait after {timeout:g} s. Is the judge or a worker down?"
                )
            self._later.wake()
            time.sleep(pause := min(pause * 1.5, 0.25))
        for owner in self._behind(None):
            with self._work(owner) as work:
                sync(work, persist=True)

    def _take_in(
        self,
        scope: Scope,
        candidates: Sequence[Candidate],
        transcript: Transcript | None,
        conversation_id: str | None,
        writer: str | None,
    ) -> tuple[JobRow, list[Record]]:
        """One transaction. Once it has committed, the write is acknowledged."""
        with self._intake(scope) as turns:
            if self._later and jobs.backlog(turns.session, self.name) >= self._later.max_backlog:
                logger.warning("The backlog of store %s is at its bound.", self.name)
                raise BacklogError(
                    f"The backlog is at its bound of {self._later.max_backlog:,} writes, so this one was not "
                    "recorded. Check the judge and the workers, or raise Background(max_backlog=)."
                )
            resent = transcript is not None and not turns.record(
                transcript, _conversation(scope, conversation_id)
            )
            job, rows = take_in(turns, scope, candidates, resent=resent, writer=writer)
            return job, [records.as_record(turns.session, row) for row in rows]

    @contextmanager
    def _intake(self, scope: Scope) -> Iterator[Turns]:
        database = self._services.database
        with database.locked(self.name, scope.owner, "intake"), database.session() as session:
            yield Turns(session, self.name, scope.owner)

    def _backlog(self, up_to: int) -> int:
        with self._services.database.session() as session:
            return jobs.backlog(session, self.name, up_to)

    def _behind(self, fewer_failures_than: int | None) -> list[str]:
        with self._services.database.session() as session:
            return [
                *jobs.owners_erased(session, self.name),
                *jobs.owners_queued(session, self.name, fewer_failures_than),
            ]

    def _catch_up(self, but: str | None = None) -> None:
        """Applies what other processes have queued. A user who is being worked on is left to that work."""
        for owner in self._behind(AUTOMATIC_ATTEMPTS):
            with self._services.database.locked(self.name, owner, wait=False) as free:
                if free and owner != but:
                    with self._work(owner) as work:
                        sync(work)

    def _delete(self, conditions: Sequence[Any], writer: str | None) -> list[str]:
        conditions = [*conditions, col(RecordRow.status).not_in(records.CLOSED)]
        owners = self._owners(*conditions)
        for owner in owners:
            with self._work(owner) as work:
                last_turn = work.turns.last_id()
                for row in work.records(*conditions):
                    reason = "Deleted from the store. It returns when the user says it again."
                    records.close(
                        work.session, row, Closure.DELETION, reason, last_turn=last_turn, actor="app"
                    )
                    row.closed_by = writer
        return owners

    def _at(self, store_id: str, prefix: bool) -> list[Any]:
        column = col(RecordRow.store_id)
        return [
            RecordRow.store == self.name,
            records.starts_with(column, store_id) if prefix else column == store_id,
        ]

    def _owners(self, *conditions: Any) -> list[str]:
        with self._services.database.session() as session:
            return sorted(
                set(session.exec(select(RecordRow.owner).where(RecordRow.store == self.name, *conditions)))
            )

    def _work(self, owner: str) -> AbstractContextManager[Work]:
        return self._services.work(self.name, owner, self._backend)

    def _warn_once(self, lacks_evidence: bool) -> None:
        if self._evidence_hint and lacks_evidence:
            hint, self._evidence_hint = self._evidence_hint, None
            warnings.warn(
                f"A memory is pending for lack of evidence. {hint}", NoEvidenceWarning, stacklevel=4
            )


def _conversation(scope: Scope, conversation_id: str | None) -> str:
    return storable(str(conversation_id if conversation_id is not None else scope.run_id or ""))


def _as_records(work: Work, rows: Sequence[RecordRow]) -> list[Record]:
    return [records.as_record(work.session, row) for row in rows]


def _outcome(work: Work, proposed: list[Record]) -> Outcome:
    held = {record.id: record for record in proposed if record.status != Status.ACTIVE}
    order = {id: place for place, id in enumerate(dict.fromkeys(record.id for record in proposed))}
    stored = {
        r.id: r
        for r in work.written
        if r.status == Status.ACTIVE and (r.id in order or r.id in work.admitted)
    }
    return Outcome(
        records=proposed,
        stored=[
            records.as_record(work.session, stored[id])
            for id in sorted(stored, key=lambda id: order.get(id, len(order)))
        ],
        held=list(held.values()),
        superseded=[records.as_record(work.session, row) for row in work.superseded],
    )
