"""Builds an ONNX graph for a DeBERTa-v3 classifier straight from its safetensors, with no PyTorch.

The graph reads one unpadded sequence. Word vectors are looked up outside it, so that the largest
table stays on disk. The last layer is computed only for the `asked` tokens, of which the first is the
sequence's own.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._models.graph import Array, Builder

FORMAT = 2
"""Part of a built graph's file name. Raise it with any change to what `build` makes."""

WORD_VECTORS = "deberta.embeddings.word_embeddings.weight"
FIRST_ADAPTED_LAYER = 4


def is_supported(config: Mapping[str, Any]) -> bool:
    kinds = config.get("pos_att_type") or []
    return bool(
        config.get("model_type") == "deberta-v2"
        and config.get("share_att_key")
        and config.get("norm_rel_ebd") == "layer_norm"
        and config.get("position_buckets", 0) > 0
        and set(kinds.split("|") if isinstance(kinds, str) else kinds) == {"c2p", "p2c"}
        and not config.get("position_biased_input", True)
        and not config.get("conv_kernel_size")
        and not config.get("type_vocab_size")
    )


def relative_positions(length: int, config: Mapping[str, Any]) -> NDArray[np.int64]:
    """For each pair of tokens, the row of the position table: exact when near, logarithmic when far."""
    buckets = config["position_buckets"]
    middle = buckets // 2
    furthest = max(config.get("max_relative_positions", -1), 0) or config["max_position_embeddings"]
    offsets = np.arange(length)[:, None] - np.arange(length)[None, :]
    scaled = np.log(np.maximum(np.abs(offsets), middle) / middle) / math.log((furthest - 1) / middle)
    far = np.sign(offsets) * (np.ceil(scaled * (middle - 1)) + middle)
    rows: Array = np.where(np.abs(offsets) <= middle, offsets, far) + buckets
    return np.clip(rows, 0, 2 * buckets - 1).astype(np.int64)


class Deberta(Builder):
    def __init__(self, weights: Any, config: Mapping[str, Any], adapter: Mapping[str, Array]) -> None:
        super().__init__(weights, config, adapter)
        self._scale = np.float32(1 / math.sqrt(3 * self._width // self._heads))
        table = self._tensor("deberta.encoder.rel_embeddings.weight")
        table = table - table.mean(-1, keepdims=True)
        table /= np.sqrt(table.var(-1, keepdims=True) + config["layer_norm_eps"])
        norm = "deberta.encoder.LayerNorm"
        self._positions = table * self._tensor(f"{norm}.weight") + self._tensor(f"{norm}.bias")

    def model(self) -> bytes:
        shape = self._op("Concat", np.array([self._heads]), self._op("Shape", "rows"), axis=0)
        rows = self._op("Expand", "rows", shape)
        columns = self._op("Transpose", rows, perm=[0, 2, 1])

        hidden = self._norm("words", "deberta.embeddings.LayerNorm")
        layers = self._config["num_hidden_layers"]
        for layer in range(layers):
            if layer == FIRST_ADAPTED_LAYER:
                hidden = self._op("Add", hidden, "marks")
            hidden = self._layer(hidden, layer, rows, columns, last=layer == layers - 1)
        first = self._op("Gather", hidden, np.array([0]), axis=0)
        pooled = self._gelu(self._linear(first, "pooler.dense", exact=True))
        outputs = [self._linear(pooled, "classifier", exact=True)]
        outputs += [self._linear(hidden, "words", exact=True)] if self._adapter else []
        states = np.float32, ("tokens", self._width)
        inputs: dict[str, tuple[type, Any]] = {
            "words": states,
            "marks": states,
            "rows": (np.int64, ("tokens", "tokens")),
            "asked": (np.int64, ("asked",)),
            "first_row": (np.int64, (1,)),
            "end_row": (np.int64, (1,)),
        }
        return self._finished(inputs, outputs)

    def _layer(self, hidden: str, layer: int, rows: str, columns: str, *, last: bool) -> str:
        name = f"deberta.encoder.layer.{layer}"
        attention = f"{name}.attention.self"
        asking = hidden
        if last:
            asking, rows, columns = (
                self._op("Gather", tensor, "asked", axis=axis)
                for axis, tensor in enumerate((hidden, rows, columns))
            )
        queries = self._by_head(self._linear(asking, f"{attention}.query_proj"))
        keys = self._by_head(self._linear(hidden, f"{attention}.key_proj"))
        values = self._by_head(self._linear(hidden, f"{attention}.value_proj"))

        scores = self._op("MatMul", queries, self._op("Transpose", keys, perm=[0, 2, 1]))
        scores = self._op("Add", scores, self._against_positions(queries, f"{attention}.key_proj", rows))
        by_key = self._against_positions(keys, f"{attention}.query_proj", columns)
        scores = self._op("Add", scores, self._op("Transpose", by_key, perm=[0, 2, 1]))
        return self._after_attention(self._op("Mul", scores, np.array(self._scale)), values, asking, name)

    def _against_positions(self, states: str, projection: str, rows: str) -> str:
        # Positions are projected once, here, by the base weights: the adapter leaves them alone.
        table = self._positions @ self._tensor(f"{projection}.weight").T + self._tensor(f"{projection}.bias")
        table = table.reshape(len(table), self._heads, -1).transpose(1, 2, 0)
        used = self._op("Slice", table, "first_row", "end_row", np.array([2]))
        return self._op("GatherElements", self._op("MatMul", states, used), rows, axis=2)
