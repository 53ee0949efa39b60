"""How a command reaches the ledger and the user's store."""

import importlib
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from .._base.errors import ConfigError, GuardError, InputError, describe
from .._decide.policy import recorded
from .._guard import Guard, engine_of
from .._ledger import ledger_url
from ..formats._policy import POLICY_VARIABLE, read_policy
from ..formats.terminal import note

Ledger = Annotated[
    str | None,
    typer.Option(help="The ledger's URL or path, if not the default.", envvar="PROVENANCE_GUARD_LEDGER"),
]
App = Annotated[
    str | None,
    typer.Option(
        metavar="MODULE:FACTORY", help="Returns your wrapper, so that the change reaches the store now."
    ),
]


PolicyFile = Annotated[
    Path | None, typer.Option("--policy", metavar="FILE", help="A policy file.", envvar=POLICY_VARIABLE)
]


def open_guard(
    ledger: str | None,
    app: str | None,
    judge: str = "local",
    policy: Path | None = None,
    *,
    or_queue: bool = True,
) -> Guard:
    """With `or_queue`, a store that another process has locked is left to that process."""
    if app and (wrapper := load_app(app, policy)):
        return guard_of(wrapper, app, policy)
    if app and not or_queue:
        raise GuardError("Stop that process first, or use --policy and --judge in place of --app.")
    url = ledger_url(ledger)
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        raise InputError(
            f"There is no ledger at {url.database}. Give its place with --ledger or PROVENANCE_GUARD_HOME."
        )
    return Guard(judge, ledger, policy)


def open_as_deployed(
    ledger: str | None, app: str | None, policy: Path | None, judge: str = "local", *, or_queue: bool = True
) -> Guard:
    """With neither an app nor a policy file, under the policy that the latest verdict records."""
    guard = open_guard(ledger, app, judge, policy, or_queue=or_queue)
    if policy or engine_of(guard).backends:
        return guard
    with guard, engine_of(guard).ledger.census() as census:
        return Guard(judge, ledger, recorded(census.last_policy()))


def load_app(app: str, policy: Path | None = None) -> Any:
    """What the factory returns, or None when another process has the store locked."""
    module, _, name = app.partition(":")
    if not module or not name:
        raise InputError(f"--app takes MODULE:FACTORY, not {app!r}.")
    if policy:
        os.environ[POLICY_VARIABLE] = str(policy)
    sys.path.insert(0, str(Path.cwd()))
    try:
        made = getattr(importlib.import_module(module), name)
        return made() if callable(made) else made
    except Exception as error:
        if not re.search(r"already accessed by another instance|database is locked", str(error)):
            raise ConfigError(f"Could not load --app {app}: {describe(error)}") from error
        note("Another process has the store locked.")
        return None


def guard_of(wrapper: Any, app: str, policy: Path | None = None) -> Guard:
    guard = getattr(wrapper, "guard", None)
    if not isinstance(guard, Guard):
        raise ConfigError(f"{app} must return a guarded memory, not {type(wrapper).__name__}.")
    if policy and replace(guard.policy, on_verdict=None) != read_policy(policy):
        raise ConfigError(f"{app} sets a policy of its own. Have it load {policy}, or set none.")
    return guard
