"""True memories stay readable, and bad ones leave, whatever the store's habits."""

import base64
import json
import random
import threading
import uuid
from datetime import UTC, datetime

import pytest
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore
from mem0 import Memory
from mem0.memory.utils import extract_json

from fakes import LiteralJudge, SeededEmbeddings
from mem0_support import ANA, Driver, Unreliable, mem0_config, texts, user
from provenance_guard import Guard, GuardError, InputError, Policy
from provenance_guard.audit import Audit
from provenance_guard.stores import read_transcript
from provenance_guard.testing import ScriptedJudge
from provenance_guard_langchain import GuardedStore
from provenance_guard_mem0 import _listing

NOTES = ("memories", "ana")


@pytest.fixture
def memory(sync_mem):
    return sync_mem.guarded(LiteralJudge())


@pytest.mark.parametrize("infer", [True, False])
def test_a_fact_said_again_outlives_its_expired_copy(memory, infer):
    for options in ({"expiration_date": "2001-01-01"}, {}):
        if infer:
            memory.extract([user("Vegan")], "Vegan", **options)
        else:
            memory.add([user("Vegan")], infer=False, **ANA, **options)
    assert memory.stored() == ["Vegan"]


def test_the_same_text_with_other_metadata_is_found_under_each(memory):
    for kind in ("diet", "ethics"):
        memory.add([user("Vegan")], infer=False, metadata={"kind": kind}, **ANA)
    assert [memory.stored(kind=kind, **ANA) for kind in ("diet", "ethics")] == [["Vegan"]] * 2


def test_a_put_that_overtakes_another_does_not_delete_the_item():
    store = GuardedStore(InMemoryStore(), Guard(ScriptedJudge()))
    with store.evidence("Hello", user_id="ana"):
        store.put(NOTES, "k", {"pet": "cat"})
    deleting = store._gate.deleting
    rival = threading.Thread(target=store.put, args=(NOTES, "k", {"pet": "cat"}))

    def overtaken(*args, **kwargs):
        if rival.ident is None:
            rival.start()
            rival.join(0.5)
        return deleting(*args, **kwargs)

    store._gate.deleting = overtaken
    store.put(NOTES, "k", {"home": "Oslo"})
    rival.join()
    store.flush()
    assert len(store.provenance(NOTES, "k")) == len(store.get(NOTES, "k").value) == 1


def test_a_quote_with_a_code_fence_leaves_the_metadata_readable(sync_mem):
    memory = sync_mem.guarded(ScriptedJudge())
    memory.extract([user("I write ```rust``` daily")], "Writes Rust")
    (stored,) = memory.get_all(filters=ANA)["results"]
    assert "rust" in stored["metadata"]["provenance_quote"]
    assert json.loads(extract_json(json.dumps(stored["metadata"]))) == stored["metadata"]


def test_recall_by_tag_works_on_faiss(sync_mem, tmp_path, chat):
    vectors = {"provider": "faiss", "config": {"path": str(tmp_path / "faiss"), "embedding_model_dims": 384}}
    bare = Memory.from_config(mem0_config(tmp_path, chat.url) | {"vector_store": vectors})
    bare.embedding_model = SeededEmbeddings()
    bare.add("Untagged", infer=False, **ANA)
    memory = sync_mem.guarded(LiteralJudge(), bare=Driver(bare, chat))
    memory.extract([user("Cat")], "Cat")
    assert texts(memory.search("Cat", filters=ANA, provenance=["stated", "inferred"])) == ["Cat"]
    assert (memory.guard.erase("ana").unreached, memory.stored()) == ([], [])


def test_a_retirement_in_a_silent_outage_stays_queued(sync_mem):
    bare = sync_mem.bare()
    store = bare.memory.vector_store = Unreliable(bare.memory.vector_store)
    memory = sync_mem.guarded(LiteralJudge(), bare=bare)
    (cat,) = memory.extract([user("Cat")], "Cat")["results"]
    store.down = True
    assert memory.guard.reject(cat["id"]).queued
    store.down = False
    memory.flush()
    assert memory.stored() == []


def test_an_audit_of_a_capped_store_is_refused(sync_mem, monkeypatch):
    bare = sync_mem.bare()
    bare.add([user(f"Old {n}") for n in range(12)], infer=False, **ANA)
    bare.memory.vector_store = Unreliable(bare.memory.vector_store)
    bare.memory.vector_store.cap = 10
    monkeypatch.setattr(_listing, "_PAGE", 10)
    with pytest.raises(GuardError, match="at most 10 memories"):
        Audit(bare.memory, [{"user_id": "ana", "messages": "Hello"}])


@pytest.mark.parametrize("by", ["write", "retry", "audit"])
def test_enforcing_takes_out_what_observe_mode_let_stand(sync_mem, by):
    bare = sync_mem.bare()
    observing = sync_mem.guarded(LiteralJudge(), Policy(mode="observe"), bare=bare)
    observing.extract([user("Lisbon"), user("Cat")], "Lisbon", "Cat", "Pilot")
    observing.extract([user("Not: Lisbon")])
    assert observing.stored() == ["Cat", "Lisbon", "Pilot"]
    memory = sync_mem.guarded(LiteralJudge(), bare=bare)
    if by == "write":
        memory.extract([user("Hello")])
    elif by == "retry":
        memory.guard.retry()
    else:
        with Audit(
            memory.memory, [{"user_id": "ana", "messages": ["Lisbon", "Cat", "Not: Lisbon"]}]
        ) as audit:
            assert dict(audit.run().apply()).items() >= {
                ("quarantined", 1),
                ("superseded", 1),
                ("left_alone", 1),
            }
    statuses = {record.text: record.status for record in memory.guard.records()}
    assert statuses == {"Lisbon": "superseded", "Cat": "active", "Pilot": "quarantined"}
    assert memory.stored() == ["Cat"]


def test_a_value_may_hold_what_the_store_can():
    value = {"content": "Cat", "updated_at": datetime(2026, 1, 2, tzinfo=UTC), "id": uuid.UUID(int=7)}
    with SqliteStore.from_conn_string(":memory:") as bare:
        bare.setup()
        bare.put(("bare",), "k", value)
        store = GuardedStore(bare, Guard(LiteralJudge()))
        with store.evidence("Cat", user_id="ana"):
            store.put(NOTES, "k", value)
        assert store.get(NOTES, "k").value == bare.get(("bare",), "k").value


def test_metadata_that_is_nested_too_deeply_is_refused(memory):
    metadata = {}
    for _ in range(2000):
        metadata = {"in": metadata}
    with pytest.raises(InputError, match="nested"):
        memory.add("Cat", infer=False, metadata=metadata, **ANA)


def test_a_failing_policy_callback_is_not_blamed_on_the_judge(sync_mem):
    memory = sync_mem.guarded(LiteralJudge(), Policy(on_verdict=lambda verdict: 1 / 0))
    (held,) = memory.extract([user("Cat")], "Cat")["held"]
    assert ("ZeroDivisionError" in held["reason"], "judge" in held["reason"]) == (True, False)


def test_encoded_data_is_not_read_as_words():
    blob = base64.b64encode(random.Random(0).randbytes(600_000)).decode()
    (message,) = read_transcript(f"I keep bees. {blob} What is this file?").messages
    assert sum(end - start for start, end in message.sentences()) < 100
