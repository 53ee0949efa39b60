"""A scripted judge that also revises, and embeddings that need no model. For tests of the machinery."""

import random
import re

from provenance_guard import Part, Verdict
from provenance_guard.judges import Conflict


class LiteralJudge:
    """A claim is stated if a turn is that very text. The turn "Not: X" retires the memory X."""

    name = "scripted-literal"

    def judge(self, claims, transcript):
        def verdict(claim):
            spans = [
                _whole(transcript, n) for n in transcript.spoken() if transcript.messages[n].content == claim
            ]
            return Verdict(
                claim=claim,
                label="grounded" if spans else "fabricated",
                evidence=spans[-1:],
                score=bool(spans),
            )

        return [verdict(claim) for claim in claims]

    def revise(self, challenges, transcript):
        def conflict(asked):
            turns = [n for n in asked.turns if transcript.messages[n].content == f"Not: {asked.memory}"]
            return Conflict(_whole(transcript, turns[-1]), 1.0, "Scripted.") if turns else None

        return [conflict(asked) for asked in challenges]

    def implies(self, pairs):
        return [first == second for first, second in pairs]


class ClauseJudge(LiteralJudge):
    """As literal, but about each stretch between " and "s. Claims start with "User"."""

    def __init__(self, refusing=(), ending="Not: "):
        self.refusing, self.ending = refusing, ending

    def judge(self, claims, transcript):
        return [self._verdict(claim, transcript) for claim in claims]

    def revise(self, challenges, transcript):
        def conflict(asked):
            for turn in asked.turns:
                said = transcript.messages[turn].content
                ended = tuple(at for at, text in _clauses(asked.memory) if said == self.ending + text)
                if ended:
                    return Conflict(_whole(transcript, turn), 1.0, "Scripted.", ended)
            return None

        return [conflict(asked) for asked in challenges]

    def _verdict(self, claim, transcript):
        parts = []
        for (start, end), text in _clauses(claim):
            spans = [
                _whole(transcript, n) for n in transcript.spoken() if transcript.messages[n].content == text
            ]
            label = "grounded" if spans and claim not in self.refusing else "fabricated"
            parts.append(Part(start=start, end=end, text=claim[start:end], label=label, evidence=spans[-1:]))
        if all(part.supported for part in parts):
            evidence = [span for part in parts for span in part.evidence]
            return Verdict(claim=claim, label="grounded", evidence=evidence, parts=parts)
        return Verdict(claim=claim, label="fabricated", parts=parts)


def _clauses(claim):
    found = re.finditer(r"(?:^User | and )(.+?)(?= and |$)", claim)
    return [(match.span(1), match[1]) for match in found]


def _whole(transcript, index):
    return transcript.span(index, 0, len(transcript.messages[index].content))


class SeededEmbeddings:
    def embed(self, text, memory_action=None):
        rng = random.Random(text)
        return [rng.random() for _ in range(384)]

    def embed_batch(self, texts, memory_action=None):
        return [self.embed(text) for text in texts]
