"""Real Mem0 that needs no key: embedded Qdrant and local embeddings. Its extractor is left for you to set."""

from mem0 import Memory

from provenance_guard_mem0 import LocalEmbeddings


def local_mem0(folder):
    unused = {"provider": "openai", "config": {"api_key": "unused"}}
    vectors = {"path": f"{folder}/qdrant", "embedding_model_dims": LocalEmbeddings.dimensions}
    config = {"llm": unused, "embedder": unused, "vector_store": {"config": vectors}}
    memory = Memory.from_config(config | {"history_db_path": f"{folder}/history.db"})
    memory.embedding_model = LocalEmbeddings()
    return memory
