"""A spending cap and a rate limit for LLM judges, shared by all processes through the ledger."""

from collections.abc import Callable
from dataclasses import dataclass

from .._base.errors import ConfigError, JudgeError
from .._base.values import Usage
from .._ledger import Ledger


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


@dataclass(frozen=True)
class Budget:
    limits: Limits
    ledger: Callable[[], Ledger]

    def allow_call(self) -> None:
        """Counts a call, or raises. Costs are known only afterwards, so calls in flight may overshoot."""
        limits = self.limits
        with self.ledger().spending() as spending:
            today = spending.today()
            if limits.dollars_a_day is not None and today.unpriced:
                raise JudgeError("its price is unknown, so dollars_a_day cannot be kept. Use tokens_a_day")
            if limits.dollars_a_day is not None and today.cost >= limits.dollars_a_day:
                raise JudgeError(f"the cap of ${limits.dollars_a_day:g} a day is reached")
            if limits.tokens_a_day is not None and today.tokens >= limits.tokens_a_day:
                raise JudgeError(f"the cap of {limits.tokens_a_day:,} tokens a day is reached")
            if limits.calls_a_minute is not None and spending.count_call() > limits.calls_a_minute:
                raise JudgeError(f"the limit of {limits.calls_a_minute:,} calls a minute is reached")

    def add(self, usage: Usage) -> None:
        with self.ledger().spending() as spending:
            spending.add(usage)
