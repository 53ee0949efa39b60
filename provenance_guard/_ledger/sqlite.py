"""A ledger in one file, with file locks beside it."""

import os
import shutil
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy
from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection

from .._base.errors import LedgerError

BUSY_SECONDS = 30.0

_STRIPES = 256


class SQLite:
    def __init__(self, url: URL) -> None:
        path = Path(url.database or Path(tempfile.mkdtemp(prefix="provenance-guard-"), "ledger.db"))
        if not url.database:
            maker = os.getpid()
            weakref.finalize(self, lambda: shutil.rmtree(path.parent, True) if os.getpid() == maker else None)
        self._folder = path.with_name(f"{path.name}.locks")
        self._locks: dict[str, tuple[threading.RLock, FileLock]] = {}
        self.engine = sqlalchemy.create_engine(
            url.set(database=str(path)),
            connect_args={"timeout": BUSY_SECONDS},
            max_overflow=-1,
            hide_parameters=True,
        )
        _open.add(self)
        sqlalchemy.event.listen(self.engine, "connect", _configure)
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
        except OSError as error:
            raise LedgerError(f"Cannot create the ledger {path}: {error.strerror}.") from error

    @contextmanager
    def locked(self, kind: str, key: str, wait: bool) -> Iterator[bool]:
        name = f"{kind}{zlib.crc32(key.encode()) % _STRIPES}"
        in_process, on_disk = self._locks.get(name) or self._locks.setdefault(
            name, (threading.RLock(), FileLock(self._folder / name))
        )
        if not in_process.acquire(blocking=wait):
            yield False
            return
        try:
            try:
                held = on_disk.acquire(blocking=wait, poll_interval=0.005)
            except Timeout:
                yield False
            except OSError as error:
                raise LedgerError(f"Cannot lock the ledger in {self._folder}: {error.strerror}.") from error
            else:
                with held:
                    yield True
        finally:
            in_process.release()

    def check_locks(self) -> None:
        """A file lock lasts as long as its process."""

    @contextmanager
    def migrating(self, connection: Connection) -> Iterator[None]:
        with FileLock(self._folder / "schema"):
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # The driver would run each CREATE on its own, and a crash would leave half a schema.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield

    def compact(self) -> None:
        with self.engine.connect() as connection:
            # secure_delete alone misses the copies that moving rows between pages leaves behind.
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise LedgerError(
                    "The rows are deleted, but a reader keeps the ledger's log open. Run it again."
                )


def _after_fork() -> None:
    """A forked web worker can use neither its parent's locks nor its connections."""
    for ledger in _open:
        ledger._locks = {}
        ledger.engine.dispose()


_open = weakref.WeakSet[SQLite]()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _configure(connection: Any, _: object) -> None:
    connection.execute("PRAGMA secure_delete=ON")
