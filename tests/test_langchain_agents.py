"""Real `create_agent`, LangGraph and LangMem with the real local judge. Only the chat model is scripted."""

import asyncio
import json
from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI
from langchain_tests.integration_tests import VectorStoreIntegrationTests
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore
from langmem import ReflectionExecutor, create_manage_memory_tool, create_memory_store_manager
from pydantic import BaseModel

from mem0_support import user
from provenance_guard import ConfigError, Guard, InputError, NoEvidenceWarning
from provenance_guard.judges import LLMJudge
from provenance_guard.testing import ScriptedJudge
from provenance_guard_langchain import GuardedStore, GuardedVectorStore, ProvenanceMiddleware

NAMESPACE = ("memories", "{user_id}")
TALK = {"messages": [user("I live in Bristol with my cat Miso.")]}
TRUE, FALSE = "User lives in Bristol", "User is an airline pilot"


def calls(tool, *arguments):
    functions = [{"name": tool, "arguments": json.dumps(given)} for given in arguments]
    return {
        "tool_calls": [{"id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
    }


def config(who="ana", thread="t1"):
    return {"configurable": {"user_id": who, "thread_id": thread}}


def contents(store, who="ana"):
    values = [item.value["content"] for item in store.search(("memories", who))]
    return [value.get("content", value) if isinstance(value, dict) else value for value in values]


@pytest.fixture
def model(chat):
    chat.default = "Noted."
    return ChatOpenAI(model="scripted-agent", base_url=chat.url, api_key="unused", max_retries=0)


@pytest.fixture(params=["memory", "sqlite"])
def store(request):
    with SqliteStore.from_conn_string(":memory:") as sqlite:
        sqlite.setup()
        yield GuardedStore(InMemoryStore() if request.param == "memory" else sqlite)


def agent(model, store, namespace=NAMESPACE, **options):
    tools, middleware = [create_manage_memory_tool(namespace)], [ProvenanceMiddleware(store)]
    return create_agent(
        model, tools, store=store, middleware=middleware, checkpointer=InMemorySaver(), **options
    )


@pytest.mark.parametrize("asynchronous", [False, True])
def test_an_agent_is_told_what_was_held_and_a_later_turn_revises(model, store, chat, asynchronous):
    made = agent(model, store)
    invoke = (lambda *given: asyncio.run(made.ainvoke(*given))) if asynchronous else made.invoke
    chat.replies.append(calls("manage_memory", {"content": TRUE}, {"content": FALSE}))
    invoke(TALK, config())
    assert contents(store) == [TRUE]
    kept, held = (message["content"] for message in chat.requests[-1]["messages"][-2:])
    assert ("NOT saved" in kept, "NOT saved" in held, FALSE in held) == (False, True, True)

    invoke({"messages": [user("I've left Bristol for good and live in Cardiff now.")]}, config(thread="t2"))
    assert contents(store) == []


def test_the_user_may_come_from_the_runs_context(model, store, chat):
    @dataclass
    class Context:
        user_id: str

    made, thread = (
        agent(model, store, ("memories", "ana"), context_schema=Context),
        {"configurable": {"thread_id": "t"}},
    )
    chat.replies.append(calls("manage_memory", {"content": TRUE}))
    with pytest.warns(NoEvidenceWarning, match="ProvenanceMiddleware"):
        made.invoke(TALK, thread, context=Context("bo"))
    assert (contents(store), store.guard.records("ana")[0].status) == ([], "pending")
    made.invoke(TALK, {"configurable": {"thread_id": "u"}}, context=Context("ana"))
    assert contents(store) == [TRUE]


def test_with_no_user_known_writes_are_still_judged_and_it_warns(model, store, chat):
    chat.replies.append(calls("manage_memory", {"content": TRUE}, {"content": FALSE}))
    with pytest.warns(NoEvidenceWarning, match="user is unknown"):
        agent(model, store, ("memories", "ana")).invoke(TALK, {"configurable": {"thread_id": "t"}})
    assert contents(store) == [TRUE]


def test_the_agents_own_model_is_refused_as_the_judge(model):
    store = GuardedStore(InMemoryStore(), Guard(LLMJudge("openai/scripted-agent")))
    with pytest.raises(ConfigError, match="self_audit"):
        agent(model, store).invoke(TALK, config())


def test_a_plain_graph_needs_no_set_up(store):
    def remember(_):
        for text in (TRUE, FALSE):
            store.put(("memories", "ana"), text, {"content": text})

    StateGraph(MessagesState).add_node(remember).add_edge(START, "remember").compile(store=store).invoke(TALK)
    assert contents(store) == [TRUE]


def test_a_langmem_manager(model, store, chat):
    chat.replies.append(calls("Memory", {"content": TRUE}, {"content": FALSE}))
    with store.evidence(TALK["messages"], user_id="ana") as block:
        puts = create_memory_store_manager(model, namespace=NAMESPACE, store=store).invoke(TALK, config())
    assert (contents(store), [held["memory"] for held in block.held]) == ([TRUE], [FALSE])
    assert [put["value"]["content"] for put in block.landed(puts)] == [{"content": TRUE}]


def test_a_managers_own_model_is_refused_as_the_judge(model):
    store = GuardedStore(InMemoryStore(), Guard(LLMJudge("openai/scripted-agent")))
    with pytest.raises(ConfigError, match="self_audit"), store.evidence([], user_id="ana"):
        create_memory_store_manager(model, namespace=NAMESPACE, store=store).invoke(TALK, config())


async def test_an_async_langmem_manager_with_a_profile(model, chat):
    class Profile(BaseModel):
        city: str | None = None
        job: str | None = None

    store = GuardedStore(InMemoryStore())
    manager = create_memory_store_manager(model, schemas=[Profile], namespace=NAMESPACE, store=store)
    chat.replies.append(calls("Profile", {"city": "Bristol", "job": "airline pilot"}))
    async with store.evidence(TALK["messages"], user_id="ana"):
        await manager.ainvoke(TALK, config())
    assert [item.value for item in manager.search(config=config())] == [Profile(city="Bristol")]


def test_an_error_that_the_sync_manager_swallows_is_in_the_ledger(model, store, chat):
    chat.replies.append(calls("Memory", {"content": TRUE}))
    create_memory_store_manager(model, namespace=("memories",), store=store).invoke(TALK, config())
    assert "names no user" in store.guard.records(status="rejected")[0].reason


@pytest.mark.filterwarnings("ignore:The user is unknown")
@pytest.mark.parametrize("known", [{"user_id": "ana"}, {}], ids=["user known", "only the thread known"])
def test_background_reflection_finds_its_evidence(model, store, chat, known):
    settings = {"configurable": {"thread_id": "t1", **known}}
    said = agent(model, store).invoke(TALK, settings)
    chat.replies.append(calls("Memory", {"content": TRUE}, {"content": FALSE}))
    manager = create_memory_store_manager(model, namespace=("memories", "ana"), store=store)
    with ReflectionExecutor(manager, store=store) as executor:
        executor.submit(said, settings).result()
    assert (contents(store), store.guard.records("ana", "quarantined")[0].text) == ([TRUE], FALSE)


async def test_fifty_agent_runs_at_once_share_no_evidence(model, chat):
    def reply(request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            return "Noted."
        number = int(last["content"].split()[-1].rstrip("."))
        return calls(
            "manage_memory", *({"content": f"User's locker number is {n}"} for n in (number, number + 1))
        )

    chat.default, store = reply, GuardedStore(InMemoryStore())
    made, numbers = agent(model, store), range(100, 150)
    await asyncio.gather(
        *(
            made.ainvoke({"messages": [user(f"My locker number is {n}.")]}, config(f"u{n}", f"t{n}"))
            for n in numbers
        )
    )
    assert [contents(store, f"u{n}") for n in numbers] == [[f"User's locker number is {n}"] for n in numbers]


def test_a_vector_store_returns_only_the_stored_ids_and_has_no_way_round_the_judge():
    store = GuardedVectorStore(InMemoryVectorStore(DeterministicFakeEmbedding(size=8)))
    with store.evidence(TALK["messages"], user_id="ana"):
        assert store.as_retriever().vectorstore.add_texts([FALSE, TRUE], ids=["f", "t"]) == ["t"]
        store.add_texts([FALSE], ids=["t"])
    assert [(d.page_content, d.metadata) for d in store.as_retriever().invoke("home")] == [(TRUE, {})]
    assert store.provenance("t").verdict.provenance == "stated"
    assert not hasattr(store, "store")
    with pytest.raises(InputError, match="names no user"):
        store.add_texts([TRUE])


class TestVectorStoreSuite(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self):
        store = GuardedVectorStore(
            InMemoryVectorStore(self.get_embeddings()), Guard(ScriptedJudge()), user_id="ana"
        )
        with store.evidence("Hello", user_id="ana"):
            pass
        return store
