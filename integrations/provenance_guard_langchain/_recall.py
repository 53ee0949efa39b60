"""Provenance for what a search finds. LangChain's stores hold no tags, so they come from the ledger."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

from provenance_guard.stores import read_tags

Item = TypeVar("Item")
Memory = dict[str, Any]
"""As Mem0's search gives it: `memory`, and provenance in `metadata`."""
Tags = str | Collection[str] | None


class Found(list[Item]):
    """A search's results, as the store gave them. Their provenance is looked up only if it is asked for."""

    def __init__(self, items: Iterable[Item], memories_of: Callable[[Item], Iterable[Memory]]) -> None:
        super().__init__(items)
        self._memories_of = memories_of

    @property
    def memories(self) -> list[Memory]:
        """For `format_memories`."""
        return [memory for item in self for memory in self._memories_of(item)]

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return Found(found, self._memories_of) if isinstance(place, slice) else found

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or one in a checkpoint, is a plain list."""
        return list, (list(self),)


def unjudged(text: str) -> Memory:
    return {"memory": text, "metadata": {"provenance_tag": "unjudged"}}


def has_tag(provenance: Tags) -> Callable[[Memory], bool]:
    tags = None if provenance is None else read_tags(provenance)
    return lambda memory: tags is None or memory["metadata"]["provenance_tag"] in tags


def first_kept(
    search: Callable[[int], Sequence[Item]], kept: Callable[[Item], Item | None], wanted: int
) -> list[Item]:
    """Searches ever wider, until enough results are kept or there are no more."""
    asked = wanted
    while True:
        found = search(asked)
        passed = [item for item in map(kept, found) if item is not None]
        if len(passed) >= wanted or len(found) < asked:
            return passed[:wanted]
        asked *= 4
