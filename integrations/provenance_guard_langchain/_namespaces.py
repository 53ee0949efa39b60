"""Which namespaces are guarded, and whose they are."""

import re
from collections.abc import Callable, Iterable, Sequence

from provenance_guard import ConfigError, InputError
from provenance_guard.stores import Scope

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
_ORGANISATION = re.compile(r"org|tenant|workspace|team|account|company|customer|app|project")
_KINDS = {*_WORDS, *_USERS, "facts", "notes", "preferences", "semantic", "collection", "triples"}
_KINDS |= {"settings", "todo", "todos", "tasks", "history", "summaries", "contacts", "events", "goals"}
"""Labels that say what a namespace holds, and not whose it is."""
_NOT_ABOUT_THE_USER = {"episodes", "instructions", "prompts", "examples", "filesystem"}


class Namespaces:
    """A pattern matches the namespaces that start with it, and the first match counts.

    The tenant is the labels at the placeholders before the user's, and at later ones for an organisation.
    """

    def __init__(self, patterns: Iterable[Sequence[str]] | None) -> None:
        self.default = patterns is None
        self._patterns = _DEFAULT if patterns is None else [_read(pattern) for pattern in patterns]
        self._never_users = {*_WORDS, *_USERS} if self.default else set()
        self._placeholders = {
            tuple(pattern[at].strip("{}") for at in _tenant_places(pattern)) for pattern in self._patterns
        }
        self.layout = "default" if self.default else repr(self._patterns)

    def scope_of(self, namespace: Namespace, user: str | None = None) -> Scope | None:
        """None for a namespace that is not guarded. Raises for a guarded one that names no user.

        Without patterns of the app's own, any namespace with the `user` of the conversation in it is theirs.
        """
        nameless = False
        labels = tuple(label.lower() for label in namespace) if self.default else namespace
        for pattern in self._patterns:
            if not all(
                label == part or not _is_fixed(part) for part, label in zip(pattern, labels, strict=False)
            ):
                continue
            place = pattern.index(_USER)
            if len(labels) < len(pattern):
                # ("memories",) lacks its user. ("settings",) is not on the way to (user, "memories").
                nameless |= len(labels) == place and labels[-1] in pattern
            elif _is_a_name(labels[place]) and labels[place] not in self._never_users:
                return self._scope(namespace[place], [namespace[at] for at in _tenant_places(pattern)])
            else:
                nameless = True
        if user in namespace and self.default and _NOT_ABOUT_THE_USER.isdisjoint(labels):
            return self._scope(user, namespace[: namespace.index(user)])
        if nameless and labels not in [(users,) for users in _USERS if users in self._never_users]:
            raise InputError(
                f"The guarded namespace {namespace} names no user. Write to one like ('memories', user_id), "
                "or say which are guarded with namespaces=."
            )
        return None

    def tenants(self, settings: Callable[[str], object]) -> set[str | None]:
        """Those that a run can be told to be of before it writes, from the values of its placeholders."""
        filled = ([settings(name) for name in names] for names in self._placeholders)
        return {".".join(map(str, labels)) or None for labels in filled if None not in labels}

    def _scope(self, user: str | None, tenant: Sequence[str]) -> Scope:
        """LangGraph allows no full stop in a label."""
        return Scope(user, tenant=".".join(t for t in tenant if not (self.default and t.lower() in _KINDS)))


def filled(template: Sequence[str], person: Scope, settings: Callable[[str], object]) -> Namespace:
    """Any placeholder but the user's takes the run's value, or else the person's tenant."""
    labels = [
        person.user_id
        if part == _USER
        else part
        if _is_a_name(part)
        else settings(part.strip("{}")) or person.tenant
        for part in _read(template)
    ]
    if None in labels:
        raise ConfigError(f"The run's context and config do not fill the namespace {tuple(template)}.")
    return tuple(map(str, labels))


def _tenant_places(pattern: Namespace) -> list[int]:
    user = pattern.index(_USER)
    free = (at for at, part in enumerate(pattern) if not _is_fixed(part))
    return [at for at in free if at < user or _ORGANISATION.search(pattern[at])]


def _is_fixed(part: str) -> bool:
    return part != "*" and _is_a_name(part)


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
    return tuple(parts)
