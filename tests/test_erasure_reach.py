"""An erasure reaches every copy, or says which it did not."""

import json
import sys
from types import SimpleNamespace

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore

from fakes import LiteralJudge
from mem0_support import ANA, Unreliable, bytes_under, texts, user
from provenance_guard import Guard, InputError
from provenance_guard.stores import Scope
from provenance_guard_langchain import GuardedStore, GuardedVectorStore

MARKER = "Zanzibar7391"


@pytest.fixture
def memory(sync_mem):
    return sync_mem.guarded(LiteralJudge())


@pytest.mark.parametrize("queued", [False, True], ids=["with the store", "from another process"])
@pytest.mark.parametrize(
    "remove",
    [lambda guard: guard.forget("ana", "one"), lambda guard: guard.expire_turns(0)],
    ids=["forget", "expire"],
)
def test_a_removed_turn_is_in_no_file_and_is_not_sent_again(memory, chat, tmp_path, remove, queued):
    memory.extract([user(MARKER)], conversation_id="one")
    assert MARKER in bytes_under(tmp_path)
    remove(Guard() if queued else memory.guard)
    memory.extract([user("Cat")], "Cat", conversation_id="two")
    assert (MARKER in json.dumps(chat.requests[-1]), MARKER in bytes_under(tmp_path)) == (False, False)


@pytest.mark.parametrize(
    "ids", [ANA, {"agent_id": "bot"}, {"agent_id": "bot", "run_id": "1"}, {"run_id": "1"}], ids=str
)
@pytest.mark.parametrize("how", ["delete_all", "reset", "erase", "command"])
def test_deleting_a_whole_person_leaves_no_byte(memory, cli, tmp_path, ids, how):
    memory.extract(
        [user(f"{MARKER} cat"), user(f"{MARKER} aside")], f"{MARKER} cat", f"{MARKER} invented", **ids
    )
    if how == "command":
        flags = (f"--{name.removesuffix('_id')}={id}" for name, id in ids.items())
        cli("erase", *(["ana"] if ids == ANA else flags))
        memory.flush()
    elif how == "erase":
        assert memory.guard.erase(Scope(**ids)).unreached == []
    else:
        getattr(memory, how)(**(ids if how == "delete_all" else {}))
    assert MARKER not in bytes_under(tmp_path)


def test_an_app_that_fails_to_load_is_not_taken_for_a_locked_one(cli, memory, monkeypatch):
    def make():
        raise PermissionError("blocked by policy")

    monkeypatch.setitem(sys.modules, "their_app", SimpleNamespace(make=make))
    assert "blocked by policy" in cli("erase", "ana", "--app", "their_app:make", code=2).err


def test_the_wrong_ledger_is_no_success(cli, memory, tmp_path):
    with pytest.raises(InputError, match="Is it the right one"):
        Guard(ledger=tmp_path / "other.db").erase("ana")
    assert "nothing on ana" in cli("erase", "ana", code=1).err


def test_a_store_that_cannot_be_listed_is_erased_by_id_and_named(sync_mem):
    bare = sync_mem.bare()
    store = bare.memory.vector_store = Unreliable(bare.memory.vector_store)
    store.cap, memory = 0, sync_mem.guarded(LiteralJudge(), bare=bare)
    (added,) = memory.extract([user("Cat")], "Cat")["results"]
    done = memory.guard.erase("ana")
    assert (memory.get(added["id"]), done.unreached) == (None, ["mem0"])
    assert "cannot be listed" in done.reasons["mem0"]


def test_a_store_that_swallows_an_outage_is_not_reported_erased(sync_mem):
    bare = sync_mem.bare()
    store = bare.memory.vector_store = Unreliable(bare.memory.vector_store)
    memory = sync_mem.guarded(LiteralJudge(), bare=bare)
    memory.extract([user("Cat")], "Cat")
    store.down = True
    assert memory.guard.erase("ana").unreached == ["mem0"]
    store.down = False
    memory.flush()
    assert memory.stored() == []


def test_erasure_gets_past_a_capped_list(sync_mem):
    bare = sync_mem.bare()
    bare.add([user(f"Old {n}") for n in range(7)], infer=False, **ANA)
    store = bare.memory.vector_store = Unreliable(bare.memory.vector_store)
    store.cap, memory = 2, sync_mem.guarded(LiteralJudge(), bare=bare)
    assert (memory.guard.erase("ana").unreached, memory.stored()) == ([], [])


def test_what_a_time_to_live_has_swept_leaves_the_ledger(home):
    with SqliteStore.from_conn_string(":memory:") as bare:
        bare.setup()
        store = GuardedStore(bare, Guard(LiteralJudge()))
        with store.evidence([MARKER, "Cat"], user_id="ana"):
            store.put(("memories", "ana"), "brief", {"content": MARKER}, ttl=60)
            store.put(("memories", "ana"), "lasting", {"content": "Cat"})
        bare.conn.execute("UPDATE store SET expires_at = '2000-01-01' WHERE key = 'brief'")
        assert store.sweep_ttl() == 1
        assert (texts(store.guard.records()), MARKER in bytes_under(home)) == (["Cat"], False)


def test_a_checkpointer_is_named_with_the_threads_to_delete():
    store = GuardedStore(InMemoryStore(), Guard(LiteralJudge()))
    graph = StateGraph(MessagesState).add_edge(START, "save")
    graph.add_node("save", lambda state: store.put(("memories", "ana"), "k", {"content": "Cat"}))
    graph.compile(InMemorySaver(), store=store).invoke(
        {"messages": [user("Cat")]}, {"configurable": {"thread_id": "t1"}}
    )
    done = store.guard.erase("ana")
    assert (done.unreached, done.threads) == (["checkpointer of langgraph"], ["t1"])


def test_an_export_has_the_memories_from_before_the_guard(sync_mem):
    bare, graph, guard = sync_mem.bare(), InMemoryStore(), Guard(LiteralJudge())
    for who in ("ana", "bo"):
        bare.add(f"Old of {who}", infer=False, user_id=who)
        graph.put(("memories", who), "k", {"content": f"Note of {who}"})
    sync_mem.guarded(guard=guard, bare=bare), GuardedStore(graph, guard)
    exported = json.dumps(guard.export("ana"))
    assert [text in exported for text in ("Old of ana", "Note of ana", "of bo")] == [True, True, False]


def test_a_deleted_fact_does_not_return_in_other_words(sync_mem):
    memory = sync_mem.guarded()
    (dog,) = memory.extract([user("I walk my beagle daily.")], "Has a dog")["results"]
    memory.delete(dog["id"])
    memory.extract([user("What is the capital of Peru?")], "Owns a beagle")
    assert memory.stored() == []
    memory.extract([user("My beagle has fleas.")], "Owns a beagle")
    assert memory.stored() == ["Owns a beagle"]


@pytest.mark.parametrize("whole", [False, True])
def test_the_history_of_an_old_memory_that_the_app_has_deleted_is_erased(sync_mem, tmp_path, whole):
    bare = sync_mem.bare()
    (old,) = bare.add(MARKER, infer=False, **ANA)["results"]
    memory = sync_mem.guarded(LiteralJudge(), bare=bare)
    memory.delete_all(**ANA) if whole else memory.delete(old["id"])
    assert (memory.guard.erase("ana").unreached, MARKER in bytes_under(tmp_path)) == ([], False)


def test_a_memory_that_forgetting_withdraws_leaves_no_history(memory):
    memory.extract([user(MARKER)], MARKER, conversation_id="one")
    memory.guard.forget("ana", "one")
    assert MARKER not in memory.history_text()


def test_documents_from_before_the_guard_are_erased():
    bare = InMemoryVectorStore(DeterministicFakeEmbedding(size=8))
    bare.add_texts(["Cat", "Dog"], [ANA, {"user_id": "bo"}])
    assert GuardedVectorStore(bare).guard.erase("ana").unreached == []
    assert [document["text"] for document in bare.store.values()] == ["Dog"]


def test_a_store_that_is_not_attached_is_asked_too(memory):
    assert GuardedStore(InMemoryStore()).guard.erase("ana").unreached == ["mem0"]


def test_what_is_said_again_after_delete_all_is_stored(memory):
    for _ in range(2):
        memory.delete_all(**ANA)
        assert texts(memory.extract([user("Cat")], "Cat")) == ["Cat"]
