"""The two sentence models: one for English, and one for all other languages."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .graph import Array, Builder
from .hub import Source, built, open_session, open_tokenizer
from .pieces import Pieces

ENGLISH = Source(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    ("tokenizer.json", "onnx/model_quantized.onnx"),
)
MULTILINGUAL = Source(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)

_FORMAT = 1
"""Part of the built graph's file name. Raise it with any change to what `_Bert` makes."""
_MAX_TOKENS = 256


class EnglishEncoder:
    def __init__(self) -> None:
        folder = ENGLISH.fetch()
        self._tokenizer = open_tokenizer(folder, _MAX_TOKENS)
        # On one sentence, a second thread costs more to wake than it saves.
        self._session = open_session(folder / ENGLISH.files[-1], threads=1)

    def __call__(self, text: str) -> Array:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return unit(self._session.run(None, feed)[0][0].mean(axis=0))


class MultilingualEncoder:
    """Its word vectors, four fifths of the model, stay on disk."""

    def __init__(self) -> None:
        from safetensors import safe_open

        folder = MULTILINGUAL.fetch()
        weights: Any = safe_open(folder / "model.safetensors", "np")
        config = json.loads((folder / "config.json").read_bytes())
        name = f"encoder-{MULTILINGUAL.revision[:12]}-{_FORMAT}.onnx"
        self._session = open_session(built(name, lambda: _Bert(weights, config, {}).model()), threads=1)
        self._tokenizer = Pieces(folder, MULTILINGUAL.revision[:12], _MAX_TOKENS)
        self._words = weights.get_slice("embeddings.word_embeddings.weight")
        self._places = weights.get_tensor("embeddings.position_embeddings.weight")
        self._places += weights.get_tensor("embeddings.token_type_embeddings.weight")[0]

    def __call__(self, text: str) -> Array:
        words = np.concatenate([self._words[i : i + 1] for i in self._tokenizer.encode(text).ids])
        return unit(self._session.run(None, {"words": words + self._places[: len(words)]})[0].mean(axis=0))


def unit(vector: Array) -> Array:
    return np.asarray(vector / np.linalg.norm(vector), np.float32)


class _Bert(Builder):
    def model(self) -> bytes:
        hidden = self._norm("words", "embeddings.LayerNorm")
        scale = np.array(1 / math.sqrt(self._width // self._heads), np.float32)
        for layer in range(self._config["num_hidden_layers"]):
            name = f"encoder.layer.{layer}"
            queries, keys, values = (
                self._by_head(self._linear(hidden, f"{name}.attention.self.{part}"))
                for part in ("query", "key", "value")
            )
            scores = self._op("MatMul", queries, self._op("Transpose", keys, perm=[0, 2, 1]))
            hidden = self._after_attention(self._op("Mul", scores, scale), values, hidden, name)
        inputs: Mapping[str, tuple[type, Any]] = {"words": (np.float32, ("tokens", self._width))}
        return self._finished(inputs, [hidden])
