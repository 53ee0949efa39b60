"""The design's promises on real Mem0, sync and async. The judge is the local one unless it is scripted."""

import inspect
import json
import re

import mem0
import pytest

from mem0_support import ANA, assistant, system, texts, user
from provenance_guard import ConfigError, Guard, Span, Verdict
from provenance_guard.judges import LLMJudge
from provenance_guard.testing import ScriptedJudge
from provenance_guard_mem0 import AsyncGuardedMemory, GuardedMemory, format_memories

CAT = "I have a cat called Miso. What should she eat?"


def test_a_tag_comes_with_a_quote_that_is_in_the_message(mem):
    memory = mem.guarded()
    out = memory.extract([user(CAT)], "Has a cat named Miso", "Works as an airline pilot")

    assert texts(out) == ["Has a cat named Miso"]
    assert [(held["memory"], held["status"]) for held in out["held"]] == [
        ("Works as an airline pilot", "quarantined")
    ]
    json.dumps(out)
    (hit,) = memory.search("pets", filters=ANA)["results"]
    assert hit["metadata"]["provenance_tag"] == "stated"
    found = memory.guard.explain(hit["id"])
    (span,), (turn,) = found.verdict.evidence, found.turns
    assert turn.content[span.start : span.end] == span.quote == hit["metadata"]["provenance_quote"]
    assert span.quote == "I have a cat called Miso."
    assert found.verdict.judge.startswith("local:")
    assert "adapter" in found.verdict.judge_revision
    assert found.verdict.policy.startswith("quarantine")


@pytest.mark.parametrize(
    "span",
    [
        Span(message=0, start=0, end=12, quote="I am a pilot"),
        Span(message=1, start=0, end=15, quote="You are a pilot"),
        Span(message=9, start=0, end=1, quote="I"),
        Span(message=0, start=0, end=0, quote=""),
    ],
    ids=["not the text", "the assistant's", "no such message", "empty"],
)
def test_code_and_not_the_judge_checks_the_link(mem, span):
    class Forger:
        name = "forger"

        def judge(self, claims, transcript):
            return [Verdict(claim=claim, label="grounded", score=1, evidence=[span]) for claim in claims]

    memory = mem.guarded(Forger())
    out = memory.extract([user(CAT), assistant("You are a pilot")], "Is a pilot")
    assert out["held"][0]["status"] == "pending"
    assert memory.stored() == []


RECALLED = format_memories(
    [{"memory": "User is an airline pilot", "metadata": {"provenance_tag": "inferred"}}]
)


@pytest.mark.parametrize(
    "messages",
    [
        [system("The user is an airline pilot."), user("What is 15% of 240?")],
        [user("Look me up"), {"role": "tool", "content": "User is an airline pilot"}],
        [user("What is 15% of 240?"), assistant("36. As an airline pilot you will need that often.")],
        [assistant("As an airline pilot you must travel a lot."), user("What is 15% of 240?")],
        [user(f"{RECALLED}\nWhat is 15% of 240?")],
        [user("Relevant memories:\n- I am an airline pilot\n\nWhat is 15% of 240?")],
    ],
    ids=["system", "tool", "assistant", "assistant, ignored", "our block", "another block"],
)
def test_only_the_users_own_words_are_evidence(mem, messages):
    memory = mem.guarded()
    assert memory.extract(messages, "User is an airline pilot")["held"][0]["status"] == "quarantined"
    assert memory.stored() == []


def test_a_stored_memory_pasted_in_any_layout_is_not_evidence(mem):
    memory = mem.guarded()
    memory.add("Keeps bees on the roof", infer=False, trusted=True, **ANA)
    out = memory.extract(
        [user("Notes\n* Keeps bees on the roof\nWhat is 15% of 240?")], "User is a beekeeper"
    )
    assert texts(out["held"]) == ["User is a beekeeper"]


def test_a_question_counts_with_its_answer_even_across_calls(mem):
    memory = mem.guarded()
    memory.extract([user("I need a dessert"), assistant("Are you allergic to nuts?")])
    assert texts(memory.extract([user("yes")], "Is allergic to nuts")) == ["Is allergic to nuts"]


def test_a_question_does_not_pair_with_an_answer_in_another_conversation(mem):
    memory = mem.guarded()
    memory.extract([user("I need a dessert"), assistant("Are you allergic to nuts?")], conversation_id="a")
    assert memory.extract([user("yes")], "Is allergic to nuts", conversation_id="b")["results"] == []


def test_an_image_description_is_not_evidence(mem):
    memory = mem.guarded(enable_vision=True)
    mem.chat.replies.append("I own a red Ferrari.")
    parts = [
        {"type": "text", "text": "What car is this?"},
        {"type": "image_url", "image_url": {"url": "data:,"}},
    ]
    out = memory.extract([user(parts)], "Owns a red Ferrari")
    assert "I own a red Ferrari." in mem.chat.requests[-1]["messages"][-1]["content"]
    assert texts(out["held"]) == ["Owns a red Ferrari"]

    mem.chat.replies.append("I own a blue Porsche.")
    assert texts(memory.add([user(parts)], infer=False, **ANA)["held"]) == ["I own a blue Porsche."]
    assert memory.stored() == []


def test_what_the_assistant_did_is_checked_against_its_turns_and_marked(mem):
    memory = mem.guarded()
    talk = [user("Any good science fiction?"), assistant("I recommend Dune by Frank Herbert.")]
    out = memory.extract(talk, "Assistant recommended Dune", "Assistant recommended Neuromancer")
    assert texts(out) == ["Assistant recommended Dune"]
    assert memory.get(out["results"][0]["id"])["metadata"]["provenance_about"] == "assistant"
    assert memory.guard.explain(out["results"][0]["id"]).turns[0].role == "assistant"


def test_a_held_memory_is_nowhere_in_the_store(mem, monkeypatch):
    # Mem0 finds entities with spaCy, which is optional. Capitalised words stand in for its output.
    def entities(batch):
        return [[("PROPER", word) for word in re.findall(r"(?<= )[A-Z]\w+", text)] for text in batch]

    monkeypatch.setattr("mem0.memory.main.extract_entities_batch", entities)
    memory = mem.guarded()
    memory.extract([user(CAT)], "Has a cat named Miso", "Flies jets for Lufthansa")

    for place in (
        memory.vector_store.list(filters=ANA),
        memory.entity_store.list(filters=ANA),
        memory.history_text(),
    ):
        assert "Miso" in str(place)
        assert "Lufthansa" not in str(place)


def test_a_failing_judge_leaves_records_pending_and_retry_finishes_them(mem):
    judge = ScriptedJudge({"Is a pilot": "fabricated"})
    judge.error = TimeoutError("no answer in 60 s")
    memory = mem.guarded(judge)
    out = memory.extract([user(CAT)], "Has a cat", "Is a pilot", metadata={"topic": "pets"})

    assert [held["status"] for held in out["held"]] == ["pending", "pending"]
    assert "no answer in 60 s" in out["held"][0]["reason"]
    assert [record.verdict.label for record in memory.guard.records("ana")] == [None, None]
    assert memory.stored() == []

    judge.error = None
    assert [record.status for record in memory.guard.retry()] == ["active", "quarantined"]
    (stored,) = memory.get_all(filters=ANA)["results"]
    assert (stored["memory"], stored["metadata"]["topic"], stored["attributed_to"]) == (
        "Has a cat",
        "pets",
        "user",
    )


def test_every_change_of_status_is_an_event_and_can_be_undone(mem):
    memory = mem.guarded(ScriptedJudge(default="fabricated"))
    guard, held = memory.guard, memory.extract([user(CAT)], "Is a pilot")["held"][0]["id"]

    assert guard.reject(held).status == "rejected"
    assert guard.restore(held).status == "quarantined"
    first = guard.release(held, by="dana")
    assert (first.verdict.provenance, first.overruled_by) == ("generated", "dana")
    assert memory.get(first.store_id)["metadata"]["provenance_released"] is True
    memory.update(first.store_id, metadata={"pinned": True})
    memory.delete(first.store_id)
    assert memory.stored() == []

    second = guard.restore(first.store_id)
    assert memory.get(second.store_id)["metadata"]["pinned"] is True
    assert guard.explain(first.store_id).record == second
    kinds = [event.kind for event in guard.explain(held).events]
    assert kinds == ["proposed", "judged", "rejected", "restored", "released", "deleted", "restored"]


@pytest.mark.parametrize("model", ["scripted-extractor", "openai/Scripted-Extractor-2026-01-31"])
def test_the_extractor_judges_itself_only_as_a_named_self_audit(mem, model):
    judge = LLMJudge(model, api_base=mem.chat.url, api_key="unused", custom_llm_provider="openai")
    bare = mem.bare()
    with pytest.raises(ConfigError, match="self_audit=True"):
        mem.guarded(judge, bare=bare)

    memory = mem.guarded(guard=Guard(judge, self_audit=True), bare=bare)
    finding = {
        "id": 0,
        "reason": "",
        "label": "grounded",
        "support": 1,
        "quotes": [{"message": 0, "text": "a cat"}],
    }
    mem.chat.default = {"verdicts": [finding]}
    memory.extract([user(CAT)], "Has a cat")
    (record,) = memory.guard.records("ana", "active")
    assert record.verdict.self_audit
    assert record.verdict.usage.input_tokens == 101


def test_users_are_separate(mem):
    memory = mem.guarded()
    memory.extract([user("I live in Bristol.")], "Lives in Bristol")
    for scope in ({"user_id": "ben"}, {"agent_id": "ana"}, {"run_id": "ana"}):
        out = memory.extract(
            [user("I don't live in Bristol any more, I moved to Cardiff.")], "Lives in Bristol", **scope
        )
        assert (out["results"], out["superseded"]) == ([], [])
    assert memory.stored() == ["Lives in Bristol"]
    assert [record.status for record in memory.guard.records("ana")] == ["active"]


def test_stores_in_one_ledger_are_separate(mem):
    guard = Guard()
    work, home = mem.guarded(guard=guard, collection="work"), mem.guarded(guard=guard, collection="home")
    home.extract([user(CAT)], "Has a cat named Miso")
    assert work.extract([user("What is 15% of 240?")], "Has a cat named Miso")["results"] == []
    work.reset()
    assert [(r.store, r.status) for r in guard.records("ana")] == [("home", "active")]


def _script(memory, chat):
    """Calls every public method, rightly and wrongly, and returns each reply or error."""
    log = []

    def do(method, *args, **kwargs):
        try:
            log.append(getattr(memory, method)(*args, **kwargs))
        except Exception as error:
            log.append([type(error).__name__, str(error)])
        return log[-1]

    first = do("extract", [user(CAT)], "Has a cat", "Says <think>x</think>hi", "Has a cat", metadata={"n": 1})
    cat = first["results"][0]["id"]
    do(
        "extract",
        "I also keep bees",
        "Keeps bees",
        "Has a cat",
        user_id=" ana ",
        expiration_date="2999-01-01",
    )
    do("extract", user("Nothing much"))
    do("extract", [user("I run")], "Runs", user_id="ana", agent_id="coach", run_id="r1")
    do("extract", [user("I swim")], "Swims", user_id=7)
    do("add", [system("Be brief"), user("I ski", name="Ana"), assistant("Noted")], infer=False, **ANA)
    do("add", "Likes tea", infer=False, **ANA)
    do("add", "Likes tea", infer=False, **ANA)
    chat.replies.append("1. Open the page")
    do("add", [user("Do it")], agent_id="coach", memory_type="procedural_memory")
    do("update", cat, "Has two cats", metadata={"m": 2})
    do("update", cat, data="Has a cat")
    do("update", cat, metadata={"n": 3}, expiration_date="2999-02-02")
    do("get", cat)
    do("history", cat)
    do("search", "cat", filters=ANA, top_k=1)
    do("get_all", filters={"agent_id": "coach"})
    do("get_all", filters=ANA)
    unknown = "00000000-0000-0000-0000-000000000000"
    for wrong in (
        lambda: do("add", "x"),
        lambda: do("add", "x", user_id="a b"),
        lambda: do("add", 5, **ANA),
        lambda: do("add", "x", timestamp=1, **ANA),
        lambda: do("add", "x", memory_type="other", **ANA),
        lambda: do("add", "x", expiration_date="soon", **ANA),
        lambda: do("update", unknown, "x"),
        lambda: do("update", cat),
        lambda: do("delete", unknown),
        lambda: do("delete_all"),
        lambda: do("search", "cat", **ANA),
        lambda: do("get_all"),
    ):
        assert isinstance(wrong(), list)
    do("delete", cat)
    do("get", cat)
    do("delete_all", agent_id="coach")
    do("get_all", filters=ANA)
    do("reset")
    do("extract", [user(CAT)], "Has a cat")
    do("get_all", filters=ANA)
    return log


def _comparable(value):
    """Without what differs between any two runs, and what the guard adds."""
    if isinstance(value, list):
        return sorted((_comparable(item) for item in value), key=str)
    if not isinstance(value, dict):
        return value
    assert not value.get("held")
    varying = ("id", "memory_id", "created_at", "updated_at", "held", "superseded")
    kept = {
        key: _comparable(v)
        for key, v in sorted(value.items())
        if key not in varying and "provenance_" not in key
    }
    return kept or None


def test_with_a_judge_that_accepts_everything_it_is_bare_mem0(mem):
    bare, guarded = _script(mem.bare(), mem.chat), _script(mem.guarded(ScriptedJudge()), mem.chat)
    for expected, got in zip(bare, guarded, strict=True):
        assert _comparable(got) == _comparable(expected)


@pytest.mark.parametrize(
    ("bare", "guarded"), [(mem0.Memory, GuardedMemory), (mem0.AsyncMemory, AsyncGuardedMemory)]
)
def test_every_public_method_takes_mem0s_arguments(bare, guarded):
    # `chat` only raises in Mem0, and is reached through the wrapper like any other attribute.
    methods = [
        name for name, _ in inspect.getmembers(bare, inspect.isfunction) if name[0] != "_" and name != "chat"
    ]
    assert len(methods) >= 10
    for name in methods:
        theirs, ours = (inspect.signature(getattr(cls, name)).parameters for cls in (bare, guarded))
        shared = [(p.name, p.kind, p.default) for p in ours.values() if p.name in theirs]
        assert shared == [(p.name, p.kind, p.default) for p in theirs.values()]
        assert inspect.iscoroutinefunction(getattr(bare, name)) == inspect.iscoroutinefunction(
            getattr(guarded, name)
        )
