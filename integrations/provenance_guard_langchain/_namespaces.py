"""Which namespaces are guarded, and which of their parts names the user."""

from collections.abc import Iterable, Sequence

from provenance_guard import ConfigError, InputError

Namespace = tuple[str, ...]

_USER = "{user_id}"
_WORDS = ("memories", "memory", "profile", "profiles", "user_memories", "user_profile", "user_profiles")
_USERS = ("users", "user")
_LAYOUTS: list[Namespace] = [
    *((users, _USER, "WORD") for users in _USERS),
    *(("WORD", users, _USER) for users in _USERS),
    ("WORD", _USER),
    ("*", "WORD", _USER),
    (_USER, "WORD"),
    ("*", _USER, "WORD"),
]
_DEFAULT = [tuple(word if p == "WORD" else p for p in layout) for layout in _LAYOUTS for word in _WORDS]


class Namespaces:
    """A pattern matches the namespaces that start with it, and the first match counts."""

    def __init__(self, patterns: Iterable[Sequence[str]] | None) -> None:
        self._patterns = _DEFAULT if patterns is None else [_read(pattern) for pattern in patterns]
        self._never_users = {*_WORDS, *_USERS} if patterns is None else set()

    def user_of(self, namespace: Namespace) -> str | None:
        """None for a namespace that is not guarded. Raises for a guarded one that names no user."""
        nameless = False
        for pattern in self._patterns:
            if not all(part in ("*", _USER, label) for part, label in zip(pattern, namespace, strict=False)):
                continue
            place = pattern.index(_USER)
            if len(namespace) < len(pattern):
                # ("memories",) lacks its user. ("settings",) is not on the way to (user, "memories").
                nameless |= len(namespace) == place and namespace[-1] in pattern
            elif _is_a_name(namespace[place]) and namespace[place] not in self._never_users:
                return namespace[place].strip()
            else:
                nameless = True
        if nameless and namespace not in [(users,) for users in _USERS if users in self._never_users]:
            raise InputError(
                f"The guarded namespace {namespace} names no user. Write to one like ('memories', user_id), "
                "or say which are guarded with namespaces=."
            )
        return None


def _is_a_name(label: str) -> bool:
    # LangMem leaves a placeholder as it is when the config lacks its value.
    return bool(label.strip()) and not (label.startswith("{") and label.endswith("}"))


def _read(pattern: Sequence[str]) -> Namespace:
    """LangMem's own templates work: any placeholder but the user's matches every label."""
    parts = [_USER if part == "{langgraph_user_id}" else part for part in pattern]
    if isinstance(pattern, str) or parts.count(_USER) != 1:
        raise ConfigError(
            f"A pattern is a tuple with one {_USER!r}, like ('notes', {_USER!r}), not {pattern!r}."
        )
    return tuple(part if part == _USER or _is_a_name(part) else "*" for part in parts)
