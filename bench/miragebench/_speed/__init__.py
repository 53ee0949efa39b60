"""`miragebench speed`: times the guard beside what it is compared with, in one run."""

import os
import platform
import sys
import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from provenance_guard import InputError
from provenance_guard.formats.terminal import Json, safe, show, show_json, table

from .measure import Comparison


class Part(StrEnum):
    JUDGE = "judge"
    HISTORY = "history"
    READS = "reads"
    PRODUCTION = "production"
    AUDIT = "audit"
    REVIEW = "review"
    STATS = "stats"


def speed(
    cases: Annotated[str, typer.Option(metavar="FILE", help="The claims to time.")] = "cases/field.jsonl",
    peer_python: Annotated[
        str, typer.Option(help="A Python that has minieval-pro.", show_default="this one")
    ] = sys.executable,
    only: Annotated[
        list[Part] | None,
        typer.Option(help="Run only these parts. audit, review and stats run only if named."),
    ] = None,
    runs: Annotated[int, typer.Option(min=1, help="Fresh processes for each judge; the median counts.")] = 3,
    postgres: Annotated[str | None, typer.Option(metavar="URL", help="An empty database, for stats.")] = None,
    json: Json = False,
) -> None:
    """Time the local judge beside the peer minieval-pro, and guarded memory beside bare memory."""
    parts = only or [part for part in Part if part not in (Part.AUDIT, Part.REVIEW, Part.STATS)]
    found: list[Comparison] = []
    with tempfile.TemporaryDirectory(prefix="miragebench-", ignore_cleanup_errors=True) as folder:
        from . import audit, history, judges, production, reads, review, stats

        if Part.JUDGE in parts:
            if not Path(cases).is_file():
                raise InputError(f"There is no file {cases}. Name one with --cases.")
            found += judges.compare(cases, peer_python, runs)
        if Part.HISTORY in parts:
            found += history.compare(Path(folder))
        if Part.READS in parts:
            found += reads.compare(Path(folder))
        if Part.PRODUCTION in parts:
            found += production.compare(Path(folder))
        if Part.AUDIT in parts:
            found += audit.compare(Path(folder))
        if Part.REVIEW in parts:
            found += review.compare(Path(folder))
        if Part.STATS in parts:
            found += stats.compare(Path(folder), postgres)
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    if json:
        show_json({"machine": machine, "measures": [vars(row) | {"ratio": row.ratio} for row in found]})
        return
    rows = (
        (
            r.measure,
            r.shown(r.value),
            r.against,
            r.shown(r.reference),
            "-" if r.ratio is None else f"{r.ratio:.2f}",
            r.samples,
        )
        for r in found
    )
    show(table(("Measure", "Guard", "Against", "", "Ratio", "Samples"), rows), safe(machine))
