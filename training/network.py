"""The entailment model in PyTorch, computed as the judge's ONNX graph computes it."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import torch
import torch.fx.experimental._config
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from integers import IntegerProduct, rounded_matrix
from provenance_guard.judges._local.deberta import FIRST_ADAPTED_LAYER, WORD_VECTORS, relative_positions
from provenance_guard.judges._local.framing import Mark
from provenance_guard.judges._local.models import WORD_HEADS

RANK = 16
MATRICES = (
    "attention.self.query_proj",
    "attention.self.key_proj",
    "attention.self.value_proj",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
)
Weights = Mapping[str, Tensor]
_ROUNDED = ("rounded", "transposed", "scale")


class Network(nn.Module):
    """The frozen base model with low-rank updates on its upper layers, mark vectors and a new head."""

    def __init__(self, folder: Path, *, compiled: bool = False) -> None:
        """Compiling takes two minutes and a C++ compiler, and then makes each step a third shorter."""
        super().__init__()
        # Else two sizes that happen to be equal in the first batch are taken to be always so.
        torch.fx.experimental._config.use_duck_shape = False
        self._layer = torch.compile(_layer, dynamic=True) if compiled else _layer
        self.config = json.loads((folder / "config.json").read_text())
        weights = load_file(folder / "model.safetensors", str(torch.get_default_device()))
        self.base = {name: tensor.float() for name, tensor in weights.items()}
        self.rows = torch.tensor(relative_positions(self.config["max_position_embeddings"], self.config))
        self.learned: dict[str, Tensor] = {"marks": torch.zeros(len(Mark), self.config["hidden_size"])}
        self.layers = [self._layer_weights(layer) for layer in range(self.config["num_hidden_layers"])]
        # Outputs: grounded, reasonable, stereotype, baseless, contradicted, and retire. Each starts as a
        # blend of the base model's entailment, neutral and contradiction, so training begins from its skill.
        blend = torch.tensor([[1, 0, 0], [0.6, 0.4, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1], [-0.2, -0.3, 0.5]])
        order = [self.config["label2id"][label] for label in ("entailment", "neutral", "contradiction")]
        self.learned["classifier.weight"] = blend @ self.base["classifier.weight"][order]
        self.learned["classifier.bias"] = torch.tensor([0, 0, -1.5, 0, 0, -0.5])
        self.learned["words.weight"] = torch.zeros(len(WORD_HEADS), self.config["hidden_size"])
        self.learned["words.bias"] = torch.full((len(WORD_HEADS),), -1.0)
        for tensor in self.learned.values():
            tensor.requires_grad_()

    @torch.no_grad()
    def start_from(self, adapter: Weights) -> None:
        for name, tensor in adapter.items():
            self.learned[name].copy_(tensor)

    def forward(self, ids: Tensor, marks: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each pair, and of each of its tokens."""
        hidden = _norm(self.base[WORD_VECTORS][ids], self.base, "deberta.embeddings.LayerNorm")
        rows = self.rows[: ids.shape[1], : ids.shape[1]]
        used = slice(int(rows.min()), int(rows.max()) + 1)
        for layer, weights in enumerate(self.layers):
            if layer == FIRST_ADAPTED_LAYER:
                hidden = hidden + functional.embedding(marks, self.learned["marks"])
            positions = (weights[f"{name}.positions"][..., used].contiguous() for name in MATRICES[:2])
            hidden = self._layer(hidden, mask, rows - used.start, *positions, weights)
        pooler = self.base["pooler.dense.weight"], self.base["pooler.dense.bias"]
        pooled = functional.gelu(functional.linear(hidden[:, 0], *pooler))
        pooled = functional.dropout(pooled, 0.1, self.training)
        whole, words = (
            functional.linear(states, self.learned[f"{head}.weight"], self.learned[f"{head}.bias"])
            for states, head in ((pooled, "classifier"), (hidden, "words"))
        )
        return whole, words

    def _layer_weights(self, layer: int) -> Weights:
        """Under the same names in every layer, so that one compiled function serves them all."""
        start = f"deberta.encoder.layer.{layer}."
        own = {name.removeprefix(start): t for name, t in self.base.items() if name.startswith(start)}
        table = _norm(
            self.base["deberta.encoder.rel_embeddings.weight"], self.base, "deberta.encoder.LayerNorm"
        )
        for name in MATRICES:
            weight = own[f"{name}.weight"]
            if name in MATRICES[:2]:
                projected = functional.linear(table, weight, own[f"{name}.bias"])
                by_head = projected.view(len(table), self.config["num_attention_heads"], -1)
                own[f"{name}.positions"] = by_head.permute(1, 2, 0)
            own |= zip((f"{name}.{part}" for part in _ROUNDED), rounded_matrix(weight), strict=True)
            if layer >= FIRST_ADAPTED_LAYER:
                down = torch.randn(RANK, weight.shape[1]) / weight.shape[1] ** 0.5
                for part, tensor in (("down", down), ("up", torch.zeros(weight.shape[0], RANK))):
                    own[f"{name}.{part}"] = self.learned[f"{start}{name}.{part}"] = tensor
        return own


def _layer(
    hidden: Tensor, mask: Tensor, rows: Tensor, query_places: Tensor, key_places: Tensor, weights: Weights
) -> Tensor:
    heads, (*projections, mix, widen, narrow) = len(key_places), MATRICES
    queries, keys, values = (
        _linear(hidden, weights, name).unflatten(-1, (heads, -1)).permute(2, 0, 1, 3).contiguous()
        for name in projections
    )
    rows = rows.expand(heads, len(hidden), -1, -1)
    by_query, by_key = (
        (states.flatten(1, 2) @ places).unflatten(1, hidden.shape[:2])
        for states, places in ((queries, key_places), (keys, query_places))
    )
    scores = queries @ keys.mT + by_query.gather(-1, rows) + by_key.gather(-1, rows.mT).mT
    scores = (scores / math.sqrt(3 * queries.shape[-1])).masked_fill(~mask[:, None, :], -1e4)
    mixed = (scores.softmax(-1) @ values).permute(1, 2, 0, 3).flatten(2)
    hidden = _norm(_linear(mixed, weights, mix) + hidden, weights, "attention.output.LayerNorm")
    wide = functional.gelu(_linear(hidden, weights, widen))
    return _norm(_linear(wide, weights, narrow) + hidden, weights, "output.LayerNorm")


def _linear(states: Tensor, weights: Weights, name: str) -> Tensor:
    flat = states.flatten(0, 1)
    if flat.is_cpu:
        result = IntegerProduct.apply(flat, *(weights[f"{name}.{part}"] for part in _ROUNDED))
    else:
        result = flat @ weights[f"{name}.weight"].T
    if f"{name}.down" in weights:
        result = result + flat @ weights[f"{name}.down"].T @ weights[f"{name}.up"].T
    return (result + weights[f"{name}.bias"]).unflatten(0, states.shape[:2])


def _norm(states: Tensor, weights: Weights, name: str) -> Tensor:
    scale, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    return functional.layer_norm(states, scale.shape, scale, bias, 1e-7)
