"""For writing an integration: put a `Gate` in front of a store's writes, and give it a `StoreBackend`."""

from .._base.backend import (
    Auditable,
    Candidate,
    Entry,
    Existing,
    Outcome,
    StoreBackend,
    Structured,
    Written,
)
from .._base.scope import Scope
from .._engine.gate import Gate, Writing
from .._intake.messages import read_claims, read_transcript
from .._models.embedder import embed

__all__ = [
    "Auditable",
    "Candidate",
    "Entry",
    "Existing",
    "Gate",
    "Outcome",
    "Scope",
    "StoreBackend",
    "Structured",
    "Writing",
    "Written",
    "embed",
    "read_claims",
    "read_transcript",
]
