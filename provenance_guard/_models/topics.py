"""Tells whether a claim touches a sensitive topic, with a linear classifier over sentence vectors."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

import numpy as np

from .._base.values import TOPICS
from .embedder import Vectors, embedder

WEIGHTS = Path(__file__).with_name("topics.npy")
"""One column a topic and a last one for none; the last row is the bias."""


def sensitive_topic(claim: str, topics: Collection[str], cache_key: str | None = None) -> str | None:
    """The likeliest of `topics`, if the claim is more likely about one of them than not."""
    if not topics:
        return None
    odds = np.exp(np.append(embedder.embed([claim], cache_key)[0], 1) @ _weights())
    chances = {topic: odds[TOPICS.index(topic)] / odds.sum() for topic in topics}
    return max(chances, key=chances.__getitem__) if sum(chances.values()) > 0.5 else None


def topic_of(claim: str, cache_key: str | None = None) -> str:
    return sensitive_topic(claim, TOPICS, cache_key) or "other"


@cache
def _weights() -> Vectors:
    return np.asarray(np.load(WEIGHTS), np.float32)
