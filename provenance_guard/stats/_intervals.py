"""95% intervals that take a user, not a memory, as the unit: one user's memories are much alike."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.values import Value

Sums = NDArray[Any]
"""One number a user."""

_Z = 1.96
_T = (12.706, 4.303, 3.182, 2.776, 2.571)
"""Student's 97.5% points for one to five degrees of freedom."""


class Figure(Value):
    """A rate or a mean. With nothing to count or a single user, it has no `value`."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    count: int | None = None
    """For a rate, its numerator."""
    n: int = 0

    def __str__(self) -> str:
        counts = "" if self.count is None else f"{self.count:,}/{self.n:,}"
        if self.value is None:
            return counts if self.n and counts else "-"
        form = "{:.2f}" if self.count is None else "{:.1%}"
        return f"{form} [{form}, {form}] ".format(self.value, self.low, self.high).lstrip() + counts


def rate(hits: Sums, of: Sums) -> Figure:
    """Wilson's interval, on as many independent memories as would vary as much as these users do."""
    count, n, users = int(hits.sum()), int(of.sum()), int(np.count_nonzero(of))
    if users < 2:
        return Figure(count=count, n=n)
    share, t = count / n, _Z if count in (0, n) else _t(users)
    variance = _variance(_influence(hits, of), users)
    # None or all shows nothing of how alike a user's memories are, so each user then counts once.
    size = users if count in (0, n) else n / max(variance * n / (share * (1 - share)), 1)
    middle = (share + t**2 / (2 * size)) / (1 + t**2 / size)
    half = t * math.sqrt(share * (1 - share) / size + (t / (2 * size)) ** 2) / (1 + t**2 / size)
    return Figure(value=share, low=max(middle - half, 0), high=min(middle + half, 1), count=count, n=n)


def rate_of(outcomes: Iterable[bool]) -> Figure:
    """In a uniform sample of the ledger's memories. Those are drawn one by one, so they are independent."""
    hits = np.array(list(outcomes), int)
    return rate(hits, np.ones_like(hits))


def mean(values: Sums) -> Figure:
    if len(values) < 2:
        return Figure(n=len(values))
    value, half = values.mean(), _t(len(values)) * values.std(ddof=1) / math.sqrt(len(values))
    return Figure(value=value, low=value - half, high=value + half, n=len(values))


def difference(before: tuple[Sums, Sums], after: tuple[Sums, Sums]) -> Figure:
    """Of two rates, each as hits and totals. A user who is in both counts as one."""
    sides = before, after
    value = after[0].sum() / after[1].sum() - before[0].sum() / before[1].sum()
    users = min(int(np.count_nonzero(of)) for _, of in sides)
    # Never surer than independent memories would make it, with Agresti and Caffo's two added to each side.
    padded = [((hits.sum() + 1) / (of.sum() + 2), of.sum() + 2) for hits, of in sides]
    least = sum(share * (1 - share) / n for share, n in padded)
    half = _t(users) * math.sqrt(max(_variance(_influence(*after) - _influence(*before), users), least))
    n = int(before[1].sum() + after[1].sum())
    return Figure(value=value, low=max(value - half, -1), high=min(value + half, 1), n=n)


def _influence(hits: Sums, of: Sums) -> Sums:
    return np.asarray((hits - of * hits.sum() / of.sum()) / of.sum())


def _variance(influence: Sums, users: int) -> float:
    return float(np.square(influence).sum() * users / (users - 1))


def _t(users: int) -> float:
    """Beyond the table, a series that is right to two decimals. SciPy is not a dependency."""
    freedom = users - 1
    return (
        _T[freedom - 1] if freedom <= len(_T) else _Z + 2.372 / freedom + 2.82 / freedom**2 + 2.6 / freedom**3
    )
