"""Finds the stretches of an assistant's reply that claim something about the user."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from ..._models.graph import Array
from ..._models.hub import once
from ..._models.pieces import Pieces
from ..._text.sentences import Range, sentences
from ..._text.words import WORD
from .catalog import SMALL, locate
from .models import MAX_TOKENS, LoadedDeberta

TAGGER = replace(SMALL, name="replies")
OUTSIDE, FIRST, INSIDE = range(3)
"""What the adapter says of each token."""

_WINDOW = 700
"""Characters read at once."""
_LIKELY, _SURE = 0.5, 0.75
"""Of a word, and of a stretch on average. Less sure ones are mostly fragments."""


class Tagger:
    def __init__(self) -> None:
        files = locate(SMALL.name)
        self._pieces = Pieces(files.folder, SMALL.base.revision[:12], MAX_TOKENS)
        self._model = LoadedDeberta(files, TAGGER.adapter, TAGGER.revision)

    def stretches(self, reply: str) -> list[Range]:
        return [
            (offset + start, offset + end)
            for offset, stop in windows(reply)
            for start, end in self._within(reply[offset:stop])
        ]

    def _within(self, text: str) -> Iterator[Range]:
        ids, _, offsets = self._pieces.encode(as_read(text))
        logits = self._model.run(ids, [0] * len(ids), range(len(ids)))[1]
        chances = np.exp(logits - logits.max(axis=1, keepdims=True))
        return _runs(text, offsets, chances / chances.sum(axis=1, keepdims=True))


tagger = once(Tagger)


def as_read(text: str) -> str:
    """The vocabulary has no line break, and a list's items are often set apart by nothing else."""
    return text.replace("\n", "|").replace("’", "'")


def windows(reply: str) -> Iterator[Range]:
    """Runs of whole sentences."""
    first = last = 0
    for start, end in sentences(reply):
        if last and end - first > _WINDOW:
            yield first, last
            first = start
        last = end
    if last:
        yield first, last


def _runs(text: str, offsets: Sequence[Range], chances: Array) -> Iterator[Range]:
    """In whole words, each of which goes by its first token. No claim runs on into another sentence."""
    token_at = {place: token for token, span in enumerate(offsets) for place in range(*span)}
    for sentence in sentences(text):
        words, number = [], 0
        for word in WORD.finditer(text, *sentence):
            chance = chances[token_at.get(word.start(), 0)]
            inside = 1 - chance[OUTSIDE]
            number += inside < _LIKELY or chance[FIRST] > chance[INSIDE]
            words += [(number, word, inside)] if inside >= _LIKELY else []
        for _, run in groupby(words, lambda numbered: numbered[0]):
            _, found, sureness = zip(*run, strict=True)
            start, end = found[0].start(), found[-1].end()
            if " " in text[start:end] and np.mean(sureness) >= _SURE:
                yield start, end
