"""Days and spans of days, as people type them."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from dateutil.relativedelta import relativedelta

from .._base.errors import InputError

Period = Literal["day", "week", "month", "year"]

_DAYS_AHEAD = 31
_LAST_SO_MANY = re.compile(r"(?:(?:last|past) )?(\d{1,4}) ?(d|w)(?:ays?|eeks?)?", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(0?[1-9]|1[0-2])[-/.](0?[1-9]|1[0-2])(?:[-/.]\d{2,4})?")


def read_days(when: str | date) -> tuple[date, date]:
    """The first and the last day that it means: one day, or all of "March 2026" or "last week"."""
    if isinstance(when, date):
        day = when.astimezone(UTC).date() if isinstance(when, datetime) and when.tzinfo else when
        return (date(day.year, day.month, day.day),) * 2
    text, today = when.strip(), datetime.now(UTC).date()
    if re.fullmatch(r"\d{4}-\d\d-\d\d(?:T.*)?|\d{8}", text):
        try:
            return read_days(datetime.fromisoformat(text))
        except ValueError:
            raise _no_date(text) from None
    if last := _LAST_SO_MANY.fullmatch(text):
        return today - timedelta(int(last[1]) * (7 if last[2].lower() == "w" else 1) - 1), today
    if (both := _DAY_AND_MONTH.fullmatch(text)) and int(both[1]) != int(both[2]):
        raise InputError(f"In {text!r}, day and month could be in either order. Write it as YYYY-MM-DD.")
    from dateparser.date import DateDataParser

    order = "YMD" if re.match(r"\d{4}\D", text) else "MDY"
    nearest, past = (
        DateDataParser(
            ["en"], settings={"PREFER_DATES_FROM": prefer, "TIMEZONE": "UTC", "DATE_ORDER": order}
        ).get_date_data(text[:100])
        for prefer in ("current_period", "past")
    )
    if nearest.date_obj is None:
        raise _no_date(text)
    # With no year, a window may well end a little after today.
    found = nearest if nearest.date_obj.date() <= today + timedelta(_DAYS_AHEAD) else past
    period: Period = found.period if found.period in ("week", "month", "year") else "day"
    first = start_of(found.date_obj.date(), period)
    return first, after(first, period) - timedelta(1)


def start_of(day: date, period: Period) -> date:
    if period in ("day", "week"):
        return day - timedelta(day.weekday() * (period == "week"))
    return day.replace(month=day.month if period == "month" else 1, day=1)


def after(start: date, period: Period) -> date:
    return start + relativedelta(**{f"{period}s": 1})  # type: ignore[arg-type]


def _no_date(text: str) -> InputError:
    return InputError(f"{text[:60]!r} is not a date. Try 2026-03-24, 24 March, March 2026, last week or 30d.")
