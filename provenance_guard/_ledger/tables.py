"""The ledger's tables. A change here needs a migration in migrations/versions."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, Column, DateTime, Dialect, Index, LargeBinary, String, TypeDecorator
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

from .._values import Status


def now() -> datetime:
    return datetime.now(UTC)


class Moment(TypeDecorator[datetime]):
    """Stored as UTC without a zone, which every database sorts alike."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Closure(StrEnum):
    """What took a record out of use, which decides what may bring it back."""

    TURN = "turn"
    OVERWRITE = "overwrite"
    REJECTION = "rejection"
    DELETION = "deletion"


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


class TurnRow(Table, table=True):
    __tablename__ = "guard_turn"
    __table_args__ = (
        Index("guard_turn_owner", "store", "owner", "id"),
        Index("guard_turn_conversation", "store", "owner", "conversation", "id"),
        Index("guard_turn_digest", "store", "owner", "digest"),
        Index("guard_turn_time", "store", "owner", "said_at"),
        Index("guard_turn_to_revise", "to_revise", "store", "owner"),
        _NEVER_REUSE,
    )

    id: int = Field(default=None, primary_key=True)
    store: str
    owner: str
    conversation: str
    parent_id: int | None = Field(default=None, index=True)
    message_id: str | None
    role: str
    content: str
    digest: str
    recalled: list[list[int]] = Field(sa_type=JSON)
    user_name: str | None
    said_at: datetime = Field(sa_type=Moment)
    utc_offset: int
    """Seconds. Relative dates resolve against the speaker's calendar day."""
    recorded_at: datetime = Field(default_factory=now, sa_type=Moment)
    to_revise: bool
    forgotten: bool = False
    """Kept for `explain`, but no longer evidence."""
    vectors: bytes | None = Field(default=None, sa_type=LargeBinary)


class RecordRow(Table, table=True):
    __tablename__ = "guard_record"
    __table_args__ = (
        Index("guard_record_owner", "owner", "store", "number"),
        Index("guard_record_digest", "store", "owner", "digest"),
        Index("guard_record_store_id", "store", "store_id"),
        Index("guard_record_to_judge", "to_judge", "store", "owner"),
        Index("guard_record_to_sync", "to_sync", "store", "owner"),
        _NEVER_REUSE,
    )

    number: int = Field(default=None, primary_key=True)
    id: str = Field(unique=True)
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
    verdict_id: int | None = None
    overruled_by: str | None = None
    in_doubt: bool = False

    store_id: str | None = None
    addressed: bool = False
    """Writing it replaces whatever is at `store_id`."""
    in_store: bool = False
    to_judge: bool = False
    to_sync: bool = False
    failures: int = 0

    said_at: datetime = Field(sa_type=Moment)
    said_turn: int
    """With `said_at`, its latest evidence; once superseded, the words that did it. Only later words count."""
    closure: Closure | None = Field(default=None, sa_column=Column(Named(Closure)))
    closed_by: str | None = None
    """The writer that deleted it, which may put it back."""
    restores_to: Status | None = Field(default=None, sa_column=Column(Named(Status)))
    created_at: datetime = Field(default_factory=now, sa_type=Moment)
    vectors: bytes | None = Field(default=None, sa_type=LargeBinary)


class VerdictRow(Table, table=True):
    __tablename__ = "guard_verdict"

    id: int = Field(default=None, primary_key=True)
    record_id: str = Field(index=True)
    at: datetime = Field(default_factory=now, sa_type=Moment)
    label: str | None
    score: float
    evidence: list[dict[str, Any]] = Field(sa_type=JSON)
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

    id: int = Field(default=None, primary_key=True)
    record_id: str = Field(index=True)
    at: datetime = Field(default_factory=now, sa_type=Moment)
    kind: str
    status: Status = Field(sa_column=Column(Named(Status), nullable=False))
    actor: str
    reason: str
    evidence: list[dict[str, Any]] = Field(sa_type=JSON)


class AliasRow(Table, table=True):
    """Another id that a record has gone by."""

    __tablename__ = "guard_alias"

    alias: str = Field(primary_key=True)
    record_id: str = Field(primary_key=True, index=True)
