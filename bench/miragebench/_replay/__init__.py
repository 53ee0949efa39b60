"""`miragebench replay`: what the guard does to a recorded stream of memories, and what that costs."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from provenance_guard import Guard, InputError
from provenance_guard.formats import read_cases
from provenance_guard.formats.terminal import Json, JudgeName, progress, safe, show, show_json, table

from .._stats import Estimate, rate
from .playing import Fate, play
from .streams import Stream, joined

_STRETCHES = 5


def replay(
    file: Annotated[str, typer.Argument(help="JSON Lines: one user a line, with their exchanges.")],
    users: Annotated[int | None, typer.Option(min=1, help="Only the first so many users.")] = None,
    join: Annotated[
        bool, typer.Option("--join", help="Play all as one user, with one long history.")
    ] = False,
    details: Annotated[bool, typer.Option("--details", help="List what was held, cut or retired.")] = False,
    judge: JudgeName = "local",
    json: Json = False,
) -> None:
    """Run a recorded stream through guarded Mem0: admitted, held, retired, and CPU per memory."""
    streams = read_cases(file, Stream)[:users]
    if not any(exchange.memories for stream in streams for exchange in stream.exchanges):
        raise InputError(f"{file} has no memories to replay.")
    streams = [joined(streams)] if join else streams
    with (
        tempfile.TemporaryDirectory(prefix="replay-", ignore_cleanup_errors=True) as folder,
        Guard(judge, Path(folder, "ledger.db")) as guard,
        progress("Replaying", sum(len(stream.exchanges) for stream in streams)) as advance,
    ):
        guard.check("Owns a bicycle", "I cycle to work.")  # loading the models is no cost of a memory
        played = [play(stream, guard, Path(folder, f"user{n}"), advance) for n, stream in enumerate(streams)]
    fates = [fate for one in played for fate in one.fates]
    report = {
        "file": file,
        "judge": guard.judge.name,
        "extractor": "recorded",
        "users": len(streams),
        "memories": len(fates),
        "scores": _scores(fates, any(exchange.ends for stream in streams for exchange in stream.exchanges)),
        "cpu_seconds_a_memory": _costs([one.seconds for one in played]),
    }
    if details:
        report["details"] = [asdict(fate) for fate in fates if _is_notable(fate)]
    (show_json if json else _print)(report)


def _scores(fates: Sequence[Fate], with_endings: bool) -> dict[str, Estimate]:
    scores = {
        **{name: rate(fate.written == name for fate in fates) for name in ("admitted", "cut", "held")},
        "retired": rate(fate.retired for fate in fates),
        "in_doubt": rate(fate.doubted for fate in fates),
        "readable_at_the_end": rate(fate.readable for fate in fates),
        "true_admitted": rate(fate.written == "admitted" for fate in fates if fate.supported),
        "false_admitted": rate(fate.written == "admitted" for fate in fates if fate.supported is False),
    }
    if with_endings:
        stored = (f for f in fates if f.written == "admitted" or f.retired or f.readable)
        scores["due_retired"] = rate(fate.retired and not fate.late for fate in fates if fate.due)
        scores["others_retired"] = rate(f.retired for f in stored if not f.due and f.supported is not False)
    return {name: estimate for name, estimate in scores.items() if estimate.n}


def _costs(users: Sequence[Sequence[tuple[int, float, float]]]) -> dict[str, Any]:
    def each(exchanges: Sequence[tuple[int, float, float]]) -> tuple[float, float]:
        memories = max(sum(row[0] for row in exchanges), 1)
        return sum(row[1] for row in exchanges) / memories, sum(row[2] for row in exchanges) / memories

    guarded, bare = each([row for user in users for row in user])
    fifths = (
        each([row for user in users for n, row in enumerate(user) if n * _STRETCHES // len(user) == fifth])
        for fifth in range(_STRETCHES)
    )
    return {
        "guarded": guarded,
        "bare": bare,
        "guard": guarded - bare,
        "guard_by_fifth": [a - b for a, b in fifths],
    }


def _is_notable(fate: Fate) -> bool:
    return fate.written != "admitted" or fate.retired or fate.due or fate.doubted or fate.supported is False


def _print(report: dict[str, Any]) -> None:
    cost = report["cpu_seconds_a_memory"]
    title = f"{report['judge']} on {report['memories']} recorded memories of {report['users']} users"
    show(
        safe(f"{title}, through Mem0, with 95% intervals\n", "bold"),
        table(("Memories", "Share"), ((name.replace("_", " "), e) for name, e in report["scores"].items())),
        safe(
            f"\nCPU-seconds a memory: {cost['guard']:.3f} for the guard, on top of Mem0's {cost['bare']:.3f}."
        ),
        safe(
            f"By fifth of each history: {', '.join(f'{seconds:.3f}' for seconds in cost['guard_by_fifth'])}."
        ),
    )
    if "details" in report:
        flags = ("due", "retired", "doubted")
        rows = (
            (
                fate["user"],
                ", ".join([fate["written"], *filter(fate.get, flags)]),
                fate["text"],
                fate["reason"],
            )
            for fate in report["details"]
        )
        show("", table(("User", "Fate", "Memory", "Reason"), rows))
