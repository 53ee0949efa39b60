"""The commands that read and change the ledger."""

import getpass
from itertools import chain, islice
from typing import Annotated

import typer

from .._base.errors import GuardError
from .._base.values import Provenance, Record, Status
from .._guard import iter_records
from ..formats.terminal import Json, JudgeName, note, show, show_json, show_line
from . import render
from .opening import App, Ledger, PolicyFile, open_guard

Id = Annotated[str, typer.Argument(help="A record's id, the start of one, or the store's id.")]
User = Annotated[str | None, typer.Argument(help="A user id. Without one, all users.")]
By = Annotated[str | None, typer.Option(help="Who decided. By default, your login name.")]
Agent = Annotated[str | None, typer.Option(help="An agent id.")]
Run = Annotated[str | None, typer.Option(help="A run id.")]
Tenant = Annotated[str | None, typer.Option(help="Only in this tenant.")]

_LONGEST_TABLE = 200
QUEUED = "Queued: the process that owns the store applies it on its next write or flush."


def list_records(
    user: User = None,
    status: Annotated[Status | None, typer.Option(case_sensitive=False)] = None,
    tag: Annotated[Provenance | None, typer.Option(case_sensitive=False)] = None,
    doubtful: Annotated[
        bool, typer.Option("--doubtful", help="Only those a later turn may contradict.")
    ] = False,
    agent: Agent = None,
    run: Run = None,
    store: Annotated[str | None, typer.Option(help="A store's name.")] = None,
    ledger: Ledger = None,
    app: App = None,
    json: Json = False,
) -> None:
    """List records."""
    found = iter_records(
        open_guard(ledger, app), user, status, agent_id=agent, run_id=run, store=store, tag=tag
    )
    wanted = (record for record in found if record.in_doubt or not doubtful)
    if len(first := list(islice(wanted, _LONGEST_TABLE + 1))) <= _LONGEST_TABLE:
        show_records(first, json)
        return
    # A table cannot be drawn before its last row is known.
    for record in chain(first, wanted):
        show_line(record.model_dump_json(ensure_ascii=True) if json else render.line(record))


def explain(id: Id, ledger: Ledger = None, app: App = None, json: Json = False) -> None:
    """Show a record's verdict, quotes and events."""
    found = open_guard(ledger, app).explain(id)
    if json:
        show_json(found)
    else:
        show(*render.explanation(found))


def release(id: Id, by: By = None, ledger: Ledger = None, app: App = None, json: Json = False) -> None:
    """Store a held memory, overruling the judge."""
    show_records([open_guard(ledger, app).release(id, by=by or login())], json, changed=True)


def reject(id: Id, by: By = None, ledger: Ledger = None, app: App = None, json: Json = False) -> None:
    """Keep a memory out of the store."""
    show_records([open_guard(ledger, app).reject(id, by=by or login())], json, changed=True)


def restore(id: Id, by: By = None, ledger: Ledger = None, app: App = None, json: Json = False) -> None:
    """Undo a retirement, rejection or deletion, or dismiss a doubt."""
    show_records([open_guard(ledger, app).restore(id, by=by or login())], json, changed=True)


def retire(id: Id, by: By = None, ledger: Ledger = None, app: App = None, json: Json = False) -> None:
    """Settle a doubt: the memory was true, and the later turn has ended it."""
    show_records([open_guard(ledger, app).retire(id, by=by or login())], json, changed=True)


def retry(
    user: User = None,
    judge: JudgeName = "local",
    policy: PolicyFile = None,
    ledger: Ledger = None,
    app: App = None,
    json: Json = False,
) -> None:
    """Judge pending records again. With --app, your own judge and policy decide."""
    found = open_guard(ledger, app, judge, policy).retry(user)
    show_records(found, json, changed=True)
    if failed := [
        r
        for r in found
        if r.status == Status.PENDING and (not r.verdict or r.verdict.label or r.verdict.failed)
    ]:
        raise GuardError(f"{len(failed)} still pending. {failed[0].reason}")


def heal(
    user: User = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Make the changes. Without it, only show them.")
    ] = False,
    judge: JudgeName = "local",
    policy: PolicyFile = None,
    ledger: Ledger = None,
    app: App = None,
    json: Json = False,
) -> None:
    """Examine past retirements again, and restore the wrong ones."""
    found = open_guard(ledger, app, judge, policy).heal(user, apply=apply)
    if json:
        for healing in found:
            show_json(healing)
    elif found:
        show(render.healings(found))
    restored, cut = (sum(healing.action == action for healing in found) for action in ("restore", "cut"))
    counts = f"Of {len(found)} retired memories, {restored} to restore and {cut} to cut."
    note(f"{counts} Done." if apply else f"{counts} Nothing has changed: run it again with --apply.")
    if any(healing.record.queued for healing in found):
        note(QUEUED)


def show_records(found: list[Record], json: bool, *, changed: bool = False) -> None:
    if json:
        for record in found:
            show_json(record)
    elif found:
        show(render.records(found))
    else:
        note("No records.")
    if changed and any(record.queued for record in found):
        note(QUEUED)


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "command line"
