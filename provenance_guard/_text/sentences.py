"""Cuts text into sentences short enough for a small model."""

from collections.abc import Iterator

import sentencex

Range = tuple[int, int]

_LONGEST = 280


def sentences(text: str, start: int = 0, end: int | None = None) -> list[Range]:
    """The sentences of `text[start:end]`, as ranges of `text` without the space around them."""
    return [
        piece
        for found in sentencex.get_sentence_boundaries("en", text[start:end])
        for piece in _wrapped(text, start + found["start_index"], start + found["end_index"])
    ]


def trimmed(text: str, start: int, end: int) -> Range:
    piece = text[start:end]
    return end - len(piece.lstrip()), start + len(piece.rstrip())


def _wrapped(text: str, start: int, end: int) -> Iterator[Range]:
    while start < end:
        stop = end
        if end - start > _LONGEST:
            window = start + _LONGEST // 2, start + _LONGEST
            stop = next(filter(None, (text.rfind(gap, *window) + 1 for gap in (". ", ", ", " "))), window[1])
        if text[start:stop].strip():
            yield trimmed(text, start, stop)
        start = stop
