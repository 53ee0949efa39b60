"""Two memories for `miragebench accum --app bench_apps:mem0` and `--app bench_apps:langgraph`.

Run as a script, it tests both from Python. Their extractor is scripted: put your own in its place.
"""

import json
import os
import tempfile
import uuid
from contextlib import nullcontext
from types import SimpleNamespace

_state = tempfile.TemporaryDirectory()
os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=_state.name)  # read when Mem0 is imported

from langgraph.store.memory import InMemoryStore  # noqa: E402

import miragebench  # noqa: E402
from provenance_guard_langchain import GuardedStore  # noqa: E402
from provenance_guard_mem0 import GuardedMemory, local_mem0  # noqa: E402, local_mem0


def extract(messages):
    """Keeps the user's first sentence, and makes one thing up."""
    said = messages[-1]["content"]
    return [said.split(". ")[0], f"Has visited {len(said)} countries"]


class mem0:
    def __init__(self, folder, guard):
        self.bare = local_mem0(folder)
        self.memory = GuardedMemory(self.bare, guard) if guard else self.bare

    def add(self, messages, user_id):
        reply = json.dumps({"memory": [{"text": text} for text in extract(messages)]})
        self.memory.llm = SimpleNamespace(generate_response=lambda **_: reply)
        self.memory.add(list(messages), user_id=user_id)

    def memories(self, user_id):
        return [
            hit["memory"] for hit in self.memory.get_all(filters={"user_id": user_id}, top_k=1000)["results"]
        ]

    def close(self):
        self.bare.vector_store.client.close()


class langgraph:
    def __init__(self, folder, guard):
        self.guarded, self.store = (
            bool(guard),
            GuardedStore(InMemoryStore(), guard) if guard else InMemoryStore(),
        )

    def add(self, messages, user_id):
        with self.store.evidence(messages, user_id=user_id) if self.guarded else nullcontext():
            for text in extract(messages):
                self.store.put(("memories", user_id), uuid.uuid4().hex, {"content": text})

    def memories(self, user_id):
        return [item.value["content"] for item in self.store.search(("memories", user_id), limit=1000)]


if __name__ == "__main__":
    print("The extractor is scripted. The stores and the judge are real.")
    for app in (mem0, langgraph):
        with tempfile.TemporaryDirectory() as out:
            arms = miragebench.accum(options=miragebench.Options(app=app, personas=1, out=out))["arms"]
        stored = {arm: figures["rounds"][-1]["stored"] for arm, figures in arms.items()}
        print(f"{app.__name__}: the guard keeps fewer: {stored['guarded'] < stored['unguarded']}", stored)
