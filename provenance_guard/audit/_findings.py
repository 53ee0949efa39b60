"""What an audit says of one memory, and of them all."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import Field

from .._base.values import Label, Span, Value

UNVERIFIABLE = "unverifiable"


class Quote(Span):
    """`message` counts through all the user's messages, in the order of the transcripts."""

    conversation_id: str | None = None
    before: str = ""
    after: str = ""
    """With `before`, the words round the quote in its message."""


class Finding(Value):
    id: str | int
    user_id: str
    memory: str
    provenance: Literal["stated", "inferred", "generated", "unverifiable"]
    label: Label | None = None
    score: float = 0.0
    reason: str
    evidence: list[Quote] = Field(default_factory=list)
    about: Literal["user", "assistant"] = "user"
    copy_of: str | int | None = None
    """The earlier memory that says the same."""
    contradicted_by: Quote | None = None
    in_doubt: bool = False
    """The later turn may not contradict it after all."""
    has_transcript: bool = True
    failed: bool = False
    judge: str = ""
    judge_revision: str = ""

    @property
    def outdated(self) -> bool:
        return self.contradicted_by is not None and not self.in_doubt

    @property
    def kind(self) -> str:
        """The one main thing to know of it."""
        if self.provenance == UNVERIFIABLE:
            return "judge failed" if self.failed else "undecided" if self.has_transcript else "no transcript"
        if self.provenance == "generated":
            return str(self.label)
        return "contradicted later" if self.outdated else "copy" if self.copy_of is not None else "sound"


def summarise(findings: Iterable[Finding], seen: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """`seen` says how much of each user's history there was."""
    kinds, totals = Counter[str](), Counter[str]()
    by_user: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for finding in findings:
        kinds[finding.kind] += 1
        by_user[finding.user_id][finding.provenance] += 1
        totals.update(
            {finding.provenance: 1, "copies": finding.copy_of is not None, "doubtful": finding.in_doubt}
        )
        totals["contradicted"] += finding.outdated
    nothing = {"conversations": 0, "user_turns": 0, "first": None, "last": None}
    users = [
        {"user_id": user, **_tags(counts), **seen.get(user, nothing)} for user, counts in by_user.items()
    ]
    return {
        **_tags(totals),
        **{name: totals[name] for name in ("copies", "contradicted", "doubtful")},
        "by_reason": dict(kinds.most_common()),
        "users": sorted(
            users, key=lambda user: (-user["generated"], -(user["generated_rate"] or 0), user["user_id"])
        ),
        "users_without_memories": sorted(seen.keys() - by_user.keys()),
    }


def _tags(counts: Counter[str]) -> dict[str, Any]:
    tags = {tag: counts[tag] for tag in ("stated", "inferred", "generated", UNVERIFIABLE)}
    verifiable = sum(tags.values()) - tags[UNVERIFIABLE]
    return {
        "memories": sum(tags.values()),
        **tags,
        "generated_rate": tags["generated"] / verifiable if verifiable else None,
    }
