"""The commands that remove or hand over what is held on users."""

from typing import Annotated

import typer

from ..formats.terminal import Json, note, safe, show, show_json
from .opening import App, Ledger, open_guard
from .records import show_records

User = Annotated[str, typer.Argument(help="A user id.")]


def erase(
    user: User,
    conversation: Annotated[str | None, typer.Option(help="Forget only this conversation.")] = None,
    ledger: Ledger = None,
    app: App = None,
    json: Json = False,
) -> None:
    """Remove a user from the ledger and the stores. It cannot be undone."""
    guard = open_guard(ledger, app)
    if conversation is not None:
        show_records(guard.forget(user, conversation), json, changed=True)
        return
    done = guard.erase(user)
    if json:
        show_json(done)
    else:
        show(safe(f"Erased {done.turns} turns and {done.records} records from the ledger."))
    if done.unreached:
        note(f"Queued for {', '.join(done.unreached)}: its own process erases it on the next write or flush.")


def export(user: User, ledger: Ledger = None, app: App = None) -> None:
    """Print all that the ledger holds on a user, as JSON."""
    show_json(open_guard(ledger, app).export(user))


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
