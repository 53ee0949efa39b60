"""Linear models over hashed words. They take microseconds, and decide what the judge's model need read."""

import math
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .._text.words import WORD

Name = Literal["frame", "forget", "change", "plain", "foreign"]

WEIGHTS = Path(__file__).with_name("screens.safetensors")
BUCKETS = 1 << 15


@dataclass(frozen=True)
class Features:
    names: frozenset[str]
    vector: NDArray[np.float32]
    foreign: bool = False
    """Text in other languages than English has weights of its own."""

    def buckets(self) -> list[int]:
        return [zlib.crc32(name.encode()) % BUCKETS for name in ("bias", *self.names)]


def chance(name: Name, features: Features) -> float:
    weights = _weights()[weights_name(name, features.foreign)]
    odds = weights[features.buckets()].sum() + (weights[BUCKETS:] * features.vector).sum()
    return 1 / (1 + math.exp(-max(odds, -50)))


def weights_name(name: Name, foreign: bool) -> str:
    return name + ".foreign" * foreign


def of_sentence(text: str, vector: NDArray[np.float32], foreign: bool) -> Features:
    return Features(frozenset(grams("", text)), vector, foreign)


def grams(group: str, text: str) -> Iterator[str]:
    """A text's words and pairs of words, named apart from those of other groups."""
    words = ["^", *WORD.findall(text.casefold())] + [mark for mark in '?:"(' if mark in text]
    return (f"{group}:{gram}" for gram in (*words[1:], *map(" ".join, pairwise(words))))


def levels(group: str, value: float, steps: Iterable[float]) -> Iterator[str]:
    """A number as the steps that it reaches."""
    return (f"{group}>{step:g}" for step in steps if value >= step)


@cache
def _weights() -> dict[str, NDArray[np.float32]]:
    from safetensors.numpy import load_file

    return {name: weights.astype(np.float32) for name, weights in load_file(WEIGHTS).items()}
