"""Trains the local judge's adapter. Needs PyTorch, and uses a GPU if there is one; see docs/training.md."""

import argparse
import random
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from fitting import Adapter, Row, averaged, fit, measure
from network import RANK, Network
from pairs import Block, Example, make_examples, read_blocks, with_idle_remarks
from provenance_guard._hub import fetch
from provenance_guard.judges._local.framing import token_marks
from provenance_guard.judges._local.models import ADAPTER, DEFAULT_MODEL, DEFAULT_REVISION, MODEL_FILES

EPOCHS, RUNS, RATE = 4, 2, 1e-3
REFINING_RATE = 3e-4


class Data:
    def __init__(self, folder: Path) -> None:
        self._rng, blocks = random.Random(0), read_blocks()
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._rng.shuffle(blocks)
        cut = len(blocks) // 25
        self.held_out, self._blocks = self._rows(self._examples(blocks[:cut])), blocks[cut:]

    def epoch(self) -> list[Row]:
        """All the rows, varied afresh."""
        return self._rows(self._examples(self._blocks))

    def refining(self, files: Sequence[Path]) -> list[Row]:
        """The rows of some files, and as many of the others, so that those are not forgotten."""
        examples = self._examples(self._blocks)
        new, rest = ([e for e in examples if (e.file in files) == side] for side in (True, False))
        if missing := set(files) - {example.file for example in new}:
            raise SystemExit(f"{missing.pop()} is not a file of conversations in training/data.")
        return self._rows(new + self._rng.sample(rest, min(len(new), len(rest))))

    def _examples(self, blocks: list[Block]) -> list[Example]:
        return make_examples(with_idle_remarks(blocks, self._rng), self._rng)

    def _rows(self, examples: list[Example]) -> list[Row]:
        encoded = ((e, self._tokenizer.encode(e.pair.premise, e.pair.claim)) for e in examples)
        return [Row(t.ids, token_marks(e.pair, t.sequence_ids, t.offsets), e.label) for e, t in encoded]


def train(folder: Path, data: Data) -> Adapter:
    epochs, adapters = [data.epoch() for _ in range(EPOCHS)], []
    for seed in range(RUNS):
        torch.manual_seed(seed)
        network = Network(folder)
        for epoch, _ in enumerate(fit(network, epochs, RATE, random.Random(seed))):
            print(f"run {seed}, epoch {epoch}: {measure(network, data.held_out)}", flush=True)
        adapters.append({name: tensor.detach() for name, tensor in network.learned.items()})
    return averaged(adapters, RANK)


def refine(folder: Path, rows: list[Row]) -> Adapter:
    torch.manual_seed(0)
    network, shipped = Network(folder), load_file(ADAPTER, str(torch.get_default_device()))
    network.learned = {name: tensor.float().requires_grad_() for name, tensor in shipped.items()}
    print(f"refining on {len(rows)} rows", flush=True)
    list(fit(network, [rows], REFINING_RATE, random.Random(0)))
    return network.learned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--refine", type=Path, nargs="+", metavar="FILE", help="Teach the shipped adapter these data files."
    )
    parser.add_argument("--out", type=Path, default=ADAPTER)
    arguments = parser.parse_args()
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")

    folder = fetch(DEFAULT_MODEL, DEFAULT_REVISION, MODEL_FILES)
    data, files = Data(folder), [file.resolve() for file in arguments.refine or ()]
    adapter = refine(folder, data.refining(files)) if files else train(folder, data)
    save_file({name: tensor.detach().half() for name, tensor in adapter.items()}, arguments.out)


if __name__ == "__main__":
    main()
