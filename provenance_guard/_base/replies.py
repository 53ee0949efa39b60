"""What `Guard.check_reply` finds."""

from typing import Literal

from .values import Record, Span, Verdict


class ReplySpan(Span):
    source: Literal["messages", "ledger"]
    """Whether `message` is an index into the `messages` that were given, or the id of a recorded turn."""


class ReplyVerdict(Verdict):
    """On a claim that a reply makes: `reply[start:end] == text`, and `claim` is that in a memory's words."""

    evidence: list[ReplySpan] = []  # type: ignore[assignment]  # noqa: RUF012
    start: int
    end: int
    text: str
    flagged: bool
    """The user should not be told this: nothing bears it out, or it no longer holds."""
    repeats: Record | None = None
    """The memory that says the same, whether stored, held or retired."""
