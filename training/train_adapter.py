"""Trains the adapter of one of the local judge's models. Needs PyTorch; see docs/training.md."""

import argparse
import pickle
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from chats import FOREIGN, Chat, read_chats
from corpora import read_corpora
from fitting import Row, fit, judging_losses, row_of
from network import Network
from pairs import Example, Variation, examples_of
from provenance_guard._models.hub import open_tokenizer
from provenance_guard.judges._local.catalog import ENGLISH, MULTILINGUAL, SMALL, TRAINED, Trained

_CASUAL = f"{FOREIGN}casual/"
_INDIRECT = dict.fromkeys(("companion", "indirect", "inference"), 0.12)
FROM_BASE = {
    SMALL: ({"": 1.0, FOREIGN: 0.0, "mem": 0.15}, 1.5e-3),
    ENGLISH: ({"": 4.0, FOREIGN: 0.0, "mem": 1.0}, 1e-3),
    MULTILINGUAL: ({"": 0.2, "companion": 0.4, FOREIGN: 1.0, _CASUAL: 0.0, "mem": 0.04}, 1e-3),
}
REFINING = {
    SMALL: ({"": 1.0, FOREIGN: 0.0, "mem": 0.15}, 5e-4),
    ENGLISH: ({"": 1.0, "real/": 1.5, FOREIGN: 0.0, "memprobe": 0.3, "memora": 0.35}, 2.5e-4),
    MULTILINGUAL: ({"": 0.02, **_INDIRECT, FOREIGN: 0.2, _CASUAL: 1.0, "mem": 0.005}, 5e-4),
}
"""How often a chat is seen, by the start of its source's name, and the learning rate."""
KEPT = 0.3
"""A refined adapter is blended with this much of the one before, or it forgets some plain short cases."""


def make_rows(
    chats: Sequence[Chat], passes: Mapping[str, float], tokenizer: Tokenizer, trained: Trained, seed: int
) -> list[Row]:
    rng, rows = random.Random(seed), []
    vary = Variation(chats, rng)
    for chat in chats:
        times = passes[max((start for start in passes if chat.source.startswith(start)), key=len)]
        for _ in range(int(times + rng.random())):
            rows += [
                row_of(example, tokenizer, by_words=trained != MULTILINGUAL)
                for example in examples_of(vary(chat))
                if _is_read(chat, example, rng)
            ]
    return rows


def _is_read(chat: Chat, example: Example, rng: random.Random) -> bool:
    """Few of the questions that a screen keeps from the model are worth its training time."""
    return (
        chat.source.endswith(".txt")
        or example.label != "K"
        or example.question.chance("change") > 0.01
        or rng.random() < 0.3
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=[trained.name for trained in TRAINED])
    parser.add_argument("--corpora", type=Path, required=True, metavar="FOLDER")
    parser.add_argument(
        "--refine",
        nargs="*",
        metavar="SOURCE=PASSES",
        help="Go on from the shipped adapter. real/work.txt=2 shows it that file twice.",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--work", type=Path, default=Path("runs/adapter"), help="A run resumes from here.")
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    if torch.cuda.is_available():
        torch.set_default_device("cuda")
    torch.manual_seed(arguments.seed)

    trained = next(trained for trained in TRAINED if trained.name == arguments.model)
    folder = trained.base.fetch()
    passes, rate = (FROM_BASE if arguments.refine is None else REFINING)[trained]
    passes = passes | {start: float(n) for start, n in (given.split("=") for given in arguments.refine or ())}
    arguments.work.mkdir(parents=True, exist_ok=True)
    if not (saved := arguments.work / "rows.pickle").exists():
        tokenizer = open_tokenizer(folder, 512)
        chats = [*read_chats(), *read_corpora(arguments.corpora, random.Random(arguments.seed))]
        saved.write_bytes(pickle.dumps(make_rows(chats, passes, tokenizer, trained, arguments.seed)))
    rows = pickle.loads(saved.read_bytes())
    print(f"{len(rows)} rows, {sum(len(row.ids) for row in rows)} tokens", flush=True)

    network = Network(folder, compiled=True)
    if arguments.refine is not None:
        network.start_from(load_file(trained.adapter))
    for line in fit(network, rows, rate, arguments.work / "checkpoint.pt", judging_losses):
        print(line, flush=True)
    adapter = {name: tensor.detach() for name, tensor in network.learned.items()}
    if arguments.refine is not None:
        adapter = {
            n: adapter[n].lerp(was.to(adapter[n]), KEPT) for n, was in load_file(trained.adapter).items()
        }
    save_file({name: tensor.half() for name, tensor in adapter.items()}, arguments.out or trained.adapter)


if __name__ == "__main__":
    main()
