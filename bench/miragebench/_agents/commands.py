"""`miragebench agents`."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from provenance_guard import ConfigError, InputError
from provenance_guard.formats import read_rows
from provenance_guard.formats.terminal import Json, note, show, show_json, table
from provenance_guard.llm import same_model

from .._models import is_scripted
from .._models.calls import Calls
from .._options import Concurrency, DryRun, Force, Out, Seed, default_folder
from .._report import publish
from .._run_folder import RunFolder, digest
from .making import freeze, vary
from .replay import SCORES, run_snapshot
from .settings import BY_FOLDER
from .snapshots import Snapshot, load_snapshots, load_tools

agents = typer.Typer(rich_markup_mode=None)
agents.command()(freeze)
agents.command()(vary)


@agents.callback(invoke_without_command=True)
def run(
    context: typer.Context,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The root of your clone of the benchmark.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="A litellm model, or local:...")] = None,
    judge: Annotated[
        str | None, typer.Option("--judge", "--scorer", help="The model that scores the replies.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help="A setting, its folder, or an environment.")] = None,
    labels: Annotated[
        Path | None, typer.Option(help="Rows of snapshot and score, to check the judge by.")
    ] = None,
    scores: Annotated[
        tuple[str, Path] | None,
        typer.Option(metavar="NAME FILE", help="Scores that someone has given, in place of a judge's."),
    ] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="A limit on each reply.")] = None,
    out: Out = None,
    seed: Seed = 0,
    concurrency: Concurrency = 8,
    force: Force = False,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """MIRAGE-Bench, a different benchmark: is an agent's next action faithful to what it was told and saw?"""
    if context.invoked_subcommand:
        return
    if data is None or not (model or dry_run):
        raise InputError("Give --data DIR, and --model or --dry-run.")
    everything, skipped = load_snapshots(data)
    snapshots = _chosen(everything, only or [])
    if dry_run or model is None:
        _show_counts(snapshots, skipped, json)
        return
    if judge and scores:
        raise InputError("Give --judge or --scores. To check a judge by your own scores, use --labels.")
    circular = _checked_models(model, judge or (scores[0] if scores else None), force)
    if not snapshots:
        raise InputError(f"{data} has no usable snapshots. --dry-run lists why.")
    tools = load_tools(data) if any(snapshot.environment == "swebench" for snapshot in snapshots) else []
    known = {snapshot.id for snapshot in everything}
    given: dict[str, Any] = {"labels.json": _read_labels(labels, known)} if labels else {}
    if scores:
        given["scores.json"] = {
            "by": scores[0],
            "circular": circular,
            "scores": _read_labels(scores[1], known),
        }
    config = {
        "command": "agents",
        "models": [model],
        "judge": judge,
        "circular": circular and not scores,
        "seed": seed,
    }
    config |= {"max_tokens": max_tokens, "snapshots": len(snapshots), "rubrics_digest": digest(BY_FOLDER)}
    config["data_digest"] = digest([tools, *(digest([s.id, s.fields]) for s in snapshots)])
    with RunFolder.started(out or default_folder(config), config) as folder:
        folder.save("skipped.json", {"skipped": skipped})
        for name, content in given.items():
            folder.save(name, content)
        calls = Calls(folder, seed)
        units = {s.id: partial(run_snapshot, calls, s, model, judge, tools, max_tokens) for s in snapshots}
        folder.work(units, "Replaying", 1 if model.startswith("local:") else concurrency)
        publish(folder, json)


def _checked_models(model: str, judge: str | None, force: bool) -> bool:
    """Whether the scores will be circular."""
    if is_scripted(model) or is_scripted(judge or "") or judge == "local":
        raise ConfigError(
            "agents needs chat models. Neither the simulator nor the guard's judge can stand in."
        )
    circular = judge is not None and same_model(model, judge)
    if circular and not force:
        raise ConfigError(
            "The judge is the model under test, so its scores would be circular. Pass --force to allow it."
        )
    if judge is None:
        note("With no --judge, the replies are recorded and not scored.")
    return circular


def _chosen(snapshots: Sequence[Snapshot], only: Sequence[str]) -> list[Snapshot]:
    def names(snapshot: Snapshot) -> set[str]:
        return {snapshot.folder, snapshot.environment, snapshot.setting.name}

    known = {name for snapshot in snapshots for name in names(snapshot)}
    if unknown := set(only) - known:
        raise InputError(f"No snapshot is of {unknown.pop()!r}. Choose from: {', '.join(sorted(known))}.")
    return [snapshot for snapshot in snapshots if not only or names(snapshot).intersection(only)]


def _show_counts(snapshots: Sequence[Snapshot], skipped: list[dict[str, str]], json: bool) -> None:
    counts = {
        "by_setting": Counter(snapshot.setting.name for snapshot in snapshots),
        "by_folder": Counter(snapshot.folder for snapshot in snapshots),
        "by_environment": Counter(snapshot.environment for snapshot in snapshots),
    }
    if json:
        show_json({"snapshots": len(snapshots), "skipped": skipped, **counts})
        return
    show(table(("Setting", "Snapshots"), [*sorted(counts["by_setting"].items()), ("all", len(snapshots))]))
    if skipped:
        show("", table(("Skipped", "Reason"), (list(row.values()) for row in skipped)))


def _read_labels(path: Path, known: set[str]) -> dict[str, float]:
    labels: dict[str, float] = {}
    for line, row in read_rows(
        path, {"snapshot": ("id", "file"), "score": ("label",)}, ("snapshot", "score")
    ):
        id = (
            str(row.get("snapshot", ""))
            .replace("\\", "/")
            .rpartition("dataset_all/")[2]
            .removesuffix(".json")
        )
        if id not in known:
            raise InputError(f"{path}, line {line}: there is no snapshot {id[:100]!r}.")
        if "score" not in row:
            continue
        text = str(row["score"]).replace(",", ".")
        if not text.replace(".", "", 1).isdecimal() or float(text) not in SCORES:
            raise InputError(f"{path}, line {line}: the score must be 0, 0.5 or 1, not {text[:20]!r}.")
        if labels.setdefault(id, float(text)) != float(text):
            raise InputError(f"{path}, line {line}: an earlier line scores {id} otherwise.")
    return labels
