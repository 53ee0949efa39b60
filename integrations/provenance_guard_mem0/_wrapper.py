"""What the sync and async wrappers share."""

from collections.abc import Callable, Collection
from typing import Any, Self

import mem0

from provenance_guard import ConfigError, Guard
from provenance_guard.stores import read_tags

from ._views import Views, call, require_supported_mem0
from ._writes import Writes

Tags = str | Collection[str] | None


class Wrapper:
    _wraps: str

    def __init__(self, memory: Any, guard: Guard | None = None, *, name: str | None = None) -> None:
        """`name` tells this store from others in the same ledger. By default it is Mem0's collection name."""
        require_supported_mem0()
        if not isinstance(memory, getattr(mem0, self._wraps)):
            raise ConfigError(
                f"{type(self).__name__} wraps a mem0.{self._wraps}, not {type(memory).__name__}."
            )
        self.guard = guard or Guard()
        self._views = Views(memory)
        self._writes = Writes(self._views, self.guard, name)
        self.name = self._writes.gate.name

    @classmethod
    def from_config(
        cls, config_dict: dict[str, Any], guard: Guard | None = None, *, name: str | None = None
    ) -> Self:
        return cls(getattr(mem0, cls._wraps).from_config(config_dict), guard, name=name)

    def close(self) -> None:
        self.guard.close()
        self._views.memory.close()

    def __getattr__(self, name: str) -> Any:
        # Mem0's private methods write to the store unjudged.
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._views.memory, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """Setting `llm` or another of Mem0's attributes sets it on Mem0, as it would unguarded."""
        if "_writes" in vars(self) and not name.startswith("_") and name in vars(self._views.memory):
            setattr(self._views.memory, name, value)
        else:
            super().__setattr__(name, value)


def tagged(
    read: Callable[..., Any],
    provenance: str | Collection[str],
    *args: Any,
    ask_store: bool = True,
    **kwargs: Any,
) -> Any:
    """A read's results with these tags. Not all vector stores can filter by metadata, and fewer by a list."""
    tags = read_tags(provenance)
    if ask_store and len(tags) == 1:
        kwargs["filters"] = {**(kwargs["filters"] or {}), "provenance_tag": tags[0]}
    wanted = kwargs["top_k"]
    while True:
        reply = call(read, *args, **kwargs)
        found = [m for m in reply["results"] if (m.get("metadata") or {}).get("provenance_tag") in tags]
        if len(found) >= wanted or len(reply["results"]) < kwargs["top_k"]:
            return {**reply, "results": found[:wanted]}
        kwargs["top_k"] *= 4
