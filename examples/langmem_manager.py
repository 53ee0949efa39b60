"""LangMem's memory manager. Needs the [langchain] extra, langmem and orjson."""

from langgraph.store.memory import InMemoryStore
from langmem import create_memory_store_manager

from provenance_guard import Guard
from provenance_guard_langchain import GuardedStore
from scripted_model import calling

model = calling("Memory", {"content": "User lives in Lisbon"}, {"content": "User surfs every weekend"})
store = GuardedStore(InMemoryStore(), Guard(ledger="sqlite://"))  # a temporary ledger
manager = create_memory_store_manager(model, namespace=("memories", "ana"), store=store)

messages = [{"role": "user", "content": "I live in Lisbon. What can I do on a rainy day?"}]
with store.evidence(messages, user_id="ana") as block:
    manager.invoke({"messages": messages})

for item in store.search(("memories", "ana")):
    for record in store.provenance(item.namespace, item.key).values():
        print(f"Stored: {record.text} ({record.verdict.provenance}: {record.verdict.evidence[0].quote})")
print("Held:", [held["memory"] for held in block.held])
