"""The shapes of the statistics page's charts. The templates draw them."""

import math
from dataclasses import dataclass

from ..stats import Stats

_MOST_BARS = 60


@dataclass(frozen=True)
class Piece:
    """Part of a bar. Heights are percentages of the chart's."""

    kind: str
    bottom: float
    height: float
    title: str


@dataclass(frozen=True)
class Chart:
    top: str
    """The value at the top of the axis."""
    bars: dict[str, list[Piece]]


def growth_chart(found: Stats) -> Chart:
    periods = dict(list(found.growth.items())[-_MOST_BARS:])
    top = _round_up(max(sum(means.values()) for means in periods.values()))
    bars: dict[str, list[Piece]] = {day: [] for day in periods}
    for day, means in periods.items():
        bottom = 0.0
        for tag in ("stated", "inferred", "generated", "unjudged"):
            bars[day].append(Piece(tag, bottom, 100 * means[tag] / top, f"{day}: {means[tag]:.2f} {tag}"))
            bottom += 100 * means[tag] / top
    return Chart(f"{top:g}", bars)


def rate_chart(found: Stats) -> Chart:
    """Each group's share of generated proposals, with its interval. One with no rate gets no bar."""
    figures = {group.name: group.figures["generated"] for group in found.groups[-_MOST_BARS:]}
    top = min(_round_up(max(figure.high or 0 for figure in figures.values())), 1)
    names = list(found.growth)[-_MOST_BARS:] if found.by == found.period else figures
    bars: dict[str, list[Piece]] = {name: [] for name in names}
    for name, figure in figures.items():
        if name in bars and figure.value is not None and figure.low is not None and figure.high is not None:
            value, low, high = (100 * share / top for share in (figure.value, figure.low, figure.high))
            bars[name] = [
                Piece("generated", 0, value, f"{name}: {figure}"),
                Piece("interval", low, high - low, ""),
            ]
    return Chart(f"{top:.0%}", bars)


def _round_up(value: float) -> float:
    step = 10 ** math.floor(math.log10(value)) if value > 0 else 1
    return float(max(math.ceil(value / step), 1) * step)
