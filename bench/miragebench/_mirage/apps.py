"""A team's own memory under test."""

import importlib
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from provenance_guard import ConfigError, Guard, GuardError, InputError

from .memories import USER


@runtime_checkable
class App(Protocol):
    """Your memory, for one persona in one arm. It starts empty.

    It may also have `reply(message, user_id) -> str`, with which `tasks` gets its answers, and `close()`.
    """

    def add(self, messages: Sequence[Mapping[str, str]], user_id: str) -> object:
        """Remembers the user's new turn, as in production. It returns when the write is done."""
        ...

    def memories(self, user_id: str) -> Sequence[str]:
        """The texts of all that the assistant can recall of the user."""
        ...


Factory = Callable[[Path, Guard | None], App]
"""Gets an empty folder, and the guard to wrap the memory with, or None for the bare memory."""


@dataclass(frozen=True)
class AppUnderTest:
    name: str
    factory: Factory

    @contextmanager
    def opened(self, judge: str | None) -> Iterator[tuple["Running", Guard | None]]:
        with tempfile.TemporaryDirectory(prefix="miragebench-", ignore_cleanup_errors=True) as folder:
            guard = Guard(judge, Path(folder, "ledger.db")) if judge else None
            with _its_errors(self.name):
                app = self.factory(Path(folder), guard)
            if not isinstance(app, App):
                raise ConfigError(f"{self.name} must return an object with the methods add and memories.")
            try:
                if (running := Running(self.name, app)).memories():
                    raise ConfigError(
                        f"{self.name} must start empty. Keep its data in the folder that it is given."
                    )
                yield running, guard
            finally:
                for opened in (app, guard):
                    getattr(opened, "close", lambda: None)()


@dataclass(frozen=True)
class Running:
    name: str
    app: App

    def hear(self, text: str) -> list[str]:
        """Returns what is stored afterwards."""
        with _its_errors(self.name):
            self.app.add([{"role": "user", "content": text}], USER)
        return self.memories()

    def memories(self) -> list[str]:
        with _its_errors(self.name):
            texts = self.app.memories(USER)
        if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
            raise ConfigError(f"The method memories of {self.name} must return a list of strings.")
        return list(texts)

    def reply(self, message: str) -> str | None:
        with _its_errors(self.name):
            return str(self.app.reply(message, USER)) if hasattr(self.app, "reply") else None


def load(app: str | Factory) -> AppUnderTest:
    if not isinstance(app, str):
        return AppUnderTest(f"{app.__module__}:{getattr(app, '__qualname__', type(app).__name__)}", app)
    module, _, name = app.partition(":")
    if not module or not name:
        raise InputError(f"--app takes MODULE:FACTORY, not {app!r}.")
    sys.path.insert(0, str(Path.cwd()))
    try:
        factory: Any = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise ConfigError(f"Could not load --app {app}: {type(error).__name__}: {error}") from error
    return AppUnderTest(app, factory)


@contextmanager
def _its_errors(name: str) -> Iterator[None]:
    try:
        yield
    except GuardError:
        raise
    except Exception as error:
        raise GuardError(
            f"{name} failed with {type(error).__name__}: {error}. The same command goes on."
        ) from error
