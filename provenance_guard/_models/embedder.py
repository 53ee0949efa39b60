"""Sentence vectors, for finding the passages and memories that bear on a claim."""

import hashlib
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from .hub import fetch, open_session

Vectors = NDArray[np.float32]

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DIMENSIONS = 384

_WEIGHTS = "onnx/model_quantized.onnx"
_CACHED_VECTORS = 20_000


class _Embedder:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._model: tuple[Any, Any] | None = None
        self._cached = cached(LRUCache(_CACHED_VECTORS), _digest, threading.Lock())(
            lambda _, text: self._run(text)
        )

    def embed(self, texts: Sequence[str], cache_key: str | None = None) -> Vectors:
        """One unit vector a text. Results are reused only under the same `cache_key`."""
        vectors = np.zeros((len(texts), DIMENSIONS), np.float32)
        for row, text in enumerate(texts):
            vectors[row] = self._run(text) if cache_key is None else self._cached(cache_key, text)
        return vectors

    def forget(self) -> None:
        self._cached.cache_clear()

    def _run(self, text: str) -> Vectors:
        # One text at a time: int8 activations are scaled per batch, so batch mates would shift the result.
        tokenizer, session = self._loaded()
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean: Vectors = session.run(None, feed)[0][0].mean(axis=0)
        return mean / np.float32(np.linalg.norm(mean))

    def _loaded(self) -> tuple[Any, Any]:
        with self._lock:
            if self._model is None:
                from tokenizers import Tokenizer

                folder = fetch(MODEL, REVISION, ["tokenizer.json", _WEIGHTS])
                tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
                tokenizer.no_padding()
                tokenizer.enable_truncation(256)
                # On one sentence, a second thread costs more to wake than it saves.
                self._model = tokenizer, open_session(folder / _WEIGHTS, threads=1)
            return self._model


def _digest(cache_key: str, text: str) -> tuple[str, bytes]:
    """So that the cache holds no text."""
    return cache_key, hashlib.blake2b(text.encode(), digest_size=16).digest()


embedder = _Embedder()


def embed(texts: Sequence[str]) -> list[list[float]]:
    """Unit vectors of 384 numbers from the guard's English sentence model, for a store with no embedder."""
    vectors: list[list[float]] = embedder.embed(texts).tolist()
    return vectors
