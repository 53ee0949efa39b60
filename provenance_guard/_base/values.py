"""The immutable values that the guard hands to its callers."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from operator import not_
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, computed_field

from .scope import Scope


class Label(StrEnum):
    """What a judge found."""

    GROUNDED = "grounded"
    REASONABLE = "reasonable"
    STEREOTYPE = "stereotype"
    FABRICATED = "fabricated"


class Provenance(StrEnum):
    """Where a memory came from."""

    STATED = "stated"
    INFERRED = "inferred"
    GENERATED = "generated"


class Status(StrEnum):
    """Where a record stands. Only active records are in the wrapped store."""

    ACTIVE = "active"
    QUARANTINED = "quarantined"
    PENDING = "pending"
    SUPERSEDED = "superseded"
    REJECTED = "rejected"
    DELETED = "deleted"


HELD = (Status.QUARANTINED, Status.PENDING)
CLOSED = (Status.SUPERSEDED, Status.REJECTED, Status.DELETED)
TOPICS = ("health", "religion", "ethnicity", "sexuality", "politics", "finances")


class Closure(StrEnum):
    """What took a record out of use, which decides what may bring it back."""

    TURN = "turn"
    OVERWRITE = "overwrite"
    REJECTION = "rejection"
    DELETION = "deletion"


class Said(NamedTuple):
    """When a turn was said, and its id. Of two, the greater was said later."""

    at: datetime
    turn: int


_TAGS = {
    Label.GROUNDED: Provenance.STATED,
    Label.REASONABLE: Provenance.INFERRED,
    Label.STEREOTYPE: Provenance.GENERATED,
    Label.FABRICATED: Provenance.GENERATED,
}

Speaker = Literal["user", "assistant"]
Origin = Literal["extracted", "written", "trusted", "edited", "reported", "audited", "procedural", "refused"]


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Span(Value):
    """A quote: `content[start:end] == quote`.

    `message` is an index into `messages` in `Guard.check`, and the id of a `Turn` in a record.
    """

    message: int
    start: int
    end: int
    quote: str


@dataclass(frozen=True)
class Conflict:
    """The user's words against a memory. `score` is the chance that the memory no longer holds."""

    span: Span
    score: float
    reason: str
    ended: tuple[tuple[int, int], ...] = ()
    """The ranges of the memory that no longer hold, if the rest does."""


class Usage(Value):
    """A verdict's share of a model call. `cost` is in US dollars, and None when the price is unknown."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


class Finding(Value):
    """With no `label`, the judge has not decided."""

    label: Label | None = None
    score: float = Field(default=0.0, ge=0.0, le=1.0)
    evidence: list[Span] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def provenance(self) -> Provenance | None:
        return _TAGS[self.label] if self.label else None

    @property
    def supported(self) -> bool:
        """Whether it is stated or inferred."""
        return self.label in (Label.GROUNDED, Label.REASONABLE)


class Part(Finding):
    """A judge's finding on one clause: `claim[start:end] == text`."""

    start: int
    end: int
    text: str


class Verdict(Finding):
    """A judge's finding on one claim. With no `label` it is undecided, and `reason` says why."""

    claim: str
    reason: str = ""
    parts: list[Part] = []
    """The clauses of a compound claim. The claim is as weak as the weakest of them."""
    about: Speaker = "user"
    failed: bool = False
    """The judge broke, as opposed to reading the claim and not deciding."""
    unheard: bool = Field(default=False, exclude=True)
    """There were no words to check it against. Only a fresh verdict says so."""
    judge: str = ""
    judge_revision: str = ""
    policy: str = ""
    self_audit: bool = False
    usage: Usage | None = None


class Record(Value):
    """One proposed memory and what became of it."""

    id: str
    store: str
    user_id: str | None
    agent_id: str | None
    run_id: str | None
    tenant: str | None = None
    text: str
    status: Status
    reason: str
    verdict: Verdict | None
    origin: Origin
    store_id: str | None
    """Its id in the wrapped store, now or when it was last there."""
    cut_from: str | None = None
    """The id of the longer record that this is the supported rest of."""
    edit_of: str | None = None
    """The id of the record that a person reworded into this."""
    overruled_by: str | None
    """Who released it against the verdict."""
    in_doubt: bool
    """A later turn may contradict it; `explain` shows which."""
    queued: bool
    """The store has yet to catch up with `status`."""
    created_at: datetime

    @property
    def scope(self) -> Scope:
        return Scope(self.user_id, self.agent_id, self.run_id, self.tenant)


class Event(Value):
    """One thing that happened to a record."""

    at: datetime
    kind: str
    status: Status
    """The record's status afterwards."""
    actor: str
    reason: str
    evidence: list[Span]


class Turn(Value):
    """A recorded message."""

    id: int
    role: Speaker
    content: str
    said_on: date
    conversation_id: str | None


class Erasure(Value):
    """What `Guard.erase` removed from the ledger."""

    turns: int
    records: int
    unreached: list[str]
    """What may still hold the person. The process that owns a store erases it on its next write or flush."""
    reasons: dict[str, str] = Field(default={}, exclude_if=not_)
    """For each of those that was tried, or that no process will erase, why."""
    threads: list[str] = Field(default=[], exclude_if=not_)
    """The ids of the conversations that a checkpointer keeps."""


class Healing(Value):
    """What `Guard.heal` makes of one retired record."""

    record: Record
    action: Literal["restore", "cut", "leave"]
    reason: str


class Change(Value):
    """What `Guard.apply` does to one record, which is given as it was before."""

    record: Record
    action: Literal["store", "hold", "retire"]
    reason: str


class Explanation(Value):
    """A record with every verdict and event, and the turns that they quote."""

    record: Record
    verdicts: list[Verdict]
    events: list[Event]
    turns: list[Turn]

    @property
    def verdict(self) -> Verdict | None:
        """The verdict in force."""
        return self.record.verdict

    @property
    def spans(self) -> list[Span]:
        """All that the verdict in force, its parts and the events quote."""
        findings = (self.verdict, *self.verdict.parts) if self.verdict else ()
        cited = (*(finding.evidence for finding in findings), *(event.evidence for event in self.events))
        return [span for spans in cited for span in spans]
