"""Reads a stored value as claims: one for each text, number, boolean, list item or triple."""

import hashlib
import json
import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, time
from enum import Enum
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python

from provenance_guard import InputError

Path = tuple[str, ...]

MAX_DEPTH = 16
MAX_PARTS = 10_000

_BOOKKEEPING = frozenset({"id", "user_id", "thread_id", "created_at", "updated_at", "timestamp"})
_TEXT_KEYS = frozenset({"content", "text", "memory"})
_WRAPPERS = _TEXT_KEYS | {"data", "value", "fact", "facts", "note", "notes", "memories", "summary", "profile"}
_DENIALS = {"is": "is not", "has": "has no", "can": "cannot"}
_TRIPLE = ("subject", "predicate", "object")


@dataclass(frozen=True)
class Field:
    parent: Path
    entries: Mapping[str, Any]
    """One key and its value, or the three of a triple."""
    listed: bool
    """The value is an item of the list at that key."""

    @property
    def slots(self) -> list[Path]:
        return [(*self.parent, key) for key in self.entries]

    @property
    def value(self) -> Any:
        return next(iter(self.entries.values()))

    @property
    def place(self) -> Path:
        """Tells it from the value's other fields. List items go by content, since their order may change."""
        place = (*self.parent, "+".join(self.entries))
        return (
            (*place, hashlib.sha256(canonical(self.value).encode()).hexdigest()[:16])
            if self.listed
            else place
        )

    @property
    def is_main(self) -> bool:
        """The text of a note. The note's other fields are in the store only while it is."""
        text = isinstance(self.value, str) and set(self.slots[0]) <= _TEXT_KEYS and not self.listed
        return text or (len(self.entries) > 1 and set(self.parent) <= _TEXT_KEYS)

    def same_as(self, other: "Field | None") -> bool:
        return other is not None and canonical(self.entries) == canonical(other.entries)


class Reader:
    """`bookkeeping` holds keys, at any depth, and dotted paths that are not claims."""

    def __init__(self, bookkeeping: Collection[str]) -> None:
        self._bookkeeping = frozenset([bookkeeping] if isinstance(bookkeeping, str) else bookkeeping)

    def fields(self, value: Mapping[str, Any] | None) -> dict[Path, Field]:
        return {field.place: field for field in self._walk(value or {}, ())}

    def claim(self, field: Field) -> str:
        if len(field.entries) > 1:
            subject, predicate, target = field.entries.values()
            return f"{subject} {_words(predicate)} {target}"
        if isinstance(field.value, bool) and not field.listed:
            return _sentence(field.slots[0], field.value)
        text = self._text(field.value)
        label = " ".join(_words(key) for key in field.slots[0] if key not in _WRAPPERS)
        label = re.sub(r"^user\b ?", "", label)
        if not label:
            return text if isinstance(field.value, str | Mapping) else f"User's {field.slots[0][-1]}: {text}"
        return f"User's {label}{' include' * field.listed}: {text}"

    def reworded(self, field: Field, claim: str) -> Field:
        """The field that makes this claim, after a person has edited the one that `field` made."""
        if len(field.entries) > 1 or not isinstance(field.value, str | int | float):
            raise InputError(
                "Only a text, a number or a yes or no can be edited. Put the whole value instead."
            )
        if isinstance(field.value, bool) and not field.listed:
            both = {_sentence(field.slots[0], value): value for value in (True, False)}
            if claim not in both:
                raise InputError(f"An edit of this field must be {' or '.join(map(repr, both))}.")
            return Field(field.parent, {field.slots[0][-1]: both[claim]}, listed=False)
        label = self.claim(field).removesuffix(self._text(field.value))
        if not claim.startswith(label):
            raise InputError(f"An edit of this field must start with {label!r}.")
        text: Any = claim.removeprefix(label)
        if not isinstance(field.value, str):
            text = json.loads(text)
        return Field(field.parent, {field.slots[0][-1]: text}, field.listed)

    def _walk(self, node: Mapping[str, Any], path: Path) -> Iterator[Field]:
        keys = [key for key in node if not self._passes(node, path, key)]
        if all(key in keys and isinstance(node[key], str) and node[key].strip() for key in _TRIPLE):
            yield Field(path, {key: node[key] for key in _TRIPLE}, listed=False)
            keys = [key for key in keys if key not in _TRIPLE]
        for key in keys:
            child = node[key]
            if isinstance(child, Mapping):
                yield from self._walk(child, (*path, key))
            elif isinstance(child, list | tuple):
                yield from (Field(path, {key: item}, listed=True) for item in child if self._text(item))
            elif self._text(child):
                yield Field(path, {key: child}, listed=False)

    def _passes(self, node: Mapping[str, Any], path: Path, key: str) -> bool:
        # Only at the top: a pet's "kind" or an order's "id" is a claim.
        usual = not path and (key in _BOOKKEEPING or (key == "kind" and "content" in node))
        return usual or key in self._bookkeeping or ".".join((*path, key)) in self._bookkeeping

    def _text(self, value: Any) -> str:
        if isinstance(value, Mapping):
            parts = ((key, self._text(v)) for key, v in value.items() if key not in self._bookkeeping)
            return ", ".join(t if key in _WRAPPERS else f"{_words(key)} {t}" for key, t in parts if t)
        if isinstance(value, list | tuple):
            return ", ".join(filter(None, map(self._text, value)))
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "" if value is None else str(to_jsonable_python(value, fallback=str)).strip()


def canonical(value: Any) -> str:
    """Unlike ==, it tells 1 from True."""
    return json.dumps(value, sort_keys=True, default=lambda part: to_jsonable_python(part, fallback=str))


def require_json(value: object) -> None:
    if not isinstance(value, Mapping):
        raise InputError(f"A stored value must be a dict, not {type(value).__name__}.")
    todo: list[tuple[Path, object]] = [((), value)]
    for path, node in todo:
        where = ".".join(path)[:80] or "the top"
        if len(path) > MAX_DEPTH:
            raise InputError(f"The value is nested more than {MAX_DEPTH} levels deep, at {where}.")
        if isinstance(node, Mapping | list | tuple):
            if len(todo) + len(node) > MAX_PARTS:
                raise InputError(f"The value has more than {MAX_PARTS:,} parts. Split it over several keys.")
            if isinstance(node, Mapping) and not all(isinstance(key, str) for key in node):
                raise InputError(f"The value is not JSON: a key at {where} is not a string.")
            children = node.items() if isinstance(node, Mapping) else enumerate(node)
            todo.extend(((*path, str(key)), child) for key, child in children)
        elif isinstance(node, float) and not math.isfinite(node):
            raise InputError(f"The value is not JSON: {where} is {node}.")
        elif not isinstance(node, str | int | float | date | time | UUID | Enum | None):
            raise InputError(f"The value is not JSON: {where} is a {type(node).__name__}.")


def _sentence(slot: Path, holds: bool) -> str:
    """A boolean in plain words. Judges tend to accept "smoker: no" when nothing was said either way."""
    owner = " ".join(_words(key) for key in slot[:-1] if key not in _WRAPPERS | {"user"})
    verb, _, rest = _words(slot[-1]).removeprefix("user ").partition(" ")
    subject = f"User's {owner}" if owner else "User"
    if verb in _DENIALS:
        return f"{subject} {verb if holds else _DENIALS[verb]} {rest}".strip()
    said = f"{verb} {rest}".strip()
    if not re.search(r"[^su]s$", verb):
        return f"{subject} {'is' if holds else 'is not'} {said}"
    # "drives" is a verb and "diabetes" is not, and nothing here can tell. This denial suits both as they are.
    return f"{subject} {said}" if holds else f"It is not true that {subject} {said}"


def _words(key: str) -> str:
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", key).lower().split())
