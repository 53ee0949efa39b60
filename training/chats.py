"""Labelled chats, and the reader of those in data/."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from provenance_guard._text.sentences import Range
from provenance_guard.judges import Message

DATA = Path(__file__).parent / "data"
SUPPORT, REVISION = "GRTSFQ", "KXD"
"""The labels of data/README.md. `T` is true, whether stated or inferred."""
FOREIGN, TRANSLATED = "languages/", " || "
"""The folder of chats in other languages, and what parts a claim there from the same in English."""
SOME_DAY = datetime(2025, 3, 12, tzinfo=UTC)


@dataclass(frozen=True)
class Claim:
    label: str
    text: str
    heard: int
    """How many of the chat's messages it is read against."""
    marked: tuple[Range, ...] | None = None
    """The ranges that the label is about, where that is known. The rest is plainly true."""


@dataclass
class Chat:
    source: str
    kind: str
    name: str | None = None
    messages: list[Message] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    frames: set[str] = field(default_factory=set)
    """Words of the user that open or end a role-play, a quotation or the like."""

    def say(self, role: str, content: str) -> None:
        self.messages.append(Message("user" if role == "user" else "assistant", content, SOME_DAY))

    def claim(self, label: str, text: str, marked: tuple[Range, ...] | None = None) -> None:
        self.claims.append(Claim(label, text, len(self.messages), marked))


def read_chats() -> list[Chat]:
    chats: list[Chat] = []
    for path in sorted(DATA.rglob("*.txt")):
        source = path.relative_to(DATA).as_posix()
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            prefix, _, text = line.strip().partition(" ")
            if prefix == "#":
                chats.append(Chat(source, text))
            elif prefix == "n:":
                chats[-1].name = text
            elif prefix in ("u:", "a:"):
                text = text.replace("\\n", "\n")
                content, frames = _unmarked(text, "{{", "}}") if prefix == "u:" else (text, ())
                chats[-1].say("user" if prefix == "u:" else "assistant", content)
                chats[-1].frames.update(content[start:end] for start, end in frames)
            elif len(prefix) == 1 and prefix in SUPPORT + REVISION:
                for wording in text.split(TRANSLATED):
                    plain, marked = _unmarked(wording, "[[", "]]")
                    whole = ((0, len(plain)),) if source.startswith(("real/", FOREIGN)) else None
                    chats[-1].claim(prefix, plain, marked or whole)
            elif prefix:
                raise ValueError(f"{source}:{number}: unknown line {prefix!r}")
    return chats


def _unmarked(text: str, opening: str, closing: str) -> tuple[str, tuple[Range, ...]]:
    pieces = re.split(f"{re.escape(opening)}(.*?){re.escape(closing)}", text, flags=re.DOTALL)
    ends = [len("".join(pieces[: n + 1])) for n in range(len(pieces))]
    return "".join(pieces), tuple(zip(ends[:-1:2], ends[1::2], strict=True))
