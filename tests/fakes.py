"""A scripted judge that also revises, and embeddings that need no model. For tests of the machinery."""

import random

from provenance_guard import Verdict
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


def _whole(transcript, index):
    return transcript.span(index, 0, len(transcript.messages[index].content))


class SeededEmbeddings:
    def embed(self, text, memory_action=None):
        rng = random.Random(text)
        return [rng.random() for _ in range(384)]

    def embed_batch(self, texts, memory_action=None):
        return [self.embed(text) for text in texts]
