"""A ledger in PostgreSQL, with advisory locks."""

import hashlib
import importlib.util
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy
from sqlalchemy import URL, Connection
from sqlalchemy.exc import SQLAlchemyError

from .._base.errors import ConfigError, LedgerError

_LOCK_HOLDERS = 12
"""Threads of a process that may work at once, and that may take writes in. Each needs a few connections."""


class Postgres:
    def __init__(self, url: URL) -> None:
        if importlib.util.find_spec("psycopg") is None:
            raise ConfigError("A PostgreSQL ledger needs its driver. Install the [postgres] extra.")
        self.engine = sqlalchemy.create_engine(
            url,
            connect_args={} if "connect_timeout" in url.query else {"connect_timeout": 10},
            pool_pre_ping=True,
            pool_size=10,
            max_overflow=-1,
            hide_parameters=True,
        )
        # Apart, so that threads waiting on a judge cannot keep a write from being taken in.
        self._workers, self._writers = (threading.Semaphore(_LOCK_HOLDERS) for _ in range(2))
        self._thread = threading.local()
        if hasattr(os, "register_at_fork"):
            # A forked web worker that shared its parent's connections would share its locks too.
            os.register_at_fork(after_in_child=lambda: self.engine.dispose(close=False))

    @contextmanager
    def locked(self, kind: str, key: str, wait: bool) -> Iterator[bool]:
        number = lock_number(f"{kind}\n{key}")
        with self._lock_connection(self._workers if kind == "work" else self._writers) as connection:
            take = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
            if connection.exec_driver_sql(f"SELECT {take}({number})").scalar() is False:
                yield False
                return
            try:
                yield True
            finally:
                # If the connection is gone, so is the lock.
                with suppress(SQLAlchemyError):
                    connection.exec_driver_sql(f"SELECT pg_advisory_unlock({number})")

    def check_locks(self) -> None:
        """A restart of the server frees every lock, and another worker may have taken this one."""
        if connection := getattr(self._thread, "connection", None):
            try:
                connection.exec_driver_sql("SELECT 1")
            except SQLAlchemyError:
                raise LedgerError(
                    "The connection to the ledger was lost. Recovery finishes the work."
                ) from None

    @contextmanager
    def migrating(self, connection: Connection) -> Iterator[None]:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({lock_number('schema')})")
        yield

    def compact(self) -> None:
        """Dead rows, the write-ahead log and backups are the server's to expire."""

    @contextmanager
    def _lock_connection(self, places: threading.Semaphore) -> Iterator[Connection]:
        """One for all of a thread's locks, apart from its transactions, which come and go."""
        if connection := getattr(self._thread, "connection", None):
            yield connection
            return
        with (
            places,
            self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection,
        ):
            self._thread.connection = connection
            try:
                yield connection
            except (KeyboardInterrupt, SystemExit):
                connection.invalidate()  # it may have come between taking a lock and noting so
                raise
            finally:
                self._thread.connection = None


def create_schema(conninfo: str, name: str, script: str) -> None:
    """Runs the script in a schema of that name, unless that has tables already."""
    import psycopg

    try:
        with psycopg.connect(conninfo) as connection:
            connection.execute(f"SELECT pg_advisory_xact_lock({lock_number(name)})")
            if not connection.execute("SELECT 1 FROM pg_tables WHERE schemaname = %s", [name]).fetchone():
                connection.execute(f"CREATE SCHEMA IF NOT EXISTS {name}; SET LOCAL search_path = {name}")
                connection.execute(script.encode())
    except psycopg.Error as error:
        raise LedgerError(f"Cannot create the schema {name}: {str(error).splitlines()[0]}") from None


def lock_number(name: str) -> int:
    digest = hashlib.sha256(f"provenance-guard\n{name}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:8]) >> 1
