"""Guards what an agent's memory tool writes to Mem0, with no key: local embeddings and no extraction."""

import os
import tempfile

folder = tempfile.TemporaryDirectory()
os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder.name)  # read when Mem0 is imported

from provenance_guard import Guard  # noqa: E402
from provenance_guard_mem0 import GuardedMemory, format_memories, local_mem0  # noqa: E402, local_mem0

bare = local_mem0(folder.name)
with GuardedMemory(bare, Guard(ledger=f"{folder.name}/ledger.db")) as memory:
    messages = [{"role": "user", "content": "My wife and I are both vegetarian. Dinner ideas?"}]
    for text in ("Is vegetarian", "Is married", "Does yoga"):
        for held in memory.add(text, user_id="ana", infer=False, evidence=messages)["held"]:
            print(f"Held: {held['memory']}. {held['reason']}")
    print(format_memories(memory.get_all(filters={"user_id": "ana"})))
bare.vector_store.client.close()
