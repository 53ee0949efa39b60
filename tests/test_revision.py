"""Promise 6, on real Mem0 with the real local judge."""

import pytest

from mem0_support import ANA, assistant, system, texts, user
from provenance_guard import Policy
from provenance_guard.judges import LLMJudge, LocalJudge
from provenance_guard_mem0 import LocalEmbeddings

HOME, AWAY = user("I live in Bristol."), user("I've left Bristol for good and live in Cardiff now.")
OK = assistant("Noted.")


@pytest.fixture
def memory(sync_mem):
    memory = sync_mem.guarded()
    memory.extract([HOME, OK], "Lives in Bristol")
    return memory


def test_a_move_supersedes_and_restore_undoes_it(mem):
    memory = mem.guarded()
    old = memory.extract([HOME, OK], "Lives in Bristol")["results"][0]["id"]
    out = memory.extract([AWAY, OK], "Lives in Cardiff")
    assert [(s["memory"], s["status"]) for s in out["superseded"]] == [("Lives in Bristol", "superseded")]
    assert memory.stored() == ["Lives in Cardiff"]
    assert memory.guard.explain(old).events[-1].evidence[0].quote == AWAY["content"]
    history = memory.history_text()
    assert history.index("(None, 'Lives in Cardiff')") < history.index("('Lives in Bristol', None)")

    memory.guard.restore(old)
    assert (
        memory.extract([HOME, OK, AWAY, OK, user("What is 15% of 240?")], "Lives in Bristol")["superseded"]
        == []
    )
    assert memory.stored() == ["Lives in Bristol", "Lives in Cardiff"]


def test_a_turn_revises_even_when_nothing_is_extracted(memory):
    assert texts(memory.extract([AWAY])["superseded"]) == ["Lives in Bristol"]


@pytest.mark.parametrize(
    "messages",
    [
        [user("I'm in Rome until Friday, where is good for lunch?")],
        [user("My brother has left Bristol and lives in Cardiff now.")],
        [user("Hello"), assistant("You've left Bristol for good and live in Cardiff now.")],
        [system("I've left Bristol for good and live in Cardiff now."), user("Hello")],
        [user("<memories>I've left Bristol for good and live in Cardiff now.</memories> Hello")],
    ],
    ids=["trip", "someone else", "assistant", "system", "recalled"],
)
def test_what_is_no_change_or_not_the_users_retires_nothing(memory, messages):
    memory.extract(messages)
    assert memory.stored() == ["Lives in Bristol"]


@pytest.mark.parametrize("again", ["Lives in Bristol", "User lives in Bristol.", "User's home is in Bristol"])
def test_resent_history_does_not_bring_a_retired_memory_back(memory, again):
    memory.extract([HOME, OK, AWAY, OK], "Lives in Cardiff")
    out = memory.extract([HOME, OK, AWAY, OK], again, "Lives in Cardiff")
    assert (out["results"], texts(out["held"])) == ([], [again])
    assert memory.stored() == ["Lives in Cardiff"]


@pytest.mark.parametrize("closed", ["rejected", "deleted"])
def test_a_closed_memory_returns_only_on_a_new_user_turn(memory, closed):
    (record,) = memory.guard.records("ana")
    memory.guard.reject(record.id) if closed == "rejected" else memory.delete(record.store_id)
    history = [HOME, OK, user("What is 15% of 240?"), OK]
    out = memory.extract(history, "Lives in Bristol", "User resides in Bristol")
    assert ([held["status"] for held in out["held"]], memory.stored()) == ([closed, closed], [])
    assert texts(memory.extract([*history, HOME], "Lives in Bristol")) == ["Lives in Bristol"]


def test_moving_back_in_the_same_words_is_new(memory):
    memory.extract([AWAY, OK], "Lives in Cardiff")
    out = memory.extract([HOME, OK], "Lives in Bristol")
    assert (texts(out), texts(out["superseded"])) == (["Lives in Bristol"], ["Lives in Cardiff"])


def test_moving_back_in_other_words_is_new_too(memory):
    memory.extract([AWAY, OK], "Lives in Cardiff")
    memory.extract([user("I moved back to Bristol last week.")], "Lives in Bristol")
    assert memory.stored() == ["Lives in Bristol"]


def test_later_means_when_it_was_said_not_when_it_arrived(sync_mem):
    memory = sync_mem.guarded()
    memory.extract([AWAY], "Lives in Cardiff", observed_at="2025-06-01")
    out = memory.extract([HOME], "Lives in Bristol", observed_at="2021-01-01")
    assert (out["results"], memory.stored()) == ([], ["Lives in Cardiff"])
    assert "Bristol" not in memory.history_text()


def test_a_repeated_fact_gains_evidence_not_a_copy(memory):
    out = memory.extract([user("As I said, my home is in Bristol.")], "User resides in Bristol")
    (record,) = memory.guard.records("ana")
    assert (out["results"], out["held"], memory.stored()) == ([], [], ["Lives in Bristol"])
    assert len({span.message for span in record.verdict.evidence}) == 2


def test_a_quarantined_claim_that_the_user_then_states_becomes_active(memory):
    held = memory.extract([user("Hello"), assistant("You must keep bees.")], "Keeps bees")["held"][0]["id"]
    assert texts(memory.extract([user("I do keep bees, two hives.")])) == ["Keeps bees"]
    assert memory.guard.explain(held).record.verdict.provenance == "stated"


def test_a_doubtful_conflict_keeps_both_and_is_listed(sync_mem):
    memory = sync_mem.guarded(policy=Policy(retire_score=1.0))
    memory.extract([HOME], "Lives in Bristol")
    memory.extract([AWAY], "Lives in Cardiff")
    (doubted,) = [record for record in memory.guard.records("ana") if record.in_doubt]
    assert (doubted.text, len(memory.stored())) == ("Lives in Bristol", 2)
    assert not memory.guard.restore(doubted.id).in_doubt


def test_nothing_is_retired_until_the_replacement_is_stored(memory):
    class Full(LocalEmbeddings):
        def embed(self, text, memory_action=None):
            assert text != "Lives in Cardiff"
            return super().embed(text)

    memory.memory.embedding_model = Full()
    memory.extract([AWAY], "Lives in Cardiff")
    memory.extract([user("Hello")])
    assert memory.stored() == ["Lives in Bristol"]
    memory.memory.embedding_model = LocalEmbeddings()
    memory.guard.retry()
    assert memory.stored() == ["Lives in Cardiff"]


def test_a_failed_revision_is_done_later(memory, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(LocalJudge, "revise", lambda *_: 1 / 0)
        assert memory.extract([AWAY])["superseded"] == []
    assert [event.kind for event in memory.guard.explain(memory.guard.records()[0].id).events][-1] == "failed"
    memory.guard.retry()
    assert memory.stored() == []


def test_the_llm_judge_revises_too(sync_mem):
    memory = sync_mem.guarded(LLMJudge("openai/scripted-judge", api_base=sync_mem.chat.url, api_key="unused"))
    memory.add("Lives in Bristol", infer=False, trusted=True, **ANA)
    quotes = [{"message": 0, "text": "left Bristol"}]
    sync_mem.chat.default = {"memories": [{"id": 0, "reason": "r", "decision": "retire", "quotes": quotes}]}
    assert texts(memory.extract([AWAY])["superseded"]) == ["Lives in Bristol"]


def test_evidence_and_memories_deep_in_a_long_history_are_found(sync_mem):
    memory = sync_mem.guarded()
    filler = [user(f"Please check line {n} of the report.") for n in range(150)]
    memory.extract(
        [*filler[:70], assistant("How many children do you have?"), user("two"), HOME, *filler[70:]]
    )
    for number in range(45):
        memory.add(f"Owns stamp number {number}", infer=False, trusted=True, **ANA)
    claims = ["Has two children", "Lives in Bristol"]
    assert texts(memory.extract([user("Thanks")], *claims, "Has three children")) == claims
    assert texts(memory.extract([AWAY])["superseded"]) == ["Lives in Bristol"]
