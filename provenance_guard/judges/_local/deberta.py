"""Builds an ONNX graph for a DeBERTa-v3 classifier straight from its safetensors, with no PyTorch.

The graph reads one unpadded sequence. Word vectors are looked up outside it, so that the largest
table stays on disk. The last layer is computed only for the `asked` tokens, of which the first is the
sequence's own.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import onnx

Array = NDArray[Any]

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


def build(weights: Any, config: Mapping[str, Any], adapter: Mapping[str, Array]) -> "onnx.ModelProto":
    """`weights` is an open safetensors file. The adapter's low-rank updates are merged into them."""
    return _Builder(weights, config, adapter).model()


class _Builder:
    def __init__(self, weights: Any, config: Mapping[str, Any], adapter: Mapping[str, Array]) -> None:
        import onnx

        self._onnx = onnx
        self._weights, self._config, self._adapter = weights, config, adapter
        self._heads, self._width = config["num_attention_heads"], config["hidden_size"]
        self._scale = np.float32(1 / math.sqrt(3 * self._width // self._heads))
        opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("com.microsoft", 1)]
        self._model = onnx.helper.make_model(
            onnx.GraphProto(name="judge"), opset_imports=opsets, ir_version=9
        )
        self._graph = self._model.graph

        table = self._tensor("deberta.encoder.rel_embeddings.weight")
        table = table - table.mean(-1, keepdims=True)
        table /= np.sqrt(table.var(-1, keepdims=True) + config["layer_norm_eps"])
        norm = "deberta.encoder.LayerNorm"
        self._positions = table * self._tensor(f"{norm}.weight") + self._tensor(f"{norm}.bias")

    def model(self) -> "onnx.ModelProto":
        describe, kinds = self._onnx.helper.make_tensor_value_info, self._onnx.TensorProto
        self._graph.input.extend(
            [
                describe("words", kinds.FLOAT, ["tokens", self._width]),
                describe("marks", kinds.FLOAT, ["tokens", self._width]),
                describe("rows", kinds.INT64, ["tokens", "tokens"]),
                describe("asked", kinds.INT64, ["asked"]),
                describe("first_row", kinds.INT64, [1]),
                describe("end_row", kinds.INT64, [1]),
            ]
        )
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
        self._graph.output.extend(describe(name, kinds.FLOAT, [None, None]) for name in outputs)
        return self._model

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
        weights = self._op("Softmax", self._op("Mul", scores, np.array(self._scale)), axis=-1)
        mixed = self._op("Transpose", self._op("MatMul", weights, values), perm=[1, 0, 2])
        mixed = self._op("Reshape", mixed, np.array([-1, self._width]))

        hidden = self._op("Add", self._linear(mixed, f"{name}.attention.output.dense"), asking)
        hidden = self._norm(hidden, f"{name}.attention.output.LayerNorm")
        wide = self._gelu(self._linear(hidden, f"{name}.intermediate.dense"))
        hidden = self._op("Add", self._linear(wide, f"{name}.output.dense", by_token=True), hidden)
        return self._norm(hidden, f"{name}.output.LayerNorm")

    def _against_positions(self, states: str, projection: str, rows: str) -> str:
        # Positions are projected once, here, by the base weights: the adapter leaves them alone.
        table = self._positions @ self._tensor(f"{projection}.weight").T + self._tensor(f"{projection}.bias")
        table = table.reshape(len(table), self._heads, -1).transpose(1, 2, 0)
        used = self._op("Slice", table, "first_row", "end_row", np.array([2]))
        return self._op("GatherElements", self._op("MatMul", states, used), rows, axis=2)

    def _linear(self, states: str, name: str, *, exact: bool = False, by_token: bool = False) -> str:
        weight, bias = (self._tensor(f"{name}.{part}", adapted=True) for part in ("weight", "bias"))
        if f"{name}.down" in self._adapter:
            up, down = (self._adapter[f"{name}.{part}"].astype(np.float32) for part in ("up", "down"))
            weight = weight + up @ down
        if exact:
            return self._op("Add", self._op("MatMul", states, weight.T), bias)
        # Seven bits, because processors without VNNI overflow on sums of full-range int8 products.
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-8) / np.float32(63)
        rounded = np.round(weight.T / scale).astype(np.int8)
        zeros = np.zeros(len(scale), np.int8)
        multiply = partial(self._op, "DynamicQuantizeMatMul", domain="com.microsoft")
        if not by_token:
            return multiply(states, rounded, scale, zeros, bias)
        # A few tokens have huge activations here. On one scale for all, int8 would flatten the others.
        size = self._op("Max", self._op("ReduceMax", states, axes=[-1]), np.array(0.2, np.float32))
        product = multiply(self._op("Div", states, size), rounded, scale, zeros)
        return self._op("Add", self._op("Mul", product, size), bias)

    def _norm(self, states: str, name: str) -> str:
        scale, bias = (self._tensor(f"{name}.{part}") for part in ("weight", "bias"))
        return self._op("LayerNormalization", states, scale, bias, epsilon=self._config["layer_norm_eps"])

    def _gelu(self, states: str) -> str:
        return self._op("Gelu", states, domain="com.microsoft")

    def _by_head(self, states: str) -> str:
        split = self._op("Reshape", states, np.array([0, self._heads, -1]))
        return self._op("Transpose", split, perm=[1, 0, 2])

    def _tensor(self, name: str, *, adapted: bool = False) -> Array:
        replaced = adapted and name in self._adapter
        return np.asarray(self._adapter[name] if replaced else self._weights.get_tensor(name), np.float32)

    def _op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constant = self._onnx.numpy_helper.from_array(
                    value, f"constant{len(self._graph.initializer)}"
                )
                self._graph.initializer.append(constant)
                value = constant.name
            names.append(value)
        output = f"{kind}{len(self._graph.node)}"
        self._graph.node.append(self._onnx.helper.make_node(kind, names, [output], **attributes))
        return output
