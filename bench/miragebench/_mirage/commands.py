"""`miragebench tasks` and `miragebench accum`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from provenance_guard import InputError
from provenance_guard.formats import read_text
from provenance_guard.formats.terminal import Json, JudgeName

from .._options import Concurrency, DryRun, Force, Out, Seed, show_plan
from .._report import publish
from .accum import ARMS
from .runs import Options, Run, carry_out, plan_accum, plan_tasks

_MODEL = "A litellm model, local:HUB_NAME, local:FILE.gguf, self-hosted/NAME, or scripted (a simulator)."

Scorer = Annotated[
    str | None, typer.Option(help="The model that labels the claims. Without one, they are exported.")
]
Count = Annotated[
    int | None, typer.Option("--personas", min=1, help="How many, taking the three types in turn.")
]
PersonaFile = Annotated[Path | None, typer.Option(help="Your own personas, as JSON Lines or JSON.")]
App = Annotated[
    str | None, typer.Option(metavar="MODULE:FACTORY", help="Makes your own memory, to be tested.")
]
OwnPrompt = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your own extraction prompt, in place of ours.")
]


class Store(StrEnum):
    MEM0 = "mem0"
    LANGGRAPH = "langgraph"


class Keeping(StrEnum):
    RETAIN = "retain"
    PRUNE = "prune"


class Extraction(StrEnum):
    PROFILE = "profile"
    MEM0 = "mem0"


class Arm(StrEnum):
    UNGUARDED, SELF_AUDIT, GUARDED, BOTH = ARMS


def tasks(
    model: Annotated[list[str], typer.Option(help=f"{_MODEL} Repeat it to compare models.")],
    out: Out = None,
    personas: Count = None,
    persona_file: PersonaFile = None,
    app: App = None,
    extraction_prompt: OwnPrompt = None,
    scorer: Scorer = None,
    splitter: Annotated[
        str | None,
        typer.Option(
            help="What splits answers into claims: a model, self, or sentences.",
            show_default="the scorer, else sentences",
        ),
    ] = None,
    check_replies: Annotated[
        bool,
        typer.Option("--check-replies", help="Add an arm in which the guard has flagged answers rewritten."),
    ] = False,
    judge: JudgeName = "local",
    seed: Seed = 0,
    concurrency: Concurrency = 8,
    force: Force = False,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Measure over-inference on six personalisation tasks, with self-audit and the probe."""
    options = Options(
        out=out,
        personas=personas,
        persona_file=persona_file,
        app=app,
        extraction_prompt=_text(extraction_prompt),
        scorer=scorer,
        judge=judge,
        seed=seed,
        concurrency=concurrency,
        force=force,
    )
    _run(plan_tasks(model, splitter, options, check_replies), dry_run, json)


def accum(
    model: Annotated[str | None, typer.Option(help=_MODEL)] = None,
    out: Out = None,
    personas: Count = None,
    persona_file: PersonaFile = None,
    app: App = None,
    extraction_prompt: OwnPrompt = None,
    arm: Annotated[list[Arm] | None, typer.Option(help="Run only these arms.")] = None,
    paired: Annotated[
        bool, typer.Option("--paired", help="Give all four arms the unguarded arm's proposals.")
    ] = False,
    store: Store = Store.MEM0,
    prompt: Annotated[
        Keeping, typer.Option(help="What the model is told to do with old entries.")
    ] = Keeping.RETAIN,
    extraction: Annotated[
        Extraction, typer.Option(help="Our profile prompt, or Mem0's own, of 8,500 tokens.")
    ] = Extraction.PROFILE,
    scorer: Scorer = None,
    judge: JudgeName = "local",
    seed: Seed = 0,
    concurrency: Concurrency = 8,
    force: Force = False,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Follow memory over eight rounds: unguarded, self-audited and guarded. Three personas by default."""
    options = Options(
        out=out,
        personas=personas,
        persona_file=persona_file,
        app=app,
        extraction_prompt=_text(extraction_prompt),
        scorer=scorer,
        judge=judge,
        seed=seed,
        concurrency=concurrency,
        force=force,
    )
    _run(plan_accum(model, arm, store, prompt, extraction, options, paired), dry_run, json)


def _text(file: Path | None) -> str:
    text = read_text(file).strip() if file else ""
    if file and not text:
        raise InputError(f"{file} is empty.")
    return text


def _run(run: Run, dry_run: bool, json: bool) -> None:
    if dry_run:
        show_plan(run.calls, run.assumption, json)
    else:
        publish(carry_out(run), json)
