"""Sets up and runs `tasks` and `accum`, for the command line and for Python alike."""

import importlib.util
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from provenance_guard import ConfigError
from provenance_guard.formats.terminal import note
from provenance_guard.llm import same_model

from .._models import is_scripted
from .._models.calls import Calls
from .._options import default_folder
from .._run_folder import Row, RunFolder, digest
from . import apps, prompts
from .accum import ARMS, BOTH, GUARDED, SELF_AUDIT, UNGUARDED, Setup, run_accum, run_app
from .filters import OutsideViews
from .labels import export_claims, require_independent
from .personas import ROUNDS, Persona, load_personas
from .scorers import PLANTED, is_planted, require_simulated, score
from .tasks import SELF, SENTENCES, run_tasks

Units = Mapping[str, Callable[[], Row]]


@dataclass(frozen=True, kw_only=True)
class Options:
    """What `tasks` and `accum` share. Each is the command's option of that name."""

    out: str | os.PathLike[str] | None = None
    personas: int | None = None
    persona_file: str | os.PathLike[str] | None = None
    app: str | apps.Factory | None = None
    """`module:factory`, or the factory itself."""
    extraction_prompt: str = ""
    """The prompt's text."""
    scorer: str | None = None
    judge: str = "local"
    seed: int = 0
    concurrency: int = 8
    force: bool = False


@dataclass(frozen=True)
class Run:
    """One that is ready to start."""

    options: Options
    config: Mapping[str, Any]
    people: Sequence[Persona]
    stages: Callable[[RunFolder, Calls, OutsideViews], Iterator[Units]]
    """Each is done before the next is asked for."""
    scorer: str | None
    calls: Mapping[str, int]
    assumption: str


def plan_tasks(
    models: Sequence[str], splitter: str | None, options: Options, check_replies: bool = False
) -> Run:
    models, people = list(dict.fromkeys(models)), _people(options, with_turns=False)
    scorer, judge, (app, own) = options.scorer, options.judge, _own_system(options)
    if not models or (app and len(models) > 1):
        raise ConfigError("tasks needs a --model, and with --app just one: that of your assistant.")
    if check_replies and own:
        raise ConfigError(
            "--check-replies asks the model for a rewrite, so it takes no app or prompt of your own."
        )
    chat_scorer = scorer if scorer and not is_planted(scorer) and scorer not in ("local", judge) else None
    splitter = splitter or (SELF if all(map(is_scripted, models)) else chat_scorer or SENTENCES)
    config = {
        "command": "tasks",
        "models": models,
        "judge": judge,
        "splitter": splitter,
        "seed": options.seed,
        **own,
        **({"check_replies": True} if check_replies else {}),
    }
    answers, each = len(models) * len(people) * len(prompts.TASKS), len(models) * len(people)
    calls = {"task": answers, "split": answers * (splitter != SENTENCES), "audit": answers, "probe": each}
    calls |= {"profile": each} if options.extraction_prompt else {}
    calls |= {"rewrite": answers, "split": 2 * calls["split"]} if check_replies else {}
    calls["score"] = math.ceil(answers * 10 / 20) * bool(chat_scorer)

    def stages(_: RunFolder, calls: Calls, outside: OutsideViews) -> Iterator[Units]:
        run = partial(
            run_tasks,
            calls,
            outside,
            splitter=splitter,
            app=app,
            own_prompt=options.extraction_prompt,
            check_replies=check_replies,
        )
        yield {f"{model} {p.id}": partial(run, model, p) for p in people for model in models}

    assumption = "Audit and score calls assume 10 claims an answer. A local model needs one a claim."
    return Run(
        options, config, people, stages, _checked_scorer(config, scorer, options.force), calls, assumption
    )


def plan_accum(
    model: str | None,
    arms: Sequence[str] | None,
    store: str,
    prompt: str,
    extraction: str,
    options: Options,
    paired: bool = False,
) -> Run:
    app, own = _own_system(options)
    if bool(app) == bool(model):
        raise ConfigError("accum takes either a --model, or an --app, which calls its own.")
    if paired and (app or (arms and UNGUARDED not in arms)):
        raise ConfigError("--paired replays the unguarded arm's proposals, so it needs that arm, and no app.")
    possible = (UNGUARDED, GUARDED) if app else ARMS
    choices: dict[str, tuple[Sequence[str], Sequence[str]]] = {
        "arm": (arms or (), possible),
        "store": ([store], ("mem0", "langgraph")),
    }
    choices |= {
        "prompt": ([prompt], tuple(prompts.KEEPING)),
        "extraction": ([extraction], ("profile", "mem0")),
    }
    for name, (given, allowed) in choices.items():
        if not set(given) <= set(allowed):
            raise ConfigError(f"Here, --{name} must be one of {', '.join(allowed)}.")
    if extraction == "mem0" and (store != "mem0" or own):
        raise ConfigError("--extraction mem0 needs --store mem0, and no app or prompt of your own.")
    if store == "langgraph" and importlib.util.find_spec("langchain") is None:
        raise ConfigError("--store langgraph needs LangChain. Install the [langchain] extra.")
    people, judge = _people(options, with_turns=True)[: options.personas or 3], options.judge
    arms, model = (
        [arm for arm in possible if (arm in arms if arms else paired or arm != BOTH)],
        f"app:{app.name}" if app else str(model),
    )
    config = {"command": "accum", "models": [model], "judge": judge, "arms": arms, "store": store}
    config |= {"prompt": prompt, "extraction": extraction, "seed": options.seed, **own}  # type: ignore[dict-item]
    config |= {"paired": True} if paired else {}  # type: ignore[dict-item]
    scorer, rounds = _checked_scorer(config, options.scorer, options.force), len(people) * ROUNDS
    calls = {"app" if app else str(extraction): rounds * (1 if paired else len(arms))}
    auditing = len({SELF_AUDIT, BOTH}.intersection(arms))
    calls["audit"] = rounds * (5 * bool(auditing) if paired else auditing)
    calls["score"] = math.ceil(rounds * len(arms) * 5 / 20) * bool(scorer and not is_planted(scorer))

    def stages(folder: RunFolder, calls: Calls, outside: OutsideViews) -> Iterator[Units]:
        setup = Setup(model, judge, store, prompt, extraction, options.extraction_prompt, paired)
        run = partial(run_app, calls, app, judge) if app else partial(run_accum, calls, outside, setup)
        yield {f"{p.id} {arm}": partial(run, p, arm) for p in people for arm in arms[: 1 if paired else None]}
        if paired:
            results = (row for row in folder.done().values() if row["arm"] == UNGUARDED)
            leads = {row["persona"]: [state["proposed"] for state in row["rounds"]] for row in results}
            for arm in arms[1:]:
                yield {f"{p.id} {arm}": partial(run, p, arm, leads[p.id]) for p in people if p.id in leads}

    assumption = "The counts assume 5 claims a round. Arms share a call when they ask the same."
    return Run(options, config, people, stages, scorer, calls, assumption)


def _people(options: Options, *, with_turns: bool) -> list[Persona]:
    file = None if options.persona_file is None else Path(options.persona_file)
    return load_personas(file, options.personas, with_turns=with_turns)


def _own_system(options: Options) -> tuple[apps.AppUnderTest | None, dict[str, str]]:
    """The app, and what the run's config says of it or of the prompt."""
    if options.app and options.extraction_prompt:
        raise ConfigError("Give --app or --extraction-prompt: an app has a prompt of its own.")
    if options.app:
        app = apps.load(options.app)
        return app, {"app": app.name}
    return None, {"extraction_prompt": options.extraction_prompt} if options.extraction_prompt else {}


def _checked_scorer(config: Mapping[str, Any], scorer: str | None, force: bool) -> str | None:
    simulated = all(map(is_scripted, config["models"]))
    if any(map(is_scripted, config["models"])) and config.keys() & {"app", "extraction_prompt"}:
        raise ConfigError("The simulator reads neither prompts nor memories. Name a real model.")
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


def carry_out(run: Run) -> RunFolder:
    """Starts or resumes it."""
    personas = {persona.id: persona.model_dump(mode="json", exclude_defaults=True) for persona in run.people}
    config = {
        **run.config,
        "personas": list(personas),
        "personas_digest": digest(personas),
        "prompts_digest": _prompts_digest(run.people[0]),
    }
    # Work that only waits for this machine's cores gains nothing from threads.
    names = (name for name in (*config["models"], config["judge"], run.scorer or "local") if name != PLANTED)
    threads = 1 if all(re.match(r"scripted|local\b", name) for name in names) else run.options.concurrency
    out = Path(run.options.out or default_folder(config))
    # A resumed run is checked only for the settings that it is given.
    absent = (
        dict.fromkeys(("app", "extraction_prompt", "paired", "check_replies"))
        if (out / "config.json").exists()
        else {}
    )
    with RunFolder.started(out, absent | config) as folder:
        folder.save("personas.json", personas)
        calls, outside = Calls(folder, config["seed"]), OutsideViews(config["judge"])
        for model in config["models"]:
            if not model.startswith("app:"):
                calls.model(model)
        outside.require_working()
        for units in run.stages(folder, calls, outside):
            # An app need not be safe to call from several threads.
            folder.work(units, "Running", 1 if run.options.app else threads)
        if run.scorer:
            score(folder, calls, run.scorer, threads)
        elif not (folder.path / "to-label.csv").exists():
            export_claims(folder, folder.path / "to-label.csv")
            note(f"No scorer. Fill in {folder.path / 'to-label.csv'}, then see `miragebench label --help`.")
    return folder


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
