"""Words and stems, for the places that compare texts without a model."""

import re
from functools import lru_cache

from snowballstemmer.arabic_stemmer import ArabicStemmer
from snowballstemmer.english_stemmer import EnglishStemmer
from snowballstemmer.hindi_stemmer import HindiStemmer

from .grammars import GRAMMARS

_HIRAGANA, _KATAKANA, _HAN, _HANGUL = "\u3041-\u309f", "\u30a1-\u30fa\u30fc", "\u3400-\u9fff", "\uac00-\ud7a3"
_VOWEL_SIGNS = "\u064b-\u065f\u0900-\u0963\u0981-\u0de3"
"""Arabic and Indic marks, which `re` does not count as letters."""

# Chinese characters are compared one by one, as no spaces part their words.
WORD = re.compile(
    rf"[{_HAN}]|[{_HIRAGANA}]+|[{_KATAKANA}]+|\d+(?:[.,:]\d+)*"
    rf"|(?:[^\W\d_\u3040-\u30ff{_HAN}]|[{_VOWEL_SIGNS}])+"
)
_DENSE = re.compile(f"[{_HIRAGANA}{_KATAKANA}{_HAN}{_HANGUL}]")
_STEMMERS = ((re.compile("[\u0600-\u06ff]"), ArabicStemmer), (re.compile("[\u0900-\u097f]"), HindiStemmer))

FUNCTION_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being both but by can could d did
    do does doing don for from had has have having he her here hers herself him himself his how i if im in
    into is it its ive just ll m me mine my myself no nor not of off on or our ours out over re s she should
    so some such t than that the their theirs them themselves then there these they this those to too up us
    user ve very was we were what when where which while who whom whose why will with would you
    your""".split()  # noqa: SIM905
)
_OTHER_FUNCTION_WORDS = frozenset(word for grammar in GRAMMARS for word in grammar.function_words.split())
"""In this letter case only: "MIT", "Dan" and "LA" are names."""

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
    if re.match(f"[{_HANGUL}]", word):
        return word[:2] if len(word) > 2 else word[0] + word[1:].strip("은는이가을를에도와과의")
    # A stemmer keeps state while it works, so threads cannot share one.
    stemmer = next((kind for script, kind in _STEMMERS if script.match(word)), EnglishStemmer)
    return str(stemmer().stemWord(word)) if len(word) < 40 else word


def is_content(word: str) -> bool:
    # Japanese writes its particles and endings in hiragana, and few other words.
    particle = "\u3041" <= word <= "\u309f" and len(word) < 4
    return not (word.casefold() in FUNCTION_WORDS or word in _OTHER_FUNCTION_WORDS or particle)


def size(text: str) -> int:
    """A text's length in letters. A Chinese, Japanese or Korean character says as much as two or three."""
    return len(text) if text.isascii() else len(text) + len(_DENSE.findall(text)) * 3 // 2


def asks(text: str) -> bool:
    return any(mark in text for mark in "?？؟")


def stems(text: str) -> set[str]:
    """The stems of a text's content words."""
    return {stem(word) for word in WORD.findall(text) if is_content(word)}


def coverage(wanted: set[str], found: set[str]) -> float:
    """The share of `wanted` that is in `found`."""
    return len(wanted & found) / len(wanted) if wanted else 0.0
