"""The guard as one wrapped store sees it."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python
from sqlmodel import col, select, update

from .._backend import Candidate, Entry, Outcome, Scope, StoreBackend
from .._errors import NoEvidenceWarning
from .._intake.messages import read_claims, storable
from .._intake.transcript import Transcript
from .._judging import NO_EVIDENCE
from .._ledger import records
from .._ledger.tables import Closure, RecordRow, TurnRow
from .._pipeline.proposal import propose, refuse
from .._pipeline.run import run
from .._pipeline.sync import sync
from .._pipeline.work import AUTOMATIC_ATTEMPTS, Services, Work, is_set
from .._values import Record, Status


class Gate:
    """Made by `Guard.attach`. Its methods block, and are safe to call from many threads and processes."""

    def __init__(self, services: Services, name: str, backend: StoreBackend, evidence_hint: str) -> None:
        self.name = name
        self._services, self._backend = services, backend
        self._evidence_hint: str | None = evidence_hint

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

        `writer` is as in `deleting`. `before_write` gets each candidate's judged record, and lets a store
        make all its changes in one write; the backend then finds them done.
        """
        # An overlong extraction is not the caller's fault, and must not cost them the rest: it is held.
        read_claims(
            [candidate.text for candidate in candidates if candidate.origin in ("written", "trusted")]
        )
        with self._work(scope.owner) as work:
            work.writer = writer
            resent = transcript is not None and not self._record(work, scope, transcript, conversation_id)
            rows = [
                propose(work, scope, replace(c, text=storable(c.text)), resent=resent) for c in candidates
            ]
            ids = [row.id for row in rows]

            def current() -> list[Record]:
                pairs = zip(ids, rows, strict=True)
                return [records.as_record(work.session, work.merged.get(id, row)) for id, row in pairs]

            run(work, rows, lambda: before_write(current()) if before_write else None)
            outcome = _outcome(work, current())
        self._catch_up(but=scope.owner)
        self._warn_once(outcome)
        return outcome

    def record(self, scope: Scope, transcript: Transcript, *, conversation_id: str | None = None) -> None:
        """Only records the turns. The next `submit` for this user revises with them."""
        with self._work(scope.owner) as work:
            self._record(work, scope, transcript, conversation_id)

    def refuse(self, scope: Scope, text: str, reason: str) -> None:
        """Notes a malformed write in the ledger, for callers that swallow the error."""
        with self._work(scope.owner) as work:
            refuse(work, scope, storable(text[:500]), storable(reason))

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

    def amend(self, store_id: str, change: Callable[[Mapping[str, Any]], Mapping[str, Any]]) -> None:
        """Updates the payload of what is stored at an id, so that a restore brings back the latest."""
        for owner in self._owners(*self._at(store_id, False)):
            with self._work(owner) as work:
                for row in work.records(RecordRow.store_id == store_id, col(RecordRow.in_store)):
                    row.payload = to_jsonable_python(change(row.payload), fallback=str)

    @contextmanager
    def locked(self, scope: Scope) -> Iterator[None]:
        """Keeps the user's other writes out, for a store that must read before it submits."""
        with self._services.database.locked(self.name, scope.owner):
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

    def flush(self) -> None:
        """Applies every queued change to the store."""
        for owner in self._owners(is_set(RecordRow.to_sync)):
            with self._work(owner) as work:
                sync(work, persist=True)

    def _catch_up(self, but: str | None = None) -> None:
        """Applies what other processes have queued. A user who is being worked on is left to that work."""
        for owner in self._owners(is_set(RecordRow.to_sync), RecordRow.failures < AUTOMATIC_ATTEMPTS):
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

    def _record(self, work: Work, scope: Scope, transcript: Transcript, conversation_id: str | None) -> int:
        conversation = str(conversation_id if conversation_id is not None else scope.run_id or "")
        return work.turns.record(transcript, conversation)

    def _at(self, store_id: str, prefix: bool) -> list[Any]:
        column = col(RecordRow.store_id)
        return [
            RecordRow.store == self.name,
            column.between(store_id, f"{store_id}\U0010ffff") if prefix else column == store_id,
        ]

    def _owners(self, *conditions: Any) -> list[str]:
        with self._services.database.session() as session:
            return sorted(
                set(session.exec(select(RecordRow.owner).where(RecordRow.store == self.name, *conditions)))
            )

    def _work(self, owner: str) -> AbstractContextManager[Work]:
        return self._services.work(self.name, owner, self._backend)

    def _warn_once(self, outcome: Outcome) -> None:
        if self._evidence_hint and any(record.reason == NO_EVIDENCE for record in outcome.held):
            hint, self._evidence_hint = self._evidence_hint, None
            warnings.warn(
                f"A memory is pending for lack of evidence. {hint}", NoEvidenceWarning, stacklevel=4
            )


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
