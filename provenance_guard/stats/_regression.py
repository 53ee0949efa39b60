"""`regression`: whether a rate has risen from one selection of memories to another."""

import numpy as np

from .._base.errors import InputError
from .._base.values import Value
from .._guard import Guard
from ._intervals import Figure, difference, rate
from ._measures import COUNTS, RATES
from ._summary import Selection, read_tallies, why_empty

_IN_OBSERVE_MODE = {"held": "would_hold", "retired": "would_retire"}
_WORSE_WHEN_LOWER = ("revision",)


class Regression(Value):
    measure: str
    before: Figure
    after: Figure
    difference: Figure
    """After, less before."""
    worse: bool
    """The whole interval lies beyond the tolerance, on the bad side."""


def regression(
    guard: Guard, before: Selection, after: Selection, *, measure: str = "generated", tolerance: float = 0.0
) -> Regression:
    """`measure` is any rate of `stats`. Higher is worse, except for `revision`."""
    if measure not in RATES:
        raise InputError(f"measure must be one of {', '.join(RATES)}, not {measure!r}.")
    if not 0 <= tolerance < 1:
        raise InputError(f"tolerance is a share, such as 0.02 for two points, not {tolerance}.")
    tallies, names = read_tallies(guard, topics=bool(before.topic or after.topic))
    chosen = {"before": before.of(tallies, names), "after": after.of(tallies, names)}
    counted, sums = [COUNTS[name](tallies) for name in RATES[measure]], []
    for side, rows in chosen.items():
        if not rows.any():
            raise InputError(f"Nothing to compare on the {side} side. {why_empty(tallies)}")
        hits, of = (np.bincount(tallies.user, flags & rows) for flags in counted)
        if np.count_nonzero(of) < 2:
            raise InputError(f"On the {side} side, fewer than two users have {RATES[measure][1]} memories.")
        sums.append((hits, of))
    if (chosen["before"] & chosen["after"]).any():
        raise InputError(
            "Some memories are on both sides. Give two windows that do not overlap, or two extractors."
        )
    days = [tallies.proposed_day[rows] for rows in chosen.values()]
    if days[1].max() < days[0].min() and before.extractor == after.extractor:
        raise InputError("The after window comes first. Swap the two.")
    observed = _IN_OBSERVE_MODE.get(measure)
    if observed and not counted[0].any() and COUNTS[observed](tallies).any():
        raise InputError(f"In observe mode nothing is {measure}. Use the measure {observed}.")
    change = difference(*sums)
    assert change.low is not None and change.high is not None
    least = -change.high if measure in _WORSE_WHEN_LOWER else change.low
    return Regression(
        measure=measure,
        before=rate(*sums[0]),
        after=rate(*sums[1]),
        difference=change,
        worse=least > tolerance,
    )
