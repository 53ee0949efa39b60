"""Decides whether the speaker's words support a claim, and each of its parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..._base.values import Label, Part, Span, Verdict
from ..._text import clauses
from ..._text.sentences import Range
from ..._text.words import coverage, stems
from .framing import Mark, Pair
from .models import Reading
from .passages import Passages
from .questions import Question, is_it_supported, stretches
from .readers import Readers
from .wording import suits_the_screen, weighed

_PLAIN = 0.97
"""From here up, the screen's word is taken that a claim only restates its premise."""
_STEREOTYPE = 0.85
_INFERRED = 0.2
"""The project's cases part about as well from 0.2 to 0.4, and a guess tagged as stated is the worse error."""


@dataclass(frozen=True)
class Support:
    readers: Readers
    passages: Passages
    threshold: float

    def verdict(self, claim: str) -> Verdict:
        transcript = self.passages.transcript
        if not self.passages.own:
            return Verdict(
                claim=claim, reason=f"The {transcript.speaker} has said nothing to check it against."
            )
        for index in reversed(transcript.spoken()):
            message = transcript.messages[index]
            if message.content.strip() == claim.strip() and not message.recalled:
                whole = transcript.span(index, *next(message.own_ranges()))
                reason = "It is the whole message, word for word."
                return Verdict(claim=claim, label=Label.GROUNDED, score=1.0, evidence=[whole], reason=reason)

        verdicts = [self._on(claim, is_it_supported(claim, s, self.passages)) for s in stretches(claim)]
        weakest = min(
            verdicts, key=lambda v: (v.supported, v.label is None, v.label is Label.GROUNDED, v.score)
        )
        evidence = list(dict.fromkeys(span for verdict in verdicts for span in verdict.evidence))
        parts = [part for verdict in verdicts for part in verdict.parts]
        return weakest.model_copy(
            update={
                "evidence": evidence if weakest.supported else [],
                "parts": parts if len(parts) > 1 else [],
            }
        )

    def _on(self, claim: str, question: Question) -> Verdict:
        """The verdict on one stretch of a claim."""
        who, reading = self.passages.transcript.speaker, self._read(question)
        if reading.support < self.threshold and (later := self._as_last_said(claim, question)):
            question, reading = later
        ranges = question.within(clauses.parts(claim))
        if reading.support >= self.threshold and not question.wrong_date:
            return self._supported(claim, question, reading, ranges)
        if not self.readers.can_read(question.pair, question.said):
            reason = "The claim or its evidence is in a language that this model cannot read."
            score = min(reading.support, self.threshold)
            parts = [Part(start=a, end=b, text=claim[a:b], score=score) for a, b in ranges]
            return Verdict(claim=claim, score=score, reason=reason, parts=parts)

        label = Label.STEREOTYPE if reading.stereotype > _STEREOTYPE else Label.FABRICATED
        score, reason = reading.support, _why_not(question.pair, reading, who)
        doubts = question.by_part(reading, "unsupported", ranges)
        failed = clauses.likeliest(doubts) if reading.support < self.threshold else []
        if question.wrong_date:
            label, score = Label.FABRICATED, 0.05 * reading.support
            reason = f'The date "{question.wrong_date}" does not follow from the {who}\'s words.'
            failed += [(a, b) for a, b in ranges if question.wrong_date in claim[a:b]] or ranges
        elif self.passages.only_asks_to_forget(question.text, question.premise):
            reason = f"The {who} asked for this to be forgotten."
        guesses = question.by_part(reading, "inferred", ranges)
        parts = [
            Part(start=a, end=b, text=claim[a:b], label=label, score=min(score, 1 - doubts[a, b]))
            if (a, b) in failed
            else self._part(claim, (a, b), question, guesses[a, b] > 0.5, 1 - doubts[a, b])
            for a, b in ranges
        ]
        return Verdict(claim=claim, label=label, score=score, reason=reason, parts=parts)

    def _supported(
        self, claim: str, question: Question, reading: Reading, ranges: Sequence[Range]
    ) -> Verdict:
        who, pair = self.passages.transcript.speaker, question.pair
        evidence = self.passages.quotes(question.worded, question.premise)
        evidence += self._restatement(question.worded, max(span.message for span in evidence))
        if reading.inferred is None:
            inferred = coverage(stems(pair.claim), stems(pair.premise)) < 0.5
        else:
            inferred = reading.inferred > _INFERRED
        guesses = clauses.likeliest(question.by_part(reading, "inferred", ranges)) if inferred else []
        return Verdict(
            claim=claim,
            label=Label.REASONABLE if inferred else Label.GROUNDED,
            score=reading.support,
            evidence=evidence,
            reason=f"Not said, but one step from the {who}'s words." if inferred else f"The {who} said so.",
            parts=[self._part(claim, part, question, part in guesses, reading.support) for part in ranges],
        )

    def _part(self, claim: str, part: Range, question: Question, inferred: bool, score: float) -> Part:
        text, label = claim[slice(*part)], Label.REASONABLE if inferred else Label.GROUNDED
        evidence = self.passages.quotes(text, question.premise, like=question.text)[:2]
        return Part(start=part[0], end=part[1], text=text, label=label, score=score, evidence=evidence)

    def _read(self, question: Question) -> Reading:
        if not self.readers.go_by_words(question.pair):
            return self.readers.read(question.pair)
        if suits_the_screen(question) and (chance := question.chance("plain")) >= _PLAIN:
            return Reading(support=chance, contradicted=0.0, inferred=0.0)
        reading = self.readers.read(question.pair)
        return replace(reading, support=weighed(reading.support, question))

    def _as_last_said(self, claim: str, question: Question) -> tuple[Question, Reading] | None:
        """People change their minds, so what was said on an earlier occasion does not count against it."""
        first = min(passage.message for passage in question.premise if passage.own)
        turn = self.passages.latest_mention(question.text, first)
        if turn is None or first in (occasion := self.passages.occasion(turn)):
            return None
        stretch = question.offset, question.offset + len(question.text)
        reading = self._read(again := is_it_supported(claim, stretch, self.passages, sorted(occasion)))
        return (again, reading) if reading.support >= self.threshold else None

    def _restatement(self, claim: str, after: int) -> list[Span]:
        """A later turn that supports the claim by itself. It dates the memory, and may bring one back."""
        turn = self.passages.latest_mention(claim, after)
        if turn is None:
            return []
        question = is_it_supported(claim, (0, len(claim)), self.passages, [turn])
        supported = self._read(question).support >= self.threshold
        return self.passages.quotes(claim, question.premise)[:1] if supported else []


def _why_not(pair: Pair, reading: Reading, who: str) -> str:
    if reading.stereotype > _STEREOTYPE:
        return f"It rests on an assumption about a group, not on the {who}'s words."
    if pair.foreign:
        return f"The {who}'s words {'go against' if reading.contradicted > 0.5 else 'do not support'} it."
    marks = [Mark.SAID if mark is Mark.SAID_NEARBY else mark for _, _, mark in pair.claim_marks]
    runs: list[list[int]] = []
    for (start, end, _), mark, previous in zip(pair.claim_marks, marks, [Mark.SAID, *marks], strict=False):
        if mark is not Mark.SAID and previous is Mark.SAID:
            runs.append([start, end])
        elif mark is not Mark.SAID:
            runs[-1][1] = end
    unsaid = ", ".join(f'"{pair.claim[start:end]}"' for start, end in runs)
    if not runs:
        return f"The {who} used these words, but did not say this of themselves."
    if who == "user" and marks.count(Mark.ONLY_PROMPTED) > len(marks) / 2:
        return f"Only the assistant said {unsaid}; the user did not confirm it."
    if Mark.SAID not in marks:
        return f"Nothing the {who} said supports it."
    return f"The {who}'s words {'go against' if reading.contradicted > 0.5 else 'do not support'} {unsaid}."
