"""Trains the local judge's adapter. Needs PyTorch, and uses a GPU if there is one; see docs/training.md."""

import argparse
import random
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer

from fitting import Row, averaged, fit, measure
from network import RANK, Network
from pairs import Block, make_examples, read_blocks, with_idle_remarks
from provenance_guard._hub import fetch
from provenance_guard.judges._local.framing import token_marks
from provenance_guard.judges._local.models import ADAPTER, DEFAULT_MODEL, DEFAULT_REVISION, MODEL_FILES


def prepare(folder: Path, epochs: int) -> tuple[list[list[Row]], list[Row]]:
    """Each epoch's rows, varied afresh, and the held-out ones."""
    rng, blocks = random.Random(0), read_blocks()
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()

    def rows(part: list[Block]) -> list[Row]:
        examples = make_examples(with_idle_remarks(part, rng), rng)
        encoded = ((e, tokenizer.encode(e.pair.premise, e.pair.claim)) for e in examples)
        return [Row(t.ids, token_marks(e.pair, t.sequence_ids, t.offsets), e.label) for e, t in encoded]

    rng.shuffle(blocks)
    cut = len(blocks) // 25
    held_out = rows(blocks[:cut])
    return [rows(blocks[cut:]) for _ in range(epochs)], held_out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--runs", type=int, default=2, help="Adapters to train and average.")
    parser.add_argument("--out", type=Path, default=ADAPTER)
    arguments = parser.parse_args()
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")

    folder = fetch(DEFAULT_MODEL, DEFAULT_REVISION, MODEL_FILES)
    epochs, held_out = prepare(folder, arguments.epochs)
    adapters = []
    for seed in range(arguments.runs):
        torch.manual_seed(seed)
        network = Network(folder)
        for epoch, _ in enumerate(fit(network, epochs, random.Random(seed))):
            print(f"run {seed}, epoch {epoch}: {measure(network, held_out)}", flush=True)
        adapters.append({name: tensor.detach() for name, tensor in network.learned.items()})
    network.learned = averaged(adapters, RANK)
    print(f"averaged: {measure(network, held_out)}")
    save_file({name: tensor.half() for name, tensor in network.learned.items()}, arguments.out)


if __name__ == "__main__":
    main()
