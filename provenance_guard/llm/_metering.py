"""Lets a guard count and cap the calls of any `ChatModel` that its judge uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from .._base.values import Usage


class Meter(Protocol):
    def allow_call(self) -> None: ...

    def add(self, usage: Usage) -> None: ...


current_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


@contextmanager
def metered(meter: Meter | None) -> Iterator[None]:
    token = current_meter.set(meter)
    try:
        yield
    finally:
        current_meter.reset(token)
