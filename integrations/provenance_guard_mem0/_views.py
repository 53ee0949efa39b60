"""Shallow copies of the user's Mem0 object, each changed for one call. The original is never patched."""

import asyncio
import copy
import inspect
import logging
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from typing import Any

from provenance_guard import ConfigError

logger = logging.getLogger("provenance_guard")

_SUPPORTED = (2, 2, 1), (3, 0, 0)


def require_supported_mem0() -> None:
    version = metadata.version("mem0ai")
    if not _SUPPORTED[0] <= tuple(map(int, [*re.findall(r"\d+", version), 0, 0][:3])) < _SUPPORTED[1]:
        raise ConfigError(f"mem0ai {version} is not supported. Run: pip install 'mem0ai>=2.2.1,<3'")


class Proxy:
    """An object with some of its attributes replaced."""

    def __init__(self, inner: Any, **replaced: Any) -> None:
        self._inner = inner
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


class _Serialised:
    def __init__(self, inner: Any, lock: threading.RLock) -> None:
        self._inner, self._lock = inner, lock

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._inner, name)
        if not inspect.ismethod(attribute):
            return attribute

        def locked(*args: Any, **kwargs: Any) -> Any:
            with self._lock:
                return attribute(*args, **kwargs)

        return locked


class Views:
    def __init__(self, memory: Any) -> None:
        self.memory = memory
        self.lock = threading.RLock()

    def __call__(self, **replaced: Any) -> Any:
        """A copy with some parts replaced. Never `close` or `reset` one."""
        with self.lock:
            try:
                # Made on first use: were that on a copy, the original would never clean its entity links.
                entities = self.memory.entity_store
            except Exception as error:
                logger.debug("Mem0 has no entity store: %s", type(error).__name__)
                entities = None
        view = copy.copy(self.memory)
        # Embedded Qdrant corrupts itself when threads overlap. Both collections share one client.
        if getattr(view.vector_store, "is_local", False):
            view.vector_store = _Serialised(view.vector_store, self.lock)
            view._entity_store = entities and _Serialised(entities, self.lock)
        vars(view).update(replaced)
        return view


def call(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls a method of `Memory` or `AsyncMemory` and waits for it.

    `AsyncMemory` does all its work in threads and is tied to no event loop, so a private loop serves.
    """
    result = method(*args, **kwargs)
    if not inspect.iscoroutine(result):
        return result
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, result).result()
