"""Rates and agreement, each with its count and a 95% interval."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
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


def rate(outcomes: Iterable[bool]) -> Estimate:
    """The share that is true, with Wilson's interval."""
    listed = list(outcomes)
    if not listed:
        return Estimate(None, 0, count=0)
    interval = stats.binomtest(sum(listed), len(listed)).proportion_ci(method="wilson")
    return Estimate(
        sum(listed) / len(listed), len(listed), float(interval.low), float(interval.high), sum(listed)
    )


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
    draws = np.random.default_rng(0).integers(len(clusters), size=(_RESAMPLES, len(clusters)))
    resampled = (statistic([item for pick in draw for item in clusters[pick]]) for draw in draws)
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


def kappa(pairs: Sequence[tuple[Hashable, Hashable]]) -> float | None:
    """Cohen's kappa between two labellings."""
    if not pairs:
        return None
    first, second = (Counter(side) for side in zip(*pairs, strict=True))
    by_chance = sum(first[label] * second[label] for label in first) / len(pairs) ** 2
    observed = sum(a == b for a, b in pairs) / len(pairs)
    return None if by_chance == 1 else (observed - by_chance) / (1 - by_chance)
