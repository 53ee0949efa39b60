"""Finds when a row says that it was sent, and settles from a whole file how its dates are written."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, TypeVar

from .._base.errors import InputError
from .._intake.messages import read_moment

Row = TypeVar("Row")
Messages = Sequence[dict[str, Any]]

_NAMES = ("observedat", "timestamp", "createdat", "createtime", "sentat", "datetime", "date")
_SHORT_NAMES = ("time", "sent", "created", "ts", "when", "received", "posted")
_LOOSE_NAMES = re.compile(r".*(?:sent|created|received|posted|time|timestamp|date)(?:at|on|ms)?")
_OTHER_DATES = re.compile(
    r"birth|dob|expir|due|updat|edit|modif|sign|since|account|join|regist|content|text|message$|value|claim|id$"
)
_EPOCH = re.compile(r"\d{9,10}(?:\d{3}){,3}(?:\.\d+)?")
_SERIAL = re.compile(r"[345]\d{4}(?:\.\d+)?")
"""A spreadsheet's count of days."""
_NO_DATE = re.compile(r"\D*|-?\d{1,4}(?:\.\d+)? ?m?s?")
_CLOCK = re.compile(r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)?", re.IGNORECASE)
_NUMERIC = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)(?!\d)")
_DATE = re.compile(
    r"(?:\w+, )?(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d"
    r"|(?:\d\d?[ -][a-z]+|[a-z]+ \d\d?),?[ -]\d{4})(?:[T, ]+(?:at )?\d.{,30})?",
    re.IGNORECASE,
)
_ORDERS = frozenset({"dmy", "mdy", "ymd"})


def time_of(row: Mapping[str, Any]) -> object:
    """By a column's name, or else by its value: a time that went unseen would reorder a history."""
    cells = [
        (re.sub(r"\(.*\)|[\W_]|utc$", "", key.lower()), value, "utc" in key.lower())
        for key, value in row.items()
        if value not in (None, "")
    ]
    found = [cell for name in _NAMES for cell in cells if cell[0] == name]
    # Under these a value that cannot be read is refused. But "sent" may be a flag, and "time" a duration.
    found += [c for name in _SHORT_NAMES for c in cells if c[0] == name and not _NO_DATE.fullmatch(str(c[1]))]
    others = [cell for cell in cells if not _OTHER_DATES.search(cell[0])]
    found += [
        c
        for c in others
        if _LOOSE_NAMES.fullmatch(c[0]) and (_EPOCH.fullmatch(str(c[1])) or _DATE.fullmatch(str(c[1])))
    ]
    found += [cell for cell in others if _DATE.fullmatch(str(cell[1]))]
    clock = next((cell for cell in found if _CLOCK.fullmatch(str(cell[1]))), None)
    _, when, utc = next((cell for cell in found if not _CLOCK.fullmatch(str(cell[1]))), ("", None, False))
    if clock and isinstance(when, str) and not _EPOCH.fullmatch(when) and ":" not in str(when):
        when, utc = f"{when} {clock[1]}", utc or clock[2]
    return f"{when} UTC" if utc and re.fullmatch(r"[^:]*:[\d:. ]+(?:[AaPp][Mm])?", str(when)) else when


def with_iso_times(rows: Iterable[tuple[str, Row, Messages]]) -> Iterator[tuple[str, Row, Messages]]:
    """Rewrites each message's `observed_at`. A row with 05/03/2024 waits until another has 13/03/2024."""
    orders, waiting, unsettled, relied_on = _ORDERS, list[tuple[str, Row, Messages]](), False, False
    for row in rows:
        waiting.append(row)
        for readings in filter(None, (_readings(message["observed_at"]) for message in row[2])):
            orders &= readings.keys()
            if len(set(readings.values())) > 1:
                unsettled = relied_on = True
        if relied_on and not orders:
            raise InputError(f"{row[0]}: the dates have day and month in both orders. Use YYYY-MM-DD.")
        if not unsettled or len(orders) == 1:
            yield from (_in_iso(one, orders) for one in waiting)
            waiting, unsettled = [], False
    yield from (_in_iso(one, orders) for one in waiting)


def _readings(when: object) -> dict[str, date]:
    """The day that it is in each order that can be meant."""
    if not (isinstance(when, str) and (match := _NUMERIC.match(when.strip()))):
        return {}
    found = {}
    for order in _ORDERS:
        parts = dict(zip(order, match.groups(), strict=True))
        written = "%Y" if len(parts["y"]) == 4 else "%y"
        try:
            found[order] = datetime.strptime("{y} {m} {d}".format_map(parts), f"{written} %m %d").date()
        except ValueError:
            continue
    return found


def _in_iso(row: tuple[str, Row, Messages], orders: frozenset[str]) -> tuple[str, Row, Messages]:
    for place, message in enumerate(row[2], 1):
        when = message["observed_at"]
        if len(days := {day for order, day in _readings(when).items() if order in orders}) == 1:
            when = _NUMERIC.sub(days.pop().isoformat(), when.strip(), count=1)
        elif _EPOCH.fullmatch(str(when)):
            thousands = (len(str(int(float(when)))) - 9) // 3
            when = datetime.fromtimestamp(float(when) / 1000**thousands, UTC)
        elif _SERIAL.fullmatch(str(when)):
            when = datetime(1899, 12, 30) + timedelta(seconds=round(float(when) * 86_400))
        try:
            message["observed_at"] = None if when is None else read_moment(when).isoformat()
        except InputError as error:
            raise InputError(f"{row[0]}: message {place}: {error}") from None
    return row
