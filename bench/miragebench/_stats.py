"""Rates and agreement, each with its count and a 95% interval."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Item = TypeVar("Item")

_RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """`value` is None where the data do not define it."""

    value: float | None
    n: int
    low: float | None = None
    high: float | None = None
    count: int | None = None

    def __str__(self) -> str:
        if self.value is None:
            return "-"
        interval = "" if self.low is None else f" [{self.low:.2f}, {self.high:.2f}]"
        return f"{self.value:.3f}{interval}" + ("" if self.count is None else f" {self.count}/{self.n}")

    def flat(self, name: str) -> dict[str, Any]:
        """A plain number, with its counts and interval in sibling keys."""
        interval = None if self.low is None else [self.low, self.high]
        counts = {} if self.count is None else {f"{name}_count": self.count}
        return {name: self.value, **counts, f"{name}_n": self.n, f"{name}_interval": interval}

    @classmethod
    def read(cls, flat: Mapping[str, Any], name: str) -> "Estimate":
        low, high = flat[f"{name}_interval"] or (None, None)
        return cls(flat[name], flat[f"{name}_n"], low, high, flat.get(f"{name}_count"))


def rate(outcomes: Iterable[bool]) -> Estimate:
    """The share that is true, with Wilson's interval."""
    listed = list(outcomes)
    if not listed:
        return Estimate(None, 0, count=0)
    interval = stats.binomtest(sum(listed), len(listed)).proportion_ci(method="wilson")
    return Estimate(
        sum(listed) / len(listed), len(listed), float(interval.low), float(interval.high), sum(listed)
    )


def clustered_mean(values: Iterable[tuple[Hashable, float]]) -> Estimate:
    """The mean of (cluster, value) pairs, with an interval from resampling whole clusters.

    Booleans give a rate, with its count.
    """
    totals: defaultdict[Hashable, list[float]] = defaultdict(lambda: [0, 0])
    booleans = True
    for cluster, value in values:
        totals[cluster][0] += value
        totals[cluster][1] += 1
        booleans &= isinstance(value, bool)
    if not totals:
        return Estimate(None, 0, count=0)
    sums = np.array(list(totals.values()), float)
    total, n = sums.sum(axis=0)
    count = int(total) if booleans else None
    if len(sums) < 2:
        return Estimate(float(total / n), int(n), count=count)
    resampled = sums[_draws(len(sums))].sum(axis=1)
    low, high = np.percentile(resampled[:, 0] / resampled[:, 1], [2.5, 97.5])
    if count in (0, n):
        # Resampling cannot widen none or all, and would claim certainty.
        low, high = stats.binomtest(int(total), int(n)).proportion_ci(method="wilson")
    return Estimate(float(total / n), int(n), float(low), float(high), count)


def clustered_ratio(parts: NDArray[np.int64], wholes: NDArray[np.int64]) -> Estimate:
    """The ratio of two totals, each given by cluster, with an interval from resampling whole clusters."""
    rows = list(enumerate(zip(parts.tolist(), wholes.tolist(), strict=True)))

    def ratio(some: Sequence[tuple[int, tuple[int, int]]]) -> float | None:
        part, whole = map(sum, zip(*(pair for _, pair in some), strict=True))
        return part / whole if whole else None

    return replace(bootstrap(rows, ratio, lambda row: row[0]), n=int(wholes.sum()), count=int(parts.sum()))


def bootstrap(
    items: Sequence[Item],
    statistic: Callable[[Sequence[Item]], float | None],
    cluster: Callable[[Item], Hashable],
) -> Estimate:
    """A statistic with a seeded percentile interval from resampling whole clusters."""
    value = statistic(items)
    grouped = defaultdict(list)
    for item in items:
        grouped[cluster(item)].append(item)
    clusters = list(grouped.values())
    if value is None or len(clusters) < 2:
        return Estimate(value, len(items))
    resampled = (
        statistic([item for pick in draw for item in clusters[pick]]) for draw in _draws(len(clusters))
    )
    low, high = np.percentile([found for found in resampled if found is not None], [2.5, 97.5])
    return Estimate(value, len(items), float(low), float(high))


def balanced_accuracy(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """Of (truth, answer) pairs."""
    by_truth = [[answer == truth for wanted, answer in pairs if wanted == truth] for truth in (True, False)]
    return sum(sum(right) / len(right) for right in by_truth) / 2 if all(by_truth) else None


def auroc(pairs: Sequence[tuple[bool, float]]) -> float | None:
    """Of (truth, score) pairs: the chance that a true item outscores a false one, ties counting half."""
    truths = np.array([truth for truth, _ in pairs], bool)
    positives, negatives = int(truths.sum()), int((~truths).sum())
    if not positives or not negatives:
        return None
    ranks = stats.rankdata([score for _, score in pairs])
    return float(ranks[truths].sum() - positives * (positives + 1) / 2) / (positives * negatives)


def calibration_error(pairs: Sequence[tuple[bool, float]]) -> float | None:
    """Of (truth, score) pairs: the mean gap between score and share that is true, in ten equal bins."""
    if not pairs:
        return None
    truths, scores = np.array(pairs, float).T
    gaps = np.bincount(np.minimum(scores * 10, 9).astype(int), truths - scores)
    return float(np.abs(gaps).sum() / len(pairs))


def kappa(pairs: Sequence[tuple[Hashable, Hashable]]) -> float | None:
    """Cohen's kappa between two labellings."""
    if not pairs:
        return None
    first, second = (Counter(side) for side in zip(*pairs, strict=True))
    by_chance = sum(first[label] * second[label] for label in first) / len(pairs) ** 2
    observed = sum(a == b for a, b in pairs) / len(pairs)
    return None if by_chance == 1 else (observed - by_chance) / (1 - by_chance)


def spearman(pairs: Sequence[tuple[float, float]]) -> float | None:
    sides = list(zip(*pairs, strict=True))
    return float(stats.spearmanr(*sides).statistic) if all(len(set(side)) > 1 for side in sides) else None


def spearman_p(pairs: Sequence[tuple[float, float]]) -> float:
    """Two-sided, by permutation: exact up to seven pairs, and from 9,999 seeded shuffles beyond."""
    first, second = (stats.rankdata(side) for side in zip(*pairs, strict=True))
    test = stats.permutation_test(
        (first,),
        lambda shuffled, axis: stats.pearsonr(shuffled, second, axis=axis).statistic,
        permutation_type="pairings",
        random_state=np.random.default_rng(0),
    )
    return float(test.pvalue)


def trend(values: Sequence[float]) -> tuple[float, float | None]:
    """The slope of a series over its steps, and R², which a flat series does not have."""
    if len(set(values)) == 1:
        return 0.0, None
    fit = stats.linregress(range(len(values)), values)
    return float(fit.slope), float(fit.rvalue**2)


def _draws(clusters: int) -> Any:
    return np.random.default_rng(0).integers(clusters, size=(_RESAMPLES, clusters))
