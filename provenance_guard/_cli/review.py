"""`review`: the ledger in a browser."""

import json
import secrets
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from .._guard import engine_of
from .._manage.decisions import cases
from ..formats.terminal import note, show_line
from .opening import App, Ledger, PolicyFile, open_as_deployed
from .records import By, login
from .serving import require_extra


class Page(StrEnum):
    USERS = "users"
    STATS = "stats"
    SAMPLE = "sample"


def review(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 0,
    export_cases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only write the decisions as cases.")
    ] = None,
    page: Annotated[Page, typer.Option(help="Where the address leads.")] = Page.USERS,
    by: By = None,
    policy: PolicyFile = None,
    ledger: Ledger = None,
    app: App = None,
) -> None:
    """Serve a page for reviewing memories, to this machine only."""
    guard = open_as_deployed(ledger, app, policy)
    if export_cases:
        with export_cases.open("w", encoding="utf-8") as file:
            written = sum(bool(file.write(json.dumps(case) + "\n")) for case in cases(engine_of(guard)))
        note(f"Wrote {written} cases. Score a judge on them with: miragebench judge --cases {export_cases}")
        return
    require_extra("review", "itsdangerous", "python_multipart")
    from .._review.app import make_app
    from .._web.hosting import LOOPBACK, host

    token = secrets.token_urlsafe(24)

    def listening(url: str) -> None:
        show_line(f"{url}/{'' if page == Page.USERS else page}?token={token}")
        note("Open that address. Ctrl-C stops the server.")

    host(make_app(guard, token, by or login()), LOOPBACK, port, listening)
