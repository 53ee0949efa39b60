"""The counts and rates of some records. docs/stats.md defines each."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._ledger.census import TAGS, Tallies
from .._ledger.tally import Mark
from ._intervals import Figure, Sums, mean, rate

RATES = {
    "generated": ("generated", "judged"),
    "held": ("held", "proposed"),
    "released": ("released", "held"),
    "retired": ("retired", "ever_stored"),
    "restored": ("restored", "retired"),
    "would_hold": ("would_hold", "proposed"),
    "would_retire": ("would_retire", "ever_stored"),
    "revision": ("revised", "contradicted"),
    "removal": ("removed", "ever_stored"),
}
"""For each rate, the two counts that it is made of."""


def _proposed_as(tag: str) -> Callable[[Tallies], Any]:
    return lambda t: t.marked(Mark.PROPOSED) & (t.tag == TAGS.index(tag))


COUNTS: dict[str, Callable[[Tallies], Any]] = {
    "proposed": lambda t: t.marked(Mark.PROPOSED),
    "judged": lambda t: t.marked(Mark.PROPOSED) & (t.tag != 0),
    **{tag: _proposed_as(tag) for tag in TAGS[1:]},
    "held": lambda t: t.marked(Mark.PROPOSED) & t.marked(Mark.HELD),
    "released": lambda t: t.marked(Mark.PROPOSED) & t.marked(Mark.HELD) & t.marked(Mark.RELEASED),
    "would_hold": lambda t: t.marked(Mark.PROPOSED) & t.marked(Mark.WOULD_HOLD),
    "ever_stored": lambda t: t.entered_day != 0,
    "stored": lambda t: (t.entered_day != 0) & (t.left_day == 0),
    "removed": lambda t: t.left_day != 0,
    "retired": lambda t: t.marked(Mark.RETIRED),
    "restored": lambda t: t.marked(Mark.RESTORED),
    "would_retire": lambda t: t.marked(Mark.WOULD_RETIRE),
    "contradicted": lambda t: t.contradicted_round != 0,
    "revised": lambda t: (
        (t.contradicted_round != 0) & (t.left_day != 0) & (t.left_round <= t.contradicted_round)
    ),
}


class Measures:
    """Of some records, each user's together. Without `all_rounds`, they are from a stretch of time."""

    def __init__(self, tallies: Tallies, *, all_rounds: bool) -> None:
        self._tallies, self._all_rounds = tallies, all_rounds
        self._starts = np.flatnonzero(np.diff(tallies.user, prepend=-1))
        self._sums = {name: self._by_user(counted(tallies)) for name, counted in COUNTS.items()}

    def counts(self) -> dict[str, int]:
        return {"users": len(self._starts)} | {name: int(sums.sum()) for name, sums in self._sums.items()}

    def figures(self) -> dict[str, Figure]:
        generated = self._tallies.tag == TAGS.index("generated")
        return {
            "stored_per_user": mean(self._sums["stored"]),
            "slope": mean(self._slopes(1)),
            "generated_slope": mean(self._slopes(generated)),
            **{name: rate(self._sums[hits], self._sums[of]) for name, (hits, of) in RATES.items()},
        }

    def _slopes(self, counted: Any) -> Sums:
        """For each user with two rounds or more, the least-squares slope of their memories over rounds."""
        moments, rounds = self._moments
        squares = rounds * (rounds**2 - 1) / 12
        return np.asarray(np.add.reduceat(moments * counted, self._starts)[rounds > 1] / squares[rounds > 1])

    @cached_property
    def _moments(self) -> tuple[Sums, Sums]:
        """For each record, the sum of (round - mean round) over the rounds that it was stored after."""
        t, starts = self._tallies, self._starts
        first, last = np.ones(len(starts), np.int64), t.last_round[starts]
        if not self._all_rounds:
            first, last = (extreme.reduceat(t.proposed_round, starts) for extreme in (np.minimum, np.maximum))
        low, high = (np.repeat(bound, np.diff(starts, append=len(t))) for bound in (first, last))
        start = np.maximum(t.entered_round, low)
        end = np.minimum(np.where(t.left_day != 0, t.left_round - 1, high), high)
        present = np.maximum(end - start + 1, 0) * (t.entered_day != 0)
        return present * (start + end - low - high) / 2, (last - first + 1).astype(float)

    def _by_user(self, flags: Any) -> Sums:
        return np.asarray(np.add.reduceat(flags, self._starts, dtype=np.int32))
