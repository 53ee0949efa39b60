"""Tells English from other languages, and the languages that the judge is trained on from the rest."""

import re
import threading
from functools import cache
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from .._text.sentences import sentences
from .._text.words import WORD
from . import screens

READ = ("en", "es", "pt", "fr", "de", "it", "id", "zh", "ja", "ko", "hi", "ar")

_DIALECTS = ("ms", "wuu", "yue", "ary", "arz")
"""What the identifier often takes informal Indonesian, Chinese and Arabic for."""
_NOT_LATIN = re.compile(r"[^\W\d_\u0000-\u02ff\u1e00-\u1eff]")
_LETTERS = re.compile(r"[^\W\d_]+")
_PERHAPS, _LIKELY, _SURELY = 0.25, 0.4, 0.95
_ENOUGH = 400
"""Characters that tell a language."""


@cached(LRUCache(50_000), key=hash, lock=threading.Lock())  # by hash, so that it holds no text
def is_foreign(text: str) -> bool:
    """Whether it is, wholly or in part, in another language than English. A lone Latin word is not."""
    text = text[:_ENOUGH]
    if len(_NOT_LATIN.findall(text)) > sum(map(str.isalpha, text)) / 5:
        return True
    chance, words = screens.chance("foreign", features(text)), len(_LETTERS.findall(text))
    if words < 2 or chance < (_PERHAPS if words > 2 else _LIKELY):
        return False
    if chance >= _SURELY and words > 2:
        return True
    # The identifier is slow to load, and alone it too often takes a few English words for another language.
    ranked = _identifier().rank(text)
    return bool(dict(ranked)["en"] < ranked[0][1] / 40)


def features(text: str) -> screens.Features:
    names = set[str]()
    for place, word in enumerate(WORD.findall(text)):
        if word[0].isdigit():
            continue
        # A capital in mid-sentence is most often a name, which says little of the language round it.
        word = f" {word.casefold()} " if place == 0 or not word.istitle() else f"^{word[-3:]}$"
        names.update((word, *(word[n : n + 3] for n in range(len(word) - 2) if word[0] == " ")))
    return screens.Features(frozenset(names), np.zeros(0, np.float32))


def is_readable(text: str) -> bool:
    """Whether it may well be in one of the languages `READ`."""
    foreign = " ".join(filter(is_foreign, (text[start:end] for start, end in sentences(text))))
    if not (foreign or is_foreign(text)):
        return True
    ranked = _identifier().rank((foreign or text)[:_ENOUGH])
    best = max(chance for language, chance in ranked if language in (*READ, *_DIALECTS))
    return bool(best >= ranked[0][1] / 4)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
