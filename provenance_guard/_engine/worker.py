"""Background work on many machines, on Procrastinate.

The ledger's job table is the outbox: it commits with the write that it belongs to. Workers hand its users to
Procrastinate, which gives each to one worker at a time and notices workers that have died.
"""

import asyncio
import logging
import signal
import time
from contextlib import suppress

import procrastinate
import psycopg
from procrastinate.exceptions import AlreadyEnqueued, ProcrastinateException
from procrastinate.jobs import Status

from .._base.errors import LedgerError
from .._base.scope import Scope
from .._ledger.postgres import create_schema, lock_number
from .background import Due
from .work import Engine

logger = logging.getLogger("provenance_guard")

_SCHEMA = "guard_queue"
_POLL_SECONDS = 0.5
_STUCK_SECONDS = 600


async def _use_schema(connection: psycopg.AsyncConnection) -> None:
    """Not a startup option, which PgBouncer refuses."""
    await connection.execute(f"SET search_path = {_SCHEMA}")
    await connection.commit()


class Worker:
    def __init__(self, engine: Engine, due: Due, threads: int, takeover: float) -> None:
        self._due, self._stores, self._threads, self._takeover = due, list(engine.backends), threads, takeover
        self._conninfo = engine.ledger.url.set(drivername="postgresql").render_as_string(hide_password=False)
        self._running_since: dict[int, float] = {}

    async def run(self) -> None:
        """Until SIGINT or SIGTERM, and through restarts of the database."""
        # In a schema of its own, apart from any Procrastinate that the host app has.
        create_schema(self._conninfo, _SCHEMA, procrastinate.schema.SchemaManager.get_schema())
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        while not stop.is_set():
            try:
                await self._work_until(stop)
            except (ProcrastinateException, psycopg.Error, LedgerError) as error:
                logger.warning("The database failed with %s. Reconnecting.", type(error).__name__)
                await asyncio.sleep(1)

    async def _work_until(self, stop: asyncio.Event) -> None:
        connector = procrastinate.PsycopgConnector(
            conninfo=self._conninfo, configure=_use_schema, min_size=1, timeout=5
        )
        app = procrastinate.App(connector=connector)
        app.task(name="serve")(self._serve)
        async with app.open_async():
            worker = asyncio.create_task(
                app.run_worker_async(
                    queues=self._stores,
                    concurrency=self._threads,
                    delete_jobs="always",
                    install_signal_handlers=False,
                    update_heartbeat_interval=self._takeover / 4,
                    stalled_worker_timeout=self._takeover,
                    fetch_job_polling_interval=_POLL_SECONDS,
                )
            )
            try:
                while not (stop.is_set() or worker.done()):
                    await self._dispatch(app)
                    await asyncio.sleep(_POLL_SECONDS)
            finally:
                worker.cancel()  # it finishes the jobs in hand
                with suppress(asyncio.CancelledError):
                    await worker

    async def _dispatch(self, app: procrastinate.App) -> None:
        manager = app.job_manager
        known = [job for store in self._stores for job in await manager.list_jobs_async(queue=store)]
        # A live worker's job is stuck if the worker lost its connection just as it finished.
        self._running_since = {
            job.id: self._running_since.get(job.id, time.monotonic())
            for job in known
            if job.id and job.status == "doing"
        }
        stuck = {id for id, since in self._running_since.items() if time.monotonic() - since > _STUCK_SECONDS}
        dead = {job.id for job in await manager.get_stalled_jobs(seconds_since_heartbeat=self._takeover)}
        for id in stuck | dead:
            # The work is still in the ledger, so it is handed out again below. Another worker may be quicker.
            with suppress(ProcrastinateException):
                await manager.finish_job_by_id_async(id or 0, Status.FAILED, delete_job=True)
        handed_out = {job.lock for job in known if job.id not in stuck | dead}
        for person in await asyncio.to_thread(self._due.people):
            store, lock = person.application, str(lock_number(person.key))
            if lock not in handed_out:
                with suppress(AlreadyEnqueued):
                    job = app.configure_task("serve", queue=store, lock=lock, queueing_lock=lock)
                    await job.defer_async(store=store, owner=person.owner)

    async def _serve(self, store: str, owner: str) -> None:
        try:
            await asyncio.to_thread(self._due.serve, Scope.of(store, owner))
        except Exception as error:
            logger.warning("Work for a user failed with %s, and will be tried again.", type(error).__name__)
