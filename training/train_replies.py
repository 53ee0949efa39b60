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
from provenance_guard._text.sentences import Range, sentences
from provenance_guard.judges._local.models import MAX_TOKENS
from provenance_guard.judges._local.tagger import FIRST, INSIDE, OUTSIDE, TAGGER, as_read, windows

DATA = Path(__file__).parent / "data" / "replies"
RATE = 2e-3
_PADDING = -100


def read_replies() -> Iterator[tuple[str, list[Range]]]:
    """Each with the places of its claims about the user."""
    for path in sorted(DATA.glob("*.md")):
        for item in re.split(r"(?m)^---$", path.read_text("utf-8")):
            text, *pieces = re.split(r"\[\[(.+?)\]\](?!\])", item.strip())
            claims = []
            for claim, after in zip(pieces[::2], pieces[1::2], strict=True):
                claims.append((len(text), len(text) + len(claim)))
                text += claim + after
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


def make_rows(passes: int) -> list[Row]:
    pieces = Pieces(TAGGER.base.fetch(), TAGGER.base.revision[:12], MAX_TOKENS)
    replies, rng, rows = list(read_replies()), random.Random(0), list[Row]()
    for _ in range(passes):
        for text, claims in replies:
            rows += rows_of(text, claims, pieces)
            # Real replies may be a single sentence, and the files have none so short.
            if rng.random() < 0.5:
                start, end = rng.choice(sentences(text))
                rows += rows_of(text[start:end], [(a - start, b - start) for a, b in claims], pieces)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passes", type=int, default=3)
    parser.add_argument("--work", type=Path, default=Path("runs/replies"), help="A run resumes from here.")
    arguments = parser.parse_args()
    if torch.cuda.is_available():
        torch.set_default_device("cuda")
    torch.manual_seed(0)
    arguments.work.mkdir(parents=True, exist_ok=True)
    network, rows = Network(TAGGER.base.fetch(), compiled=True), make_rows(arguments.passes)
    for line in fit(network, rows, RATE, arguments.work / "checkpoint.pt", losses):
        print(line, flush=True)
    save_file({name: tensor.detach().half() for name, tensor in network.learned.items()}, TAGGER.adapter)


if __name__ == "__main__":
    main()
