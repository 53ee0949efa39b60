"""Tells whether an English-only model can read a text."""

import re

from ..._embedder import embedder
from ..._words import FUNCTION_WORDS
from .questions import Question

_LETTERS = re.compile(r"[^\W\d_]+")


def is_readable(question: Question) -> bool:
    return is_english(question.text) and is_english(" ".join(p.text for p in question.premise if p.own))


def is_english(text: str) -> bool:
    """Errs towards yes on a few words, which give too little to go on."""
    words = _LETTERS.findall(text)
    letters = "".join(words)
    if sum(letter > "\u024f" for letter in letters) > 0.3 * len(letters):
        return False
    # Short words are shared between languages, and capitalised ones may be names.
    telling = [word for word in words if len(word) > 3 and word.islower()]
    unknown = sum(not (word.isascii() and embedder.knows(word)) for word in telling)
    grammar = sum(len(word) > 2 and word.lower() in FUNCTION_WORDS for word in words)
    return unknown < 2 or unknown < 0.45 * len(telling) or grammar >= 0.15 * len(words)
