"""Opens and migrates the ledger's database, whichever kind it is."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Literal, Protocol

import platformdirs
import sqlalchemy
from sqlalchemy import URL, Connection, Engine
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlmodel import Session

from .._base.errors import ConfigError, LedgerError
from .._base.scope import Scope
from .book import Book
from .catalog import Catalog
from .census import Census
from .pages import Pages
from .search import VectorCache
from .stores import Stores
from .usage import Spending

HEAD = "0004"
VERSION_TABLE = "guard_schema"
MIGRATIONS = Path(__file__).with_name("migrations")

LockKind = Literal["work", "item", "intake"]
"""A user's locks, in the order in which they are taken. Only `work` is held while a judge runs."""

# Alembic keeps its context in module globals.
_migrating = threading.Lock()


class Dialect(Protocol):
    engine: Engine

    def locked(self, kind: LockKind, key: str, wait: bool) -> AbstractContextManager[bool]: ...

    def check_locks(self) -> None:
        """Raises if this thread has lost its locks."""
        ...

    def migrating(self, connection: Connection) -> AbstractContextManager[None]:
        """Keeps other processes out, and makes the migration one transaction."""
        ...

    def compact(self) -> None:
        """Removes what deleted rows have left in the database's files, where the guard can."""
        ...


def data_folder() -> Path:
    """Where the guard keeps its state by default."""
    return Path(os.environ.get("PROVENANCE_GUARD_HOME") or platformdirs.user_data_path("provenance-guard"))


def ledger_url(ledger: str | os.PathLike[str] | None) -> URL:
    """A SQLite URL has an absolute path, or none for a temporary ledger."""
    if ledger is None:
        ledger = data_folder() / "ledger.db"
    if "://" not in str(ledger):
        return URL.create("sqlite", database=str(Path(ledger).expanduser().absolute()))
    try:
        url = sqlalchemy.make_url(str(ledger))
    except (ArgumentError, ValueError):
        raise ConfigError("The ledger URL is malformed. Write it like sqlite:///guard.db.") from None
    kind = url.get_backend_name()
    if kind in ("postgresql", "postgres"):
        if "@" in (url.host or ""):
            raise ConfigError("The ledger URL is malformed. Write an @ in its password as %40.")
        return url.set(drivername="postgresql+psycopg")
    if kind != "sqlite":
        raise ConfigError(f"A {kind} ledger is not supported. Use sqlite:///guard.db or postgresql://...")
    return (
        URL.create("sqlite")
        if url.database in (None, "", ":memory:")
        else ledger_url(Path(str(url.database)))
    )


class Ledger:
    def __init__(self, url: URL) -> None:
        from . import postgres, sqlite

        self.vectors = VectorCache()
        self.url, self.is_postgres = url, url.get_backend_name() == "postgresql"
        self._dialect: Dialect = postgres.Postgres(url) if self.is_postgres else sqlite.SQLite(url)
        place = self._dialect.engine.url
        self.name = (
            f"{place.host or ''}:{place.port or 5432}/{place.database}"
            if self.is_postgres
            else place.database
        )
        sqlalchemy.event.listen(self._dialect.engine, "handle_error", _mark_as_ours)
        with self._clear_errors():
            self._migrate()

    @contextmanager
    def book(self, person: Scope, horizon: int | None = None) -> Iterator[Book]:
        """Each of these six commits at the end."""
        with self._session() as session:
            yield Book(session, person, horizon, self.vectors)

    @contextmanager
    def catalog(self) -> Iterator[Catalog]:
        with self._session() as session:
            yield Catalog(session)

    @contextmanager
    def census(self) -> Iterator[Census]:
        with self._session() as session:
            yield Census(session)

    @contextmanager
    def pages(self) -> Iterator[Pages]:
        with self._session() as session:
            yield Pages(session)

    @contextmanager
    def stores(self) -> Iterator[Stores]:
        with self.locked(Scope(agent_id="stores"), "intake"), self._session() as session:
            yield Stores(session)

    @contextmanager
    def spending(self) -> Iterator[Spending]:
        with self._session() as session:
            yield Spending(session)

    @contextmanager
    def locked(self, person: Scope, kind: LockKind = "work", *, wait: bool = True) -> Iterator[bool]:
        """Excludes other threads and processes, and is re-entrant. Yields whether it got the lock."""
        with self._clear_errors(), self._dialect.locked(kind, person.key, wait) as got:
            yield got

    def check_locks(self) -> None:
        self._dialect.check_locks()

    def compact(self) -> None:
        with self._clear_errors():
            self._dialect.compact()

    def close(self) -> None:
        self._dialect.engine.dispose()

    @contextmanager
    def _session(self) -> Iterator[Session]:
        with self._clear_errors(), _CheckedSession(self._dialect) as session:
            yield session
            session.commit()

    def _migrate(self) -> None:
        with self._dialect.engine.connect() as connection:
            if self._is_current(connection):
                return
            from alembic import command, config

            connection.rollback()
            with _migrating, self._dialect.migrating(connection):
                settings = config.Config(attributes={"connection": connection})
                settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
                command.upgrade(settings, HEAD)
                connection.commit()

    def _is_current(self, connection: Connection) -> bool:
        if not sqlalchemy.inspect(connection).has_table(VERSION_TABLE):
            return False
        version = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
        if version and version > HEAD:
            raise LedgerError(f"The ledger {self.name} is from a newer release. Upgrade provenance-guard.")
        return bool(version == HEAD)

    @contextmanager
    def _clear_errors(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            if not getattr(error, "of_the_ledger", False):
                raise
            # Later lines may quote a row. The original is left out of the chain for the same reason.
            cause = str(error.orig).partition("\n")[0].rstrip(".")
            raise LedgerError(f"Cannot use the ledger {self.name}: {cause}.") from None


def _mark_as_ours(context: ExceptionContext) -> None:
    """A wrapped store may use SQLAlchemy too, and its errors stay as they are."""
    if context.sqlalchemy_exception:
        vars(context.sqlalchemy_exception)["of_the_ledger"] = True


class _CheckedSession(Session):
    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect.engine, expire_on_commit=False)
        self._check_locks = dialect.check_locks

    def commit(self) -> None:
        if self.in_transaction():
            self._check_locks()
        super().commit()
