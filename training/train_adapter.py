"""Trains the local judge's adapter on a CPU. Needs PyTorch; see docs/training.md."""

import argparse
import json
import math
import random
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from pairs import Example, make_examples, read_blocks, refining_blocks
from provenance_guard._hub import fetch
from provenance_guard.judges._local.deberta import FIRST_ADAPTED_LAYER, WORD_VECTORS, relative_positions
from provenance_guard.judges._local.framing import Mark, token_marks
from provenance_guard.judges._local.models import ADAPTER, DEFAULT_MODEL, DEFAULT_REVISION, MODEL_FILES

RANK = 16
BATCH = 16
LABELS = "GRSFKX"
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
        self.base = {name: tensor.float() for name, tensor in load_file(folder / "model.safetensors").items()}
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
                self.frozen[name] = weight.bfloat16()
                if matrix.endswith(("query_proj", "key_proj")):
                    projected = functional.linear(table, weight, self.base[f"{name}.bias"])
                    self.positions[name] = (
                        projected.view(len(table), self.heads, -1).permute(1, 2, 0).bfloat16()
                    )
                if layer >= FIRST_ADAPTED_LAYER:
                    self.learned[f"{name}.down"] = torch.randn(RANK, weight.shape[1]) / weight.shape[1] ** 0.5
                    self.learned[f"{name}.up"] = torch.zeros(weight.shape[0], RANK)
        # Outputs: grounded, reasonable, stereotype, baseless, contradicted, and retire. Each starts as a
        # blend of the base model's entailment, neutral and contradiction, so training begins from its skill.
        blend = torch.tensor([[1, 0, 0], [0.6, 0.4, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1], [-0.2, -0.3, 0.5]])
        self.learned["classifier.weight"] = blend @ self.base["classifier.weight"]
        self.learned["classifier.bias"] = torch.tensor([0, 0, -1.5, 0, 0, -0.5])
        for tensor in self.learned.values():
            tensor.requires_grad_()

    def lower(self, ids: Tensor, mask: Tensor) -> Tensor:
        hidden = self.norm(self.base[WORD_VECTORS][ids], "deberta.embeddings.LayerNorm")
        for layer in range(FIRST_ADAPTED_LAYER):
            hidden = self.layer(hidden, mask, layer)
        return hidden

    def upper(self, hidden: Tensor, marks: Tensor, mask: Tensor) -> Tensor:
        hidden = hidden.float() + self.learned["marks"][marks]
        for layer in range(FIRST_ADAPTED_LAYER, self.layers):
            hidden = self.layer(hidden, mask, layer)
        pooler = self.base["pooler.dense.weight"], self.base["pooler.dense.bias"]
        pooled = functional.gelu(functional.linear(hidden[:, 0], *pooler))
        pooled = functional.dropout(pooled, 0.1, self.training)
        return functional.linear(pooled, self.learned["classifier.weight"], self.learned["classifier.bias"])

    def layer(self, hidden: Tensor, mask: Tensor, layer: int) -> Tensor:
        name = f"deberta.encoder.layer.{layer}"
        query, key, value, mix, widen, narrow = (f"{name}.{matrix}" for matrix in MATRICES)
        asking = hidden[:, :1] if layer == self.layers - 1 else hidden
        queries, keys, values = (
            self.linear(states, matrix).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for states, matrix in ((asking, query), (hidden, key), (hidden, value))
        )
        rows = torch.from_numpy(relative_positions(hidden.shape[1], self.config))[: asking.shape[1]]
        used = slice(int(rows.min()), int(rows.max()) + 1)
        rows = (rows - used.start).expand(len(hidden), self.heads, -1, -1)
        scores = queries @ keys.mT + (queries @ self.positions[key][..., used]).gather(-1, rows)
        scores = scores + (keys @ self.positions[query][..., used]).gather(-1, rows.mT).mT
        scores = (scores / math.sqrt(3 * queries.shape[-1])).masked_fill(~mask[:, None, None, :], -1e4)
        mixed = (scores.softmax(-1) @ values).transpose(1, 2).flatten(2)
        hidden = self.norm(self.linear(mixed, mix) + asking, f"{name}.attention.output.LayerNorm")
        wide = functional.gelu(self.linear(hidden, widen))
        return self.norm(self.linear(wide, narrow) + hidden, f"{name}.output.LayerNorm")

    def linear(self, states: Tensor, name: str) -> Tensor:
        flat = states.bfloat16().flatten(0, 1)
        result = functional.linear(flat, self.frozen[name], self.base[f"{name}.bias"].bfloat16())
        if f"{name}.down" in self.learned:
            down, up = (self.learned[f"{name}.{part}"].bfloat16() for part in ("down", "up"))
            result = torch.addmm(result, flat @ down.T, up.T)
        return result.unflatten(0, states.shape[:2])

    def norm(self, states: Tensor, name: str) -> Tensor:
        scale, bias = self.base[f"{name}.weight"], self.base[f"{name}.bias"]
        return functional.layer_norm(states.float(), scale.shape, scale, bias, self.config["layer_norm_eps"])


Row = tuple[Tensor, Tensor, int]


def encode(network: Network, tokenizer: Tokenizer, examples: list[Example]) -> list[Row]:
    """Each example's output of the frozen layers, its marks and its label; shortest first."""
    encoded = [(tokenizer.encode(e.pair.premise, e.pair.claim), e) for e in examples]
    encoded.sort(key=lambda item: len(item[0]))
    rows = []
    for start in range(0, len(encoded), 32):
        chunk = encoded[start : start + 32]
        ids, mask = pad([torch.tensor(encoding.ids) for encoding, _ in chunk])
        with torch.no_grad():
            hidden = network.lower(ids, mask).half()
        for states, (encoding, example) in zip(hidden, chunk, strict=True):
            marks = torch.tensor(token_marks(example.pair, encoding.sequence_ids, encoding.offsets))
            rows.append((states[: len(marks)], marks, LABELS.index(example.label)))
    return rows


def pad(sequences: list[Tensor]) -> tuple[Tensor, Tensor]:
    padded = nn.utils.rnn.pad_sequence(sequences, batch_first=True)
    return padded, torch.arange(padded.shape[1]) < torch.tensor([len(s) for s in sequences])[:, None]


def losses(network: Network, batch: list[Row]) -> tuple[Tensor, Tensor]:
    """Each row's loss, and whether its yes-or-no answer was right."""
    hidden, mask = pad([row[0] for row in batch])
    logits = network.upper(hidden, pad([row[1] for row in batch])[0], mask)
    labels = torch.tensor([row[2] for row in batch])
    revising = labels >= LABELS.index("K")
    classes = torch.cat([logits[:, :3], logits[:, 3:5].logsumexp(1, keepdim=True)], 1)
    odds = torch.where(revising, logits[:, 5], classes[:, :2].logsumexp(1) - classes[:, 2:].logsumexp(1))
    yes = (labels <= LABELS.index("R")) | (labels == LABELS.index("X"))
    binary = functional.binary_cross_entropy_with_logits(odds, 0.01 + 0.98 * yes, reduction="none")
    four_way = functional.cross_entropy(classes, labels.clamp(max=3), reduction="none", label_smoothing=0.02)
    return torch.where(revising, binary, 0.4 * binary + 0.6 * four_way), (odds > 0) == yes


def train(
    network: Network, rows: list[Row], held_out: list[Row], epochs: int, pace: float, rng: random.Random
) -> Iterator[None]:
    """Yields after each epoch."""
    steps = epochs * math.ceil(len(rows) / BATCH)
    updates = [tensor for name, tensor in network.learned.items() if name != "marks"]
    groups = [{"params": updates}, {"params": [network.learned["marks"]]}]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer,
        [6e-4 * pace, 2e-3 * pace],
        steps,
        pct_start=0.06,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    began = time.monotonic()
    for epoch in range(epochs):
        network.train()
        # Rows of about one length share a batch, so that little of it is padding.
        rows = sorted(rows, key=lambda row: len(row[1]) + rng.uniform(0, 6))
        batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
        rng.shuffle(batches)
        for step, batch in enumerate(batches):
            losses(network, batch)[0].mean().backward()
            nn.utils.clip_grad_norm_(network.learned.values(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            if step % 100 == 20:
                print(
                    f"epoch {epoch} step {step}/{len(batches)} {time.monotonic() - began:.0f} s", flush=True
                )
        network.eval()
        with torch.no_grad():
            results = [losses(network, held_out[s : s + BATCH]) for s in range(0, len(held_out), BATCH)]
        loss, right = (torch.cat(column).float().mean() for column in zip(*results, strict=True))
        print(f"epoch {epoch}: held-out loss {loss:.3f}, accuracy {right:.3f} of {len(held_out)}", flush=True)
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--refine", type=Path, help="The first run's adapter, for the short second run.")
    parser.add_argument("--out", type=Path, default=ADAPTER)
    arguments = parser.parse_args()
    rng = random.Random(0)
    torch.manual_seed(0)

    folder = fetch(DEFAULT_MODEL, DEFAULT_REVISION, MODEL_FILES)
    network = Network(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    blocks = read_blocks()
    rng.shuffle(blocks)
    cut = len(blocks) // 50
    parts, epochs, pace = [blocks[cut:], blocks[:cut]], 2, 1.0
    if arguments.refine:
        parts[0], epochs, pace = refining_blocks(parts[0], rng), 1, 0.25
        for name, tensor in load_file(arguments.refine).items():
            network.learned[name].data = tensor.float()
    rows, held_out = (encode(network, tokenizer, make_examples(part, rng)) for part in parts)
    print(f"{len(parts[0])} conversations, {len(rows)} training pairs", flush=True)
    for _ in train(network, rows, held_out, epochs, pace, rng):
        save_file({name: tensor.detach().half() for name, tensor in network.learned.items()}, arguments.out)


if __name__ == "__main__":
    main()
