"""For writing an integration: put a `Gate` in front of a store's writes, and give it a `StoreBackend`."""

from .._backend import (
    Auditable,
    Candidate,
    Entry,
    Existing,
    Outcome,
    Scope,
    StoreBackend,
    Structured,
    Written,
)
from .._embedder import embed
from .._intake.messages import read_claims, read_transcript
from .._pipeline.proposal import WAITING
from ._gate import Gate

__all__ = [
    "WAITING",
    "Auditable",
    "Candidate",
    "Entry",
    "Existing",
    "Gate",
    "Outcome",
    "Scope",
    "StoreBackend",
    "Structured",
    "Written",
    "embed",
    "read_claims",
    "read_transcript",
]
