"""`worker`: judges what other processes have put in the ledger."""

import asyncio
import importlib.util
import logging
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from .._base.errors import ConfigError, GuardError, InputError
from .._engine.background import Due, Runner
from .._guard import Guard, engine_of
from .._service import applications
from ..formats.terminal import JudgeName, note
from .opening import Ledger, PolicyFile, guard_of, load_app, open_guard


def worker(
    app: Annotated[str | None, typer.Option(metavar="MODULE:FACTORY", help="Returns your wrapper.")] = None,
    service: Annotated[
        bool, typer.Option("--service", help="Work for `serve --workers` in its place.")
    ] = False,
    threads: Annotated[int, typer.Option(min=1, max=10, help="Users served at once.")] = 2,
    takeover: Annotated[
        float, typer.Option(min=1, help="Seconds of silence after which a worker is dead.")
    ] = 30,
    policy: PolicyFile = None,
    judge: JudgeName = "local",
    ledger: Ledger = None,
) -> None:
    """Do background work until stopped. With a PostgreSQL ledger, run as many as you need, anywhere."""
    if bool(app) == service:
        raise InputError("Give --app MODULE:FACTORY, or --service with its --ledger and --judge.")
    guard = _app_guard(app, policy) if app else _service_guard(open_guard(ledger, None, judge, policy))
    guard.close()  # stops its own threads, if it has any
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
    engine = engine_of(guard)
    stores, due = list(engine.backends), Due(engine)
    if engine.ledger.is_postgres and importlib.util.find_spec("procrastinate") is None:
        raise ConfigError("Workers on PostgreSQL need Procrastinate. Install the [workers] extra.")
    note(f"Serving {', '.join(stores)} with {threads} threads.")
    if engine.ledger.is_postgres:
        from .._engine.worker import Worker

        # Its records name each job's user, and its tracebacks are of outages that the worker reports itself.
        for name in ("procrastinate", "psycopg.pool"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        asyncio.run(Worker(engine, due, threads, takeover).run())
        return
    runner, stop = Runner(due, threads), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    runner.start()
    stop.wait()
    runner.stop()


def _app_guard(app: str, policy: Path | None) -> Guard:
    wrapper = load_app(app, policy)
    if wrapper is None:
        raise GuardError("A worker needs a store that several processes can open, such as pgvector.")
    return guard_of(wrapper, app, policy)


def _service_guard(guard: Guard) -> Guard:
    if not applications.attach(guard, applications.served_before(guard)):
        raise InputError("No service has used this ledger. Start `serve --workers` first.")
    return guard
