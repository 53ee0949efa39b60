"""`demo`: unguarded and guarded memory, side by side."""

import logging
import os
import tempfile
import warnings
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from .._base.errors import JudgeError
from .._base.values import Status
from ..formats.terminal import Json, note, safe, show, show_json, table
from . import render


def demo(
    model: Annotated[
        str | None, typer.Option(help="A litellm model to extract with, instead of the script.")
    ] = None,
    json: Json = False,
) -> None:
    """Run a short conversation through real Mem0, unguarded and guarded. Needs no key."""
    note("The first run downloads the judge's models, about 400 MB.")
    with tempfile.TemporaryDirectory(prefix="provenance-guard-demo-", ignore_cleanup_errors=True) as folder:
        # Mem0 reads these when it is imported.
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder)
        # Its notices about optional extras have no bearing on the demo.
        logging.getLogger("mem0").setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", "Payload indexes have no effect")
        (entry,) = entry_points(group="provenance_guard.demo", name="mem0")
        result = entry.load()(Path(folder), model, note)
    if failed := [record for record in result["records"] if record.verdict and record.verdict.failed]:
        raise JudgeError(failed[0].reason)
    if json:
        show_json(result)
        return
    for exchange in result["conversation"]:
        show(*(Text.assemble((f"{who:>9}: ", "bold"), safe(text)) for who, text in exchange.items()))
    rows = (
        (
            record.text,
            "stored" if record.text in result["unguarded"] else "-",
            Text.assemble("stored, ", render.tag(record.verdict))
            if record.status == Status.ACTIVE
            else render.status(record),
            render.why(record),
        )
        for record in result["records"]
    )
    extractor = model or "scripted, not a real model (--model uses a live one)"
    show(
        "",
        table(("Proposed memory", "Unguarded", "Guarded", "Evidence or reason"), rows),
        safe(
            f"\nUnguarded Mem0 holds {len(result['unguarded'])} memories, guarded {len(result['guarded'])}."
        ),
        safe(f"Extractor: {extractor}. Mem0, Qdrant, the embeddings and the judge are real."),
    )
