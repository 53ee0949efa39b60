"""Decides whether a later turn ends a memory, and which of its parts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..._base.values import Conflict, Span
from ..._text import clauses
from .._protocol import Challenge
from .passages import Passages
from .questions import Question, has_it_ended, stretches
from .readers import Readers

_TURNS_A_MEMORY = 3
_MEMORIES_A_TURN = 8
_MAY_CHANGE, _LONG_PAIR = 0.03, 550
_LONGEST_QUOTE = 240
_TASTE = re.compile(
    r"User (?:likes|dislikes|loves|hates|enjoys) ((?:(?! and )[^,;])+?)(?: (?:as|in|on|for|with) [^,;]*)?\.$"
)
_OTHER_PERSON = re.compile(r"(?!User)([A-Z]\w+) (?:is|has|was|works)\b.*\bUser")
_CONTRADICTS, _FORGETS = "The user's later words end it.", "The user asked for it to be forgotten."


def conflicts(readers: Readers, challenges: Sequence[Challenge], passages: Passages) -> list[Conflict | None]:
    found: list[Conflict | None] = [None] * len(challenges)
    for number, turn in _related(challenges, passages):
        memory, best = challenges[number].memory, found[number]
        questions = (has_it_ended(memory, stretch, passages, turn) for stretch in stretches(memory))
        read = [_read(readers, memory, q, turn) for q in questions if _is_worth_reading(q)]
        strongest = max(read, key=lambda conflict: conflict.score, default=None)
        if strongest and (best is None or strongest.score > best.score):
            ended = (part for c in read if c is strongest or c.score > 0.5 for part in c.ended)
            found[number] = Conflict(strongest.span, strongest.score, strongest.reason, tuple(ended))
    return found


def _related(challenges: Sequence[Challenge], passages: Passages) -> Iterator[tuple[int, int]]:
    """The (challenge, turn) pairs worth screening: a few for each turn, and a few for each memory."""
    by_turn, spoken = defaultdict(list), {passage.message for passage in passages.own}
    for number, challenge in enumerate(challenges):
        turns = (turn for turn in challenge.turns if turn in spoken)
        scored = sorted((passages.relevance(challenge.memory, turn), turn) for turn in turns)
        for relevance, turn in scored[-_TURNS_A_MEMORY:]:
            by_turn[turn].append((relevance, number))
    for turn, scored in by_turn.items():
        yield from ((number, turn) for _, number in sorted(scored)[-_MEMORIES_A_TURN:])


def _is_worth_reading(question: Question) -> bool:
    """Else the screen's word is taken. A short pair costs little, so it is read on a slighter chance."""
    length = min((len(question.pair.premise) + len(question.pair.claim)) / _LONG_PAIR, 1)
    return question.chance("change") >= _MAY_CHANGE * length**2


def _read(readers: Readers, memory: str, question: Question, turn: int) -> Conflict:
    reading = readers.read(question.pair)
    # Plain contradiction also fires on a second pet or a trip, so alone it can only raise a doubt.
    score = 0.5 * reading.contradicted**8 if reading.retire is None else reading.retire
    # "Forget that" ends what the turn before it has said.
    if _follows_its_source(question, turn):
        score = max(score, reading.support)
    if score > 0.5 and (not readers.can_read(question.pair, question.said) or _goes_unmentioned(question)):
        score = 0.5
    ended = clauses.likeliest(question.by_part(reading, "ended", question.within(clauses.parts(memory))))
    own = [passage for passage in question.premise if passage.message == turn]
    reason = _FORGETS if question.passages.asks_to_forget(own) else _CONTRADICTS
    return Conflict(_quote(question, turn), score, reason, tuple(ended))


def _follows_its_source(question: Question, turn: int) -> bool:
    earlier = any(passage.own and passage.message != turn for passage in question.premise)
    named = question.passages.names(question.premise, question.text)
    return earlier and named and question.passages.only_points_back(turn)


def _goes_unmentioned(question: Question) -> bool:
    """A taste, or a fact about someone else, excludes no other. To end it, a turn has to speak of it."""
    passages, (claim, said) = question.passages, (question.pair.claim, question.pair.premise)
    if question.pair.foreign or passages.asks_to_forget(question.premise, surely=True):
        return False
    if taste := _TASTE.match(claim):
        return passages.stems(taste[1]).isdisjoint(passages.stems_in(question.premise))
    other = _OTHER_PERSON.match(claim)
    return bool(other and not re.search(rf"(?i)\b(?:{other[1]}|he|she|they|him|her|them|his|their)\b", said))


def _quote(question: Question, turn: int) -> Span:
    own, transcript = [p for p in question.premise if p.message == turn], question.passages.transcript
    quote = transcript.span(turn, own[0].start, own[-1].end)
    if len(quote.quote) <= _LONGEST_QUOTE and transcript.verifies(quote):
        return quote
    return question.passages.quotes(question.text, own)[0]
