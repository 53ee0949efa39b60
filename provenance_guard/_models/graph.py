"""What ONNX graphs built straight from safetensors share, so that no model needs PyTorch."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Builder:
    """`weights` is an open safetensors file. An adapter's low-rank updates are merged into them."""

    def __init__(self, weights: Any, config: Mapping[str, Any], adapter: Mapping[str, Array]) -> None:
        import onnx

        self._onnx = onnx
        self._weights, self._config, self._adapter = weights, config, adapter
        self._heads, self._width = config["num_attention_heads"], config["hidden_size"]
        opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("com.microsoft", 1)]
        self._model = onnx.helper.make_model(
            onnx.GraphProto(name="judge"), opset_imports=opsets, ir_version=9
        )
        self._graph = self._model.graph

    def _finished(
        self, inputs: Mapping[str, tuple[type, Sequence[str | int]]], outputs: Sequence[str]
    ) -> bytes:
        helper = self._onnx.helper
        for name, (kind, shape) in inputs.items():
            element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
            self._graph.input.append(helper.make_tensor_value_info(name, element, shape))
        for name in outputs:
            self._graph.output.append(helper.make_tensor_value_info(name, self._onnx.TensorProto.FLOAT, None))
        return bytes(self._model.SerializeToString())

    def _after_attention(self, scores: str, values: str, asking: str, name: str) -> str:
        """The rest of a transformer layer, from its scaled attention scores on."""
        mixed = self._op("MatMul", self._op("Softmax", scores, axis=-1), values)
        mixed = self._op("Reshape", self._op("Transpose", mixed, perm=[1, 0, 2]), np.array([-1, self._width]))
        hidden = self._op("Add", self._linear(mixed, f"{name}.attention.output.dense"), asking)
        hidden = self._norm(hidden, f"{name}.attention.output.LayerNorm")
        wide = self._gelu(self._linear(hidden, f"{name}.intermediate.dense"))
        hidden = self._op("Add", self._linear(wide, f"{name}.output.dense", by_token=True), hidden)
        return self._norm(hidden, f"{name}.output.LayerNorm")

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
