"""What the rules know of a record, and of the guard that they decide for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from .._base.scope import Scope
from .._base.values import Closure, Said, Status
from .policy import Policy


class Memory(Protocol):
    """A record, for reading only. The ledger's table says what each field means."""

    @property
    def id(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def scope(self) -> Scope: ...
    @property
    def origin(self) -> str: ...
    @property
    def status(self) -> Status: ...
    @property
    def said(self) -> Said: ...
    @property
    def closure(self) -> Closure | None: ...
    @property
    def closed_by(self) -> str | None: ...
    @property
    def store_id(self) -> str | None: ...
    @property
    def addressed(self) -> bool: ...
    @property
    def to_judge(self) -> bool: ...
    @property
    def cut_from(self) -> str | None: ...
    @property
    def payload(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True)
class Setting:
    policy: Policy
    judge_revises: bool
    writer: str | None = None
    """Who makes the write in hand."""

    @property
    def revises(self) -> bool:
        return self.judge_revises and self.policy.mode != "observe"
