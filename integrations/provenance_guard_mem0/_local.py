"""Real Mem0 in one folder, with local embeddings and no key."""

import os
from pathlib import Path
from typing import Any

from mem0 import Memory

from ._embeddings import LocalEmbeddings


def local_mem0(folder: str | os.PathLike[str]) -> Any:
    """It has no extractor until you set its `llm`, so add with `infer=False`."""
    (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
    # Mem0 wants provider settings up front. Neither client is ever called.
    unused = {
        "provider": "openai",
        "config": {"api_key": "unused", "model": "unused", "openai_base_url": "http://127.0.0.1:9"},
    }
    vectors = {
        "path": os.fspath(folder / "qdrant"),
        "embedding_model_dims": LocalEmbeddings.dimensions,
        "on_disk": True,
    }
    memory = Memory.from_config(
        {
            "llm": unused,
            "embedder": unused,
            "vector_store": {"provider": "qdrant", "config": vectors},
            "history_db_path": os.fspath(folder / "history.db"),
        }
    )
    memory.embedding_model = LocalEmbeddings()
    return memory
