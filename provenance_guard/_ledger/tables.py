"""The ledger's tables. A change here needs a migration in migrations/versions."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, TypeVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    DateTime,
    Dialect,
    Index,
    Integer,
    LargeBinary,
    String,
    TypeDecorator,
)
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel, col

from .._base.scope import Scope
from .._base.values import Closure, Said, Status

Item = TypeVar("Item")


def now() -> datetime:
    return datetime.now(UTC)


def text_digest(text: str) -> str:
    """Equal for texts that differ only in case, spacing, a final stop or a leading "User"."""
    plain = re.sub(r"^(?:the )?user ", "", " ".join(text.casefold().split()).rstrip(".!"))
    return hashlib.sha256(plain.encode()).hexdigest()[:32]


def of_person(table: Any, person: Scope) -> tuple[Any, Any]:
    return table.store == person.application, table.owner == person.owner


def is_set(flag: bool) -> Any:
    """A test of a boolean column that databases answer from its index."""
    return col(flag) == True  # noqa: E712


def chunks(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Pieces that fit any database's limit on parameters."""
    return (items[start : start + 500] for start in range(0, len(items), 500))


class Moment(TypeDecorator[datetime]):
    """Stored as UTC without a zone, which every database sorts alike."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Named(TypeDecorator[StrEnum]):
    """An enum stored as plain text, so that a new member needs no migration."""

    impl = String
    cache_ok = True

    def __init__(self, members: type[StrEnum]) -> None:
        super().__init__()
        self.members = members

    def process_result_value(self, value: str | None, dialect: Dialect) -> StrEnum | None:
        return None if value is None else self.members(value)


class Table(SQLModel, registry=registry()):
    """A registry of our own keeps these tables out of the host's `SQLModel.metadata`."""


# Vector caches remember row numbers, so a number must never be given out twice.
_NEVER_REUSE = {"sqlite_autoincrement": True}
_NUMBER: Any = BigInteger().with_variant(Integer(), "sqlite")
# Ids are searched by prefix, which needs them in the order of their bytes.
_ID: Any = String().with_variant(String(collation="C"), "postgresql")


_TALLY = """extractor tag topic marks proposed_day proposed_round entered_day entered_round left_day
    left_round contradicted_round"""


class TurnRow(Table, table=True):
    __tablename__ = "guard_turn"
    __table_args__ = (
        Index("guard_turn_owner", "owner", "store", "id"),
        Index("guard_turn_conversation", "store", "owner", "conversation", "id"),
        Index("guard_turn_digest", "store", "owner", "digest"),
        Index("guard_turn_time", "store", "owner", "said_at"),
        Index("guard_turn_to_revise", "to_revise", "store", "owner"),
        _NEVER_REUSE,
    )

    id: int = Field(default=None, primary_key=True, sa_type=_NUMBER)
    store: str
    owner: str
    conversation: str
    parent_id: int | None = Field(default=None, index=True, sa_type=_NUMBER)
    message_id: str | None
    role: str
    content: str
    """Empty once expired or forgotten. The digest stays, so that the turn is recognised if it is resent."""
    digest: str
    recalled: list[list[int]] = Field(sa_type=JSON)
    user_name: str | None
    said_at: datetime = Field(sa_type=Moment)
    utc_offset: int
    """Seconds. Relative dates resolve against the speaker's calendar day."""
    recorded_at: datetime = Field(default_factory=now, sa_type=Moment)
    round: int = 0
    """How many turns the user has had, up to this one."""
    to_revise: bool
    forgotten: bool = False
    """Kept for `explain`, but no longer evidence."""
    vectors: bytes | None = Field(default=None, sa_type=LargeBinary)

    @property
    def said(self) -> Said:
        return Said(self.said_at, self.id)


class RecordRow(Table, table=True):
    __tablename__ = "guard_record"
    __table_args__ = (
        Index("guard_record_owner", "owner", "store", "number"),
        Index("guard_record_status", "owner", "status", "number"),
        Index("guard_record_digest", "store", "owner", "digest"),
        Index("guard_record_store_id", "store", "store_id"),
        Index("guard_record_cut_from", "store", "owner", "cut_from"),
        Index("guard_record_to_judge", "to_judge", "store", "owner"),
        Index("guard_record_to_enforce", "to_enforce", "store", "owner"),
        Index("guard_record_to_sync", "to_sync", "store", "owner"),
        Index("guard_record_tally", "store", "owner", *_TALLY.split()),
        _NEVER_REUSE,
    )

    number: int = Field(default=None, primary_key=True, sa_type=_NUMBER)
    id: str = Field(unique=True, sa_type=_ID)
    store: str
    owner: str
    user_id: str | None
    agent_id: str | None
    run_id: str | None
    text: str
    digest: str
    origin: str
    payload: dict[str, Any] = Field(sa_type=JSON)
    status: Status = Field(sa_column=Column(Named(Status), nullable=False))
    reason: str
    verdict_id: int | None = Field(default=None, sa_type=_NUMBER)
    cut_from: str | None = Field(default=None, sa_type=_ID)
    edit_of: str | None = Field(default=None, sa_type=_ID)
    overruled_by: str | None = None
    in_doubt: bool = False

    store_id: str | None = Field(default=None, sa_type=_ID)
    addressed: bool = False
    """Writing it replaces whatever is at `store_id`."""
    in_store: bool = False
    waiting: bool = False
    """Its job has yet to compare it with earlier records, of which it may be a repeat."""
    to_judge: bool = False
    to_sync: bool = False
    to_enforce: bool = False
    """It was in the store in observe mode, which neither holds nor retires."""
    failures: int = 0

    said_at: datetime = Field(sa_type=Moment)
    said_turn: int = Field(sa_type=_NUMBER)
    """With `said_at`, its latest evidence; once superseded, the words that did it. Only later words count."""
    closure: Closure | None = Field(default=None, sa_column=Column(Named(Closure)))
    closed_by: str | None = None
    """The writer that deleted it, which may put it back."""
    restores_to: Status | None = Field(default=None, sa_column=Column(Named(Status)))
    created_at: datetime = Field(default_factory=now, sa_type=Moment)
    vectors: bytes | None = Field(default=None, sa_type=LargeBinary)

    # For statistics. A name is empty, and a day or round 0, until it is known. tally.py keeps the numbers.
    extractor: str = ""
    tag: str = ""
    topic: str = ""
    marks: int = 0
    proposed_day: int = 0
    proposed_round: int = 0
    entered_day: int = 0
    entered_round: int = 0
    left_day: int = 0
    left_round: int = 0
    contradicted_round: int = 0

    @property
    def said(self) -> Said:
        return Said(self.said_at, self.said_turn)

    @property
    def scope(self) -> Scope:
        return Scope(
            self.user_id, self.agent_id, self.run_id, Scope.of(self.store, self.owner).tenant, self.store
        )


class VerdictRow(Table, table=True):
    __tablename__ = "guard_verdict"

    id: int = Field(default=None, primary_key=True, sa_type=_NUMBER)
    record_id: str = Field(index=True, sa_type=_ID)
    at: datetime = Field(default_factory=now, sa_type=Moment)
    label: str | None
    score: float
    evidence: list[dict[str, Any]] = Field(sa_type=JSON)
    parts: list[dict[str, Any]] = Field(sa_type=JSON)
    reason: str
    about: str
    failed: bool
    judge: str
    judge_revision: str
    policy: str
    self_audit: bool
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    basis: str
    """A digest of all that the judge read, so that it is not asked the same thing twice."""


class EventRow(Table, table=True):
    __tablename__ = "guard_event"

    id: int = Field(default=None, primary_key=True, sa_type=_NUMBER)
    record_id: str = Field(index=True, sa_type=_ID)
    at: datetime = Field(default_factory=now, sa_type=Moment)
    kind: str
    status: Status = Field(sa_column=Column(Named(Status), nullable=False))
    actor: str
    reason: str
    evidence: list[dict[str, Any]] = Field(sa_type=JSON)


class OpinionRow(Table, table=True):
    """Whether a filter of `compare` would keep a memory."""

    __tablename__ = "guard_opinion"

    record_id: str = Field(primary_key=True, sa_type=_ID)
    judge: str = Field(primary_key=True)
    keeps: bool


class AliasRow(Table, table=True):
    """Another id that a record has gone by."""

    __tablename__ = "guard_alias"

    alias: str = Field(primary_key=True)
    record_id: str = Field(primary_key=True, index=True, sa_type=_ID)


class JobRow(Table, table=True):
    """One call to the guard, from when it is acknowledged until its work is done."""

    __tablename__ = "guard_job"
    __table_args__ = (Index("guard_job_owner", "store", "owner", "id"), _NEVER_REUSE)

    id: int = Field(default=None, primary_key=True, sa_type=_NUMBER)
    store: str
    owner: str
    records: list[str] = Field(sa_type=JSON)
    horizon: int = Field(sa_type=_NUMBER)
    """The user's last turn at the time. The job sees no later one, however late it runs."""
    resent: bool
    writer: str | None
    attempts: int = 0
    waits: int = 0
    """How often it has been put off, outages included."""
    not_before: datetime | None = Field(default=None, sa_type=Moment)


class ErasureRow(Table, table=True):
    """What has left the ledger, and has yet to leave this store."""

    __tablename__ = "guard_erasure"

    store: str = Field(primary_key=True)
    owner: str = Field(primary_key=True)
    store_ids: list[str] = Field(sa_type=JSON)
    whole: bool = True
    """Else only the store's copies of turns, and its history of those ids."""


class StoreRow(Table, table=True):
    """A store that has been attached."""

    __tablename__ = "guard_store"

    name: str = Field(primary_key=True)
    places: list[str] = Field(sa_type=JSON)
    """Digests of where it has been found."""
    layout: str = ""
    tenanted: bool = False
    """Some of its users belong to tenants."""
    checkpointed: bool = False
    """A checkpointer keeps its conversations too."""


class ReplyRow(Table, table=True):
    """A reply that has been checked."""

    __tablename__ = "guard_reply"

    owner: str = Field(primary_key=True)
    store: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    day: int
    claims: int
    flagged: int


class UsageRow(Table, table=True):
    """What LLM judges have used in a minute or a day, over all processes."""

    __tablename__ = "guard_usage"

    period: str = Field(primary_key=True, sa_type=_ID)
    calls: int = 0
    tokens: int = Field(default=0, sa_type=_NUMBER)
    cost: float = 0.0
    unpriced: int = 0
