"""Pure changes to a value: leaving held fields out, and putting one field in or taking it out."""

from collections.abc import Collection, Mapping
from typing import Any

from ._fields import Field, Path, canonical

_ABSENT: Any = object()


def without_held(
    new: Mapping[str, Any], old: Mapping[str, Any] | None, held: Collection[Field], landed: Collection[Field]
) -> dict[str, Any]:
    """`new`, with what `old` had in place of each held change."""
    touched, alive = _with_parents(held), _with_parents(landed)
    held_items = {field.place for field in held if field.listed}

    def merge(node: Any, before: Any, path: Path) -> Any:
        if path not in touched:
            return node
        if isinstance(node, list | tuple):
            kept = [i for i in node if Field(path[:-1], {path[-1]: i}, listed=True).place not in held_items]
            return _with_dropped(kept, before) if isinstance(before, list | tuple) else kept or before
        if path and (path not in alive or not isinstance(node, Mapping)):
            return before
        earlier = before if isinstance(before, Mapping) else {}
        merged = {key: merge(child, earlier.get(key, _ABSENT), (*path, key)) for key, child in node.items()}
        return {key: child for key, child in merged.items() if child is not _ABSENT}

    return dict(merge(new, old, ()))


def _with_dropped(kept: list[Any], before: Any) -> list[Any]:
    """An item that left the list along with a held one may be its older form, so it stays."""
    present = set(map(canonical, kept))
    for place, item in enumerate(before):
        if canonical(item) not in present:
            kept.insert(place, item)
    return kept


def _with_parents(fields: Collection[Field]) -> set[Path]:
    return {slot[:end] for field in fields for slot in field.slots for end in range(len(slot) + 1)}


def with_field(value: Mapping[str, Any], field: Field) -> dict[str, Any]:
    result, node = _copy_down_to(value, field.parent)
    for key, child in field.entries.items():
        items = node.get(key) if isinstance(node.get(key), list | tuple) else None
        node[key] = [*(items or []), child] if field.listed else child
    return result


def without_field(value: Mapping[str, Any], field: Field) -> dict[str, Any]:
    result, node = _copy_down_to(value, field.parent)
    for key, child in field.entries.items():
        if field.listed:
            node[key] = [item for item in node[key] if canonical(item) != canonical(child)]
        else:
            del node[key]
    return result


def _copy_down_to(value: Mapping[str, Any], path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """A copy of the value, and its dict at `path`. A store in memory hands out the value that it holds."""
    result = node = dict(value)
    for key in path:
        node[key] = dict(node[key]) if isinstance(node.get(key), Mapping) else {}
        node = node[key]
    return result, node
