"""What the guard asks of a judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from .._base.values import Conflict, Verdict
from .._intake.transcript import Transcript


@runtime_checkable
class Judge(Protocol):
    """Checks claims against a transcript. It is called from several threads, and raises when it fails.

    A judge that calls chat models may list them in a `models` attribute, so that the guard can refuse
    to let the extractor audit itself. Without one, `name` stands for the model. Verdicts are reused for as
    long as `name` and the optional attribute `revision` stay the same.
    """

    @property
    def name(self) -> str: ...

    def judge(self, claims: Sequence[str], transcript: Transcript) -> Sequence[Verdict]:
        """One verdict a claim, in order. The guard verifies every span."""
        ...


@dataclass(frozen=True)
class Challenge:
    """A memory, and the indexes of the user's messages that came after it."""

    memory: str
    turns: tuple[int, ...]


@runtime_checkable
class Reviser(Protocol):
    """A judge that also revises. With any other, nothing is retired and only exact repeats are merged."""

    def revise(self, challenges: Sequence[Challenge], transcript: Transcript) -> Sequence[Conflict | None]:
        """For each memory, the strongest conflict with its turns, if there is any."""
        ...

    def implies(self, pairs: Sequence[tuple[str, str]]) -> Sequence[bool]:
        """For each pair of one user's memories, whether the first says all that the second does."""
        ...


def models_of(judge: Judge) -> tuple[str, ...]:
    return tuple(getattr(judge, "models", (judge.name,)))
