"""Cuts a message at its quotes, for the terminal and the review page alike."""

from collections.abc import Iterator, Sequence

from .._base.values import Span


def pieces(content: str, turn: int, spans: Sequence[Span], context: int) -> Iterator[tuple[str, bool]]:
    """A turn as (text, whether it is quoted). An unquoted stretch keeps `context` characters at each end."""

    def shortened(text: str) -> str:
        return text if len(text) <= 2 * context else f"{text[:context]} […] {text[-context:]}"

    position = 0
    for start, end in sorted({(span.start, span.end) for span in spans if span.message == turn}):
        if end > position:
            yield shortened(content[position:start]), False
            yield content[max(start, position) : end], True
            position = end
    yield shortened(content[position:]), False
