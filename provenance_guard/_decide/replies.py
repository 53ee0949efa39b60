"""Whether a reply may tell the user something about themselves."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from .._base.reasons import Why
from .._base.replies import ReplyVerdict
from .._base.values import Conflict, Label, Provenance, Record, Status, Verdict
from .policy import Policy

_NAMED = {
    Status.QUARANTINED: "held",
    Status.PENDING: "held",
    Status.SUPERSEDED: "retired",
    Status.REJECTED: "rejected",
    Status.DELETED: "deleted",
}


class Said(NamedTuple):
    """All that bears on one claim."""

    verdict: Verdict
    conflict: Conflict | None = None
    """With what the user said after the words or the memory that support it."""
    memory: Record | None = None
    """One that says all that the claim does."""
    whole: bool = False
    """The memory says no more than the claim."""
    withdrawn: bool = False
    """The user's words have retired the memory, or a person has rejected it, and nothing newer says it."""


class Outcome(NamedTuple):
    label: Label | None
    score: float
    reason: str
    flagged: bool


def ruling(said: Said, policy: Policy) -> Outcome:
    verdict, conflict, memory, whole, withdrawn = said
    ended = conflict is not None and conflict.score >= policy.retire_score
    if memory and memory.status == Status.ACTIVE and _vouches(memory):
        if not ended:
            # With no quote at hand it gets no tag.
            return Outcome(None, verdict.score, str(Why.REPEATS_STORED(memory.id)), False)
        memory = None
    named = f" {Why.REPEATS(_NAMED.get(memory.status, 'unsupported'), memory.id)}" if memory else ""
    if conflict and ended:
        return Outcome(
            Label.FABRICATED, 1 - conflict.score, f"{Why.SAID_LATER(conflict.span.quote)}{named}", True
        )
    if memory and whole and withdrawn:
        return Outcome(Label.FABRICATED, 0.0, f"{memory.reason}{named}", True)
    if verdict.unheard:
        return Outcome(Label.FABRICATED, 0.0, verdict.reason + named, True)
    flagged = verdict.provenance is Provenance.GENERATED
    return Outcome(verdict.label, verdict.score, verdict.reason + named * (flagged or whole), flagged)


def rewrite_request(verdicts: Iterable[ReplyVerdict]) -> str:
    """Asks a model to write its last reply again without what is flagged. Empty if nothing is."""
    flagged = [verdict.text for verdict in verdicts if verdict.flagged]
    return (
        "[System note: your last reply assumes things that the user never said, or that no longer hold: "
        f"{json.dumps(flagged, ensure_ascii=False)[1:-1]}. Write it again without them and with no new guess "
        "about the user, and keep the rest. Give only the new reply.]"
    ) * bool(flagged)


def _vouches(memory: Record) -> bool:
    """Observe mode stores what is unsupported too."""
    return memory.verdict is None or memory.verdict.supported or memory.overruled_by is not None
