"""Words and stems, for the places that compare texts without a model."""

import re
from functools import lru_cache

from snowballstemmer.english_stemmer import EnglishStemmer

# Scripts written without spaces are compared character by character.
WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\d+(?:[.,:]\d+)*|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+")

FUNCTION_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being both but by can could d did
    do does doing don for from had has have having he her here hers herself him himself his how i if im in
    into is it its ive just ll m me mine my myself no nor not of off on or our ours out over re s she should
    so some such t than that the their theirs them themselves then there these they this those to too up us
    user ve very was we were what when where which while who whom whose why will with would you
    your""".split()  # noqa: SIM905
)

_NUMBER_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""".split()  # noqa: SIM905
_TENS = ("thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
NUMBERS = {word: n for n, word in enumerate(_NUMBER_WORDS)} | {w: 30 + 10 * n for n, w in enumerate(_TENS)}


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    word = word.casefold()
    if word in NUMBERS:
        return str(NUMBERS[word])
    if word[0].isdigit():
        return word.replace(",", "")
    # A stemmer keeps state while it works, so threads cannot share one.
    return str(EnglishStemmer().stemWord(word)) if len(word) < 40 else word


def is_content(word: str) -> bool:
    return word.casefold() not in FUNCTION_WORDS


def stems(text: str) -> set[str]:
    """The stems of a text's content words."""
    return {stem(word) for word in WORD.findall(text) if is_content(word)}


def coverage(wanted: set[str], found: set[str]) -> float:
    """The share of `wanted` that is in `found`."""
    return len(wanted & found) / len(wanted) if wanted else 0.0
