"""A cheap guess at whether two texts say the same, in any languages. It only chooses what a judge reads."""

from .._text.sentences import sentences
from .._text.words import coverage, stems
from .embedder import embedder
from .language import is_foreign

_UNRELATED, _THE_SAME = 0.3, 0.8
_SENTENCES = 20


class Likeness:
    """For the texts of one person, whose `key` it is given."""

    def __init__(self, key: str) -> None:
        self._key, self._stems = key, dict[str, set[str]]()

    def share(self, text: str, other: str) -> float:
        """How much of `text` the other has too: by its words, and across languages by its sense."""
        for one in {text, other} - self._stems.keys():
            self._stems[one] = stems(one)
        words = coverage(self._stems[text], self._stems[other])
        if not (is_foreign(text) or is_foreign(other)):
            return words
        theirs = [other[start:end] for start, end in sentences(other)][-_SENTENCES:]
        ours, *vectors = embedder.embed([text, *theirs], self._key)
        nearest = max((float(ours @ vector) for vector in vectors), default=0.0)
        return max(words, min((nearest - _UNRELATED) / (_THE_SAME - _UNRELATED), 1))
