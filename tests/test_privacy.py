"""Erasure, forgetting, retention and export."""

import json
import threading
from pathlib import Path

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.store.memory import InMemoryStore

from fakes import LiteralJudge, SeededEmbeddings
from mem0_support import ANA, assistant, texts, user
from postgres_server import all_rows
from provenance_guard import Guard
from provenance_guard_langchain import GuardedStore, GuardedVectorStore

MARKER = "Zanzibar7391"


def held_by(ledger):
    if ledger.startswith("postgresql"):
        return all_rows(ledger)
    return b"".join(
        path.read_bytes() for path in Path(ledger).parent.glob("ledger.db*") if path.is_file()
    ).decode("latin-1")


def test_after_erase_the_marker_is_nowhere_and_other_users_are_whole(mem, ledger, monkeypatch):
    monkeypatch.setattr(
        "mem0.memory.main.extract_entities_batch", lambda given: [[("NOUN", t)] for t in given]
    )
    bare = mem.bare()
    bare.memory.embedding_model = SeededEmbeddings()
    bare.add(f"Old {MARKER}", infer=False, **ANA)
    memory = mem.guarded(guard=Guard(LiteralJudge(), ledger), bare=bare)
    for number in range(12):
        for who, word in (("ana", MARKER), ("diana", "Kept")):
            fact = f"{word} {number} " + "padding " * 40 * number + "end"
            talk = [user(fact), assistant(f"{word}?"), user(f"Not: {word} 0 end")][: 2 + (number == 5)]
            memory.extract(
                talk, fact, f"Invented {word}", user_id=who, run_id=f"r{number % 2}", metadata={"m": word}
            )
    memory.delete(memory.guard.records("ana", "active")[0].store_id)

    def everywhere():
        vectors = [store.list(top_k=1000) for store in (bare.memory.vector_store, bare.memory.entity_store)]
        history = Path(bare.memory.config.history_db_path).read_bytes().decode("latin-1")
        return [held_by(ledger), history, *map(str, vectors)]

    others = memory.guard.export("diana"), memory.stored(user_id="diana")
    assert [MARKER in place for place in everywhere()] == [True] * 4
    assert memory.guard.erase("ana").unreached == []
    assert [(MARKER in place, "Kept" in place) for place in everywhere()] == [(False, True)] * 4
    assert (memory.guard.export("diana"), memory.stored(user_id="diana")) == others


def test_erase_covers_every_store_and_lists_those_it_cannot_reach(sync_mem, ledger, cli):
    guard = Guard(LiteralJudge(), ledger)
    memory, store = sync_mem.guarded(guard=guard), GuardedStore(InMemoryStore(), guard)
    memory.extract([user("Cat")], "Cat")
    with store.evidence("Cat", user_id="ana"):
        store.put(("memories", "ana", "pets"), "k", {"content": "Cat"})
    erased = json.loads(cli("erase", "ana", "--ledger", ledger, "--json").out)
    assert erased == {"turns": 2, "records": 2, "unreached": ["langgraph", "mem0"]}
    memory.extract([user("Dog")], "Dog")
    store.flush()
    assert (memory.stored(), store.search(("memories",))) == (["Dog"], [])
    assert Guard(ledger=ledger).erase("bo").unreached == [
        "langgraph",
        "mem0",
    ]


def test_a_job_in_flight_does_not_bring_the_user_back(sync_mem, ledger):
    judging, go_on = threading.Event(), threading.Event()

    class Slow(LiteralJudge):
        def judge(self, claims, transcript):
            judging.set()
            assert go_on.wait(30)
            return super().judge(claims, transcript)

    with Guard(Slow(), ledger, background=True) as guard:
        memory = sync_mem.guarded(guard=guard)
        for number in range(3):
            memory.extract([user(f"{MARKER} {number}")], f"{MARKER} {number}")
        assert judging.wait(30)
        threading.Timer(0.2, go_on.set).start()
        guard.erase("ana")
        memory.flush()
        assert (memory.stored(), MARKER in held_by(ledger)) == ([], False)


@pytest.fixture
def memory(sync_mem, ledger):
    return sync_mem.guarded(guard=Guard(LiteralJudge(), ledger))


def test_forgetting_a_conversation_withdraws_what_rested_only_on_it(memory):
    first = [user("Cat"), user("Dog"), user(MARKER)]
    memory.extract(first, "Cat", "Dog", conversation_id="one")
    memory.extract([user("Dog")], "Dog", conversation_id="two")
    (cat,) = memory.guard.forget("ana", "one")
    assert (cat.text, cat.verdict, memory.stored()) == ("Cat", None, ["Dog"])
    (dog,) = memory.guard.records("ana", "active")
    assert [turn.conversation_id for turn in memory.guard.explain(dog.id).turns] == ["two"]
    memory.extract(first, "Cat", conversation_id="one")
    assert (memory.stored(), MARKER in json.dumps(memory.guard.export("ana"))) == (["Dog"], False)


def test_old_unquoted_turns_expire_and_are_still_recognised(memory, cli, ledger):
    talk = [user(MARKER), assistant("Pets?"), user("Cat"), assistant(f"{MARKER}!")]
    memory.extract(talk, "Cat")
    assert memory.guard.expire_turns(days=1) == 0
    assert json.loads(cli("expire", "--days", 0, "--ledger", ledger, "--json").out) == {"expired": 2}
    assert texts(memory.extract([*talk, user("Dog")], "Dog")) == ["Dog"]
    exported = json.loads(cli("export", "ana", "--ledger", ledger).out)
    assert [turn["content"] for turn in exported["turns"]] == ["", "Pets?", "Cat", "", "Dog"]
    assert [row["record"]["text"] for row in exported["records"]] == ["Cat", "Dog"]


def test_a_claim_is_still_judged_after_a_later_turn_has_expired(memory):
    memory.extract([user("Cat")], conversation_id="one")
    memory.extract([user("Hello")], conversation_id="two")
    memory.guard.forget("ana", "two")
    assert texts(memory.add("Cat", infer=False, **ANA)) == ["Cat"]


def test_erase_spares_an_id_that_has_passed_to_another_user():
    store = GuardedVectorStore(InMemoryVectorStore(DeterministicFakeEmbedding(size=8)))
    with store.trusted():
        store.add_texts(["Cat"], [ANA], ids=["1"])
        store.delete(["1"])
        store.add_texts(["Dog"], [{"user_id": "bo"}], ids=["1"])
    store.guard.erase("ana")
    assert [document.page_content for document in store.get_by_ids(["1"])] == ["Dog"]
