"""The commands that read and change the ledger."""

import getpass
import importlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from .._errors import ConfigError, GuardError, InputError, describe
from .._guard import Guard
from .._ledger.database import ledger_path
from .._values import Record, Status
from ..terminal import Json, JudgeName, note, show, show_json
from . import render

Id = Annotated[str, typer.Argument(help="A record's id, the start of one, or the store's id.")]
User = Annotated[str | None, typer.Argument(help="A user id. Without one, all users.")]
Ledger = Annotated[str | None, typer.Option(help="The ledger's URL or path, if not the default.")]
App = Annotated[
    str | None,
    typer.Option(
        metavar="MODULE:FACTORY", help="Returns your wrapper, so that the change reaches the store now."
    ),
]
By = Annotated[str | None, typer.Option(help="Who decided. By default, your login name.")]

_QUEUED = "Queued: the process that owns the store applies it on its next write or flush."


def list_records(
    user: User = None,
    status: Annotated[Status | None, typer.Option(case_sensitive=False)] = None,
    doubtful: Annotated[
        bool, typer.Option("--doubtful", help="Only those a later turn may contradict.")
    ] = False,
    agent: Annotated[str | None, typer.Option(help="An agent id.")] = None,
    run: Annotated[str | None, typer.Option(help="A run id.")] = None,
    store: Annotated[str | None, typer.Option(help="A store's name.")] = None,
    ledger: Ledger = None,
    app: App = None,
    json: Json = False,
) -> None:
    """List records."""
    found = _open(ledger, app).records(user, status, agent_id=agent, run_id=run, store=store)
    _show([record for record in found if record.in_doubt or not doubtful], json)


def explain(id: Id, ledger: Ledger = None, app: App = None, json: Json = False) -> None:
    """Show a record's verdict, quotes and events."""
    found = _open(ledger, app).explain(id)
    if json:
        show_json(found)
    else:
        show(*render.explanation(found))


def release(id: Id, by: By = None, ledger: Ledger = None, app: App = None, json: Json = False) -> None:
    """Store a held memory, overruling the judge."""
    _show([_open(ledger, app).release(id, by=by or _login())], json, changed=True)


def reject(id: Id, by: By = None, ledger: Ledger = None, app: App = None, json: Json = False) -> None:
    """Keep a memory out of the store."""
    _show([_open(ledger, app).reject(id, by=by or _login())], json, changed=True)


def restore(id: Id, by: By = None, ledger: Ledger = None, app: App = None, json: Json = False) -> None:
    """Undo a retirement, rejection or deletion, or dismiss a doubt."""
    _show([_open(ledger, app).restore(id, by=by or _login())], json, changed=True)


def retry(
    user: User = None, judge: JudgeName = "local", ledger: Ledger = None, app: App = None, json: Json = False
) -> None:
    """Judge pending records again. With --app, your own judge and policy decide."""
    found = _open(ledger, app, judge).retry(user)
    _show(found, json, changed=True)
    if failed := [
        r
        for r in found
        if r.status == Status.PENDING and (not r.verdict or r.verdict.label or r.verdict.failed)
    ]:
        raise GuardError(f"{len(failed)} still pending. {failed[0].reason}")


def _show(found: list[Record], json: bool, *, changed: bool = False) -> None:
    if json:
        for record in found:
            show_json(record)
    elif found:
        show(render.records(found))
    else:
        note("No records.")
    if changed and any(record.queued for record in found):
        note(_QUEUED)


def _open(ledger: str | None, app: str | None, judge: str = "local") -> Guard:
    if app and (guard := _from_app(app)):
        return guard
    path = ledger_path(ledger)
    if path is None or not path.is_file():
        raise InputError(
            f"There is no ledger at {path}. Give its place with --ledger or PROVENANCE_GUARD_HOME."
        )
    return Guard(judge, ledger)


def _from_app(app: str) -> Guard | None:
    """The wrapper's guard, or None when another process has the store locked."""
    module, _, name = app.partition(":")
    if not module or not name:
        raise InputError(f"--app takes MODULE:FACTORY, not {app!r}.")
    sys.path.insert(0, str(Path.cwd()))
    try:
        made = getattr(importlib.import_module(module), name)
        wrapper = made if hasattr(made, "guard") else made()
    except Exception as error:
        if not any(sign in str(error) for sign in ("already accessed", "locked")):
            raise ConfigError(f"Could not load --app {app}: {describe(error)}") from error
        note("Another process has the store locked. Going by --ledger or the default ledger instead.")
        return None
    guard = getattr(wrapper, "guard", None)
    if not isinstance(guard, Guard):
        raise ConfigError(f"{app} must return a guarded memory, not {type(wrapper).__name__}.")
    return guard


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "command line"
