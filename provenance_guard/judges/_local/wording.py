"""What a claim's wording says of it before the model reads it: whose words it is made of."""

import re
from enum import Enum, auto

from .framing import Mark
from .passages import DENIAL
from .questions import Question

_LONG_CHAT = 3
_LIKELY_FRAME = 0.5
_LONG_CLAIM, _WORTH_SCREENING = 8, 11
"""In content words. A short claim is cheap to read."""
_FORGETTING = re.compile(
    r"(?i)\b(?:forg[eo]t|delet|eras|remov|not (?:to |be )?(?:remember|ke[ep]|stor|sav|retain))"
)


class _Wording(Enum):
    OWN = auto()
    BORROWED = auto()
    """It has words that only the other side said."""
    LOOSE = auto()


def weighed(support: float, question: Question) -> float:
    """The model's score with the odds that the wording gives.

    Of a long chat the model reads an excerpt. It then doubts too much a claim in the speaker's own words,
    and too little a long one that is pieced together from stray sentences.
    """
    wording, passages, odds = _wording(question), question.passages, 1.0
    if _FORGETTING.search(question.text) and passages.asks_to_forget(question.premise, surely=True):
        return 0.0  # the request would keep what it asks to be rid of
    if wording is _Wording.BORROWED:
        odds = 1 / 20
    elif len(passages.transcript.spoken()) < _LONG_CHAT:
        odds = 1.5
    else:
        if wording is _Wording.OWN and not _may_not_be_meant(question):
            odds = 6
        elif wording is _Wording.LOOSE and len(question.pair.claim_marks) >= _LONG_CLAIM:
            odds = 1 / 6
    return odds * support / (odds * support + 1 - support)


def _may_not_be_meant(question: Question) -> bool:
    """Own words count for little beside a request to forget them, or the start of a game."""
    passages, own = question.passages, [passage for passage in question.premise if passage.own]
    framed = any(passages.chance("frame", passage) >= _LIKELY_FRAME for passage in own)
    return framed or passages.asks_to_forget(question.premise)


def suits_the_screen(question: Question) -> bool:
    """The screen counts words, so it misses a denial, a wrong name or number, and whose words they are."""
    marks = [mark for _, _, mark in question.pair.claim_marks]
    if len(marks) < _WORTH_SCREENING or {Mark.UNSAID_NAME, Mark.UNSAID_NUMBER} & set(marks):
        return False
    stems_of = question.passages.stems
    only_denied = stems_of(question.said) - stems_of(DENIAL.sub(" ", question.said))
    affirmed = stems_of(DENIAL.sub(" ", question.text))
    return _wording(question) is _Wording.OWN and len(only_denied & affirmed) < 2


def _wording(question: Question) -> _Wording:
    _, *marks = [mark for _, _, mark in question.pair.claim_marks] or [Mark.SAID]  # the first is the subject
    if marks.count(Mark.ONLY_PROMPTED) >= 2:
        return _Wording.BORROWED
    own = marks.count(Mark.SAID) + marks.count(Mark.SAID_NEARBY)
    return _Wording.OWN if own >= 0.6 * len(marks) else _Wording.LOOSE
