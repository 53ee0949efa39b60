"""A SmolLM model whose matrix products run in integers on ONNX Runtime."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import ml_dtypes  # noqa: F401  It teaches numpy the weights' bfloat16.
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.linalg import hadamard

Array = NDArray[np.float32]

_PRODUCT = """
<ir_version: 9, opset_import: ["" : 17]>
product (float[N, K] x) => (float[N, M] y) <float one = {1}, float top = {127}, uint8 zero = {128}> {
    blocks = Reshape(x, by_block)
    turned = MatMul(blocks, turn)
    shape = Shape(x)
    rows = Reshape(turned, shape)
    sizes = Abs(rows)
    largest = ReduceMax<axes = [1]>(sizes)
    step = Div(largest, top)
    scaled = Div(rows, step)
    rounded = QuantizeLinear(scaled, one, zero)
    whole = MatMulInteger(rounded, weights, zero)
    real = Cast<to = 1>(whole)
    by_row = Mul(real, step)
    y = Mul(by_row, steps)
}
"""


class _Product:
    """States in 8 bits and weights in 7, since without VNNI two products must fit in 16.

    Both are turned by one rotation first, which leaves the product as it is and spreads the outliers.
    """

    def __init__(self, matrices: Sequence[Array], threads: int) -> None:
        weights = np.concatenate(matrices, dtype=np.float32)
        block = math.gcd(weights.shape[1], 128)
        turn = (hadamard(block) / math.sqrt(block)).astype(np.float32)
        weights = (weights.reshape(-1, block) @ turn).reshape(weights.shape)
        steps = np.abs(weights).max(axis=1) / 63
        rounded = np.rint(weights / steps[:, None]).astype(np.int8).T
        model = onnx.parser.parse_model(_PRODUCT)
        constants = {"by_block": np.array([-1, block]), "turn": turn, "weights": rounded, "steps": steps}
        model.graph.initializer.extend(onnx.numpy_helper.from_array(a, name) for name, a in constants.items())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = threads, False
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def __call__(self, states: Array) -> Array:
        result: Array = self._session.run(None, {"x": states})[0]
        return result


class Piece(NamedTuple):
    """The next tokens of one text. Keys and values are by layer, kind, head and place."""

    tokens: Sequence[int]
    shared: Array
    """Those of the text's start, which other texts read too."""
    own: Array
    """Those of the rest, up to and with room for these tokens."""


class Decoder:
    def __init__(self, folder: Path, threads: int) -> None:
        self._config = config = json.loads((folder / "config.json").read_text())
        weights = {n: w for file in folder.glob("model*.safetensors") for n, w in load_file(file).items()}
        self._size = config["hidden_size"] // config["num_attention_heads"]
        self._norms = {n: w.astype(np.float32) for n, w in weights.items() if n.endswith("norm.weight")}
        self._vectors = weights["model.embed_tokens.weight"]
        self._head = _Product([weights.get("lm_head.weight", self._vectors)], threads)
        groups = (
            ("self_attn.q", "self_attn.k", "self_attn.v"),
            ("self_attn.o",),
            ("mlp.gate", "mlp.up"),
            ("mlp.down",),
        )
        self._layers = [
            [
                _Product([weights.pop(f"model.layers.{layer}.{name}_proj.weight") for name in names], threads)
                for names in groups
            ]
            for layer in range(config["num_hidden_layers"])
        ]

    def room(self, tokens: int) -> Array:
        shape = len(self._layers), 2, self._config["num_key_value_heads"], tokens, self._size
        return np.empty(shape, np.float32)

    def read(self, pieces: Sequence[Piece]) -> Array:
        """Fills in the pieces' keys and values, and returns the logits after each piece."""
        config = self._config
        states = self._vectors[[token for piece in pieces for token in piece.tokens]].astype(np.float32)
        ends = np.cumsum([len(piece.tokens) for piece in pieces])
        places = [p.shared.shape[3] + p.own.shape[3] + np.arange(-len(p.tokens), 0) for p in pieces]
        rates = config["rope_theta"] ** (np.arange(0, self._size, 2) / -self._size)
        angles = np.concatenate(places)[:, None, None] * rates
        cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
        with_places = config.get("no_rope_layers") or [1] * len(self._layers)
        for layer, (project, mix, widen, narrow) in enumerate(self._layers):
            heads = project(self._normed(states, f"layers.{layer}.input_layernorm"))
            heads = heads.reshape(len(states), -1, self._size)
            if with_places[layer]:
                low, high = np.split(heads[:, : -config["num_key_value_heads"]], 2, axis=2)
                low[:], high[:] = low * cos - high * sin, high * cos + low * sin
            seen = [_attend(*pair, layer) for pair in zip(pieces, np.split(heads, ends[:-1]), strict=True)]
            states += mix(np.concatenate(seen))
            wide = widen(self._normed(states, f"layers.{layer}.post_attention_layernorm"))
            gate, up = np.split(wide, 2, axis=1)
            states += narrow(gate / (1 + np.exp(np.minimum(-gate, 80))) * up)
        return self._head(self._normed(states[ends - 1], "norm"))

    def _normed(self, states: Array, name: str) -> Array:
        size = np.sqrt(np.square(states).mean(axis=1, keepdims=True) + self._config["rms_norm_eps"])
        normed: Array = states / size * self._norms[f"model.{name}.weight"]
        return normed


def _attend(piece: Piece, heads: Array, layer: int) -> Array:
    (count, _, size), shared, own = heads.shape, piece.shared[layer], piece.own[layer]
    groups, start = own.shape[1], shared.shape[2]
    own[:, :, -count:] = heads[:, -2 * groups :].swapaxes(0, 1).reshape(2, groups, count, size)
    queries = (heads[:, : -2 * groups] / math.sqrt(size)).swapaxes(0, 1).reshape(groups, -1, size)
    scores = np.empty((*queries.shape[:2], start + own.shape[2]), np.float32)
    np.matmul(queries, shared[0].mT, out=scores[..., :start])
    np.matmul(queries, own[0].mT, out=scores[..., start:])
    if count > 1:
        later = np.triu(np.full((count, count), -np.inf, np.float32), 1)
        scores.reshape(-1, count, scores.shape[2])[..., -count:] += later
    scores -= scores.max(axis=2, keepdims=True)
    np.exp(scores, out=scores)
    seen = (scores[..., :start] @ shared[1] + scores[..., start:] @ own[1]) / scores.sum(
        axis=2, keepdims=True
    )
    result: Array = seen.reshape(-1, count, size).swapaxes(0, 1).reshape(count, -1)
    return result
