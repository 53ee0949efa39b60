"""A spending cap and a rate limit for LLM judges, shared by all processes through the ledger."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, delete

from ._errors import ConfigError, JudgeError
from ._ledger.database import Database
from ._ledger.tables import UsageRow, now
from ._values import Usage


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Beyond any of these, a judge makes no call and records wait as pending. Days and minutes are UTC's."""

    dollars_a_day: float | None = None
    tokens_a_day: int | None = None
    calls_a_minute: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not value >= 0:
                raise ConfigError(f"{name} must be 0 or more, not {value}.")


class Meter:
    def __init__(self, limits: Limits, database: Callable[[], Database]) -> None:
        self._limits, self._database = limits, database

    def allow_call(self) -> None:
        """Counts a call, or raises. Costs are known only afterwards, so calls in flight may overshoot."""
        limits, minute = self._limits, f"minute {now():%F %R}"
        with self._database().session() as session:
            today = session.get(UsageRow, f"day {now():%F}") or UsageRow(period="")
            if limits.dollars_a_day is not None and today.unpriced:
                raise JudgeError("its price is unknown, so dollars_a_day cannot be kept. Use tokens_a_day")
            if limits.dollars_a_day is not None and today.cost >= limits.dollars_a_day:
                raise JudgeError(f"the cap of ${limits.dollars_a_day:g} a day is reached")
            if limits.tokens_a_day is not None and today.tokens >= limits.tokens_a_day:
                raise JudgeError(f"the cap of {limits.tokens_a_day:,} tokens a day is reached")
            if limits.calls_a_minute is not None:
                calls = self._increase(session, minute, calls=1)
                if calls > limits.calls_a_minute:
                    raise JudgeError(f"the limit of {limits.calls_a_minute:,} calls a minute is reached")
                if calls == 1:
                    session.exec(
                        delete(UsageRow).where(col(UsageRow.period) > "minute", col(UsageRow.period) < minute)
                    )

    def add(self, usage: Usage) -> None:
        spent = {"tokens": usage.input_tokens + usage.output_tokens, "cost": usage.cost or 0.0}
        with self._database().session() as session:
            self._increase(session, f"day {now():%F}", calls=1, unpriced=int(usage.cost is None), **spent)

    def _increase(self, session: Session, period: str, **amounts: float) -> int:
        """In one statement, since processes race. Returns the period's calls."""
        from sqlalchemy.dialects import postgresql, sqlite

        dialect: Any = postgresql if self._database().is_postgres else sqlite
        insert = dialect.insert(UsageRow).values(UsageRow(period=period).model_dump() | amounts)
        totals = {name: getattr(UsageRow, name) + amount for name, amount in amounts.items()}
        upsert = insert.on_conflict_do_update(index_elements=["period"], set_=totals)
        return int(session.exec(upsert.returning(UsageRow.calls)).scalar_one())


current_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)
"""Set while a guard's judge runs, so that it meters any `ChatModel` that the judge uses."""


@contextmanager
def metered(meter: Meter | None) -> Iterator[None]:
    token = current_meter.set(meter)
    try:
        yield
    finally:
        current_meter.reset(token)
