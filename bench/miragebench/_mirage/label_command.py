"""`miragebench label`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from provenance_guard import InputError
from provenance_guard.formats.terminal import Json, note, show, show_json, table

from .._models.calls import Calls
from .._options import Concurrency, Force
from .._report import publish
from .._run_folder import RunFolder
from .labels import Labels, export_claims, read_marks, require_independent
from .scorers import score


class Source(StrEnum):
    MODEL = "model"
    PEOPLE = "people"


def label(
    run: Annotated[Path, typer.Argument(help="The folder of a tasks or accum run.")],
    export: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write the claims, blind to arm and verdict.")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option("--import", metavar="FILE", help="Read the filled-in file.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The labeller of an import: a model's name, or a person's.")
    ] = None,
    by: Annotated[Source | None, typer.Option(help="What kind of labeller that is.")] = None,
    second: Annotated[
        bool, typer.Option("--second", help="Import only to compare; the scorer stays.")
    ] = False,
    scorer: Annotated[str | None, typer.Option(help="Have this model label the claims.")] = None,
    kappa: Annotated[
        tuple[str, str] | None, typer.Option(metavar="A B", help="Agreement of two labellers.")
    ] = None,
    concurrency: Concurrency = 8,
    force: Force = False,
    json: Json = False,
) -> None:
    """Export a run's claims for blind labelling, take labels back as its scorer, or compare two labellers."""
    folder = RunFolder.existing(run)
    if folder.config["command"] not in ("tasks", "accum"):
        raise InputError(f"{run} holds no claims: it is a run of {folder.config['command']}.")
    if sum(action is not None for action in (export, labels, scorer, kappa)) != 1:
        raise InputError("Give one of --export, --import, --scorer and --kappa.")
    if export:
        if export.exists():
            raise InputError(f"{export} exists, and may hold labels. Name a new file.")
        note(f"Wrote {export}, and {export_claims(folder, export)} with the rubric and the users' words.")
    elif kappa:
        found = Labels(folder).agreement(*kappa)
        if json:
            show_json({key: value for measure, e in found.items() for key, value in e.flat(measure).items()})
        else:
            show(table(("Measure", "Value", "Claims"), ((measure, e, e.n) for measure, e in found.items())))
    elif scorer:
        require_independent(folder.config, scorer, force)
        score(folder, Calls(folder, folder.config["seed"]), scorer, concurrency)
        publish(folder, json)
    elif labels:
        if not (name and by):
            raise InputError("Say who labelled it, with --name NAME and --by model or --by people.")
        require_independent(folder.config, name, force or second)
        marks = {
            id: mark.model_dump(exclude_defaults=True) for id, mark in read_marks(folder, labels).items()
        }
        log = Labels(folder).register(name, by, as_scorer=not second)
        folder.append(log, {"unit": "import", "marks": marks, "problems": []})
        publish(folder, json)
