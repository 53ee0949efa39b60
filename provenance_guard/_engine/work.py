"""The engine, and one spell of its work on one person's records."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from .._base.backend import StoreBackend
from .._base.scope import Scope
from .._base.values import Provenance, Verdict
from .._decide.memory import Setting
from .._decide.policy import Policy, Ruling, rule
from .._ledger import Book, Ledger, RecordRow
from .._models.embedder import embedder
from .._models.topics import sensitive_topic
from .judging import CheckedJudge


@dataclass(frozen=True)
class Engine:
    ledger: Ledger
    judge: CheckedJudge
    policy: Policy
    backends: Mapping[str, StoreBackend]
    """By application, the stores that this process can reach. Changes to any other stay queued."""

    @contextmanager
    def work(
        self, person: Scope, horizon: int | None = None, writer: str | None = None, *, patient: bool = False
    ) -> Iterator["Work"]:
        """Under the person's lock. Without a `horizon`, the work sees the turns recorded so far."""
        with self.ledger.locked(person):
            if horizon is None:
                with self.ledger.book(person) as book:
                    horizon = book.turns.last_id()
            with self.ledger.book(person, horizon) as book:
                setting = Setting(self.policy, self.judge.revises, writer)
                yield Work(self, book, setting, self.backends.get(person.application), patient)

    @contextmanager
    def intake(self, person: Scope) -> Iterator[Book]:
        """For adding turns and records. It never waits for a judge."""
        with self.ledger.locked(person, "intake"), self.ledger.book(person) as book:
            yield book

    def ruling(self, verdict: Verdict) -> Ruling:
        """Asks the policy's callback and the classifier of topics, and then the rule."""
        policy, unsaid = self.policy, verdict.provenance not in (Provenance.STATED, None)
        vetoed = policy.on_verdict is not None and policy.on_verdict(verdict) is False
        return rule(
            policy,
            verdict,
            topic=sensitive_topic(verdict.claim, policy.held_topics if unsaid else ()),
            vetoed=vetoed,
        )

    def forget_caches(self) -> None:
        self.ledger.vectors.forget()
        embedder.forget()

    def compact(self) -> None:
        """After text has been deleted, removes it from memory and from the ledger's files."""
        self.forget_caches()
        self.ledger.compact()


@dataclass
class Work:
    engine: Engine
    book: Book
    setting: Setting
    backend: StoreBackend | None
    patient: bool
    """Nobody is waiting for a reply, so a failure is worth a closer look and another try."""

    proposed: set[str] = field(default_factory=set)
    """Ids of the records of the job in hand."""
    admitted: set[str] = field(default_factory=set)
    """Ids of the records accepted in this spell."""
    unheard: bool = False
    """Some record had no words to be checked against."""
    unreached: str | None = None
    """Why an erasure has left something in the store."""
    unattempted: set[str] = field(default_factory=set)
    """Ids that the store is known not to have seen."""
    refused: set[str] = field(default_factory=set)
    """Ids that the store has failed on, and that get no second try in this spell."""
    cuts: list[RecordRow] = field(default_factory=list)
    """Rests of memories that have yet to be judged."""
    written: list[RecordRow] = field(default_factory=list)
    superseded: list[RecordRow] = field(default_factory=list)
    enforced: list[RecordRow] = field(default_factory=list)
    merged: dict[str, RecordRow] = field(default_factory=dict)
    """For the id of a repeat, the record that absorbed it."""

    def current(self, rows: list[RecordRow]) -> list[RecordRow]:
        return [self.merged.get(row.id, row) for row in rows]
