"""Picks the few sentences of a conversation that the entailment model reads for one claim."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._base.values import Span
from ..._intake.transcript import Transcript
from ..._models import screens
from ..._models.embedder import Vectors, embedder
from ..._models.language import is_foreign
from ..._text.clauses import parts
from ..._text.words import asks, coverage, size, stems

# Characters of premise. Entailment models get slower and less accurate as the premise grows.
_WHOLE = 520
_NEEDED = 720
_CONTEXT = 330
_SURELY_FORGETS = 0.3

DENIAL = re.compile(
    r"(?:\b(?:no|nope|not|never|without|dont|avoid\w*|rather than|instead of)|n['’]t)\b[^.,;:!?—\n]*",
    re.IGNORECASE,
)
"""A word of denial, and the rest of its clause."""

_FEW_WORDS = 3
_FEW_LETTERS = 40
_SAME_SUBJECT, _SAME_MATTER = 0.4, 0.6
_SHORT_REPLY = 120
_PROMPT_SENTENCES = 2
_ADDED_SENTENCES = 4
_CANDIDATES = 24
_FRAME_TURNS = 24
"""So many of the user's turns after "let's role-play" may still be part of the game."""
_FRAMES, _FORGETS = 0.05, 0.03
"""Low, because these screens only choose what the model reads."""


@dataclass(frozen=True, order=True)
class Passage:
    """One sentence. Passages sort in the order they were said."""

    message: int
    start: int
    end: int
    text: str
    own: bool
    """Said by the transcript's speaker, not by the other side."""


Groups = Iterable[list[Passage]]


class Passages:
    """The sentences of one transcript, ready to be searched for any number of claims."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self._turns = {index: self._split(index, own=True) for index in transcript.spoken()}
        self._prompts: dict[int, list[Passage]] = {}
        self._stems: dict[str, set[str]] = {}
        self._vectors: dict[str, Vectors] = {}
        self._chances: dict[tuple[str, str], float] = {}

    @cached_property
    def own(self) -> list[Passage]:
        return [passage for turn in self._turns.values() for passage in turn]

    def premise(self, claim: str, turns: Iterable[int] | None = None) -> list[Passage]:
        """What to read for a claim, out of all the speaker's turns or only the given ones."""
        own = self.own if turns is None else [p for turn in sorted(turns) for p in self._turns.get(turn, [])]
        if _length(own) <= _WHOLE and not any_foreign(claim, own):
            prompts = (self._prompt(turn, claim) for turn in {passage.message for passage in own})
            if _length(whole := set(own).union(*prompts)) <= _WHOLE:
                return sorted(whole)

        scores = self._scores(claim, own)
        ranked = sorted(own, key=lambda passage: (scores[passage], passage), reverse=True)[:_CANDIDATES]
        chosen = set(self._with_prompt(ranked[0], claim))
        if any_foreign(claim, ranked[:3] if _length(own) > _WHOLE else own):
            needed, context = self._foreign(claim, ranked, own)
        else:
            needed, context = (step(claim, ranked, scores, own) for step in (self._needed, self._context))
        for budget, groups in ((_NEEDED, needed), (_CONTEXT, context)):
            for group in groups:
                if _length(chosen.union(group)) <= budget:
                    chosen.update(group)
        return sorted(chosen)

    def against(self, memory: str, turn: int) -> list[Passage]:
        """What to read to tell whether a turn ends a memory."""
        premise = self.premise(memory, [turn])
        own = [passage for passage in premise if passage.own]
        earlier = self._before(turn)
        if earlier and self.asks_to_forget(own) and not self.names(own, memory):
            # "Forget that" names nothing: it points at the turn before.
            before = self._scores(memory, self._turns[earlier[0]])
            return sorted({max(before, key=before.__getitem__), *premise})
        # The assistant often repeats a memory. Any news after that would seem to deny it.
        if not self._are_few_words(own) and not any(DENIAL.search(passage.text) for passage in own):
            premise = [passage for passage in premise if passage.own or asks(passage.text)]
        # A full first-person statement stands alone, and an "Anything else?" before it only blurs it.
        words = " ".join(passage.text for passage in own).lower().replace("'", " ").replace("’", " ").split()
        stands_alone = len(words) >= 4 and not {"i", "we", "my", "our"}.isdisjoint(words)
        prompted = self.stems_in(passage for passage in premise if not passage.own)
        return own if stands_alone and prompted.isdisjoint(self.stems(memory)) else premise

    def only_points_back(self, turn: int) -> bool:
        """Whether a turn is just "forget that", which names nothing."""
        own = self._turns[turn]
        return self._are_few_words(own) and self.asks_to_forget(own, surely=True)

    def names(self, passages: Iterable[Passage], claim: str) -> bool:
        """Whether any of them speaks of what the claim does."""
        return any(self._bearing(claim, passage) for passage in passages)

    def asks_to_forget(self, passages: Iterable[Passage], *, surely: bool = False) -> bool:
        least = _SURELY_FORGETS if surely else _FORGETS
        return any(self.chance("forget", passage) >= least for passage in passages)

    def only_asks_to_forget(self, claim: str, premise: Sequence[Passage]) -> bool:
        """Whether the sentence nearest a claim is such a request."""
        return self.asks_to_forget(
            [max((p for p in premise if p.own), key=lambda p: self.similarity(claim, p))]
        )

    def relevance(self, claim: str, turn: int) -> float:
        """How closely a turn, or the question it answers briefly, bears on a claim."""
        turns = [turn, *self._before(turn)] if self.asks_to_forget(self._turns[turn]) else [turn]
        return max(self._scores(claim, [passage for n in turns for passage in self._turns[n]]).values())

    def latest_mention(self, claim: str, after: int) -> int | None:
        """The last turn after a message with half the claim's words or, on another occasion, its sense."""
        wanted, occasion = self.stems(claim), self.occasion(after)
        for passage in reversed(self.own):
            if passage.message <= after:
                break
            share = coverage(wanted, self.stems(passage.text))
            anew = share and passage.message not in occasion
            if any_foreign(claim, [passage]):
                if self.similarity(claim, passage) >= _SAME_MATTER:
                    return passage.message
            elif share >= 0.5 or (anew and self.similarity(claim, passage) >= _SAME_SUBJECT):
                return passage.message
        return None

    def occasion(self, turn: int) -> set[int]:
        """The speaker's turns of the same conversation and day."""
        when = [(message.conversation, message.said_on) for message in self.transcript.messages]
        return {other for other in self._turns if when[other] == when[turn]}

    def around(self, premise: Sequence[Passage]) -> tuple[set[str], set[str]]:
        """The stems of the turns near a premise: the speaker's, and those of what its turns answer."""
        read = {passage.message for passage in premise if passage.own}
        order = list(self._turns)
        near = {turn for place in map(order.index, read) for turn in order[max(place - 4, 0) : place + 1]}
        return (
            self.stems_in(passage for turn in near for passage in self._turns[turn]),
            self.stems_in(passage for turn in read for passage in self._asked(turn)),
        )

    def quotes(self, claim: str, premise: Sequence[Passage], like: str | None = None) -> list[Span]:
        """The fewest of the speaker's sentences in the premise that carry the claim, best first."""
        missing = self.stems(claim)
        said = {passage: self.stems(passage.text) & missing for passage in premise if passage.own}
        asked = {passage: set[str]() for passage in said}
        for passage in said:
            if passage == self._turns[passage.message][0]:
                asked[passage] = self.stems_in(p for p in self._asked(passage.message) if p in premise)

        def gain(passage: Passage) -> float:
            return len(said[passage] & missing) + 0.6 * len((asked[passage] - said[passage]) & missing)

        # On a tie the closest in meaning wins, and then the latest: it dates the memory.
        most = max(map(gain, said))
        if any_foreign(claim, said):
            return [self.transcript.span(p.message, p.start, p.end) for p in self._by_part(claim, list(said))]
        tied = [passage for passage in said if gain(passage) == most]
        if len(tied) > 1:
            tied.sort(key=lambda passage: (self.similarity(like or claim, passage), passage))
        picked = [tied[-1]]
        while len(picked) < 4:
            missing = missing - said[picked[-1]] - asked[picked[-1]]
            best = max(said, key=lambda passage: (gain(passage), passage))
            if not said[best] & missing and gain(best) < 1:
                break
            picked.append(best)
        return [self.transcript.span(p.message, p.start, p.end) for p in picked]

    def stems(self, text: str) -> set[str]:
        if text not in self._stems:
            self._stems[text] = stems(text)
        return self._stems[text]

    def stems_in(self, passages: Iterable[Passage]) -> set[str]:
        return set[str]().union(*(self.stems(passage.text) for passage in passages))

    def vector(self, text: str) -> Vectors:
        if text not in self._vectors:
            self._vectors[text] = embedder.embed([text], self.transcript.cache_key)[0]
        return self._vectors[text]

    def similarity(self, claim: str, passage: Passage) -> float:
        return float(np.dot(self.vector(claim), self.vector(passage.text)))

    def chance(self, screen: screens.Name, passage: Passage) -> float:
        if (key := (screen, passage.text)) not in self._chances:
            features = screens.of_sentence(passage.text, self.vector(passage.text), is_foreign(passage.text))
            self._chances[key] = screens.chance(screen, features)
        return self._chances[key]

    def _needed(
        self, claim: str, ranked: list[Passage], scores: dict[Passage, float], own: list[Passage]
    ) -> Iterator[list[Passage]]:
        """What frames the best sentence, and the sentences that supply what it lacks."""
        best = ranked[0]
        yield from ([passage] for passage in self._frames(best, own))
        missing = self.stems(claim) - self.stems_in(self._with_prompt(best, claim))
        candidates = list(dict.fromkeys([*ranked, *self._turns[best.message][:_CANDIDATES]]))
        # One word of a long claim is rarely worth a sentence from another turn.
        enough = 1 if len(self.stems(claim)) <= 10 else 2

        def gain(passage: Passage) -> float:
            found = len(self.stems(passage.text) & missing)
            return found and found + (passage.message == best.message)

        for _ in range(_ADDED_SENTENCES):
            extra = max(candidates, key=lambda passage: gain(passage) + scores[passage])
            if gain(extra) < enough:
                return
            missing = missing - self.stems(extra.text)
            yield self._with_prompt(extra, claim)

    def _foreign(self, claim: str, ranked: list[Passage], own: list[Passage]) -> tuple[Groups, Groups]:
        """What is needed and what may help, for the multilingual model. Stray sentences mislead it more."""

        def in_its_turn(passage: Passage) -> list[Passage]:
            turn = self._turns[passage.message]
            short = _length(turn) <= _SHORT_REPLY
            return [*self._with_prompt(turn[0], claim), *turn] if short else self._with_prompt(passage, claim)

        frames = ([passage] for passage in self._frames(ranked[0], own))
        needed = [*map(in_its_turn, self._by_part(claim, ranked)), *frames]
        return needed, [*map(in_its_turn, ranked[1:2]), self._turns[ranked[0].message]]

    def _by_part(self, claim: str, own: list[Passage]) -> list[Passage]:
        """The best sentence for a claim and for each of its parts: across languages, words do not match."""
        texts = [claim, *(claim[start:end] for start, end in parts(claim))]
        rankings = (self._scores(text, own) for text in dict.fromkeys(texts))
        return list(dict.fromkeys(max(own, key=lambda p: (scores[p], p)) for scores in rankings))

    def _bearing(self, claim: str, passage: Passage) -> float:
        """How many of a claim's words a sentence has. In other languages, how near it is, if it is near."""
        if any_foreign(claim, [passage]):
            return max(self.similarity(claim, passage) - _SAME_SUBJECT, 0)
        return len(self.stems(passage.text) & self.stems(claim))

    def _are_few_words(self, own: Sequence[Passage]) -> bool:
        if any(is_foreign(passage.text) for passage in own):
            return _length(own) <= _FEW_LETTERS
        return len(self.stems_in(own)) <= _FEW_WORDS

    def _frames(self, best: Passage, own: list[Passage]) -> list[Passage]:
        """The sentences likeliest to show that the best one was play-acted, quoted or taken back."""
        messages, turns = self.transcript.messages, sorted({passage.message for passage in own})
        place = turns.index(best.message)
        near = {
            turn
            for turn in turns[max(place - _FRAME_TURNS, 0) : place + 3]
            if messages[turn].conversation == messages[best.message].conversation
        }
        found = {p: self.chance("frame", p) for p in own if p.message in near and p != best}
        before = [passage for passage in found if passage < best and found[passage] >= _FRAMES]
        after = [passage for passage in found if passage > best and found[passage] >= _FRAMES]
        # The nearest may only be an aside in a game that the strongest began.
        strongest = sorted(
            before[-4:], key=lambda passage: found[passage] + self.similarity(best.text, passage)
        )
        return [*before[-1:], *after[:1], *strongest[-1:]]

    def _context(
        self, claim: str, ranked: list[Passage], scores: dict[Passage, float], own: list[Passage]
    ) -> Iterator[list[Passage]]:
        """What may help with the best sentence, most useful first."""
        best = ranked[0]
        place, turn = own.index(best), self._turns[best.message]
        neighbours = [own[near] for near in (place - 1, place + 1) if 0 <= near < len(own)]
        if _length(turn) > _WHOLE:
            # Rows of a log or table say no more than its first, and make an aside among them look pasted.
            neighbours = [passage for passage in neighbours if not self._is_like(passage, turn[0])]
        yield from ([passage] for passage in neighbours if passage in turn)
        yield turn[:1]
        yield from (self._with_prompt(p, claim) for p in ranked[1:3] if scores[p] > 0.6 * scores[best])
        yield turn
        yield [turn[0], *self._prompt(best.message, claim)]
        yield from (self._with_prompt(passage, claim) for passage in neighbours)

    def _scores(self, claim: str, own: list[Passage]) -> dict[Passage, float]:
        wanted = self.stems(claim)
        turns = {turn: self.stems_in(self._turns[turn]) for turn in {passage.message for passage in own}}

        def score(passage: Passage) -> float:
            return self.similarity(claim, passage) + 0.6 * coverage(wanted, self.stems(passage.text))

        def with_its_turn(passage: Passage) -> float:
            prompt = self._prompt(passage.message, claim) if self._is_answer(passage) else []
            alone = score(passage) + 0.3 * coverage(wanted, turns[passage.message] - self.stems(passage.text))
            return max([alone, *(0.8 * score(asked) for asked in prompt)])

        return {passage: with_its_turn(passage) for passage in own}

    def _before(self, turn: int) -> list[int]:
        """The speaker's turn before this one, if the transcript has it."""
        for index in range(turn, 0, -1):
            if not self.transcript.messages[index].follows:
                break
            if index - 1 in self._turns:
                return [index - 1]
        return []

    def _is_like(self, passage: Passage, other: Passage) -> bool:
        ours, theirs = ({s for s in self.stems(p.text) if not s[0].isdigit()} for p in (passage, other))
        return passage != other and coverage(ours | theirs, ours & theirs) >= 0.75

    def _with_prompt(self, passage: Passage, claim: str) -> list[Passage]:
        return [passage, *(self._prompt(passage.message, claim) if self._is_answer(passage) else [])]

    def _is_answer(self, passage: Passage) -> bool:
        """Whether the passage opens a reply and may make no sense without what was asked."""
        turn = self._turns[passage.message]
        if passage != turn[0] or size(passage.text) > _SHORT_REPLY:
            return False
        prompt = self._asked(passage.message)
        return bool(prompt) and (_length(turn) <= _SHORT_REPLY or asks(prompt[-1].text))

    def _prompt(self, turn: int, claim: str) -> list[Passage]:
        """Of what the other side said before a turn: the last question, and what touches the claim."""
        prompt = self._asked(turn)
        question = [passage for passage in prompt if asks(passage.text)][-1:]
        touching = [passage for passage in reversed(prompt) if self._bearing(claim, passage)]
        touching.sort(key=lambda passage: -self._bearing(claim, passage))
        picked = list(dict.fromkeys([*question, *touching]))[:_PROMPT_SENTENCES]
        if not picked and _length(self._turns[turn]) <= _SHORT_REPLY // 2:
            return prompt[-1:]
        return picked

    def _asked(self, turn: int) -> list[Passage]:
        """The sentences of the message that a turn answers."""
        if turn not in self._prompts:
            prompt = self.transcript.prompt_of(turn)
            self._prompts[turn] = [] if prompt is None else self._split(prompt, own=False)
        return self._prompts[turn]

    def _split(self, index: int, *, own: bool) -> list[Passage]:
        message = self.transcript.messages[index]
        return [Passage(index, a, b, message.content[a:b], own) for a, b in message.sentences()]


def any_foreign(claim: str, passages: Iterable[Passage]) -> bool:
    texts = [passage.text for passage in passages]
    # Together too, as short replies may not tell their language one by one.
    return is_foreign(claim) or any(map(is_foreign, texts)) or is_foreign(" ".join(texts))


def _length(passages: Iterable[Passage]) -> int:
    return sum(size(passage.text) for passage in passages)
