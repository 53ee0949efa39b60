"""Tells a memory that was true once from one that never was.

A judge that reads both "I live in Bristol" and "we moved" calls the memory unsupported. In an audit the
difference matters: the first is the store's fault, and the second the extractor's.
"""

from collections.abc import Sequence
from dataclasses import replace

from .._base.errors import JudgeError, describe
from .._base.scope import Scope
from .._base.values import Span, Verdict
from .._engine.judging import CheckedJudge
from .._intake.messages import read_transcript
from .._intake.transcript import Transcript
from .._models.likeness import Likeness
from ..judges import Challenge
from ._findings import Finding, Quote
from ._inputs import Part

CONTEXT = 160
"""Characters shown on each side of a quote."""

_MESSAGES_BEFORE = 4


def with_outdated(
    judge: CheckedJudge,
    retire_score: float,
    findings: Sequence[Finding],
    parts: Sequence[Part],
    person: Scope,
) -> list[Finding]:
    """The findings, with each generated one that was supported until a later turn marked as such."""
    read = (read_transcript(part.messages, user_name=part.user_name) for part in parts)
    messages = tuple(m for transcript in read for m in transcript.without_bystanders(person.user_id).messages)
    conversations = [part.conversation or None for part in parts for _ in part.messages]
    name = next((part.user_name for part in parts if part.user_name), None)
    transcript, once = (
        Transcript(messages, name, cache_key=person.key),
        dict[int, tuple[Verdict, Challenge]](),
    )
    said = {index: messages[index].own_words() for index in transcript.spoken()}
    share = Likeness(person.key).share
    for place, finding in enumerate(findings):
        if finding.provenance == "generated" and finding.about == "user" and judge.revises:
            best = min(said, key=lambda index: (-share(finding.memory, said[index]), messages[index].said_at))
            later = tuple(i for i in said if (messages[i].said_at, i) > (messages[best].said_at, best))
            if (
                later
                and share(finding.memory, said[best]) >= 0.5
                and (verdict := _at(judge, finding.memory, transcript, best))
            ):
                once[place] = verdict, Challenge(finding.memory, later)
    try:
        conflicts = judge.revise([challenge for _, challenge in once.values()], transcript)
    except Exception as error:
        raise JudgeError(f"The judge failed: {describe(error)}") from error

    def quote(span: Span) -> Quote:
        content = messages[span.message].content
        around = {"before": content[: span.start][-CONTEXT:], "after": content[span.end :][:CONTEXT]}
        return Quote.model_validate(
            span.model_dump() | around | {"conversation_id": conversations[span.message]}
        )

    revised = list(findings)
    for (place, (verdict, _)), conflict in zip(once.items(), conflicts, strict=True):
        if conflict and conflict.score >= retire_score:
            fields = verdict.model_dump(include={"provenance", "label", "score", "reason"})
            fields |= {
                "evidence": list(map(quote, verdict.evidence)),
                "contradicted_by": quote(conflict.span),
            }
            revised[place] = Finding.model_validate(findings[place].model_dump() | fields)
    return revised


def _at(judge: CheckedJudge, claim: str, transcript: Transcript, index: int) -> Verdict | None:
    """The verdict just after a message, if it is one of support."""
    start = max(index - _MESSAGES_BEFORE, 0)
    (verdict,) = judge.judge([claim], replace(transcript, messages=transcript.messages[start : index + 1]))
    spans = [span.model_copy(update={"message": span.message + start}) for span in verdict.evidence]
    return verdict.model_copy(update={"evidence": spans}) if verdict.supported else None
