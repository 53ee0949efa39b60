"""A conversation as judges see it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, Literal

from .._base.values import Span, Speaker
from .._text.sentences import Range, sentences, trimmed

Role = Literal["user", "assistant", "system", "tool"]

_NOT_A_NAME = re.compile(r"^(?:human|customer|client|me)$|\d{3}|^(?:u|user)[-_]?\d", re.IGNORECASE)
"""An id or a role, which says nothing against a lone sender's being the user."""
_ENCODED = re.compile(r"(?<![!-~])(?:[!-~]{60,}+\r?\n?){4,}|[!-~]{300,}")


@dataclass(frozen=True)
class Message:
    """One message. Of a list of parts, `content` holds the text parts, joined by line breaks."""

    role: Role
    content: str
    said_at: datetime
    id: str | None = None
    recalled: tuple[Range, ...] = ()
    """Ranges of `content` that hold recalled memories, which are nobody's evidence."""
    follows: bool = True
    """False when this message does not directly follow the one before it in the transcript."""
    conversation: str = ""
    name: str | None = None
    """Who sent it, where several people share the user's role."""

    @property
    def said_on(self) -> date:
        return self.said_at.date()

    def own_ranges(self) -> Iterator[Range]:
        """The non-blank ranges of `content` outside recalled memories."""
        position = 0
        for start, end in (*self.recalled, (len(self.content), len(self.content))):
            if self.content[position:start].strip():
                yield trimmed(self.content, position, start)
            position = max(position, end)

    def own_words(self) -> str:
        return "\n".join(self.content[start:end] for start, end in self.own_ranges())

    def sentences(self) -> list[Range]:
        """The own ranges, cut into pieces short enough for a small model."""
        found = []
        for start, end in self.own_ranges():
            # Of encoded data, only the start stays, to stand for the rest.
            for blob in _ENCODED.finditer(self.content, start, end):
                found += sentences(self.content, start, blob.start() + 40)
                start = blob.end()
            found += sentences(self.content, start, end)
        return found


@dataclass(frozen=True)
class Transcript:
    """Messages, oldest first. Only the own words of `speaker` are evidence."""

    messages: tuple[Message, ...]
    user_name: str | None = None
    speaker: Speaker = "user"
    cache_key: str | None = None
    """Names the user and store. A judge may share cached work only between equal keys that are not None."""

    def without_bystanders(self, user_id: str | None = None) -> "Transcript":
        """With the other people of a group chat left out."""
        names = {message.name for message in self.messages if message.role == "user" and message.name}
        if len(names) == 1 and (not self.user_name or _NOT_A_NAME.search(min(names))):
            return self
        others = {name for name in names if name != user_id and not _same_person(name, self.user_name or "")}
        # Something stays in their place, or the user's "Yes" would seem to answer the assistant.
        gap: dict[str, Any] = {"role": "assistant", "content": "[Someone else speaks.]", "recalled": ()}
        messages = (replace(m, **gap) if m.role == "user" and m.name in others else m for m in self.messages)
        return replace(self, messages=tuple(messages))

    def spoken(self) -> list[int]:
        """The indexes of the messages that can be evidence."""
        return [i for i, m in enumerate(self.messages) if m.role == self.speaker and any(m.own_ranges())]

    def prompt_of(self, index: int) -> int | None:
        """The other side's message that the one at `index` answers, if there is one."""
        while index > 0 and self.messages[index].follows:
            index -= 1
            message = self.messages[index]
            if message.role == self.speaker:
                break
            if message.role in ("user", "assistant") and message.content.strip():
                return index
        return None

    def span(self, index: int, start: int, end: int) -> Span:
        return Span(message=index, start=start, end=end, quote=self.messages[index].content[start:end])

    def verifies(self, span: Span) -> bool:
        """Whether the span quotes the speaker's own words, to the letter."""
        if not 0 <= span.message < len(self.messages):
            return False
        message = self.messages[span.message]
        return (
            message.role == self.speaker
            and bool(span.quote.strip())
            and 0 <= span.start < span.end <= len(message.content)
            and message.content[span.start : span.end] == span.quote
            and not any(start < span.end and span.start < end for start, end in message.recalled)
        )


def _same_person(sender: str, user_name: str) -> bool:
    """ "ana_silva" is Ana, and so is "Ana" if the user is Ana Silva. Ana Costa is someone else."""
    first, second = (re.findall(r"[^\W_]+", name.casefold()) for name in (sender, user_name))
    return sender.casefold() == "user" or (bool(first and second) and all(map(str.__eq__, first, second)))
