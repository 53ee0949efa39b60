"""Writes a premise and a claim the way an entailment model understands them.

Such models do not know that "I" and "User" are one person, so both sides get the same subject.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby

from ..._intake.transcript import Transcript
from ..._models.language import is_foreign
from ..._text.clauses import VERB
from ..._text.words import WORD, is_content, stem, stems
from .passages import Passage, Passages, any_foreign


class Mark(IntEnum):
    """A hint that the adapter adds to a token: whose word it is, or where a claim's word was found."""

    NONE = 0
    OTHER_SIDE = 1
    SAID = 2
    ONLY_PROMPTED = 3
    UNSAID = 4
    UNSAID_NAME = 5
    UNSAID_NUMBER = 6
    SAID_NEARBY = 7
    """In the speaker's turns round the premise, which the model does not read."""


Marks = tuple[tuple[int, int, Mark], ...]


@dataclass(frozen=True)
class Pair:
    """What the model reads, with marks on character ranges of each side."""

    premise: str
    claim: str
    premise_marks: Marks = ()
    claim_marks: Marks = ()
    foreign: bool = False
    """Not all in English."""


_USER = re.compile(r"\b(?:the )?user\b", re.IGNORECASE)
_ASSISTANT = re.compile(r"\b(?:the )?(?:assistant|ai|agent|chatbot|bot)\b", re.IGNORECASE)
_FIRST_PERSON = (
    (r"\bi(?: am|['’]m)\b|^im\b", "User is"),
    (r"\bi(?: have|['’]ve)\b", "User has"),
    (r"\bi (?:do not|don['’]?t)\b", "User does not"),
    (r"\bi\b(?![.-]\w)", "User"),
    (r"\bmy\b", "User's"),
    (r"\bme\b", "User"),
)
_OPENS_WITH_VERB = re.compile(VERB, re.IGNORECASE)


def frame(claim: str, premise: Sequence[Passage], passages: Passages) -> Pair:
    transcript = passages.transcript
    claim, foreign = " ".join(claim.split()), any_foreign(claim, premise)
    if is_foreign(claim):
        name = transcript.user_name
        who = name if name and claim.startswith(name) else "User"
    else:
        who, claim = _subject(claim, premise, transcript)
    other = "Assistant" if transcript.speaker == "user" else "Someone"
    text, marks = "", []
    for (_, own), group in groupby(premise, lambda passage: (passage.message, passage.own)):
        line = f'{who if own else other} said: "{" ".join(passage.text for passage in group)}" '
        if not own:
            marks.append((len(text), len(text) + len(line), Mark.OTHER_SIDE))
        text += line
    said = stems(who) | passages.stems_in(passage for passage in premise if passage.own)
    nearby, prompted = passages.around(premise)
    found = {Mark.SAID: said, Mark.SAID_NEARBY: nearby, Mark.ONLY_PROMPTED: prompted}
    return Pair(text.strip(), claim, tuple(marks), _mark_words(claim, found), foreign)


def frame_memories(premise: str, claim: str) -> Pair:
    """A pair that asks whether one memory says all that another does."""
    foreign = is_foreign(premise), is_foreign(claim)
    premise, claim = (
        t if other else with_subject(t) for t, other in zip((premise, claim), foreign, strict=True)
    )
    marks = _mark_words(claim, {Mark.SAID: stems(premise)})
    return Pair(f'User said: "{premise}"' if any(foreign) else premise, claim, (), marks, any(foreign))


def with_subject(claim: str) -> str:
    """The claim with "User" for a missing or first-person subject."""
    claim = _USER.sub("User", claim)
    if "User" not in claim:
        if re.match(r"(?i)(?:i|im|my)\b", claim) or not _OPENS_WITH_VERB.match(claim):
            for pattern, replacement in _FIRST_PERSON:
                claim = re.sub(pattern, replacement, claim, flags=re.IGNORECASE)
        else:
            claim = f"User {claim[0].lower()}{claim[1:]}"
    return claim.rstrip(" .") + "."


def _subject(claim: str, premise: Sequence[Passage], transcript: Transcript) -> tuple[str, str]:
    """What to call the speaker, and the claim with that name in it."""
    if transcript.speaker == "assistant":
        # The model learnt to check claims about "User", so the assistant stands in that place.
        claim = _USER.sub("someone", claim)
        passive = re.match(r"someone (?:was|has been) (\w+) (.*)", claim)
        claim = f"User {passive[1]} someone {passive[2]}" if passive else _ASSISTANT.sub("User", claim, 1)
        return "User", with_subject(claim)
    # A name from outside the conversation may say whom a claim is about, but never prove the name itself.
    if transcript.user_name and not re.search(r"\buser\b|\bname is\b", claim, re.IGNORECASE):
        for name in (transcript.user_name, transcript.user_name.split()[0]):
            if found := re.search(rf"(?<!\w){re.escape(name)}(?!\w)", claim, re.IGNORECASE):
                return found[0], claim.rstrip(" .") + "."
    # A name that ends like a verb ("James", "Ahmed") is still the subject.
    first = claim.split()[0]
    named = re.compile(rf"(?:[a-z,] |^){re.escape(first)}\b")
    if first.istitle() and is_content(first) and any(named.search(passage.text) for passage in premise):
        return "User", _USER.sub("User", claim).rstrip(" .") + "."
    return "User", with_subject(claim)


def _mark_words(claim: str, found: Mapping[Mark, set[str]]) -> Marks:
    marks = []
    for match in WORD.finditer(claim):
        if not is_content(match[0]):
            continue
        root = stem(match[0])
        if where := [mark for mark, known in found.items() if root in known]:
            mark = where[0]
        elif root[0].isdigit():
            mark = Mark.UNSAID_NUMBER
        else:
            mark = Mark.UNSAID_NAME if match[0][0].isupper() and match.start() else Mark.UNSAID
        marks.append((*match.span(), mark))
    return tuple(marks)


def token_marks(
    pair: Pair, sides: Sequence[int | None], offsets: Sequence[tuple[int, int]], *, by_words: bool
) -> list[int]:
    """The pair's marks, one for each token of its encoding.

    A model that reads across languages is not told `by_words` which of a claim's words were said.
    """
    ranges = {0: pair.premise_marks, 1: pair.claim_marks if by_words else (), None: ()}
    return [
        next((mark for start, end, mark in ranges[side] if start < stop <= end), Mark.NONE)
        for side, (_, stop) in zip(sides, offsets, strict=True)
    ]
