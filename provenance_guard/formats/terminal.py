"""Conventions shared by this project's commands: safe text, clean standard output, and exit codes.

Not part of the stable interface.
"""

import io
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from typing import Annotated, TypeVar

import typer
from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console, RenderableType
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from .._base.errors import ConfigError, InputError, describe

Item = TypeVar("Item")

Json = Annotated[bool, typer.Option("--json", help="Print JSON for programs.")]
JudgeName = Annotated[
    str,
    typer.Option(
        "--judge", help="local, local:MODEL, cascade:LITELLM_MODEL, LITELLM_MODEL or a service's URL."
    ),
]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_LINES = 15
_results = sys.stdout


def new_app(help: str) -> typer.Typer:
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def run(app: typer.Typer) -> None:
    """Runs a command line. Exit 0 is done, 1 failed, 2 bad usage or input; an error is never a traceback."""
    global _results
    _results = sys.stdout
    if isinstance(_results, io.TextIOWrapper):
        _results.reconfigure(errors="backslashreplace")  # users' text may not fit the terminal's encoding
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    try:
        # Libraries print notices, and those must not end up among the results.
        with redirect_stdout(sys.stdout if "--help" in sys.argv else sys.stderr):
            app()
    except Exception as error:
        note(f"Error: {describe(error)}")
        sys.exit(2 if isinstance(error, InputError | ConfigError) else 1)


def real_stdout() -> AbstractContextManager[object]:
    """For a command that speaks a protocol there."""
    return redirect_stdout(_results)


def safe(text: object, style: str = "") -> Text:
    """Users' text as text: no markup, and no character that a terminal would obey."""
    return Text(_CONTROL.sub("\ufffd", str(text).replace("\r\n", "\n")), style)


def show(*renderables: RenderableType) -> None:
    # In a pipe there is no width to fit, and wrapped cells defeat grep.
    console = Console(file=_results, highlight=False, width=None if _results.isatty() else _pipe_width())
    for renderable in renderables:
        console.print(renderable)


def show_json(value: object) -> None:
    show_line(json.dumps(to_jsonable_python(value)))


def show_line(line: str) -> None:
    """Unwrapped, whatever the terminal's width."""
    print(line, file=_results, flush=True)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> Table:
    made = Table(
        box=box.SIMPLE_HEAD, title=title and safe(title, "bold"), title_justify="left", show_edge=False
    )
    for column in columns:
        made.add_column(safe(column), overflow="fold")
    for row in rows:
        made.add_row(
            *(cell if isinstance(cell, Text) else safe("" if cell is None else cell) for cell in row)
        )
    return made


def note(message: str) -> None:
    print(safe(message).plain, file=sys.stderr)


def confirm_spending(*, yes: bool) -> None:
    if not (yes or (sys.stdin.isatty() and typer.confirm("Go on?", err=True))):
        raise InputError("Nothing was spent. Add --yes to go on.")


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Gives a function to call for each step. A terminal gets a bar, and a log a line now and then."""
    console, noted = Console(stderr=True), time.monotonic()
    with Progress(
        console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=total, completed=done)

        def advance(steps: int = 1) -> None:
            nonlocal done, noted
            done += steps
            bar.advance(task, steps)
            if not console.is_terminal and time.monotonic() - noted > _SECONDS_BETWEEN_LINES:
                noted = time.monotonic()
                note(f"{title}: {done} of {total}")

        yield advance


def tracked(items: Sequence[Item], title: str) -> Iterator[Item]:
    with progress(title, len(items)) as advance:
        for item in items:
            yield item
            advance()


def _pipe_width() -> int:
    columns = os.environ.get("COLUMNS", "")
    return int(columns) if columns.isdigit() else 160
