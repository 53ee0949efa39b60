"""Embeddings for Mem0 that need no key and no PyTorch."""

from collections.abc import Sequence

from provenance_guard.stores import embed


class LocalEmbeddings:
    """An English sentence model as Mem0's embedder: `memory.embedding_model = LocalEmbeddings()`."""

    dimensions = 384
    """What the vector store's `embedding_model_dims` must be."""

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return embed([text])[0]

    def embed_batch(self, texts: Sequence[str], memory_action: str | None = None) -> list[list[float]]:
        return embed(texts)
