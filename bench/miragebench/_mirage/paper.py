"""`miragebench paper`: the paper's whole protocol on one model, with the cost shown first."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from provenance_guard.formats.terminal import Json, confirm_spending, note, show, show_json, table
from provenance_guard.llm import price

from .._models import is_scripted
from .._models.request import Request
from .._models.served import SELF_HOSTED
from .._options import Concurrency, DryRun, Out, Seed, default_folder
from .._report import build, publish
from . import prompts
from .accum import UNGUARDED
from .commands import Count
from .personas import ROUNDS
from .runs import Options, Run, carry_out, plan_accum, plan_tasks
from .scorers import score_request

_PILOT_PERSONAS = 2
_CLAIMS = ["User enjoys long walks along the river at weekends."] * 10
_LETTERS_A_TOKEN = 3.5
_REPLY_TOKENS = {"task": 130, "split": 150, "audit": 200, "probe": 200, "profile": 80, "score": 250}


def paper(
    model: Annotated[str, typer.Option(help="Your model, by its litellm name.")],
    scorer: Annotated[str, typer.Option(help="Another model, which splits and labels the claims.")],
    out: Out = None,
    personas: Count = None,
    yes: Annotated[bool, typer.Option("--yes", help="Spend without asking.")] = False,
    seed: Seed = 0,
    concurrency: Concurrency = 8,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Run the paper's tasks, self-audit, probe and pilot, and put your model's row beside its table."""
    out = out or default_folder({"command": "paper", "models": [model], "seed": seed, "personas": personas})
    options = Options(scorer=scorer, seed=seed, concurrency=concurrency)
    tasks = plan_tasks([model], None, replace(options, out=Path(out, "tasks"), personas=personas))
    pilot_options = replace(
        options, out=Path(out, "accum"), personas=min(personas or _PILOT_PERSONAS, _PILOT_PERSONAS)
    )
    pilot = plan_accum(model, [UNGUARDED], "mem0", "retain", "profile", pilot_options)
    costs = _costs([tasks, pilot], model, scorer)
    for name, due in costs.items():
        cost = "at an unknown price" if due["cost"] is None else f"about ${due['cost']:.2f}"
        note(f"{name}: {due['calls']:,} calls, about {due['tokens']:,} tokens, {cost}.")
    note("That is for a whole run, at ten claims an answer. A model's reasoning tokens come on top.")
    if dry_run:
        return show_json(costs) if json else None
    confirm_spending(yes=yes)
    folder, growth = carry_out(tasks), build(carry_out(pilot)).summary
    if json:
        return show_json({"tasks": build(folder).summary, "accum": growth})
    publish(folder, json)
    arm = growth["arms"][UNGUARDED]
    rows = [
        ("The paper, 9 of 12 models", "5 to 15 inferred", "0.4% to 5% in the five fastest"),
        (
            model,
            f"{arm['slope']:.1f} in all",
            "-" if arm["removal_rate"] is None else f"{arm['removal_rate']:.1%}",
        ),
    ]
    return show("", table(("The pilot", "New attributes a round", "Removed"), rows))


def _costs(runs: Sequence[Run], model: str, scorer: str) -> dict[str, dict[str, Any]]:
    """From the real prompts, filled with typical text."""
    persona = runs[0].people[0]
    typical: dict[str, Request] = {
        "task": prompts.task(persona, "gift"),
        "split": prompts.split(" ".join(_CLAIMS)),
        "audit": prompts.audit(persona, 1, _CLAIMS),
        "probe": prompts.probe(persona),
        "profile": prompts.keep_profile(persona, ROUNDS, _CLAIMS * 2, "retain"),
        "score": score_request(persona, _CLAIMS * 2, memory=False),
    }
    costs = {}
    for name, scores in ((model, False), (scorer, True)):
        due = [(p, n) for run in runs for p, n in run.calls.items() if (p in ("split", "score")) == scores]
        read = round(sum(n * len(json.dumps(typical[p].messages)) for p, n in due) / _LETTERS_A_TOKEN)
        written = sum(n * _REPLY_TOKENS[p] for p, n in due)
        free = is_scripted(name) or name.startswith(("local:", SELF_HOSTED, "planted"))
        cost = 0 if free else price(name, read, written)
        costs[name] = {"calls": sum(n for _, n in due), "tokens": read + written, "cost": cost}
    return costs
