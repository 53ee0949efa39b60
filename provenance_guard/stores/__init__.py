"""For writing an integration: put a `Gate` in front of a store's writes, and give it a `StoreBackend`."""

from .._base.backend import (
    Auditable,
    Candidate,
    Entry,
    Existing,
    Expiring,
    Exportable,
    Identifiable,
    KeepsTurns,
    Outcome,
    ShowsTags,
    StoreBackend,
    Structured,
    Tenanted,
    Written,
)
from .._base.places import place_in_memory, place_of
from .._base.scope import Scope
from .._engine.gate import Gate, Writing
from .._intake.messages import read_claims, read_transcript
from .._intake.recalled import read_tags
from .._ledger.database import data_folder
from .._models.embedder import embed

__all__ = [
    "Auditable",
    "Candidate",
    "Entry",
    "Existing",
    "Expiring",
    "Exportable",
    "Gate",
    "Identifiable",
    "KeepsTurns",
    "Outcome",
    "Scope",
    "ShowsTags",
    "StoreBackend",
    "Structured",
    "Tenanted",
    "Writing",
    "Written",
    "data_folder",
    "embed",
    "place_in_memory",
    "place_of",
    "read_claims",
    "read_tags",
    "read_transcript",
]
