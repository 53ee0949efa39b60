"""A measured figure, and how calls are timed."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    measure: str
    unit: str
    value: float
    against: str
    reference: float | None
    samples: int

    @property
    def ratio(self) -> float | None:
        return self.value / self.reference if self.reference else None

    def shown(self, value: float | None) -> str:
        return (
            "not measured"
            if value is None
            else f"{float(f'{value:.3g}') if self.unit else value:g} {self.unit}"
        )


def interleaved(
    calls: Sequence[Callable[[int], object]], rounds: int, between: Callable[[], object] = lambda: None
) -> list[float]:
    """Each call's median in milliseconds. They take turns, so that the machine's drift hits all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for number in range(rounds):
        order = list(zip(calls, times, strict=True))
        for call, taken in order[:: 1 if number % 2 else -1]:
            began = time.perf_counter()
            call(number)
            taken.append((time.perf_counter() - began) * 1000)
            between()
    return [statistics.median(taken) for taken in times]
