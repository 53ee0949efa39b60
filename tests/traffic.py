"""Small ledgers with known histories, under a scripted judge."""

import re
from datetime import date, timedelta

from fakes import LiteralJudge
from provenance_guard.stores import Candidate, Scope, read_transcript
from provenance_guard.testing import DictBackend

MONDAY = date(2026, 3, 2)


class Scoring(LiteralJudge):
    """The claim "x 0.8" gets that score, and is stated from 0.5 up. Others are judged literally."""

    name = "scripted-scoring"

    def judge(self, claims, transcript):
        last = transcript.spoken()[-1]
        quote = transcript.span(last, 0, len(transcript.messages[last].content))

        def scored(verdict):
            if not (found := re.search(r" (0\.\d+)$", verdict.claim)):
                return verdict
            score = float(found[1])
            said = {"label": "grounded", "evidence": [quote]} if score >= 0.5 else {}
            return type(verdict).model_validate(dict(verdict) | {"score": score} | said)

        return list(map(scored, super().judge(claims, transcript)))


class Traffic:
    def __init__(self, guard, name="app", author="small-model"):
        self.guard, self.store = guard, DictBackend()
        self.gate = guard.attach(name, self.store, author=author)

    def say(self, user, day, said, *proposed):
        heard = read_transcript(said, observed_at=MONDAY + timedelta(day))
        return self.gate.submit(Scope(user), [Candidate(text, "extracted") for text in proposed], heard)

    def record(self, user, text):
        return next(record for record in self.guard.records(user) if record.text == text)

    def delete(self, user, text):
        with self.gate.deleting(self.record(user, text).store_id):
            pass
