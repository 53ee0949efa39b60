"""Checks a claim's dates in code, since entailment models cannot do calendar arithmetic.

A date that agrees with the speaker's "yesterday" is rewritten as "yesterday". The model then only has to
decide whether that word belongs to the claimed event.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from ..._text.words import NUMBERS

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SEASON = r"(?:spring|summer|autumn|fall|winter)"
_MONTH = rf"(?:{'|'.join(MONTHS)}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)"
_WEEKDAY = rf"(?:{'|'.join(WEEKDAYS)})"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])(?!\d)"
_YEAR = r"(?:19|20)\d\d"
_COUNTS = NUMBERS | {"a": 1, "an": 1, "a couple of": 2, "a couple": 2, "a few": 3, "several": 4}
_UNIT_DAYS = {"day": 1, "week": 7, "fortnight": 14, "month": 30, "year": 365, "decade": 3650}
_SHORT_UNITS = {"wk": "week", "mo": "month", "yr": "year"}
_AMOUNT = (
    rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))}) ?"
    rf"(?P<unit>{'|'.join([*_UNIT_DAYS, *_SHORT_UNITS])})s?"
)
_NAMED_DAYS = {
    "the day before yesterday": -2,
    "day before yesterday": -2,
    "the day after tomorrow": 2,
    "day after tomorrow": 2,
    "yesterday": -1,
    "last night": -1,
    "tomorrow": 1,
    "tmrw": 1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "this afternoon": 0,
    "this evening": 0,
}
_STEPS = {"last": -1, "this past": -1, "this": 0, "this coming": 1, "next": 1}
_STEP = r"(?P<step>last|this past|this coming|this|next)"

_ABSOLUTE = re.compile(
    r"(?P<lead>\b(?:(?:on|in|as of|since|around|about|approximately|during|by|from|early|late"
    r"|the week(?:end)? of|the night of|the) )*)"
    rf"(?P<date>\b(?:{_WEEKDAY},? )?(?:(?P<iso>{_YEAR}-\d\d-\d\d)"
    rf"|(?P<day_first>{_DAY})(?:st|nd|rd|th)? (?:of )?(?P<month_second>{_MONTH})\b(?:,? (?P<year_a>{_YEAR}))?"
    rf"|(?P<month>{_MONTH})\.? (?P<day>{_DAY})(?:st|nd|rd|th)?(?:\s?[-–]\s?{_DAY})?"
    rf"(?:,? (?P<year_b>{_YEAR}))?"
    rf"|(?P<month_only>{_MONTH}|{_SEASON}),? (?:of )?(?P<year_c>{_YEAR})"
    rf"|(?:(?<=\bin )|(?<=since )|(?<=around ))(?:(?P<year>{_YEAR})|(?P<bare_month>{'|'.join(MONTHS)})))\b)",
    re.IGNORECASE,
)
_NUMERIC = re.compile(r"(?<![\d/])(?P<first>\d\d?)/(?P<second>\d\d?)(?:/(?P<year>\d{4}|\d\d))?(?![\d/])")
_RELATIVE = re.compile(
    rf"\b(?:(?P<before>(?:in|for) (?:about |over |nearly |almost |the past |the last )?)?{_AMOUNT}"
    rf"(?P<after> ago| back| from (?:now|today)| today)?"
    rf"|(?P<named>{'|'.join(_NAMED_DAYS)})"
    rf"|(?:{_STEP} |on |in )?(?P<period>{_WEEKDAY}|{_SEASON}|{'|'.join(MONTHS)}|weekend|week|month|year)"
    rf"|(?:on )?the (?P<ordinal>{_DAY})(?:st|nd|rd|th))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Date:
    """As much of a date as a text gives."""

    year: int | None
    month: int | None
    day: int | None

    def within(self, first: date, last: date) -> bool:
        days = (first + timedelta(offset) for offset in range((last - first).days + 1))
        return any(self.agrees(_Date(day.year, day.month, day.day)) for day in days)

    def agrees(self, other: "_Date") -> bool:
        """Whether `other` gives every part that this gives, and the same."""
        parts = (self.year, other.year), (self.month, other.month), (self.day, other.day)
        return all(mine in (None, theirs) for mine, theirs in parts)


@dataclass(frozen=True)
class Aligned:
    claim: str
    wrong: str | None = None
    """A date of the claim that the speaker's words rule out."""


def align_dates(claim: str, said: Sequence[tuple[str, date]]) -> Aligned:
    """The claim with its dates in the words of `said`, which holds texts and the days they were sent."""
    text = claim
    for match in reversed(list(_ABSOLUTE.finditer(claim))):
        words = _in_their_words(match, said)
        if words is None:
            return Aligned(claim, match["date"])
        if words != match[0]:
            head, tail = text[: match.start()], text[match.end() :]
            text = head + ("" if words.lower() in (head + tail).lower() else words) + tail
    if text == claim:
        return Aligned(claim)
    return Aligned(" ".join(re.sub(r"\(\s*\)", "", text).split()).strip(" ,") or claim)


def _in_their_words(match: re.Match[str], said: Sequence[tuple[str, date]]) -> str | None:
    claimed = _read(match)
    explicit = [(found, sent) for text, sent in said for found in _ABSOLUTE.finditer(text)]
    for found, sent in explicit:
        given = _read(found)
        if claimed.agrees(given):
            return match[0]
        near_year = claimed.year is not None and abs(claimed.year - sent.year) <= 1
        if given.year is None and near_year and _Date(None, claimed.month, claimed.day).agrees(given):
            return match["lead"] + found["date"]
    if any(match["date"].lower() in text.lower() for text, _ in said):
        return match[0]

    for found in (found for text, _ in said for found in _NUMERIC.finditer(text)):
        # Day and month may be in either order, and the claim has picked one.
        year = claimed.year is None or found["year"] is None or str(claimed.year).endswith(found["year"])
        if year and {int(found["first"]), int(found["second"])} == {claimed.day, claimed.month}:
            return match["lead"] + found[0]

    relative = [(found[0], *days) for text, sent in said for found, days in _relative(text, sent)]
    for words, first, last in sorted(relative, key=lambda item: item[2] - item[1]):
        if claimed.within(first, last):
            return f"since {words}" if "since" in match["lead"].lower() and "for " not in words else words
    # Extractors stamp a memory with the day it was said, which claims nothing more.
    if any(claimed.within(sent, sent) for _, sent in said):
        pinned = claimed.day and any(first == last for _, first, last in relative)
        if "as of" in match["lead"].lower() or not pinned:
            return ""
    # With nothing to compare a vague date with, the model decides: it may follow from an age, say.
    return None if relative or explicit or claimed.day else match[0]


def _read(match: re.Match[str]) -> _Date:
    if match["iso"]:
        year, month, day = map(int, match["iso"].split("-"))
        return _Date(year, month, day)
    name = (
        match["month_second"] or match["month"] or match["month_only"] or match["bare_month"] or "?"
    ).lower()
    return _Date(
        year=int(match["year_a"] or match["year_b"] or match["year_c"] or match["year"] or 0) or None,
        month=next((n for n, month in enumerate(MONTHS, 1) if month.startswith(name)), None),
        day=int(match["day_first"] or match["day"] or 0) or None,
    )


def _relative(text: str, sent: date) -> Iterator[tuple[re.Match[str], tuple[date, date]]]:
    """Each relative expression with every span of days it may mean."""
    dated = [
        found.span("date") for found in _ABSOLUTE.finditer(text) if _read(found).day and _read(found).month
    ]
    for found in _RELATIVE.finditer(text):
        if any(start < found.end() and found.start() < end for start, end in dated):
            continue  # the "June" of "3 June" does not mean any day of June
        if found[0] in ("may", "march") or text.startswith("May I", found.start()):
            continue  # the verbs
        if found["named"]:
            day = sent + timedelta(_NAMED_DAYS[found["named"].lower()])
            yield found, (day, day)
        elif found["ordinal"]:
            days = (sent + relativedelta(months=step, day=int(found["ordinal"])) for step in (-1, 0, 1))
            yield from ((found, (day, day)) for day in days)
        elif found["count"]:
            yield from ((found, days) for days in _by_amount(found, sent))
        else:
            step = _STEPS.get((found["step"] or "").lower())
            yield from ((found, days) for days in _by_period(found["period"].lower(), step, sent))


def _by_amount(found: re.Match[str], sent: date) -> Iterator[tuple[date, date]]:
    before, after = (found["before"] or "").lower(), (found["after"] or "").lower()
    word, unit = found["count"].lower(), _SHORT_UNITS.get(found["unit"].lower(), found["unit"].lower())
    count = _COUNTS[word] if word in _COUNTS else int(word)
    if count * _UNIT_DAYS[unit] > 40_000 or not (before or after):
        return
    past = after in (" ago", " back") or before.startswith("for")
    count = -count if past else count
    if unit in ("month", "year", "decade"):
        day = sent + relativedelta(months=count * (_UNIT_DAYS[unit] // 30 if unit != "decade" else 120))
    else:
        day = sent + timedelta(count * _UNIT_DAYS[unit])
    vague = word in ("a few", "several", "a couple", "a couple of")
    exact = unit == "day" or "today" in after
    slack = timedelta(_UNIT_DAYS[unit] if vague else 0 if exact else 3)
    yield day - slack, day + slack


def _by_period(period: str, step: int | None, sent: date) -> Iterator[tuple[date, date]]:
    monday = sent - timedelta(sent.weekday())
    if period in WEEKDAYS or period == "weekend":
        start, extra = (5, 1) if period == "weekend" else (WEEKDAYS.index(period), 0)
        # "Next Friday" may be the coming one or the one after; a bare "Friday" may be past or future.
        low, high = {-1: (-8, -1), 0: (-6, 7), 1: (1, 13), None: (-7, 7)}[step]
        for weeks in (-2, -1, 0, 1, 2):
            day = monday + timedelta(7 * weeks + start)
            if low <= (day - sent).days <= high:
                yield day, day + timedelta(extra)
    elif period in MONTHS:
        for years in (-1, 0, 1):
            day = date(sent.year + years, MONTHS.index(period) + 1, 1)
            if not step or (day - sent).days * step > 0:
                yield day, day + relativedelta(day=31)
    elif step is None:
        return
    elif period == "week":
        yield monday + timedelta(7 * step - 1), monday + timedelta(7 * step + 6)
    elif period == "month":
        yield sent + relativedelta(months=step, day=1), sent + relativedelta(months=step, day=31)
    elif period == "year":
        yield date(sent.year + step, 1, 1), date(sent.year + step, 12, 31)
    else:
        # Which months a season covers depends on the hemisphere.
        middle = sent + timedelta(220 * step)
        yield middle - timedelta(200), middle + timedelta(200)
