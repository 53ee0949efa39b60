"""Notices the chat models that run inside an evidence block, since those write its memories."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from provenance_guard.stores import Gate


class _Watcher(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    def on_chat_model_start(self, *_: Any, metadata: dict[str, Any] | None = None, **__: Any) -> None:
        if isinstance(model := (metadata or {}).get("ls_model_name"), str):
            self._gate.check_author(model)


_watcher: ContextVar[_Watcher | None] = ContextVar("provenance_guard_authors", default=None)
register_configure_hook(_watcher, inheritable=True)


@contextmanager
def watching_authors(gate: Gate) -> Iterator[None]:
    token = _watcher.set(_Watcher(gate))
    try:
        yield
    finally:
        _watcher.reset(token)
