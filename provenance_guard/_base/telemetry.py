"""OpenTelemetry spans and metrics. They hold no user text, and need the host to set up the SDK."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

from .values import Usage, Verdict

_NAME = "provenance_guard"


@cache
def _instruments() -> SimpleNamespace | None:
    try:
        from opentelemetry import metrics, trace
    except ImportError:
        return None
    meter = metrics.get_meter(_NAME)
    return SimpleNamespace(
        tracer=trace.get_tracer(_NAME),
        error=trace.StatusCode.ERROR,
        verdicts=meter.create_counter(f"{_NAME}.verdicts"),
        judge_time=meter.create_histogram(f"{_NAME}.judge.duration", "s"),
        tokens=meter.create_counter(f"{_NAME}.llm.tokens"),
        cost=meter.create_counter(f"{_NAME}.llm.cost", "USD"),
        backlog=meter.create_gauge(f"{_NAME}.backlog"),
    )


@contextmanager
def span(name: str, **attributes: str | int) -> Iterator[None]:
    otel = _instruments()
    if otel is None:
        yield
        return
    # An exception's message may quote the user, so only its type is recorded.
    quiet = {"record_exception": False, "set_status_on_exception": False}
    with otel.tracer.start_as_current_span(f"{_NAME}.{name}", attributes=attributes, **quiet) as current:
        try:
            yield
        except Exception as error:
            current.set_status(otel.error, type(error).__name__)
            raise


@contextmanager
def timed_judge(step: str, judge: str, items: int) -> Iterator[None]:
    began = time.perf_counter()
    try:
        with span(step, judge=judge, items=items):
            yield
    finally:
        if otel := _instruments():
            otel.judge_time.record(time.perf_counter() - began, {"step": step, "judge": judge})


def count_verdicts(verdicts: Sequence[Verdict]) -> None:
    if otel := _instruments():
        for verdict in verdicts:
            tag = verdict.provenance or ("failed" if verdict.failed else "undecided")
            otel.verdicts.add(1, {"tag": str(tag), "judge": verdict.judge})


def count_usage(model: str, usage: Usage) -> None:
    if otel := _instruments():
        otel.tokens.add(usage.input_tokens + usage.output_tokens, {"model": model})
        otel.cost.add(usage.cost or 0, {"model": model})


def set_backlog(store: str, jobs: int) -> None:
    if otel := _instruments():
        otel.backlog.set(jobs, {"store": store})
