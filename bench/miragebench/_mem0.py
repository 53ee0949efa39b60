"""Real Mem0 on embedded Qdrant and local embeddings, kept in one folder."""

import logging
import threading
import warnings
from pathlib import Path
from typing import Any

_making = threading.Lock()


def local_mem0(folder: Path) -> Any:
    from mem0 import Memory

    from provenance_guard_mem0 import LocalEmbeddings

    logging.getLogger("mem0").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "Payload indexes have no effect")
    folder.mkdir(parents=True, exist_ok=True)
    # Mem0 wants provider settings up front. Neither client is ever called.
    unused = {"provider": "openai", "config": {"api_key": "unused", "model": "unused"}}
    vectors = {"path": str(folder / "qdrant"), "embedding_model_dims": LocalEmbeddings.dimensions}
    config = {"llm": unused, "embedder": unused, "vector_store": {"provider": "qdrant", "config": vectors}}
    with _making:
        memory = Memory.from_config({**config, "history_db_path": str(folder / "history.db")})
    memory.embedding_model = LocalEmbeddings()
    return memory
