"""Writes a small ledger with a record in every status. Run under the release that the fixture stands for.

    python make_ledger.py LEDGER > expected.jsonl

The judge is scripted. It retires the memory X on the turn "Not: X", and wrongly on "Fine: X".
"""

import json
import sys

from provenance_guard import Guard, Verdict
from provenance_guard.judges import Conflict
from provenance_guard.stores import Candidate, Scope, read_transcript
from provenance_guard.testing import DictBackend


class Hasty:
    name = "scripted-hasty"

    def judge(self, claims, transcript):
        def verdict(claim):
            spans = self._saying(transcript, transcript.spoken(), [claim])
            return Verdict(claim=claim, label="grounded" if spans else "fabricated", evidence=spans)

        return [verdict(claim) for claim in claims]

    def revise(self, challenges, transcript):
        found = (
            self._saying(transcript, c.turns, [f"Not: {c.memory}", f"Fine: {c.memory}"]) for c in challenges
        )
        return [Conflict(spans[0], 1.0, "Scripted.") if spans else None for spans in found]

    def implies(self, pairs):
        return [False] * len(pairs)

    def _saying(self, transcript, turns, texts):
        said = ((n, transcript.messages[n].content) for n in turns)
        return [transcript.span(n, 0, len(content)) for n, content in said if content in texts]


guard = Guard(Hasty(), sys.argv[1])
gate = guard.attach("mem0", DictBackend(), evidence_hint="")


def say(turn, *claims, scope=Scope("ana")):  # noqa: B008
    candidates = [Candidate(claim, "extracted", {"metadata": {"kind": "note"}}) for claim in claims]
    return gate.submit(scope, candidates, turn and read_transcript(turn), conversation_id="c1").records


for fact in ("Has a cat", "Lives in Bristol", "Plays the cello", "Plays chess", "Likes Käse"):
    (record,) = say(fact, fact)
    if fact == "Plays chess":
        guard.reject(record.id, by="sam")
say("Not: Lives in Bristol", "Is a pilot")
say("Fine: Plays the cello")
with gate.deleting(record.store_id):
    pass
say(None, "Has no evidence", scope=Scope("bo"))
say("Works nights", "Works nights", scope=Scope(agent_id="bot", run_id="r1"))
for record in guard.records():
    print(json.dumps(guard.explain(record.id).model_dump(mode="json")))
guard.close()
