"""The app that the workers under test load: real Mem0 on pgvector, and an LLM judge on loopback."""

import os

from mem0 import Memory

from fakes import SeededEmbeddings
from provenance_guard import Background, Guard
from provenance_guard.judges import LLMJudge
from provenance_guard_mem0 import GuardedMemory


def make():
    database, unused = os.environ["TEST_DATABASE"], {"provider": "openai", "config": {"api_key": "unused"}}
    vectors = {"provider": "pgvector", "config": {"connection_string": database, "embedding_model_dims": 384}}
    bare = Memory.from_config(
        {"llm": unused, "embedder": unused, "vector_store": vectors, "history_db_path": ":memory:"}
    )
    bare.embedding_model = SeededEmbeddings()
    judge = LLMJudge("openai/scripted-judge", api_base=os.environ["TEST_JUDGE"], api_key="unused", attempts=1)
    ledger = os.environ.get("TEST_LEDGER", database)
    return GuardedMemory(bare, Guard(judge, ledger, background=Background(threads=0)))
