"""Sentence vectors, for finding the passages and memories that bear on a claim.

All lie in the English model's space: a linear map, the bridge, takes those of other languages there.
"""

import hashlib
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from .encoders import EnglishEncoder, MultilingualEncoder, unit
from .hub import once
from .language import is_foreign

Vectors = NDArray[np.float32]

DIMENSIONS = 384
BRIDGE = Path(__file__).with_name("bridge.npy")

english, multilingual = once(EnglishEncoder), once(MultilingualEncoder)

_CACHED_VECTORS = 20_000


class _Embedder:
    def __init__(self) -> None:
        self._cached = cached(LRUCache(_CACHED_VECTORS), _digest, threading.Lock())(
            lambda _, text: _vector(text)
        )

    def embed(self, texts: Sequence[str], cache_key: str | None = None) -> Vectors:
        """One unit vector a text. Results are reused only under the same `cache_key`."""
        vectors = np.zeros((len(texts), DIMENSIONS), np.float32)
        for row, text in enumerate(texts):
            vectors[row] = _vector(text) if cache_key is None else self._cached(cache_key, text)
        return vectors

    def forget(self) -> None:
        self._cached.cache_clear()


def _vector(text: str) -> Vectors:
    # One text at a time: int8 activations are scaled per batch, so batch mates would shift the result.
    if not is_foreign(text):
        return english()(text)
    # Not BLAS: its threads keep spinning afterwards, on the cores that the judge needs.
    return unit(np.einsum("i,ij->j", multilingual()(text), _bridge()))


@cache
def _bridge() -> Vectors:
    return np.asarray(np.load(BRIDGE), np.float32)


def _digest(cache_key: str, text: str) -> tuple[str, bytes]:
    """So that the cache holds no text."""
    return cache_key, hashlib.blake2b(text.encode(), digest_size=16).digest()


embedder = _Embedder()


def embed(texts: Sequence[str]) -> list[list[float]]:
    """Unit vectors of 384 numbers from the guard's English sentence model, for a store with no embedder."""
    # Stores keep these vectors, so they must stay what they were.
    vectors: list[list[float]] = [english()(text).tolist() for text in texts]
    return vectors
