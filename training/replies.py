"""Reads data/replies: assistants' replies, with their claims about the user marked."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from provenance_guard._text.sentences import Range

FOLDER = Path(__file__).parent / "data" / "replies"


class Reply(NamedTuple):
    source: str
    said: list[str]
    """The user's turns, where the file has them."""
    text: str
    claims: dict[Range, str]
    """Each is + if those turns support it, - if not, and else empty."""


def read_replies() -> Iterator[Reply]:
    for path in sorted(FOLDER.glob("*.txt")):
        for item in re.split(r"(?m)^---$", path.read_text("utf-8")):
            turns = re.match(r"(?:> .*\n)*", item := item.strip())
            assert turns is not None
            text, *pieces = re.split(r"\[\[([+-]?)(.+?)\]\](?!\])", item[turns.end() :])
            claims = {}
            for sign, claim, after in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
                claims[len(text), len(text) + len(claim)] = sign
                text += claim + after
            yield Reply(f"replies/{path.name}", [line[2:] for line in turns[0].splitlines()], text, claims)
