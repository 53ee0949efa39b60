"""The values that pass between the guard and an integration, and what the guard asks of a store."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Protocol, runtime_checkable

from .scope import Scope
from .values import Origin, Record

_UNLABELLED = {"trusted": "trusted", "edited": "trusted", "reported": "reported"}


@dataclass(frozen=True)
class Candidate:
    """A memory that someone wants stored."""

    text: str
    origin: Origin = "written"
    """`extracted` and `written` are judged, and an extracted repeat is never stored twice."""
    payload: Mapping[str, Any] = field(default_factory=dict)
    """JSON that the backend needs to write it, now or after a release. No config, no keys.

    A repeat merges only into a record that has all of its `metadata`, and no earlier `expiration_date`.
    """
    store_id: str | None = None
    """Set when the write replaces what is at this id."""
    alias: str | None = None
    """Another id that people know it by, such as an item's key."""


@dataclass(frozen=True)
class Entry:
    """A record as a backend gets it."""

    record: Record
    payload: Mapping[str, Any]
    retried: bool
    """An earlier attempt may have reached the store without the ledger learning of it."""
    said_on: date | None = None
    """The day of the latest turn that it quotes."""

    @property
    def tags(self) -> dict[str, str | bool]:
        """Flat provenance metadata, for stores that keep some beside each memory."""
        record, verdict = self.record, self.record.verdict
        unlabelled = _UNLABELLED.get(record.origin, "unjudged")
        quote = verdict.evidence[0].quote[:500] if verdict and verdict.evidence else ""
        return {
            "provenance_record": record.id,
            "provenance_tag": verdict.provenance.value if verdict and verdict.provenance else unlabelled,
            # Mem0's Redis and Azure stores take fences in metadata for a block of JSON.
            "provenance_quote": quote.replace("`" * 3, "'" * 3),
            "provenance_about": verdict.about if verdict else "user",
            "provenance_released": record.overruled_by is not None,
            "provenance_said_on": self.said_on.isoformat() if self.said_on else "",
            "provenance_in_doubt": record.in_doubt,
        }

    @property
    def recalled(self) -> dict[str, Any]:
        """As a result of Mem0's search, which is the form that `format_memories` reads."""
        return {"id": self.record.id, "memory": self.record.text, "metadata": self.tags}


@dataclass(frozen=True)
class Written:
    store_id: str
    changed: bool = True
    """False when the store had this text already."""


class StoreBackend(Protocol):
    """Makes a store follow the ledger. Its methods are idempotent, and raise when they fail."""

    def write(self, entry: Entry) -> Written:
        """Makes the store hold the record: at its `store_id` if the store has that, else anew."""
        ...

    def remove(self, entry: Entry) -> None:
        """Makes the store not hold the record, and leaves alone whatever has taken its place."""
        ...

    def erase(self, user_id: str, store_ids: Sequence[str]) -> str | None:
        """Removes all that the store keeps on `Scope.named(user_id)`, and checks that it is gone.

        `store_ids` are all that their records have had. Returns what it can never reach, if anything.
        """
        ...


@runtime_checkable
class Identifiable(Protocol):
    """A backend that can be told from another of the same name, and from its own lost ledger."""

    @property
    def place(self) -> str:
        """From `place_of`."""
        ...

    def text_at(self, store_id: str, payload: Mapping[str, Any]) -> str | None: ...

    def some_record_ids(self) -> Iterable[str]:
        """Those in the tags of a sample of its memories."""
        ...


@runtime_checkable
class Tenanted(Protocol):
    """A backend whose addresses say the tenant. When `layout` changes, the records are filed anew."""

    @property
    def layout(self) -> str: ...

    def tenant_of(self, entry: Entry) -> str | None: ...


@runtime_checkable
class KeepsTurns(Protocol):
    """A backend whose store has its own copies of conversations, or a history of its memories."""

    def forget(self, person: Scope, store_ids: Sequence[str], keep: Collection[str]) -> None:
        """Removes the history of these ids, and each of the person's turns whose text is not in `keep`."""
        ...

    def compact(self) -> None:
        """Removes what deleting has left in the store's files."""
        ...


@runtime_checkable
class ShowsTags(Protocol):
    """A backend whose store keeps `Entry.tags` beside each memory."""

    def retag(self, entry: Entry) -> None:
        """Brings them up to date. A memory that the store has lost must not come back for it."""
        ...


@runtime_checkable
class Exportable(Protocol):
    def export(self, person: Scope) -> Iterable[Mapping[str, Any]]:
        """The store's memories of all whom the scope covers, those from before the guard too."""
        ...


@runtime_checkable
class Expiring(Protocol):
    """A backend whose store drops memories by itself, when their time is up."""

    @property
    def expires(self) -> bool: ...

    def has_expired(self, entry: Entry) -> bool: ...


@runtime_checkable
class Structured(Protocol):
    """A backend whose records are fields of a value, so that not every text can take a record's place."""

    def takes(self, text: str, payload: Mapping[str, Any]) -> bool:
        """Whether a cut of a record can be written to its address, with the loss of nothing else."""
        ...


@dataclass(frozen=True)
class Existing:
    """A memory that is in a store already."""

    scope: Scope
    store_id: str
    text: str
    payload: Mapping[str, Any] = field(default_factory=dict)
    """As a candidate's, with all that `put_back` needs. A copy goes only if its `setting` is the same too."""


@runtime_checkable
class Auditable(Protocol):
    """A backend whose store can be audited in place."""

    def existing(self) -> Iterator[Existing]:
        """Every memory, without changing anything."""
        ...

    def text_at(self, store_id: str, payload: Mapping[str, Any]) -> str | None:
        """What the store holds now where `existing` found a memory."""
        ...

    def put_back(self, entry: Entry) -> None:
        """Makes the store hold the memory exactly as `existing` found it."""
        ...


@dataclass(frozen=True)
class Outcome:
    """What became of one call."""

    records: list[Record]
    """One for each candidate. A repeat gives the record that it repeats."""
    stored: list[Record]
    """What the store gained, including held claims that the user has now stated."""
    held: list[Record]
    superseded: list[Record]

    def as_json(self) -> dict[str, list[dict[str, str]]]:
        """The `held` and `superseded` lists of a wrapper's reply."""
        return {
            name: [
                {"id": r.id, "memory": r.text, "status": r.status.value, "reason": r.reason} for r in records
            ]
            for name, records in (("held", self.held), ("superseded", self.superseded))
        }
