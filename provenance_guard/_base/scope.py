"""Whose words and whose memories these are."""

import json
from dataclasses import dataclass

from .errors import InputError

SERVED = "api:"
"""Starts the name of each store of the HTTP service, so that no token can name a Python wrapper's."""

_IDS = ("user_id", "agent_id", "run_id")


@dataclass(frozen=True)
class Scope:
    """All that a store separates memories by. Evidence, revision, erasure and caches go by its `key`.

    The person in it is the user, within one `tenant` of one `application`. Without a user, each run of each
    agent is a person.
    """

    user_id: str | None = None
    agent_id: str | None = None
    run_id: str | None = None
    tenant: str | None = None
    application: str = ""
    """The name of the wrapper. A gate fills it in."""

    def __post_init__(self) -> None:
        for name in (*_IDS, "tenant"):
            value = getattr(self, name)
            object.__setattr__(self, name, None if value is None else str(value).strip() or None)
        if not self.ids:
            raise InputError("A user_id, agent_id or run_id is needed.")

    @classmethod
    def of(cls, application: str, owner: str) -> "Scope":
        """The person that an `owner` names."""
        if owner.startswith("{"):
            return cls(**json.loads(owner), application=application)
        kind, _, id = owner.partition(":")
        return cls(**{f"{kind}_id": id}, application=application)

    @classmethod
    def named(cls, name: str) -> "Scope":
        """The person with this `name`."""
        return cls.of("", name) if name.startswith("{") else cls(name)

    @property
    def name(self) -> str:
        """A user's id. For a tenant's user, an agent or a run, a JSON object."""
        plain = self.user_id and not (self.tenant or self.user_id.startswith("{"))
        return str(self.user_id) if plain else json.dumps(self._person)

    @property
    def label(self) -> str:
        """For people to read."""
        ids = (
            [self.user_id] if self.user_id else [f"{k.removesuffix('_id')}:{v}" for k, v in self.ids.items()]
        )
        return "/".join(filter(None, [self.tenant, *ids]))

    def covers(self, other: "Scope") -> bool:
        """A user id covers that id in every tenant, and an agent its runs. Only a user covers a user."""
        same_kind = (self.user_id is None) == (other.user_id is None)
        return same_kind and self._person.items() <= other._person.items()

    @property
    def ids(self) -> dict[str, str]:
        """Of user, agent and run, those that are set."""
        return {name: value for name in _IDS if (value := getattr(self, name)) is not None}

    @property
    def owner(self) -> str:
        """Names the person in every application."""
        if len(self._person) > 1:
            return json.dumps(self._person)
        ((name, value),) = self._person.items()
        return f"{name.removesuffix('_id')}:{value}"

    @property
    def _person(self) -> dict[str, str]:
        ids = {"user_id": self.user_id} if self.user_id else self.ids
        return ({"tenant": self.tenant} if self.tenant else {}) | ids

    @property
    def key(self) -> str:
        """Names the person in this application."""
        return f"{self.application}\n{self.owner}"
