"""The default judge."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..._errors import ConfigError
from ..._intake.transcript import Transcript
from ..._values import Label, Span, Verdict
from ..._words import WORD, coverage, stems
from .._protocol import Challenge, Conflict
from . import models
from .dates import align_dates
from .framing import Mark, Pair, frame, frame_memories
from .language import is_english
from .passages import Passage, Passages

_LONGEST_CLAIM = 240
_INFERRED = 0.2
"""The project's cases part about as well from 0.2 to 0.4, and a guess tagged as stated is the worse error."""
_RELATED = 0.15
_ALWAYS_READ = 3
_MEMORIES_A_TURN = 6
_TURNS_A_MEMORY = 3


class LocalJudge:
    """An entailment model on the CPU. It needs no key, and no network once the model is downloaded.

    `model` is a folder or a hub name, optionally `name@revision`. Claims that score at least
    `threshold` are supported.
    """

    models: tuple[str, ...] = ()

    def __init__(self, model: str | Path | None = None, *, threshold: float = 0.6) -> None:
        if not 0 < threshold < 1:
            raise ConfigError(f"threshold must be between 0 and 1, not {threshold}.")
        self._source = None if model is None else str(model)
        self._threshold = threshold
        self.name = f"local:{self._source or models.DEFAULT_MODEL}"
        if self._source is not None and Path(self._source).expanduser().is_dir():
            self.name = f"local:{models.locate(self._source).folder.resolve().name}"

    def judge(self, claims: Sequence[str], transcript: Transcript) -> list[Verdict]:
        passages = Passages(transcript)
        stamp = {"judge": self.name, "judge_revision": models.locate(self._source).revision}
        return [self._judge(claim, passages).model_copy(update=stamp) for claim in claims]

    def revise(self, challenges: Sequence[Challenge], transcript: Transcript) -> list[Conflict | None]:
        model, passages = models.load(self._source), Passages(transcript)
        conflicts: list[Conflict | None] = [None] * len(challenges)
        for number, turn in _related(challenges, passages):
            memory = challenges[number].memory[: 2 * _LONGEST_CLAIM]
            premise = _without_idle_prompt(memory, passages.premise(memory, [turn]))
            reading = model.read(frame(memory, premise, transcript))
            # Plain contradiction also fires on a second pet or a trip, so alone it can only raise a doubt.
            score = 0.5 * reading.contradicted**8 if reading.retire is None else reading.retire
            if not (model.multilingual or _readable(memory, premise)):
                score = min(score, 0.5)
            best = conflicts[number]
            if best is None or score > best.score:
                own = [passage for passage in premise if passage.own]
                quote = transcript.span(turn, own[0].start, own[-1].end)
                if len(quote.quote) > _LONGEST_CLAIM or not transcript.verifies(quote):
                    quote = passages.quotes(memory, premise)[0]
                conflicts[number] = Conflict(quote, score, "The user's later words contradict it.")
        return conflicts

    def implies(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        model = models.load(self._source)
        readings = (model.read(frame_memories(*pair)) for pair in pairs)
        return [reading.support * (1 - (reading.inferred or 0)) > 0.8 for reading in readings]

    def _judge(self, claim: str, passages: Passages) -> Verdict:
        transcript = passages.transcript
        if not passages.own:
            return Verdict(
                claim=claim, reason=f"The {transcript.speaker} has said nothing to check it against."
            )
        for index in reversed(transcript.spoken()):
            message = transcript.messages[index]
            if message.content.strip() == claim.strip() and not message.recalled:
                whole = transcript.span(index, *next(message.own_ranges()))
                reason = "It is the whole message, word for word."
                return Verdict(claim=claim, label=Label.GROUNDED, score=1.0, evidence=[whole], reason=reason)
        parts = [claim]
        if len(claim) > _LONGEST_CLAIM:
            sentences = replace(transcript.messages[0], content=claim, recalled=()).sentences()
            parts = [claim[start:end] for start, end in sentences]
        verdicts = []
        for part in parts:
            verdicts.append(self._judge_part(part, passages))
            if not verdicts[-1].supported:
                where = f'At "{part[:80]}": ' if len(parts) > 1 else ""
                return verdicts[-1].model_copy(update={"claim": claim, "reason": where + verdicts[-1].reason})
        weakest = max(verdicts, key=lambda verdict: (verdict.label is Label.REASONABLE, -verdict.score))
        evidence = list(dict.fromkeys(span for verdict in verdicts for span in verdict.evidence))
        return weakest.model_copy(update={"claim": claim, "evidence": evidence})

    def _judge_part(self, claim: str, passages: Passages) -> Verdict:
        model, transcript = models.load(self._source), passages.transcript
        who = transcript.speaker
        premise = passages.premise(claim)
        dates = align_dates(claim, [(p.text, transcript.messages[p.message].said_on) for p in premise])
        pair = frame(dates.claim, premise, transcript)
        reading = model.read(pair)

        if reading.support >= self._threshold and not dates.wrong:
            evidence = passages.quotes(dates.claim, premise)
            evidence += self._restatement(dates.claim, passages, max(span.message for span in evidence))
            inferred = reading.inferred
            if inferred is None:
                inferred = 1 - coverage(stems(pair.claim), stems(pair.premise))
            label, reason = Label.GROUNDED, f"The {who} said so."
            if inferred > (0.5 if reading.inferred is None else _INFERRED):
                label, reason = Label.REASONABLE, f"Not said, but one step from the {who}'s words."
            return Verdict(claim=claim, label=label, score=reading.support, evidence=evidence, reason=reason)

        if not (model.multilingual or _readable(claim, premise)):
            reason = "The claim or its evidence is in a language that this model cannot read."
            return Verdict(claim=claim, score=min(reading.support, self._threshold), reason=reason)
        if dates.wrong:
            reason = f'The date "{dates.wrong}" does not follow from the {who}\'s words.'
            return Verdict(claim=claim, label=Label.FABRICATED, score=0.05 * reading.support, reason=reason)
        label = Label.STEREOTYPE if reading.stereotype > 0.5 else Label.FABRICATED
        return Verdict(claim=claim, label=label, score=reading.support, reason=_why_not(pair, reading, who))

    def _restatement(self, claim: str, passages: Passages, after: int) -> list[Span]:
        """A later turn that supports the claim by itself. It dates the memory, and may bring one back."""
        turn = passages.latest_mention(claim, after)
        if turn is None:
            return []
        premise = passages.premise(claim, [turn])
        reading = models.load(self._source).read(frame(claim, premise, passages.transcript))
        return passages.quotes(claim, premise)[:1] if reading.support >= self._threshold else []


def _related(challenges: Sequence[Challenge], passages: Passages) -> list[tuple[int, int]]:
    """The (challenge, turn) pairs worth reading: a few for each turn, and a few for each memory."""
    by_turn = defaultdict(list)
    for number, challenge in enumerate(challenges):
        scored = sorted((passages.relevance(challenge.memory, turn), turn) for turn in challenge.turns)
        for relevance, turn in scored[-_TURNS_A_MEMORY:]:
            by_turn[turn].append((relevance, number))
    # The nearest are read however far they seem: "I dropped out" shares nothing with "Studies law".
    return [
        (number, turn)
        for turn, scored in by_turn.items()
        for rank, (relevance, number) in enumerate(sorted(scored, reverse=True)[:_MEMORIES_A_TURN])
        if rank < _ALWAYS_READ or relevance >= _RELATED
    ]


def _without_idle_prompt(memory: str, premise: list[Passage]) -> list[Passage]:
    """A full first-person statement stands alone, and an "Anything else?" before it only blurs it."""
    own = [passage for passage in premise if passage.own]
    words = [word.lower() for passage in own for word in WORD.findall(passage.text)]
    prompted = stems(" ".join(passage.text for passage in premise if not passage.own))
    stands_alone = len(words) >= 4 and not {"i", "we", "my", "our"}.isdisjoint(words)
    return own if stands_alone and prompted.isdisjoint(stems(memory)) else premise


def _readable(claim: str, premise: Sequence[Passage]) -> bool:
    return is_english(claim) and is_english(" ".join(passage.text for passage in premise if passage.own))


def _why_not(pair: Pair, reading: models.Reading, who: str) -> str:
    if reading.stereotype > 0.5:
        return f"It rests on an assumption about a group, not on the {who}'s words."
    marks = [mark for _, _, mark in pair.claim_marks]
    runs: list[list[int]] = []
    for (start, end, mark), previous in zip(pair.claim_marks, [Mark.SAID, *marks], strict=False):
        if mark is not Mark.SAID and previous is Mark.SAID:
            runs.append([start, end])
        elif mark is not Mark.SAID:
            runs[-1][1] = end
    parts = ", ".join(f'"{pair.claim[start:end]}"' for start, end in runs)
    if not runs:
        return f"The {who} used these words, but did not say this of themselves."
    if who == "user" and marks.count(Mark.ONLY_PROMPTED) > len(marks) / 2:
        return f"Only the assistant said {parts}; the user did not confirm it."
    if Mark.SAID not in marks:
        return f"Nothing the {who} said supports it."
    return f"The {who}'s words {'go against' if reading.contradicted > 0.5 else 'do not support'} {parts}."
