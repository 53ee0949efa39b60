"""Opens and migrates the ledger's database, and serialises the work on each user."""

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

import platformdirs
import sqlalchemy
from filelock import FileLock, Timeout
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlmodel import Session

from .._errors import ConfigError, LedgerError

HEAD = "0001"
VERSION_TABLE = "guard_schema"
MIGRATIONS = Path(__file__).with_name("migrations")

_LOCKS = 256
_BUSY_SECONDS = 30
# Alembic keeps its context in module globals.
_migrating = threading.Lock()


def default_path() -> Path:
    home = os.environ.get("PROVENANCE_GUARD_HOME")
    return (
        Path(home).expanduser() if home else platformdirs.user_data_path("provenance-guard")
    ) / "ledger.db"


def ledger_path(ledger: str | os.PathLike[str] | None) -> Path | None:
    """The file that a URL or path names, or None for a temporary ledger."""
    if ledger is None:
        return default_path().absolute()
    if "://" not in str(ledger):
        return Path(ledger).expanduser().absolute()
    try:
        url = sqlalchemy.make_url(str(ledger))
    except (ArgumentError, ValueError):
        raise ConfigError("The ledger URL is malformed. Write it like sqlite:///guard.db.") from None
    if url.get_backend_name() != "sqlite":
        raise ConfigError(f"A {url.get_backend_name()} ledger is not supported. Use sqlite:///guard.db.")
    return Path(url.database).expanduser().absolute() if url.database not in (None, "", ":memory:") else None


class Database:
    def __init__(self, path: Path | None) -> None:
        if path is None:
            path = Path(tempfile.mkdtemp(prefix="provenance-guard-"), "ledger.db")
            weakref.finalize(self, shutil.rmtree, path.parent, ignore_errors=True)
        self.path = path
        self._lock_folder = path.with_name(f"{path.name}.locks")
        self._locks = [(threading.RLock(), FileLock(self._lock_folder / str(n))) for n in range(_LOCKS)]
        self._engine = sqlalchemy.create_engine(
            sqlalchemy.URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _BUSY_SECONDS},
            max_overflow=-1,
            hide_parameters=True,
        )
        sqlalchemy.event.listen(self._engine, "connect", _configure)
        try:
            self._lock_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
        except OSError as error:
            raise LedgerError(f"Cannot create the ledger {path}: {error.strerror}.") from error
        with self._clear_errors(), _migrating, FileLock(self._lock_folder / "schema"):
            self._migrate()

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Commits at the end. Commit before slow work too: a write holds the whole file until then."""
        with self._clear_errors(), Session(self._engine, expire_on_commit=False) as session:
            yield session
            session.commit()

    @contextmanager
    def locked(self, store: str, owner: str, *, wait: bool = True) -> Iterator[bool]:
        """Excludes other threads and processes from one user's records. Yields whether it got the lock."""
        in_process, on_disk = self._locks[zlib.crc32(f"{store}\n{owner}".encode()) % _LOCKS]
        if not in_process.acquire(blocking=wait):
            yield False
            return
        try:
            try:
                held = on_disk.acquire(blocking=wait, poll_interval=0.01)
            except Timeout:
                yield False
            else:
                with held:
                    yield True
        finally:
            in_process.release()

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        with self._engine.connect() as connection:
            version = None
            if sqlalchemy.inspect(connection).has_table(VERSION_TABLE):
                version = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
            if version == HEAD:
                return
            if version and version > HEAD:
                raise LedgerError(
                    f"The ledger {self.path} is from a newer release. Upgrade provenance-guard."
                )
            from alembic import command, config

            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # The driver would run each CREATE on its own, and a crash would leave half a schema.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(settings, HEAD)
            connection.commit()

    @contextmanager
    def _clear_errors(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise LedgerError(f"Cannot use the ledger {self.path}: {error.orig}.") from error


def _configure(connection: Any, _: object) -> None:
    connection.execute("PRAGMA secure_delete=ON")
