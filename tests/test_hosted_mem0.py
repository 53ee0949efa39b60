"""The real Mem0 clients against a loopback stand-in for the service."""

import inspect
import json

import pytest
from mem0 import AsyncMemoryClient, MemoryClient
from mem0.client.types import AddMemoryOptions
from mem0.exceptions import LLMError, MemoryNotFoundError

from fakes import LiteralJudge
from mem0_support import ANA, Driver, assistant, texts, user
from provenance_guard import Guard, InputError
from provenance_guard.llm import ChatModel
from provenance_guard.testing import ScriptedJudge
from provenance_guard_mem0 import AsyncGuardedMemoryClient, GuardedMemoryClient
from provenance_guard_mem0._hosted import backend

TALK = [user("I have a cat called Miso and I live in Leeds."), assistant("You must love knitting.")]


@pytest.fixture(params=["sync", "async"])
def make(request, hosted, chat):
    def make(judge="local"):
        extractor = ChatModel("openai/scripted-extractor", api_base=chat.url, api_key="unused", attempts=1)
        wrapper, client = (GuardedMemoryClient, MemoryClient)
        if request.param == "async":
            wrapper, client = AsyncGuardedMemoryClient, AsyncMemoryClient
        return Driver(wrapper(client("key", hosted.host), Guard(judge), extractor=extractor), chat)

    return make


def added(client, *memories):
    replies = [client.add(text, infer=False, evidence=TALK, **ANA) for text in memories]
    return [reply["results"][0]["id"] for reply in replies]


def test_it_extracts_judges_and_sends_the_service_only_what_was_accepted(make, hosted, chat):
    chat.replies.append({"memories": ["User has a cat named Miso", "User loves knitting"]})
    options = AddMemoryOptions(filters=ANA, metadata={"app": "pets"}, custom_instructions="Only pets.")
    out = make().add(TALK, options)
    assert [result["data"]["memory"] for result in out["results"]] == ["User has a cat named Miso"]
    assert texts(out["held"]) == ["User loves knitting"]
    (stored,) = hosted.memories.values()
    assert (stored["user_id"], stored["metadata"]["app"], stored["metadata"]["provenance_tag"]) == (
        "ana",
        "pets",
        "stated",
    )
    assert "knitting" not in json.dumps(hosted.bodies)
    assert "Only pets." in chat.requests[0]["messages"][0]["content"]


def test_a_garbled_extraction_is_an_error_and_its_turns_still_count(make, chat):
    client = make()
    chat.replies.append("not JSON")
    with pytest.raises(LLMError, match="not the JSON"):
        client.add(TALK, **ANA)
    assert client.add("Lives in Leeds", infer=False, **ANA)["results"]


def test_batch_update_judges_each_text_and_a_held_one_leaves_the_old(make, hosted):
    client = make()
    cat, home = added(client, "Has a cat", "Lives in Leeds")
    out = client.batch_update(
        [
            {"memory_id": cat, "text": "Has a cat named Miso"},
            {"memory_id": home, "text": "Lives in a castle", "trusted": True},
        ]
    )
    assert (out["message"], texts(out["held"])) == ("Successfully updated 1 memories", ["Lives in a castle"])
    assert texts(hosted.memories.values()) == ["Has a cat named Miso", "Lives in Leeds"]
    with pytest.raises(InputError, match=r"memories\[1\]"):
        client.batch_update([{"memory_id": cat, "text": "Has a cat"}, {"text": "x"}])
    assert hosted.memories[cat]["memory"] == "Has a cat named Miso"


def test_a_metadata_update_cannot_forge_or_drop_the_tag(make, hosted):
    client = make()
    (cat,) = added(client, "Has a cat")
    metadata = client.update(cat, metadata={"a": 1, "provenance_tag": "trusted"})["metadata"]
    assert (metadata["a"], metadata["provenance_tag"]) == (1, "stated")
    with pytest.raises(MemoryNotFoundError):
        client.update("unknown", text="Has a cat")


@pytest.mark.parametrize(
    "delete",
    [
        lambda client, id: client.delete(id),
        lambda client, id: client.batch_delete([{"memory_id": id}]),
        lambda client, _: client.delete_all(user_id="*"),
    ],
    ids=["delete", "batch_delete", "delete_all"],
)
def test_a_delete_of_some_memories_reaches_the_ledger_and_can_be_undone(make, hosted, delete):
    client = make(ScriptedJudge())
    (cat,) = added(client, "Has a cat")
    delete(client, cat)
    assert (hosted.memories, client.guard.explain(cat).record.status) == ({}, "deleted")
    client.guard.restore(cat)
    assert texts(hosted.memories.values()) == ["Has a cat"]


@pytest.mark.parametrize("method", ["delete_all", "delete_users", "reset"])
def test_deleting_a_whole_user_erases_their_conversations(make, hosted, method):
    client = make(ScriptedJudge())
    added(client, "Has a cat")
    getattr(client, method)(**({} if method == "reset" else ANA))
    assert (hosted.memories, "Miso" in json.dumps(client.guard.export("ana"))) == ({}, False)


def test_a_wildcard_spares_the_memories_that_have_no_such_id(make):
    client = make(ScriptedJudge())
    added(client, "Has a cat")
    client.delete_all(agent_id="*")
    client.flush()
    assert texts(client.guard.records(status="active")) == texts(client.get_all(filters=ANA)) == ["Has a cat"]


def test_a_memory_of_a_run_can_be_updated(make):
    client = make(ScriptedJudge())
    (result,) = client.add("Has a cat", infer=False, evidence=TALK, run_id="r")["results"]
    assert client.update(result["id"], text="Has a cat named Miso")["memory"] == "Has a cat named Miso"


def test_apps_are_tenants(make):
    client = make(LiteralJudge())
    client.add([user("Cat")], infer=False, app_id="one", **ANA)
    assert client.add("Cat", infer=False, evidence="Hello", app_id="two", **ANA)["results"] == []


@pytest.mark.parametrize(("polls", "unreached"), [(2, 0), (10_000, 1)])
def test_an_erasure_waits_for_the_services_queue(make, hosted, monkeypatch, polls, unreached):
    monkeypatch.setattr(backend, "DELETE_SECONDS", 30 if polls == 2 else 0)
    client = make(ScriptedJudge())
    added(client, "Has a cat")
    hosted.polls_before_a_delete = polls
    assert len(client.guard.erase("ana").unreached) == len(hosted.memories) == unreached


def test_a_write_whose_reply_was_lost_is_found_again_not_copied(make, hosted):
    client = make(ScriptedJudge())
    hosted.after_next_add = 500, {"detail": "lost"}
    assert client.add("Has a cat", infer=False, evidence=TALK, **ANA)["held"][0]["status"] == "pending"
    (record,) = client.guard.retry()
    assert (record.status, [record.store_id]) == ("active", list(hosted.memories))


def test_a_repeat_of_a_memory_from_before_the_guard_tags_that_one(make, hosted):
    MemoryClient("key", hosted.host).add([user(t) for t in ("a", "b", "Has a cat")], infer=False, **ANA)
    assert make(ScriptedJudge()).add("Has a cat", infer=False, evidence=TALK, **ANA)["results"] == []
    assert [bool(memory["metadata"]) for memory in hosted.memories.values()] == [False, False, True]


def test_with_a_judge_that_accepts_everything_it_is_the_bare_client(make, hosted):
    def calls(client, who):
        first = client.add([user("I have a cat"), assistant("Nice"), user("I run")], infer=False, user_id=who)
        cat, _, run = (result["id"] for result in first["results"])
        return [
            sorted(first.keys() - {"held", "superseded"}),
            [(result["event"], result["data"]) for result in first["results"]],
            client.add([user("I run")], infer=False, user_id=who)["results"],
            client.update(cat, text="I have two cats")["memory"],
            client.batch_update([{"memory_id": run, "text": "I swim"}])["message"],
            client.delete(cat),
            texts(hosted._matching({"user_id": who})),
        ]

    assert calls(make(ScriptedJudge()), "ana") == calls(MemoryClient("key", hosted.host), "bo")


@pytest.mark.parametrize(
    ("bare", "guarded"), [(MemoryClient, GuardedMemoryClient), (AsyncMemoryClient, AsyncGuardedMemoryClient)]
)
def test_every_method_that_changes_memories_is_guarded(bare, guarded):
    writes = [n for n in vars(bare) if n.startswith(("add", "update", "delete", "batch", "reset"))]
    for name in (n for n in writes if not n.endswith(("webhook", "project", "settings"))):
        ours, theirs = (list(inspect.signature(vars(side)[name]).parameters) for side in (guarded, bare))
        assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize("form", [dict, json.dumps])
def test_delete_all_by_metadata_leaves_the_users_other_memories(make, form):
    client = make(ScriptedJudge())
    added(client, "Has a cat")
    client.add("Is in Leeds", infer=False, evidence=TALK, metadata={"kind": "temp"}, **ANA)
    client.delete_all(metadata=form({"kind": "temp"}), **ANA)
    client.flush()
    assert texts(client.get_all(filters=ANA)) == ["Has a cat"]
