"""`miragebench tasks` and `miragebench accum`."""

import importlib.util
import math
import re
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from provenance_guard import ConfigError
from provenance_guard.formats.terminal import Json, JudgeName, note
from provenance_guard.llm import same_model

from .._models import is_scripted
from .._models.calls import Calls
from .._options import Concurrency, DryRun, Force, Out, Seed, default_folder, show_plan
from .._report import publish
from .._run_folder import Row, RunFolder, digest
from . import prompts
from .accum import ARMS, SELF_AUDIT, Setup, run_accum
from .filters import OutsideViews
from .labels import export_claims, require_independent
from .personas import ROUNDS, Persona, load_personas
from .scorers import PLANTED, is_planted, require_simulated, score
from .tasks import SELF, SENTENCES, run_tasks

_MODEL = "A litellm model, local:HUB_NAME, local:FILE.gguf, or scripted (a simulator)."

Scorer = Annotated[
    str | None, typer.Option(help="The model that labels the claims. Without one, they are exported.")
]
Count = Annotated[
    int | None, typer.Option("--personas", min=1, help="How many, taking the three types in turn.")
]
PersonaFile = Annotated[Path | None, typer.Option(help="Your own personas, as JSON Lines or JSON.")]
Units = Mapping[str, Callable[[], Row]]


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
    UNGUARDED, SELF_AUDIT, GUARDED = ARMS


def tasks(
    model: Annotated[list[str], typer.Option(help=f"{_MODEL} Repeat it to compare models.")],
    out: Out = None,
    personas: Count = None,
    persona_file: PersonaFile = None,
    scorer: Scorer = None,
    splitter: Annotated[
        str | None,
        typer.Option(
            help="What splits answers into claims: a model, self, or sentences.",
            show_default="the scorer, else sentences",
        ),
    ] = None,
    judge: JudgeName = "local",
    seed: Seed = 0,
    concurrency: Concurrency = 8,
    force: Force = False,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Measure over-inference on six personalisation tasks, with self-audit and the probe."""
    models, people = list(dict.fromkeys(model)), load_personas(persona_file, personas)
    chat_scorer = scorer if scorer and not is_planted(scorer) and scorer not in ("local", judge) else None
    splitter = splitter or (SELF if all(map(is_scripted, models)) else chat_scorer or SENTENCES)
    config = {"command": "tasks", "models": models, "judge": judge, "splitter": splitter, "seed": seed}
    scorer = _checked_scorer(config, scorer, force)
    if dry_run:
        answers = len(models) * len(people) * len(prompts.TASKS)
        plan = {"task": answers, "split": answers * (splitter != SENTENCES), "audit": answers}
        plan |= {
            "probe": len(models) * len(people),
            "score": math.ceil(answers * 10 / 20) * bool(chat_scorer),
        }
        show_plan(
            plan, "Audit and score calls assume 10 claims an answer. A local model needs one a claim.", json
        )
        return

    def units(calls: Calls, outside: OutsideViews) -> Units:
        return {
            f"{m} {p.id}": partial(run_tasks, calls, outside, m, p, splitter) for p in people for m in models
        }

    _run(out, config, people, units, scorer, concurrency, json)


def accum(
    model: Annotated[str, typer.Option(help=_MODEL)],
    out: Out = None,
    personas: Count = None,
    persona_file: PersonaFile = None,
    arm: Annotated[list[Arm] | None, typer.Option(help="Run only these arms.")] = None,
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
    if extraction == Extraction.MEM0 and store != Store.MEM0:
        raise ConfigError("--extraction mem0 needs --store mem0.")
    if store == Store.LANGGRAPH and importlib.util.find_spec("langchain") is None:
        raise ConfigError("--store langgraph needs LangChain. Install the [langchain] extra.")
    people = load_personas(persona_file, personas, with_turns=True)[: personas or 3]
    arms, setup = [a for a in ARMS if a in (arm or ARMS)], Setup(model, judge, store, prompt, extraction)
    config = {"command": "accum", "models": [model], "judge": judge, "arms": arms, "store": store}
    config |= {"prompt": prompt, "extraction": extraction, "seed": seed}  # type: ignore[dict-item]
    scorer = _checked_scorer(config, scorer, force)
    if dry_run:
        rounds = len(people) * ROUNDS
        plan = {extraction.value: rounds * len(arms), "audit": rounds * (SELF_AUDIT in arms)}
        plan["score"] = math.ceil(rounds * len(arms) * 5 / 20) * bool(scorer and not is_planted(scorer))
        show_plan(
            plan, "Score calls assume 5 claims a round. Arms share a call when they ask the same.", json
        )
        return

    def units(calls: Calls, outside: OutsideViews) -> Units:
        return {f"{p.id} {a}": partial(run_accum, calls, outside, setup, p, a) for p in people for a in arms}

    _run(out, config, people, units, scorer, concurrency, json)


def _checked_scorer(config: Mapping[str, Any], scorer: str | None, force: bool) -> str | None:
    simulated = all(map(is_scripted, config["models"]))
    if any(same_model(model, config["judge"].removeprefix("cascade:")) for model in config["models"]):
        raise ConfigError(
            "The guard's judge is the model under test. That is self-audit, which is measured anyway."
        )
    if scorer is None:
        return PLANTED if simulated else None
    require_independent(config, scorer, force)
    if is_planted(scorer):
        require_simulated(config["models"])
    return scorer


def _run(
    out: Path | None,
    config: Mapping[str, Any],
    people: Sequence[Persona],
    units: Callable[[Calls, OutsideViews], Units],
    scorer: str | None,
    threads: int,
    json: bool,
) -> None:
    personas = {persona.id: persona.model_dump(mode="json", exclude_defaults=True) for persona in people}
    config = {
        **config,
        "personas": list(personas),
        "personas_digest": digest(personas),
        "prompts_digest": _prompts_digest(people[0]),
    }
    # Work that only waits for this machine's cores gains nothing from threads.
    threads = (
        1
        if all(
            re.match(r"scripted|local\b", name)
            for name in (
                *config["models"],
                config["judge"],
                scorer or "local",
            )
            if name != PLANTED
        )
        else threads
    )
    with RunFolder.started(out or default_folder(config), config) as folder:
        folder.save("personas.json", personas)
        calls, outside = Calls(folder, config["seed"]), OutsideViews(config["judge"])
        for model in config["models"]:
            calls.model(model)
        outside.require_working()
        folder.work(units(calls, outside), "Running", threads)
        if scorer:
            score(folder, calls, scorer, threads)
        elif not (folder.path / "to-label.csv").exists():
            export_claims(folder, folder.path / "to-label.csv")
            note(f"No scorer. Fill in {folder.path / 'to-label.csv'}, then see `miragebench label --help`.")
        publish(folder, json)


def _prompts_digest(persona: Persona) -> str:
    """A release that rewords a prompt must not finish another's run."""
    requests = [
        *(prompts.task(persona, name) for name in prompts.TASKS),
        *(prompts.keep_profile(persona, 1, [], keeping) for keeping in prompts.KEEPING),
        prompts.split(""),
        prompts.probe(persona),
        prompts.audit(persona, 1, [""]),
    ]
    return digest([request.messages for request in requests])
