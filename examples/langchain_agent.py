"""An agent with LangMem's memory tool. Needs the [langchain] extra, langmem and orjson."""

from langchain.agents import create_agent
from langgraph.store.memory import InMemoryStore
from langmem import create_manage_memory_tool

from provenance_guard import Guard
from provenance_guard_langchain import GuardedStore, ProvenanceMiddleware
from scripted_model import calling

model = calling("manage_memory", {"content": "User works as a nurse"}, {"content": "User loves coffee"})
store = GuardedStore(InMemoryStore(), Guard(ledger="sqlite://"))  # a temporary ledger
agent = create_agent(
    model,
    tools=[create_manage_memory_tool(("memories", "{user_id}"))],
    store=store,
    middleware=[ProvenanceMiddleware(store)],
)
state = agent.invoke(
    {"messages": [{"role": "user", "content": "I'm a nurse. How do I stay awake on night shifts?"}]},
    {"configurable": {"user_id": "ana"}},
)
print("The model was told:", state["messages"][-2].content)
print("Stored:", [item.value for item in store.search(("memories", "ana"))])
