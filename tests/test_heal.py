"""`heal`, on real Mem0. The scripted judge of old retires on "I still X", and today's on "Not: X"."""

import json

import pytest

from fakes import ClauseJudge
from mem0_support import ANA, user
from provenance_guard import ConfigError, Guard
from provenance_guard.testing import ScriptedJudge


@pytest.fixture
def memory(sync_mem):
    """A memory that has been wrongly retired, after the upgrade."""
    judge = ClauseJudge(ending="I still ")
    memory = sync_mem.guarded(judge)
    memory.extract(
        [user("keeps bees"), user("owns boats")], "User keeps bees", "User owns boats", conversation_id="a"
    )
    memory.extract([user("I still keeps bees")])
    assert memory.stored() == ["User owns boats"]
    judge.ending = "Not: "
    return memory


def actions(found):
    return [(healing.record.text, healing.action) for healing in found]


def test_a_dry_run_changes_nothing_and_applying_twice_is_applying_once(memory):
    before = memory.guard.export("ana")
    assert actions(memory.guard.heal()) == [("User keeps bees", "restore")]
    assert (memory.guard.export("ana"), memory.guard.heal("bo")) == (before, [])
    (healed,) = memory.guard.heal(apply=True)
    assert memory.stored() == ["User keeps bees", "User owns boats"]
    assert memory.guard.explain(healed.record.id).events[-1].actor == "heal"
    assert memory.guard.heal(apply=True) == []


def test_what_the_user_has_ended_since_stays_retired(memory):
    memory.extract([user("Not: keeps bees")])
    assert actions(memory.guard.heal(apply=True)) == [("User keeps bees", "leave")]


def test_nothing_comes_back_after_delete_all(memory):
    memory.delete_all(**ANA)
    memory.extract([user("plays chess")], "User plays chess")
    memory.guard.heal(apply=True)
    assert memory.stored() == ["User plays chess"]


def test_nothing_comes_back_after_delete_all_though_nothing_else_was_left(memory):
    memory.extract([user("Not: owns boats")])
    memory.delete_all(**ANA)
    assert (memory.guard.heal(apply=True), memory.stored()) == ([], [])


def test_nothing_comes_back_from_a_forgotten_conversation(memory):
    memory.guard.forget("ana", "a")
    assert memory.guard.heal(apply=True) == []


def test_the_rest_of_a_memory_that_was_retired_whole_comes_back(sync_mem):
    class Whole(ClauseJudge):
        def revise(self, challenges, transcript):
            return [c and type(c)(c.span, c.score, c.reason) for c in super().revise(challenges, transcript)]

    bare = sync_mem.bare()
    earlier = sync_mem.guarded(Whole(), bare=bare)
    earlier.extract([user("keeps bees"), user("owns boats")], "User keeps bees and owns boats")
    earlier.extract([user("Not: owns boats")])
    memory = sync_mem.guarded(ClauseJudge(), bare=bare)
    assert [[h.action for h in memory.guard.heal(apply=True)] for _ in range(2)] == [["cut"], ["leave"]]
    assert memory.stored() == ["User keeps bees"]


def test_the_command_shows_first_and_queues_without_the_store(memory, cli):
    shown = cli("heal")
    assert "User keeps bees" in shown.out
    assert "--apply" in shown.err
    applied = cli("heal", "--apply", "--json")
    assert (json.loads(applied.out)["record"]["status"], "Queued" in applied.err) == ("active", True)
    memory.flush()
    assert memory.stored() == ["User keeps bees", "User owns boats"]


def test_a_judge_that_does_not_revise_cannot_heal():
    with pytest.raises(ConfigError, match="does not revise"):
        Guard(ScriptedJudge()).heal()
