"""Seeded random histories of add, revise, release, reject, restore and erase, against a plain model."""

import uuid

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from fakes import LiteralJudge
from mem0_support import user
from provenance_guard import Guard
from provenance_guard.stores import Candidate, Scope, read_transcript
from provenance_guard.testing import DictBackend

USERS, FACTS = st.sampled_from(["ana", "bo"]), st.sampled_from(["Cat", "Dog", "Fish"])


class Machine(RuleBasedStateMachine):
    def __init__(self, guard):
        super().__init__()
        self.guard, self.name, self.backend = guard, uuid.uuid4().hex, DictBackend()
        self.gate = self.guard.attach(self.name, self.backend)
        self.said = {who: [user("Hello", id="0")] for who in ("ana", "bo")}
        self.status = {}

    def teardown(self):
        self.guard.close()

    def id(self, who):
        return f"{self.name}-{who}"

    def send(self, who, turn, *claims):
        """The whole history goes with every call."""
        self.said[who] += [user(turn, id=str(len(self.said[who])))] if turn else []
        candidates = [Candidate(claim, "extracted") for claim in claims]
        self.gate.submit(Scope(self.id(who)), candidates, read_transcript(self.said[who]))

    def overrule(self, action, who, fact, allowed, after):
        if self.status.get((who, fact)) in allowed:
            action(next(r.id for r in self.guard.records(self.id(who)) if r.text == fact))
            self.status[who, fact] = after

    @rule(who=USERS, fact=FACTS)
    def states(self, who, fact):
        self.send(who, fact, fact)
        self.status[who, fact] = "active"

    @rule(who=USERS, fact=FACTS)
    def the_model_proposes_without_a_new_turn(self, who, fact):
        self.send(who, None, fact)
        self.status.setdefault((who, fact), "quarantined")

    @rule(who=USERS, fact=FACTS)
    def retracts(self, who, fact):
        self.send(who, f"Not: {fact}")
        if self.status.get((who, fact)) == "active":
            self.status[who, fact] = "superseded"

    @rule(who=USERS, fact=FACTS)
    def release(self, who, fact):
        self.overrule(self.guard.release, who, fact, ["quarantined"], "active")

    @rule(who=USERS, fact=FACTS)
    def reject(self, who, fact):
        self.overrule(self.guard.reject, who, fact, ["active"], "rejected")

    @rule(who=USERS, fact=FACTS)
    def restore(self, who, fact):
        self.overrule(self.guard.restore, who, fact, ["superseded", "rejected"], "active")

    @rule(who=USERS)
    def erase(self, who):
        assert self.name not in self.guard.erase(self.id(who)).unreached
        assert self.guard.export(self.id(who))["turns"] == []
        self.said[who] = self.said[who][:1]
        self.status = {key: status for key, status in self.status.items() if key[0] != who}

    @invariant()
    def ledger_store_and_model_agree(self):
        records = self.guard.records(store=self.name)
        assert sorted((r.user_id, r.text, r.status) for r in records) == sorted(
            (self.id(who), fact, status) for (who, fact), status in self.status.items()
        )
        stored = sorted(entry.record.id for entry in self.backend.entries.values())
        assert stored == sorted(record.id for record in records if record.status == "active")
        for record in records:
            found = self.guard.explain(record.id)
            turns = {turn.id: turn.content for turn in found.turns}
            assert found.events[-1].status == record.status
            assert record.verdict.supported == bool(record.verdict.evidence)
            assert all(turns[s.message][s.start : s.end] == s.quote for s in record.verdict.evidence)


def test_the_promises_hold_over_any_history(ledger):
    sizes = settings(max_examples=15, stateful_step_count=25)
    run_state_machine_as_test(lambda: Machine(Guard(LiteralJudge(), ledger)), settings=sizes)
