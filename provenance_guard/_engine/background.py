"""Judging off the reply path, in threads of this process."""

import atexit
import logging
import os
import threading
import time
import weakref
from dataclasses import dataclass

from .._base.errors import ConfigError
from .._base.scope import Scope
from .._base.telemetry import set_backlog
from .jobs import drain
from .sync import sync
from .work import Engine

logger = logging.getLogger("provenance_guard")

_POLL_SECONDS = 1.0
_SWEEP_SECONDS = 60.0


@dataclass(frozen=True, kw_only=True)
class Background:
    """Writes return once they are in the ledger, and are judged afterwards."""

    threads: int = 2
    """Users judged at once in this process. With 0, `provenance-guard worker` does it all."""
    max_backlog: int = 10_000
    """Unfinished writes a store. One more raises `BacklogError`."""

    def __post_init__(self) -> None:
        if self.threads < 0 or self.max_backlog < 1:
            raise ConfigError("threads must be 0 or more, and max_backlog 1 or more.")


class Due:
    """Finds the people who have work to be done, and does it."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._next_sweep = engine, 0.0

    def people(self) -> list[Scope]:
        """What a store has failed on is tried only once a minute."""
        sweep, due = time.monotonic() >= self._next_sweep, []
        with self._engine.ledger.catalog() as catalog:
            for store in list(self._engine.backends):
                set_backlog(store, catalog.backlog(store))
                queued, erased = catalog.queued(store, None if sweep else 1), catalog.erased(store)
                # An erasure that the store fails on holds up that person's changes, so they are failing too.
                behind = (
                    [*queued, *erased] if sweep else [person for person in queued if person not in erased]
                )
                due += [*catalog.with_a_job_due(store), *behind]
        if sweep:
            self._next_sweep = time.monotonic() + _SWEEP_SECONDS
        return list(dict.fromkeys(due))

    def serve(self, person: Scope) -> None:
        drain(self._engine, person, patient=True, most=50)
        with self._engine.work(person) as work:
            sync(work, persist=True)


class Runner:
    def __init__(self, due: Due, threads: int) -> None:
        self._due, self._count = due, threads
        self._threads: list[threading.Thread] = []
        self._changed = threading.Condition()
        self._todo: list[Scope] = []
        self._busy: set[Scope] = set()
        self._stopping = False

    def wake(self) -> None:
        """Also starts the threads again, after `stop` or a fork."""
        if not any(thread.is_alive() for thread in self._threads):
            self.start()
        # Whoever holds the lock is looking for work, or will be: a write must not wait for that.
        if self._changed.acquire(timeout=0.001):
            self._changed.notify()
            self._changed.release()

    def stop(self) -> None:
        """Waits for the work in hand. The rest stays in the ledger."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()
        atexit.unregister(self.stop)
        _running.discard(self)

    def start(self) -> None:
        with self._changed:
            if not any(thread.is_alive() for thread in self._threads):
                self._stopping, self._busy = False, set()
                self._threads = [
                    threading.Thread(target=self._loop, name="provenance-guard", daemon=True)
                    for _ in range(self._count)
                ]
                for thread in self._threads:
                    thread.start()
                atexit.register(self.stop)
                _running.add(self)

    def _loop(self) -> None:
        # The first look waits, since the wrapper that attached the store may still be setting itself up.
        idle = True
        while user := self._next(wait_first=idle):
            try:
                self._due.serve(user)
                idle = False
            except Exception as error:
                logger.warning(
                    "Background work failed with %s, and will be tried again.", type(error).__name__
                )
                idle = True
            finally:
                with self._changed:
                    self._busy.discard(user)

    def _next(self, *, wait_first: bool) -> Scope | None:
        with self._changed:
            if wait_first and not self._stopping:
                self._changed.wait(_POLL_SECONDS)
            while not self._stopping:
                try:
                    self._todo = self._todo or [user for user in self._due.people() if user not in self._busy]
                except Exception as error:
                    logger.warning(
                        "The ledger failed with %s, and will be tried again.", type(error).__name__
                    )
                if self._todo:
                    self._busy.add(user := self._todo.pop(0))
                    self._changed.notify(len(self._todo))
                    return user
                self._changed.wait(_POLL_SECONDS)
            return None


def _pause_for_fork() -> None:
    """A child would inherit every lock that a thread holds, and no thread to release it."""
    for runner in list(_running):
        if threading.current_thread() not in runner._threads:
            runner.stop()
            _paused.append(runner)


def _resume() -> None:
    while _paused:
        _paused.pop().start()


_running, _paused = weakref.WeakSet[Runner](), list[Runner]()
if hasattr(os, "register_at_fork"):
    # The child's threads start with its first write.
    os.register_at_fork(before=_pause_for_fork, after_in_parent=_resume, after_in_child=_paused.clear)
