"""Every integration recalls alike: a filter by tag, and the tag, the day and any doubt in the prompt."""

import asyncio
import copy
import json
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.memory import InMemoryStore
from langmem import create_search_memory_tool
from mem0 import MemoryClient

from fakes import LiteralJudge
from mem0_support import ANA, user
from provenance_guard import ConfigError, Guard, InputError, Label, format_memories
from provenance_guard.judges import Conflict
from provenance_guard_langchain import GuardedStore, GuardedVectorStore, ProvenanceMiddleware
from provenance_guard_mem0 import GuardedMemoryClient
from test_langchain_agents import calls, config, model  # noqa: F401

STATED = "- [stated by the user] Oslo (said on 2026-03-04)"
INFERRED = "- [inferred, not stated; may be wrong] Skis (said on 2026-03-04)"
LATE_EVENING = "2026-03-04T23:30-08:00"


class Unsure(LiteralJudge):
    """It takes "Skis" for an inference, and only doubts."""

    def judge(self, claims, transcript):
        found = super().judge(claims, transcript)
        return [v.model_copy(update={"label": Label.REASONABLE}) if v.claim == "Skis" else v for v in found]

    def revise(self, challenges, transcript):
        return [c and Conflict(c.span, 0.5, "") for c in super().revise(challenges, transcript)]


def over_mem0(memory):
    def hear(text, remember=True):
        memory.add(
            text if remember else [], infer=False, evidence=[user(text)], observed_at=LATE_EVENING, **ANA
        )

    return hear, lambda **tags: memory.search("Oslo Skis", filters=ANA, threshold=0, **tags)


def over_langchain(store):
    def hear(text, remember=True, who="ana"):
        with store.evidence(text, user_id=who, observed_at=LATE_EVENING):
            if remember and isinstance(store, GuardedStore):
                store.put(("memories", who), text, {"content": text})
            elif remember:
                store.add_texts([text])

    if isinstance(store, GuardedStore):
        return hear, lambda **tags: store.search(("memories", "ana"), **tags)
    return hear, lambda **tags: store.similarity_search("Oslo", **tags)


def langchain_store(kind):
    if kind == "langgraph":
        return GuardedStore(InMemoryStore(), Guard(Unsure()))
    return GuardedVectorStore(InMemoryVectorStore(DeterministicFakeEmbedding(size=8)), Guard(Unsure()))


@pytest.fixture(params=["mem0", "hosted", "langgraph", "vectors"])
def memory(request):
    if request.param == "mem0":
        store = request.getfixturevalue("sync_mem").guarded(Unsure())
    elif request.param == "hosted":
        client = MemoryClient("key", request.getfixturevalue("hosted").host)
        store = GuardedMemoryClient(client, Guard(Unsure()))
    else:
        store = langchain_store(request.param)
    hear, search = (over_mem0 if request.param in ("mem0", "hosted") else over_langchain)(store)
    hear("Oslo")
    hear("Skis")
    return SimpleNamespace(hear=hear, search=search, guard=store.guard)


def lines(found):
    return sorted(format_memories(found).splitlines()[1:-1])


def test_tags_days_and_doubts_reach_the_prompt(memory):
    assert lines(memory.search()) == [INFERRED, STATED]
    assert lines(memory.search(provenance="stated")) == [STATED]
    assert lines(memory.search(provenance=["inferred", "trusted"])) == [INFERRED]
    with pytest.raises(InputError, match="stated, inferred"):
        memory.search(provenance="said")

    memory.hear("Not: Oslo", remember=False)
    assert "in doubt" in lines(memory.search())[1]
    memory.guard.restore(memory.guard.records()[0].id)
    assert lines(memory.search()) == [INFERRED, STATED]


async def test_a_profile_is_filtered_field_by_field_and_older_items_are_unverified():
    inner = InMemoryStore()
    for number in range(30):
        inner.put(("memories", "ana"), f"old{number}", {"content": "From before"})
    store, profile = GuardedStore(inner, Guard(Unsure())), {"content": "Oslo", "note": "Skis"}
    async with store.evidence(["Oslo", "Skis"], user_id="ana", observed_at=LATE_EVENING):
        await store.aput(("memories", "ana"), "profile", profile)
    (item,) = await store.asearch(("memories",), provenance="stated", limit=1)
    assert (item.value, inner.get(("memories", "ana"), "profile").value) == ({"content": "Oslo"}, profile)

    found = await store.asearch(("memories", "ana"), limit=50)
    assert (lines(found[:1]), lines(found[-1:])) == (["- [unverified] From before"], [INFERRED, STATED])
    assert "unverified" in format_memories(list(found)[-1:])
    saver = JsonPlusSerializer()
    assert found == copy.deepcopy(found) == saver.loads_typed(saver.dumps_typed(found))


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("kind", ["langgraph", "vectors"])
def test_the_middleware_and_its_tool_recall_only_this_users(kind, asynchronous, model, chat):  # noqa: F811
    hear, _ = over_langchain(store := langchain_store(kind))
    for text, who in (("Oslo", "ana"), ("Skis", "ana"), ("Rome", "anabel")):
        hear(text, who=who)
    middleware = ProvenanceMiddleware(store, recall=5, search_tool=True, provenance="stated", replies="off")
    agent = create_agent(model, system_prompt="Be kind.", middleware=[middleware])
    chat.replies.append(calls("recall_memories", {"query": "home"}))
    given = {"messages": [user("Where do I live?")]}, config()
    asyncio.run(agent.ainvoke(*given)) if asynchronous else agent.invoke(*given)
    system, *_, result = (message["content"] for message in chat.requests[-1]["messages"])
    assert result == f"<recalled_memories>\n{STATED}\n</recalled_memories>"
    assert system == f"Be kind.\n\n{result}"


def test_recall_stays_within_the_tenant(model, chat):  # noqa: F811
    layout = ("memories", "{user_id}", "{org_id}")
    store = GuardedStore(InMemoryStore(), Guard(Unsure()), namespaces=[layout])
    for text, org in (("Oslo", "acme"), ("Rome", "acme2")):
        with store.evidence(text, user_id="ana", tenant=org, observed_at=LATE_EVENING):
            store.put(("memories", "ana", org), text, {"content": text})

    def ask(**options):
        middleware = ProvenanceMiddleware(store, recall=5, replies="off", **options)
        settings = {"configurable": {"user_id": "ana", "org_id": "acme"}}
        create_agent(model, middleware=[middleware]).invoke({"messages": "Hi"}, settings)

    ask(namespace=layout)
    assert chat.requests[-1]["messages"][0]["content"].splitlines()[1:-1] == [STATED]
    with pytest.raises(ConfigError, match="namespace="):
        ask()


@pytest.mark.parametrize("kind", ["langgraph", "vectors"])
def test_what_a_tool_finds_and_leaves_out_stays_out(kind, model, chat):  # noqa: F811
    hear, _ = over_langchain(store := langchain_store(kind))
    for text, who in (("Tromsø", "ana"), ("Skis", "ana"), ("Rome", "bo")):
        hear(text, who=who)

    def look() -> str:
        """Searches everyone's memories."""
        store.search(("memories",)) if kind == "langgraph" else store.similarity_search("Rome")
        return json.dumps(["Tromsø", "Rome"])

    chat.replies.append(calls("look", {}))
    agent = create_agent(model, [look], middleware=[ProvenanceMiddleware(store, replies="off")])
    agent.invoke({"messages": "Hi"}, config())
    assert chat.requests[-1]["messages"][-1]["content"].splitlines()[3:-1] == [
        STATED.replace("Oslo", "Tromsø")
    ]


def test_a_doubt_does_not_bring_back_what_the_store_has_lost(sync_mem):
    vectors, mem0 = langchain_store("vectors"), sync_mem.guarded(Unsure(), bare=(bare := sync_mem.bare()))
    for (hear, search), lose in (
        (over_langchain(vectors), vectors._inner.store.clear),
        (over_mem0(mem0), lambda: bare.memory.delete(mem0.guard.records()[-1].store_id)),
    ):
        hear("Oslo")
        lose()
        hear("Not: Oslo", remember=False)
        assert lines(search()) == []
    assert [record.in_doubt for record in mem0.guard.records()] == [True, True]


def test_langmems_own_search_tool_gains_the_tags(model, chat):  # noqa: F811
    hear, _ = over_langchain(store := langchain_store("langgraph"))
    hear("Skis")
    tools, middleware = [create_search_memory_tool(("memories", "{user_id}"))], ProvenanceMiddleware(store)
    chat.replies.append(calls("search_memory", {"query": "sport"}))
    create_agent(model, tools, store=store, middleware=[middleware]).invoke({"messages": "Hi"}, config())
    middleware.flush()
    items, _, block = chat.requests[-1]["messages"][-1]["content"].partition("\n\n")
    assert json.loads(items)[0]["value"] == {"content": "Skis"} and INFERRED in block
