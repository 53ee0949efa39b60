"""Tells whether an English-only model can read a question."""

from functools import cache
from typing import Any

from .questions import Question

_SURE, _NO_CHANCE = 0.9, 0.001


def is_readable(question: Question) -> bool:
    """Errs towards yes on a few words or on code, which give too little to go on."""
    # A few words may fit several languages, so that none is sure, and still plainly not be English.
    if dict(_identifier().rank(question.text))["en"] < _NO_CHANCE:
        return False
    texts = question.text, " ".join(passage.text for passage in question.premise if passage.own)
    return all(language == "en" or chance < _SURE for language, chance in map(_identifier().classify, texts))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
