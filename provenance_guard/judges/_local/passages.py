"""Picks the few sentences of a conversation that the entailment model reads for one claim."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._embedder import Vectors, embedder
from ..._intake.transcript import Transcript
from ..._values import Span
from ..._words import coverage, stems

BUDGET = 520
"""Characters of premise. Entailment models get slower and less accurate as the premise grows."""

_SHORT_REPLY = 120
_PROMPT_SENTENCES = 2


@dataclass(frozen=True, order=True)
class Passage:
    """One sentence. Passages sort in the order they were said."""

    message: int
    start: int
    end: int
    text: str
    own: bool
    """Said by the transcript's speaker, not by the other side."""


class Passages:
    """The sentences of one transcript, ready to be searched for any number of claims."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self._turns = {index: self._split(index, own=True) for index in transcript.spoken()}
        self._prompts = {
            index: self._split(prompt, own=False)
            for index in self._turns
            if (prompt := transcript.prompt_of(index)) is not None
        }
        self._stems: dict[Passage, set[str]] = {}
        self._vectors: dict[str, Vectors] = {}

    @cached_property
    def own(self) -> list[Passage]:
        return [passage for turn in self._turns.values() for passage in turn]

    def premise(self, claim: str, turns: Iterable[int] | None = None) -> list[Passage]:
        """What to read for a claim, out of all the speaker's turns or only the given ones."""
        own = self._own(turns)
        wanted = stems(claim)
        prompts = {index: self._prompt(index, wanted) for index in {passage.message for passage in own}}
        whole = {*own, *(passage for prompt in prompts.values() for passage in prompt)}
        if _length(whole) <= BUDGET:
            return sorted(whole)

        chosen: set[Passage] = set()
        for group in self._groups(claim, own, prompts):
            if not chosen or _length(chosen.union(group)) <= BUDGET:
                chosen.update(group)
        return sorted(chosen)

    def relevance(self, claim: str, turn: int) -> float:
        """How closely a turn, or the question it answers briefly, bears on a claim."""
        prompts = {turn: self._prompt(turn, stems(claim))}
        return max(self._scores(claim, self._own([turn]), prompts).values(), default=0.0)

    def latest_mention(self, claim: str, after: int) -> int | None:
        """The last turn after a message with a sentence that has at least half the claim's words."""
        wanted = stems(claim)
        later = (passage for passage in reversed(self.own) if passage.message > after)
        return next((p.message for p in later if coverage(wanted, self._stems_of(p)) >= 0.5), None)

    def quotes(self, claim: str, premise: Sequence[Passage]) -> list[Span]:
        """The fewest of the speaker's sentences in the premise that carry the claim, best first."""
        missing = stems(claim)
        said = {passage: self._stems_of(passage) & missing for passage in premise if passage.own}
        asked = dict.fromkeys(said, frozenset[str]())
        for passage in said:
            if passage == self._turns[passage.message][0]:
                prompt = [p for p in self._prompts.get(passage.message, []) if p in premise]
                asked[passage] = frozenset().union(*map(self._stems_of, prompt))

        def gain(passage: Passage) -> float:
            return len(said[passage] & missing) + 0.6 * len((asked[passage] - said[passage]) & missing)

        # On a tie the closest in meaning wins, and then the latest: it dates the memory.
        most = max(map(gain, said))
        tied = [passage for passage in said if gain(passage) == most]
        if len(tied) > 1:
            tied.sort(key=lambda passage: (self._similarity(claim, passage), passage))
        picked = [tied[-1]]
        while len(picked) < 4:
            missing = missing - said[picked[-1]] - asked[picked[-1]]
            best = max(said, key=lambda passage: (gain(passage), passage))
            if not said[best] & missing and gain(best) < 1:
                break
            picked.append(best)
        return [self.transcript.span(p.message, p.start, p.end) for p in picked]

    def _groups(
        self, claim: str, own: list[Passage], prompts: dict[int, list[Passage]]
    ) -> Iterable[list[Passage]]:
        """Sets of passages to add to the premise, most needed first."""
        scores = self._scores(claim, own, prompts)
        ranked = sorted(own, key=lambda passage: (scores[passage], passage), reverse=True)
        best = ranked[0]

        def with_prompt(passage: Passage) -> list[Passage]:
            return [passage, *(prompts[passage.message] if self._is_answer(passage) else [])]

        yield with_prompt(best)
        # Sentences that supply what the best one lacks, wherever they are.
        missing = stems(claim) - self._stems_of(best)
        for _ in range(2):
            extra = max(ranked, key=lambda passage: len(self._stems_of(passage) & missing) + scores[passage])
            if self._stems_of(extra) & missing:
                missing -= self._stems_of(extra)
                yield with_prompt(extra)
        # What surrounds the best one may take it back, or show that it was quoted or play-acted.
        place = own.index(best)
        turn = self._turns[best.message]
        neighbours = [own[near] for near in (place - 1, place + 1) if 0 <= near < len(own)]
        if _length(turn) > BUDGET:
            # Rows of a log or table say no more than its first, and make an aside among them look pasted.
            neighbours = [passage for passage in neighbours if not self._is_like(passage, turn[0])]
        yield from ([passage] for passage in neighbours if passage in turn)
        yield turn[:1]
        yield from (with_prompt(passage) for passage in ranked[1:3] if scores[passage] > 0.6 * scores[best])
        yield turn
        yield [turn[0], *prompts[best.message]]
        yield from (with_prompt(passage) for passage in neighbours)

    def _scores(
        self, claim: str, own: list[Passage], prompts: dict[int, list[Passage]]
    ) -> dict[Passage, float]:
        wanted = stems(claim)

        def score(passage: Passage) -> float:
            return self._similarity(claim, passage) + 0.6 * coverage(wanted, self._stems_of(passage))

        scores = {passage: score(passage) for passage in own}
        for passage in own:
            if self._is_answer(passage):
                scores[passage] = max([scores[passage], *(0.8 * score(p) for p in prompts[passage.message])])
        return scores

    def _is_like(self, passage: Passage, other: Passage) -> bool:
        ours, theirs = ({s for s in self._stems_of(p) if not s[0].isdigit()} for p in (passage, other))
        return passage != other and coverage(ours | theirs, ours & theirs) >= 0.75

    def _is_answer(self, passage: Passage) -> bool:
        """Whether the passage opens a reply and may make no sense without what was asked."""
        turn, prompt = self._turns[passage.message], self._prompts.get(passage.message)
        if not prompt or passage != turn[0]:
            return False
        return _length(turn) <= _SHORT_REPLY or ("?" in prompt[-1].text and len(passage.text) <= _SHORT_REPLY)

    def _prompt(self, turn: int, wanted: set[str]) -> list[Passage]:
        """Of what the other side said before a turn: the last question, and what touches the claim."""
        prompt = self._prompts.get(turn, [])
        question = [passage for passage in prompt if "?" in passage.text][-1:]
        touching = [passage for passage in reversed(prompt) if self._stems_of(passage) & wanted]
        touching.sort(key=lambda passage: -len(self._stems_of(passage) & wanted))
        picked = list(dict.fromkeys([*question, *touching]))[:_PROMPT_SENTENCES]
        if not picked and _length(self._turns[turn]) <= _SHORT_REPLY // 2:
            return prompt[-1:]
        return picked

    def _own(self, turns: Iterable[int] | None) -> list[Passage]:
        return self.own if turns is None else [p for turn in sorted(turns) for p in self._turns.get(turn, [])]

    def _split(self, index: int, *, own: bool) -> list[Passage]:
        message = self.transcript.messages[index]
        return [Passage(index, a, b, message.content[a:b], own) for a, b in message.sentences()]

    def _stems_of(self, passage: Passage) -> set[str]:
        if passage not in self._stems:
            self._stems[passage] = stems(passage.text)
        return self._stems[passage]

    def _similarity(self, claim: str, passage: Passage) -> float:
        for text in (claim, passage.text):
            if text not in self._vectors:
                self._vectors[text] = embedder.embed([text], self.transcript.cache_key)[0]
        return float(np.dot(self._vectors[claim], self._vectors[passage.text]))


def _length(passages: Iterable[Passage]) -> int:
    return sum(len(passage.text) for passage in passages)
