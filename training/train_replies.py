"""Trains the adapter that finds a reply's claims about the user, from data/replies."""

import argparse
import random
import re
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from fitting import Row, fit, padded
from network import Network
from provenance_guard._models.pieces import Pieces
from provenance_guard._text.sentences import Range
from provenance_guard.judges._local.models import MAX_TOKENS
from provenance_guard.judges._local.tagger import FIRST, INSIDE, OUTSIDE, TAGGER, as_read, windows

DATA = Path(__file__).parent / "data" / "replies"
RATE = 2e-3
_PADDING = -100


def read_replies() -> Iterator[tuple[str, list[Range]]]:
    """Each reply, and the ranges of its claims, which the files put in double square brackets."""
    for path in sorted(DATA.glob("*.txt")):
        for marked in re.split(r"(?m)^---$", path.read_text("utf-8")):
            text, claims = "", []
            for place, piece in enumerate(re.split(r"\[\[(.+?)\]\](?!\])", marked.strip())):
                claims += [(len(text), len(text) + len(piece))] if place % 2 else []
                text += piece
            yield text, claims


def rows_of(text: str, claims: list[Range], pieces: Pieces) -> Iterator[Row]:
    for offset, stop in windows(text):
        ids, _, offsets = pieces.encode(as_read(text[offset:stop]))
        tags, before = [], None
        for start, end in offsets:
            claim = next((c for c in claims if start < end and c[0] < offset + end <= c[1]), None)
            tags.append([OUTSIDE if claim is None else INSIDE if claim == before else FIRST])
            before = claim
        yield Row(ids, [0] * len(ids), "", tags)


def losses(network: Network, batch: list[Row]) -> Tensor:
    tags = padded([row.words for row in batch], _PADDING)[..., 0]
    _, logits = network(padded([row.ids for row in batch]), torch.zeros_like(tags), tags != _PADDING)
    return functional.cross_entropy(logits.mT, tags, reduction="none", label_smoothing=0.02).sum(1) / 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passes", type=int, default=4)
    parser.add_argument("--work", type=Path, default=Path("runs/replies"), help="A run resumes from here.")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    folder, replies = TAGGER.base.fetch(), list(read_replies())
    pieces, rng, rows = Pieces(folder, TAGGER.base.revision[:12], MAX_TOKENS), random.Random(0), []
    for _ in range(arguments.passes):
        rows += [row for reply in replies for row in rows_of(*reply, pieces)]
        # Real replies may be a single line, and the files have none so short.
        for text, claims in rng.sample(replies, len(replies) // 4):
            rows += rows_of(re.split(r"(?<=[.!?])\s", text)[0], claims, pieces)
    arguments.work.mkdir(parents=True, exist_ok=True)
    network = Network(folder)
    for line in fit(network, rows, RATE, arguments.work / "checkpoint.pt", losses):
        print(line, flush=True)
    save_file({name: tensor.detach().half() for name, tensor in network.learned.items()}, TAGGER.adapter)


if __name__ == "__main__":
    main()
