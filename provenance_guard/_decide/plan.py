"""The steps that a rule can ask for. The engine applies them, in order."""

from dataclasses import dataclass
from typing import Literal

from .._base.reasons import Reason
from .._base.values import Said, Span, Verdict
from .._text.sentences import Range
from .memory import Memory


@dataclass(frozen=True)
class Admit:
    reason: Reason
    said: Said | None
    would_hold: Reason | None = None
    """In observe mode, why it would else have been held."""


@dataclass(frozen=True)
class Hold:
    reason: Reason


@dataclass(frozen=True)
class Wait:
    """Stays pending: the judge has failed, or could not decide."""

    reason: Reason
    failed: bool


@dataclass(frozen=True)
class Confirm:
    """An active record gains a better tag or more quotes."""

    verdict: Verdict
    """The one to be in force."""
    reason: Reason
    gained: tuple[Span, ...]
    stronger: bool
    said: Said | None
    """Its new date, if it has one."""


@dataclass(frozen=True)
class Merge:
    """Folds into an active record that says the same."""

    into: Memory
    confirm: Confirm | None


@dataclass(frozen=True)
class Bar:
    """Closes like the closed record that it repeats."""

    by: Memory
    reason: Reason


@dataclass(frozen=True)
class Retire:
    reason: Reason
    quote: Span


@dataclass(frozen=True)
class Doubt:
    reason: Reason
    quote: Span


@dataclass(frozen=True)
class Observe:
    """Only notes what would have happened outside observe mode."""

    kind: Literal["would_retire", "would_doubt"]
    reason: Reason
    quote: Span


@dataclass(frozen=True)
class Cut:
    """Proposes the memory without these ranges."""

    failed: tuple[Range, ...]


@dataclass(frozen=True)
class Discard:
    """Nobody proposed a cut, so one that is refused leaves only a note on its original."""


Step = Admit | Hold | Wait | Confirm | Merge | Bar | Retire | Doubt | Observe | Cut | Discard
Plan = tuple[Step, ...]
