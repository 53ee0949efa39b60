"""`stats`: the ledger's figures as a whole, over time, and by group."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, get_args

import numpy as np
from pydantic import Field

from .._base.errors import InputError
from .._base.values import Value
from .._guard import Guard, engine_of
from .._ledger.census import TAGS, Among, Tallies
from .._models.topics import topic_of
from ._days import Period, after, read_days, start_of
from ._intervals import Figure, rate
from ._measures import COUNTS, Measures

By = Literal["day", "week", "month", "year", "application", "topic", "extractor"]
Names = Mapping[str, Sequence[str]]

UNKNOWN = "unknown"
_MOST_PERIODS = {"day": 31, "week": 183, "month": 1461}
"""The longest span, in days, that is shown in each period."""
_MOST_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The memories that were proposed from `since` to `until`, both days included, and match the rest."""

    since: str | date | None = None
    until: str | date | None = None
    application: str | None = None
    topic: str | None = None
    extractor: str | None = None

    def among(self) -> Among:
        first = read_days(self.since)[0] if self.since else date.min
        last = read_days(self.until)[1] if self.until else date.max
        if first > last:
            raise InputError(f"The window ends on {last}, before it begins on {first}.")
        given = {"store": self.application, "topic": self.topic, "extractor": self.extractor}
        return Among(first, last, {name: "" if v == UNKNOWN else v for name, v in given.items() if v})

    def of(self, tallies: Tallies, names: Names) -> Any:
        first, last = (among := self.among()).first, among.last
        chosen = (tallies.proposed_day >= first.toordinal()) & (tallies.proposed_day <= last.toordinal())
        for field in ("application", "topic", "extractor"):
            known = [name or UNKNOWN for name in names[field]]
            if (wanted := getattr(self, field)) and len(tallies):
                same = [n for n, name in enumerate(known) if name == wanted]
                same = same or [n for n, name in enumerate(known) if name.casefold() == wanted.casefold()]
                if not same:
                    raise InputError(
                        f"The ledger has no {field} {wanted!r}. It has: {', '.join(known[:20])}."
                    )
                chosen &= getattr(tallies, field) == same[0]
        return chosen


class Group(Value):
    name: str
    """A period's first day, or an application, topic or extractor."""
    totals: dict[str, int]
    figures: dict[str, Figure]


class Stats(Value):
    """It holds no user's text or id. docs/stats.md defines each count and figure."""

    message: str = ""
    """Why there are no figures, if there are none."""
    totals: dict[str, int] = dict.fromkeys(("users", *COUNTS), 0)
    figures: dict[str, Figure] = Field(default_factory=dict)
    first: date | None = None
    last: date | None = None
    """The days of the first and the last proposal that it covers."""
    by: str = ""
    groups: list[Group] = Field(default_factory=list)
    period: str = ""
    growth: dict[str, dict[str, float]] = Field(default_factory=dict)
    """By each `period`'s first day: memories in the store at its end, by tag, a user seen so far."""
    replies: Group | None = None
    """Of `check_reply`, if any reply has been checked in the window."""

    def table(self) -> tuple[list[str], list[list[object]]]:
        """Columns and rows for a spreadsheet: all that is selected, and then each group."""
        ends = {"": "value", "_low": "low", "_high": "high"}
        names = {n: f"{n}_rate" if figure.count is not None else n for n, figure in self.figures.items()}
        rows: list[list[object]] = [
            [
                group.name,
                *group.totals.values(),
                *(getattr(f, e) for f in group.figures.values() for e in ends.values()),
            ]
            for group in (Group(name="all", totals=self.totals, figures=self.figures), *self.groups)
        ]
        return [
            self.by or "group",
            *self.totals,
            *(name + end for name in names.values() for end in ends),
        ], rows


def stats(guard: Guard, selection: Selection | None = None, *, by: By | None = None) -> Stats:
    """`by` is a period that suits the span of the data, unless you choose."""
    return stats_within(guard, None, selection or Selection(), by)


def stats_within(guard: Guard, store: str | None, selection: Selection, by: By | None) -> Stats:
    """With a `store`, not even an error tells of any other."""
    if by is not None and by not in get_args(By):
        raise InputError(f"by must be one of {', '.join(get_args(By))}, not {by!r}.")
    replies = _replies(guard, store or selection.application, selection)
    everything, names = read_tallies(guard, store, topics=by == "topic" or bool(selection.topic))
    chosen = selection.of(everything, names)
    if not chosen.any():
        return Stats(message=why_empty(everything), replies=replies)
    tallies = everything if chosen.all() else everything.where(chosen)
    all_rounds = not (selection.since or selection.until or selection.extractor)
    first = int(tallies.proposed_day.min())
    last = int(max(days.max() for days in (tallies.proposed_day, tallies.entered_day, tallies.left_day)))
    fitting: Any = next((p for p, days in _MOST_PERIODS.items() if last - first < days), "year")
    by = by or fitting
    period: Any = by if by in get_args(Period) else fitting
    starts = _starts(first, last, period)
    if by == period:
        keys, labels = _places(tallies.proposed_day, starts, last), list(map(str, starts))
    else:
        keys, labels = getattr(tallies, by), [name or UNKNOWN for name in names[by]]
    whole = _group("", tallies, all_rounds)
    return Stats(
        message="Only one user has memories here. Rates need two or more." * (whole.totals["users"] < 2),
        totals=whole.totals,
        figures=whole.figures,
        first=date.fromordinal(first),
        last=date.fromordinal(int(tallies.proposed_day.max())),
        by=by,
        groups=[
            _group(labels[key], some, all_rounds and by in ("application", "topic"))
            for key, some in _split(tallies, keys)
        ],
        period=period,
        growth=_growth(tallies, starts, last),
        replies=replies,
    )


def _replies(guard: Guard, store: str | None, selection: Selection) -> Group | None:
    """A reply has neither a topic nor an extractor."""
    among = selection.among()
    with engine_of(guard).ledger.census() as census:
        by_user = census.replies(among.first, among.last, store)
    if not len(by_user) or selection.topic or selection.extractor:
        return None
    sums = dict(zip(("replies", "flagged_replies", "claims", "flagged_claims"), by_user.T, strict=True))
    return Group(
        name="replies",
        totals={"users": len(by_user)} | {name: int(column.sum()) for name, column in sums.items()},
        figures={f"flagged_{of}": rate(sums[f"flagged_{of}"], sums[of]) for of in ("replies", "claims")},
    )


def read_tallies(guard: Guard, store: str | None = None, *, topics: bool) -> tuple[Tallies, Names]:
    """With `topics`, it first classifies the records that no local judge has read."""
    while True:
        with engine_of(guard).ledger.census() as census:
            if not (rows := census.unclassified(500) if topics else ()):
                return census.tallies(store)
            for row in rows:
                row.topic = topic_of(row.text)


def why_empty(everything: Tallies) -> str:
    if not len(everything):
        return "The ledger has no memories yet."
    first, last = (date.fromordinal(int(day(everything.proposed_day))) for day in (np.min, np.max))
    return f"No memories match. The ledger's were proposed from {first} to {last}."


def _group(name: str, tallies: Tallies, all_rounds: bool) -> Group:
    measures = Measures(tallies, all_rounds=all_rounds)
    return Group(name=name, totals=measures.counts(), figures=measures.figures())


def _split(tallies: Tallies, keys: Any) -> Iterator[tuple[int, Tallies]]:
    # Stable, so that each user's records stay together.
    order, sizes = (
        np.argsort(keys.astype(np.uint16 if keys.max() < 1 << 16 else np.int64), kind="stable"),
        np.bincount(keys),
    )
    for key, rows in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
        if len(rows):
            yield key, tallies.where(rows)


def _starts(first: int, last: int, period: Period) -> list[date]:
    starts = [start_of(date.fromordinal(first), period)]
    while (following := after(starts[-1], period)).toordinal() <= last:
        starts.append(following)
        if len(starts) > _MOST_ROWS:
            raise InputError(
                f"That is over {_MOST_ROWS:,} {period}s. Choose a longer period or a shorter window."
            )
    return starts


def _places(days: Any, starts: Sequence[date], last: int) -> Any:
    """For each day, the place of its period. One before them all counts in the first."""
    first = starts[0].toordinal()
    by_day = np.searchsorted([start.toordinal() for start in starts], np.arange(first, last + 1), "right") - 1
    return by_day[np.maximum(days - first, 0)]


def _growth(tallies: Tallies, starts: Sequence[date], last: int) -> dict[str, dict[str, float]]:
    def so_far(days: Any, kinds: Any, width: int) -> Any:
        cells = (_places(days, starts, last) * width + kinds)[days != 0]
        return np.bincount(cells, minlength=len(starts) * width).reshape(-1, width).cumsum(axis=0)

    firsts = np.minimum.reduceat(tallies.proposed_day, np.flatnonzero(np.diff(tallies.user, prepend=-1)))
    entered, left = (so_far(days, tallies.tag, len(TAGS)) for days in (tallies.entered_day, tallies.left_day))
    means = (entered - left) / so_far(firsts, 0, 1)
    return {
        str(start): dict(zip(TAGS, row, strict=True))
        for start, row in zip(starts, means.tolist(), strict=True)
    }
