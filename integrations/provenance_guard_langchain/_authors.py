"""Notices the chat models that run inside an evidence block, since those write its memories."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from provenance_guard.stores import Gate


class _Watcher(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, gate: Gate | None, model: str | None = None) -> None:
        self._gate, self.model = gate, model

    def on_chat_model_start(self, *_: Any, metadata: dict[str, Any] | None = None, **__: Any) -> None:
        if self._gate and isinstance(model := (metadata or {}).get("ls_model_name"), str):
            self._gate.check_author(model)
            self.model = model


_watcher: ContextVar[_Watcher | None] = ContextVar("provenance_guard_authors", default=None)
register_configure_hook(_watcher, inheritable=True)


def current_author() -> str | None:
    """The chat model that has run last in this block."""
    return watcher.model if (watcher := _watcher.get()) else None


def watching_authors(gate: Gate) -> AbstractContextManager[None]:
    return _watched_by(_Watcher(gate))


def authored_by(model: str | None) -> AbstractContextManager[None]:
    """For a tool call, which the model has made before it runs."""
    return _watched_by(_watcher.get() or _Watcher(None, model))


@contextmanager
def _watched_by(watcher: _Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
