"""What the sync and async wrappers share."""

from collections.abc import Collection
from typing import Any, Self

import mem0

from provenance_guard import ConfigError, Guard, InputError

from ._views import Views, require_supported_mem0
from ._writes import Writes

Tags = str | Collection[str] | None

_RECALLABLE = ("stated", "inferred", "generated", "trusted", "unjudged")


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
        self.name: str = name or memory.collection_name
        self._views = Views(memory)
        self._writes = Writes(self._views, self.guard, self.name)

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


def with_tags(filters: dict[str, Any] | None, provenance: Tags) -> dict[str, Any] | None:
    if provenance is None:
        return filters
    tags = [str(tag) for tag in ([provenance] if isinstance(provenance, str) else provenance)]
    if not tags or not set(tags) <= set(_RECALLABLE):
        raise InputError(f"provenance must be one or more of {', '.join(_RECALLABLE)}.")
    return {**(filters or {}), "provenance_tag": tags[0] if len(tags) == 1 else {"in": tags}}
