"""The arguments and metadata that the guard adds to Mem0's."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from provenance_guard import InputError
from provenance_guard.judges import Transcript
from provenance_guard.stores import read_transcript

When = date | datetime | str | None

TAGS = frozenset(
    f"provenance_{name}" for name in ("record", "tag", "quote", "about", "released", "said_on", "in_doubt")
)
EVIDENCE_HINT = (
    "Pass the conversation as evidence=messages, or add() it first. "
    "For a person's own edit pass trusted=True."
)
_DEEPEST = 64


@dataclass(frozen=True)
class Context:
    evidence: Any = None
    trusted: bool = False
    observed_at: When = None
    user_name: str | None = None
    conversation_id: str | None = None

    def read(self, messages: Any) -> Transcript:
        # Mem0 takes any role, and ignores those that it does not know.
        return read_transcript(
            messages, user_name=self.user_name, observed_at=self.observed_at, strict_roles=False
        )

    @property
    def given_evidence(self) -> Transcript | None:
        return None if self.evidence is None else self.read(self.evidence)

    def refuse_trusted_extraction(self) -> None:
        if self.trusted:
            raise InputError(
                "trusted=True is for a person's own text. Use it with infer=False, or in update()."
            )


def require_shallow(metadata: object) -> None:
    level = [metadata]
    for _ in range(_DEEPEST):
        nested = {id(node): node for node in level if isinstance(node, dict | list | tuple)}.values()
        if not (level := [c for node in nested for c in (node.values() if isinstance(node, dict) else node)]):
            return
    raise InputError(f"metadata is nested more than {_DEEPEST} levels deep.")
