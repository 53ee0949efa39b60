"""The engine as one wrapped store sees it."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._base.backend import Candidate, Entry, Outcome
from .._base.errors import BacklogError, NoEvidenceWarning
from .._base.reasons import Why
from .._base.scope import Scope
from .._base.telemetry import span
from .._base.values import Label, Record, Status
from .._intake.messages import read_claims, read_transcript, storable
from .._intake.transcript import Transcript
from .._ledger import AUTOMATIC_ATTEMPTS, JobRow, RecordRow
from . import deleting, jobs
from .sync import finish_erasure, sync
from .work import Engine, Work

logger = logging.getLogger("provenance_guard")


class Later(NamedTuple):
    """How a gate hands work to the background."""

    max_backlog: int
    wake: Callable[[], None]


@dataclass
class Writing:
    """A write that has been judged. `outcome` is complete once its `with` block has ended."""

    records: list[Record]
    """One for each candidate."""
    outcome: Outcome


class Gate:
    """Made by `Guard.attach`. Its methods block, and are safe to call from many threads and processes."""

    def __init__(
        self, engine: Engine, name: str, evidence_hint: str, later: Later | None, author: str | None = None
    ) -> None:
        self.author: Callable[[], str | None] = lambda: author
        """Names the model behind the write in hand, for statistics. Replace it where that can change."""
        self.name, self.in_background, self._tenanted = name, later is not None, False
        self._engine, self._ledger, self._later, self._evidence_hint = (
            engine,
            engine.ledger,
            later,
            evidence_hint,
        )

    def submit(
        self,
        scope: Scope,
        candidates: Sequence[Candidate] = (),
        transcript: Transcript | None = None,
        *,
        conversation_id: str | None = None,
        writer: str | None = None,
    ) -> Outcome:
        """Records the turns, judges the candidates, stores the accepted ones and revises.

        `writer` is as in `deleting`. In the background, this returns after the first step, and every record
        is pending.
        """
        with self.writing(
            scope, candidates, transcript, conversation_id=conversation_id, writer=writer
        ) as done:
            pass
        return done.outcome

    @contextmanager
    def writing(
        self,
        scope: Scope,
        candidates: Sequence[Candidate],
        transcript: Transcript | None = None,
        *,
        conversation_id: str | None = None,
        writer: str | None = None,
    ) -> Iterator[Writing]:
        """`submit`, with a pause after the judge, in which a store can make all its changes in one write.

        The backend then finds them done. If the block fails, the write is finished all the same.
        """
        # An overlong extraction is not the caller's fault, and must not cost them the rest: it is held.
        read_claims(
            [candidate.text for candidate in candidates if candidate.origin in ("written", "trusted")]
        )
        scope, later = self._mine(scope), self._later
        with span("submit", store=self.name, candidates=len(candidates)), self._inline(scope):
            if not later:
                jobs.drain(self._engine, scope, patient=False)
            job, pending = self._take_in(scope, candidates, transcript, conversation_id, writer)
            unheard = bool(pending) and not job.horizon and candidates[0].origin == "written"
            if later:
                try:
                    yield Writing(pending, Outcome(pending, [], pending, []))
                finally:
                    later.wake()
            else:
                with (
                    self._engine.work(scope, job.horizon, writer) as work,
                    span("job", store=self.name, candidates=len(pending)),
                ):
                    job = work.book.job(job.id)
                    rows = jobs.decide(work, job, ids_are_known=False)
                    writing = Writing((judged := _outcome(work, rows)).records, judged)
                    try:
                        yield writing
                    except Exception:
                        jobs.carry_out(work, job, rows)
                        raise
                    jobs.carry_out(work, job, rows)
                    writing.outcome, unheard = _outcome(work, rows), work.unheard
        if not later:
            self._catch_up(but=scope)
        if unheard and self._evidence_hint:
            hint, self._evidence_hint = self._evidence_hint, ""
            warnings.warn(
                f"A memory is pending for lack of evidence. {hint}", NoEvidenceWarning, stacklevel=5
            )

    def record(self, scope: Scope, transcript: Transcript, *, conversation_id: str | None = None) -> None:
        """Only records the turns. The next `submit` for this person revises with them."""
        if scope.tenant and not self._tenanted:
            with self._ledger.stores() as stores:
                stores.get(self.name).tenanted = self._tenanted = True
        with self._engine.intake(self._mine(scope)) as book:
            book.turns.record(transcript, _conversation(scope, conversation_id))

    def reported(self, scope: Scope, candidate: Candidate, quote: str) -> Candidate:
        """For a candidate that comes with a model's own word of what the user said.

        Where the ledger has no turn of the person's, one that restates the quote is made `reported`, and is
        stored under that tag. Any other stays as it is, to be judged on their own words.
        """
        with self._ledger.book(self._mine(scope)) as book:
            rejected = any(row.status == Status.REJECTED for row in book.records.saying(candidate.text))
            if book.turns.last_id() or rejected or not quote.strip():
                return candidate
            near = [row.text for row in book.search.records_near([candidate.text], [Status.REJECTED])]
        if self._engine.judge.implies([(candidate.text, text) for text in near]):
            return candidate
        (verdict,) = self._engine.judge.judge([candidate.text], read_transcript(quote))
        if verdict.label != Label.GROUNDED or self._engine.ruling(verdict).status != Status.ACTIVE:
            return candidate
        return replace(
            candidate, origin="reported", payload={**candidate.payload, "reported": storable(quote)}
        )

    def refuse(self, scope: Scope, text: str, reason: str) -> None:
        """Notes a malformed write in the ledger, for callers that swallow the error."""
        scope, text = self._mine(scope), storable(text[:500])
        with self._ledger.locked(scope), self._engine.intake(scope) as book:
            same = [row for row in book.records.saying(text) if row.origin == "refused"]
            row = same[0] if same else book.records.add(scope, Candidate(text, "refused"))
            book.records.move(row, Status.REJECTED, "refused", Why.MALFORMED(storable(reason)))

    def check_author(self, model: str) -> None:
        """Raises `ConfigError` if the model that writes the memories is also the judge."""
        self._engine.judge.refuse_author(model)

    def stored(self, store_id: str, *, prefix: bool = False) -> list[Entry]:
        """The active records at an id, or at all ids that start with it, oldest first."""
        with self._ledger.catalog() as catalog:
            rows = catalog.at(self.name, store_id, prefix=prefix)
            return [catalog.entry(row) for row in rows if row.status == Status.ACTIVE]

    def waiting(self, prefix: str) -> set[str]:
        """The ids with this start that pending writes are addressed to."""
        return {str(row.store_id) for row in self._at([prefix], prefix=True) if row.status == Status.PENDING}

    def amend(self, store_id: str, change: Callable[[Mapping[str, Any]], Mapping[str, Any]]) -> None:
        """Updates the payload of what is stored at an id, so that a restore brings back the latest."""
        for person in _people(self._at([store_id])):
            with self._engine.work(person) as work:
                for row in work.book.records.all(store_id=store_id, in_store=True):
                    work.book.records.amend(row, change(row.payload))

    @contextmanager
    def locked(self, scope: Scope, *, to_delete: bool = False) -> Iterator[None]:
        """For a store that reads an item and writes it back, in its wrapper and in its backend alike."""
        person = self._mine(scope)
        with (
            self._ledger.locked(person) if to_delete else self._inline(person),
            self._ledger.locked(person, "item"),
        ):
            yield

    @contextmanager
    def deleting(
        self, what: Scope | str | Sequence[str], *, prefix: bool = False, writer: str | None = None
    ) -> Iterator[None]:
        """Wrap it round the store's own delete of a scope or of ids. Held writes to them are deleted too.

        The same `writer` may put a deleted text back at an id; anyone else needs a new user turn. A scope
        that is a whole person is erased from the ledger, conversations included.
        """
        if isinstance(what, Scope):
            yield
            deleting.delete_scope(self._engine, self._mine(what))
            return
        ids = [what] if isinstance(what, str) else what
        people = _people(self._at(ids, prefix=prefix))
        for person in people:
            with self._engine.work(person) as work:
                # Looked up again: a write may have landed while this waited for the lock.
                theirs = [row.id for row in self._at(ids, prefix=prefix) if row.owner == person.owner]
                work.book.records.delete(work.book.records.by_id(theirs), writer)
        with self._ledger.locked(people[0]) if len(people) == 1 else nullcontext():
            yield
        self._catch_up()

    @contextmanager
    def resetting(self) -> Iterator[None]:
        """Wrap it round the store's own reset. The store's records and turns are erased from the ledger."""
        with self._ledger.catalog() as catalog:
            busy = catalog.with_jobs(self.name)
        yield
        deleting.empty(self._engine, self.name, busy)

    def drop_expired(self) -> None:
        """Erases the records that an `Expiring` store has dropped, with the turns that only they quote."""
        deleting.drop_expired(self._engine, self.name)

    def finish_erasure(self, scope: Scope) -> None:
        """Before a store reads what it keeps on a person: another process may have queued that to go."""
        with self._ledger.book(person := self._mine(scope)) as book:
            queued = book.privacy.to_erase()
        if queued:
            with self._engine.work(person) as work:
                finish_erasure(work)

    def mark_checkpointed(self) -> None:
        """Notes that a checkpointer keeps this store's conversations, so that an erasure says so."""
        with self._ledger.stores() as stores:
            stores.get(self.name).checkpointed = True

    def lacks_tenant(self, scope: Scope) -> bool:
        """Whether the store's users belong to tenants, and this one has never been seen outside of one."""
        with self._ledger.catalog() as catalog:
            return catalog.lacks_tenant(self._mine(scope))

    def flush(self, timeout: float = 300.0) -> None:
        """Waits for the writes so far, finishes any that a crash cut short, and applies queued changes."""
        deadline, pause = time.monotonic() + timeout, 0.002
        with self._ledger.catalog() as catalog:
            last, unfinished = catalog.last_job(), catalog.with_jobs(self.name)
        for person in () if self._later else unfinished:
            jobs.drain(self._engine, person, patient=False)
        while self._later and (left := self._backlog(last)):
            if time.monotonic() > deadline:
                raise BacklogError(
                    f"{left} writes still wait after {timeout:g} s. Is the judge or a worker down?"
                )
            self._later.wake()
            time.sleep(pause := min(pause * 1.5, 0.25))
        for person in self._behind(None):
            with self._engine.work(person) as work:
                sync(work, persist=True)
        self.drop_expired()

    def _take_in(
        self,
        scope: Scope,
        candidates: Sequence[Candidate],
        transcript: Transcript | None,
        conversation_id: str | None,
        writer: str | None,
    ) -> tuple[JobRow, list[Record]]:
        """One transaction. Once it has committed, the write is acknowledged."""
        with self._engine.intake(scope) as book:
            if self._later and self._backlog() >= self._later.max_backlog:
                logger.warning("The backlog of store %s is at its bound.", self.name)
                raise BacklogError(
                    f"The backlog is at its bound of {self._later.max_backlog:,} writes, so this one was not "
                    "recorded. Check the judge and the workers, or raise Background(max_backlog=)."
                )
            conversation = _conversation(scope, conversation_id)
            resent = transcript is not None and not book.turns.record(transcript, conversation)
            author = storable(self.author() or "")
            rows = [
                book.records.add(scope, replace(c, text=storable(c.text)), extractor=author)
                for c in candidates
            ]
            return book.add_job(rows, resent=resent, writer=writer), list(map(book.records.view, rows))

    def _mine(self, scope: Scope) -> Scope:
        return replace(scope, application=self.name)

    def _inline(self, person: Scope) -> AbstractContextManager[object]:
        """The person's lock, which a background write must not wait for."""
        return nullcontext() if self._later else self._ledger.locked(person)

    def _at(self, ids: Sequence[str], *, prefix: bool = False) -> list[RecordRow]:
        with self._ledger.catalog() as catalog:
            return [row for id in ids for row in catalog.at(self.name, id, prefix=prefix)]

    def _backlog(self, up_to: int | None = None) -> int:
        with self._ledger.catalog() as catalog:
            return catalog.backlog(self.name, up_to)

    def _behind(self, fewer_failures_than: int | None) -> list[Scope]:
        with self._ledger.catalog() as catalog:
            return [*catalog.erased(self.name), *catalog.queued(self.name, fewer_failures_than)]

    def _catch_up(self, but: Scope | None = None) -> None:
        """Applies what other processes have queued. A person who is being worked on is left to that work."""
        for person in self._behind(AUTOMATIC_ATTEMPTS):
            with self._ledger.locked(person, wait=False) as free:
                if free and not (but and but.key == person.key):
                    with self._engine.work(person) as work:
                        sync(work)


def _conversation(scope: Scope, conversation_id: str | None) -> str:
    return storable(str(conversation_id if conversation_id is not None else scope.run_id or ""))


def _people(rows: Sequence[RecordRow]) -> list[Scope]:
    return [Scope.of(*pair) for pair in sorted({(row.store, row.owner) for row in rows})]


def _outcome(work: Work, rows: list[RecordRow]) -> Outcome:
    view, proposed = work.book.records.view, {row.id: row for row in work.current(rows)}
    records = {id: view(row) for id, row in proposed.items()}
    written = {row.id: row for row in work.written if row.status == Status.ACTIVE}
    gained = [*(id for id in proposed if id in written), *(id for id in written if id in work.admitted)]
    return Outcome(
        records=[records[row.id] for row in work.current(rows)],
        stored=[records.get(id) or view(written[id]) for id in dict.fromkeys(gained)],
        held=[record for record in records.values() if record.status != Status.ACTIVE],
        superseded=list(map(view, work.superseded)),
    )
