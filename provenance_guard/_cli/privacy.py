"""The commands that remove or hand over what is held on users."""

from typing import Annotated

import typer

from .._base.errors import GuardError, InputError
from .._base.scope import Scope
from ..formats.terminal import Json, note, safe, show, show_json
from .opening import App, Ledger, open_guard
from .records import Agent, Run, Tenant, show_records

User = Annotated[str | None, typer.Argument(help="A user id. Without one, give --agent or --run.")]


def erase(
    user: User = None,
    conversation: Annotated[str | None, typer.Option(help="Forget only this conversation.")] = None,
    agent: Agent = None,
    run: Run = None,
    tenant: Tenant = None,
    ledger: Ledger = None,
    app: App = None,
    json: Json = False,
) -> None:
    """Remove a user from the ledger and the stores. It cannot be undone."""
    person, guard = _person(user, agent, run, tenant), open_guard(ledger, app)
    if conversation is not None:
        show_records(guard.forget(person, conversation), json, changed=True)
        return
    done = guard.erase(person)
    if json:
        show_json(done)
    else:
        show(safe(f"Erased {done.turns} turns and {done.records} records from the ledger."))
    if queued := [name for name in done.unreached if name not in done.reasons]:
        note(f"Queued for {', '.join(queued)}: its own process erases it on the next write or flush.")
    if done.threads:
        note(f"Threads: {', '.join(done.threads)}")
    if done.reasons:
        raise GuardError(" ".join(f"Not erased from {name}. {why}" for name, why in done.reasons.items()))
    if queued and not (done.turns or done.records):
        raise GuardError(
            f"This ledger has nothing on {person.label}, and no store was reached. Is it the right one?"
        )


def export(
    user: User = None,
    agent: Agent = None,
    run: Run = None,
    tenant: Tenant = None,
    ledger: Ledger = None,
    app: App = None,
) -> None:
    """Print all that is held on a user, as JSON."""
    held = open_guard(ledger, app).export(_person(user, agent, run, tenant))
    show_json(held)
    if held["unreached"]:
        note(f"Memories from before the guard are left out for {', '.join(held['unreached'])}. Add --app.")


def _person(user: str | None, agent: str | None, run: str | None, tenant: str | None) -> Scope:
    if user and (agent or run):
        raise InputError("A user is taken whole. Leave out --agent and --run, or use --conversation.")
    return Scope(user, agent, run, tenant)


def expire(
    days: Annotated[float, typer.Option(help="The retention period.")],
    ledger: Ledger = None,
    app: App = None,
    json: Json = False,
) -> None:
    """Remove the text of old turns that no record quotes."""
    expired = open_guard(ledger, app).expire_turns(days)
    if json:
        show_json({"expired": expired})
    else:
        show(safe(f"Expired {expired} turns."))
