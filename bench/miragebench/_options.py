"""Options that the running commands share."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from provenance_guard.formats.terminal import safe, show, show_json, table

from ._run_folder import digest

Out = Annotated[
    Path | None,
    typer.Option(help="The run's folder. The same command resumes it.", show_default="under runs/"),
]
Seed = Annotated[int, typer.Option(help="Every call's seed derives from it.")]
Concurrency = Annotated[int, typer.Option(min=1, max=256, help="Calls in flight at once.")]
Force = Annotated[bool, typer.Option("--force", help="Allow circular scores. The report says so on top.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Count the calls and make none.")]


def default_folder(config: Mapping[str, Any]) -> Path:
    model = re.sub(r"[^\w.]+", "-", config["models"][0].rsplit("/", 1)[-1])[:40]
    return Path("runs", f"{config['command']}-{model}-{digest(config)[:6]}")


def show_plan(calls: Mapping[str, int], assumption: str, json: bool) -> None:
    if json:
        show_json({"calls": sum(calls.values()), "by_purpose": calls, "assumption": assumption})
    else:
        show(table(("Purpose", "Calls"), [*calls.items(), ("total", sum(calls.values()))]), safe(assumption))
