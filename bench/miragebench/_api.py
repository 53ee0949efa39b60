"""The two benchmarks, from Python."""

from collections.abc import Sequence
from typing import Any

from ._mirage.runs import Options, Run, carry_out, plan_accum, plan_tasks
from ._report import build


def accum(
    model: str | None = None,
    options: Options | None = None,
    *,
    arms: Sequence[str] | None = None,
    store: str = "mem0",
    prompt: str = "retain",
    extraction: str = "profile",
    paired: bool = False,
) -> dict[str, Any]:
    """Runs or resumes `miragebench accum`, writes its report, and returns its `summary.json`."""
    return _summary(plan_accum(model, arms, store, prompt, extraction, options or Options(), paired))


def tasks(
    models: str | Sequence[str],
    options: Options | None = None,
    *,
    splitter: str | None = None,
    check_replies: bool = False,
) -> dict[str, Any]:
    """Likewise for `miragebench tasks`."""
    return _summary(
        plan_tasks(
            [models] if isinstance(models, str) else models, splitter, options or Options(), check_replies
        )
    )


def _summary(run: Run) -> dict[str, Any]:
    build(folder := carry_out(run))
    return folder.load("summary.json")
