"""A profile in which each field is judged, retired and restored on its own. Needs the [langchain] extra."""

from langgraph.store.memory import InMemoryStore

from provenance_guard import Guard
from provenance_guard_langchain import GuardedStore

store = GuardedStore(InMemoryStore(), Guard(ledger="sqlite://"))  # a temporary ledger
ana = ("memories", "ana")

with store.evidence("I'm 34, I live in Lisbon and I do pottery.", user_id="ana"):
    store.put(ana, "profile", {"age": 34, "city": "Lisbon", "hobbies": ["pottery", "golf"], "children": 2})
print("Stored:", store.get(ana, "profile").value)

with store.evidence("I've left Lisbon for good and live in Porto now.", user_id="ana") as block:
    pass
print("After the move:", store.get(ana, "profile").value)

store.guard.restore(block.superseded[0]["id"])
print("Restored:", store.get(ana, "profile").value["city"])
