"""The entailment model in PyTorch, computed as the judge's ONNX graph computes it."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from provenance_guard.judges._local.deberta import FIRST_ADAPTED_LAYER, WORD_VECTORS, relative_positions
from provenance_guard.judges._local.framing import Mark
from provenance_guard.judges._local.models import WORD_HEADS

RANK = 16
# A CPU without AMX gains nothing from bfloat16, and most emulate it, many times slower than float32.
_NATIVE = torch.cuda.is_available() or torch.cpu.get_capabilities().get("amx_bf16")
_FAST = torch.bfloat16 if _NATIVE else torch.float32
MATRICES = (
    "attention.self.query_proj",
    "attention.self.key_proj",
    "attention.self.value_proj",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
)


class Network(nn.Module):
    """The frozen base model with low-rank updates on its upper layers, mark vectors and a new head."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.config = json.loads((folder / "config.json").read_text())
        weights = load_file(folder / "model.safetensors", str(torch.get_default_device()))
        self.base = {name: tensor.float() for name, tensor in weights.items()}
        self.rows = torch.tensor(relative_positions(self.config["max_position_embeddings"], self.config))
        self.layers = self.config["num_hidden_layers"]
        self.heads = self.config["num_attention_heads"]
        table = self.norm(self.base["deberta.encoder.rel_embeddings.weight"], "deberta.encoder.LayerNorm")
        self.positions: dict[str, Tensor] = {}
        self.frozen: dict[str, Tensor] = {}
        self.learned: dict[str, Tensor] = {"marks": torch.zeros(len(Mark), self.config["hidden_size"])}
        for layer in range(self.layers):
            for matrix in MATRICES:
                name = f"deberta.encoder.layer.{layer}.{matrix}"
                weight = self.base[f"{name}.weight"]
                self.frozen[name] = weight.to(_FAST)
                if matrix.endswith(("query_proj", "key_proj")):
                    projected = functional.linear(table, weight, self.base[f"{name}.bias"])
                    self.positions[name] = (
                        projected.view(len(table), self.heads, -1).permute(1, 2, 0).to(_FAST)
                    )
                if layer >= FIRST_ADAPTED_LAYER:
                    self.learned[f"{name}.down"] = torch.randn(RANK, weight.shape[1]) / weight.shape[1] ** 0.5
                    self.learned[f"{name}.up"] = torch.zeros(weight.shape[0], RANK)
        # Outputs: grounded, reasonable, stereotype, baseless, contradicted, and retire. Each starts as a
        # blend of the base model's entailment, neutral and contradiction, so training begins from its skill.
        blend = torch.tensor([[1, 0, 0], [0.6, 0.4, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1], [-0.2, -0.3, 0.5]])
        self.learned["classifier.weight"] = blend @ self.base["classifier.weight"]
        self.learned["classifier.bias"] = torch.tensor([0, 0, -1.5, 0, 0, -0.5])
        self.learned["words.weight"] = torch.zeros(len(WORD_HEADS), self.config["hidden_size"])
        self.learned["words.bias"] = torch.full((len(WORD_HEADS),), -1.0)
        for tensor in self.learned.values():
            tensor.requires_grad_()

    @torch.no_grad()
    def start_from(self, adapter: Mapping[str, Tensor]) -> None:
        for name, tensor in adapter.items():
            self.learned[name].copy_(tensor)

    def forward(self, ids: Tensor, marks: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each pair, and of each of its tokens."""
        hidden = self.norm(self.base[WORD_VECTORS][ids], "deberta.embeddings.LayerNorm")
        rows = self.rows[: ids.shape[1], : ids.shape[1]]
        used = slice(int(rows.min()), int(rows.max()) + 1)
        rows = (rows - used.start).expand(len(ids), self.heads, -1, -1)
        for layer in range(self.layers):
            if layer == FIRST_ADAPTED_LAYER:
                hidden = hidden + functional.embedding(marks, self.learned["marks"])
            hidden = self.layer(hidden, mask, layer, rows, used)
        pooler = self.base["pooler.dense.weight"], self.base["pooler.dense.bias"]
        pooled = functional.gelu(functional.linear(hidden[:, 0], *pooler))
        pooled = functional.dropout(pooled, 0.1, self.training)
        whole, words = (
            functional.linear(states, self.learned[f"{head}.weight"], self.learned[f"{head}.bias"])
            for states, head in ((pooled, "classifier"), (hidden, "words"))
        )
        return whole, words

    def layer(self, hidden: Tensor, mask: Tensor, layer: int, rows: Tensor, used: slice) -> Tensor:
        name = f"deberta.encoder.layer.{layer}"
        query, key, value, mix, widen, narrow = (f"{name}.{matrix}" for matrix in MATRICES)
        queries, keys, values = (
            self.linear(hidden, matrix).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for matrix in (query, key, value)
        )
        scores = queries @ keys.mT + (queries @ self.positions[key][..., used]).gather(-1, rows)
        scores = scores + (keys @ self.positions[query][..., used]).gather(-1, rows.mT).mT
        scores = (scores / math.sqrt(3 * queries.shape[-1])).masked_fill(~mask[:, None, None, :], -1e4)
        mixed = (scores.softmax(-1) @ values).transpose(1, 2).flatten(2)
        hidden = self.norm(self.linear(mixed, mix) + hidden, f"{name}.attention.output.LayerNorm")
        wide = functional.gelu(self.linear(hidden, widen))
        return self.norm(self.linear(wide, narrow) + hidden, f"{name}.output.LayerNorm")

    def linear(self, states: Tensor, name: str) -> Tensor:
        flat = states.to(_FAST).flatten(0, 1)
        result = functional.linear(flat, self.frozen[name], self.base[f"{name}.bias"].to(_FAST))
        if f"{name}.down" in self.learned:
            down, up = (self.learned[f"{name}.{part}"].to(_FAST) for part in ("down", "up"))
            result = torch.addmm(result, flat @ down.T, up.T)
        return result.unflatten(0, states.shape[:2])

    def norm(self, states: Tensor, name: str) -> Tensor:
        scale, bias = self.base[f"{name}.weight"], self.base[f"{name}.bias"]
        return functional.layer_norm(states.float(), scale.shape, scale, bias, self.config["layer_norm_eps"])
