"""Fits an adapter to tokenised questions."""

import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from chats import REVISION
from network import Network
from pairs import Example
from provenance_guard.judges._local.framing import token_marks
from provenance_guard.judges._local.models import WORD_HEADS

TOKENS_A_BATCH = 1500
STEPS_A_CHECKPOINT = 50
_CLASS = {"G": 0, "R": 1, "S": 2, "F": 3, "Q": 3}
_UNKNOWN = -1


class Row(NamedTuple):
    ids: list[int]
    marks: list[int]
    label: str
    words: list[list[int]]
    """For each token and each of `WORD_HEADS`, the right answer or `_UNKNOWN`."""


def row_of(example: Example, tokenizer: Tokenizer, *, by_words: bool) -> Row:
    pair, label, places = example.question.pair, example.label, example.question.places
    tokens = tokenizer.encode(pair.premise, pair.claim)
    words = []
    for side, (first, stop) in zip(tokens.sequence_ids, tokens.offsets, strict=True):
        place = next(
            (at for (start, end), at in places.items() if side == 1 and start < stop and first < end), None
        )
        answers = {}
        if place is not None and (example.marked is not None or label not in "FSQXD"):
            marked = example.marked is None or any(start <= place < end for start, end in example.marked)
            answers["ended" if label in REVISION else "unsupported"] = marked and label in "FSQXD"
            if label in "GR":
                answers["inferred"] = marked and label == "R"
        words.append([int(answers.get(head, _UNKNOWN)) for head in WORD_HEADS])
    return Row(
        tokens.ids, token_marks(pair, tokens.sequence_ids, tokens.offsets, by_words=by_words), label, words
    )


def fit(
    network: Network,
    rows: list[Row],
    rate: float,
    checkpoint: Path,
    losses_of: Callable[[Network, list[Row]], Tensor],
) -> Iterator[str]:
    """Yields a line at each checkpoint. It goes on from the checkpoint if there is one."""
    fresh = ("marks", "words.weight", "words.bias")
    groups = [
        {"params": [tensor for name, tensor in network.learned.items() if (name in fresh) == side], "lr": lr}
        for side, lr in ((False, rate), (True, 4 * rate))
    ]
    optimizer, rng = (
        torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
        random.Random(0),
    )
    # Rows of about one length share a batch, so that little of it is padding.
    batches = _batches(sorted(rows, key=lambda row: len(row.ids) + rng.uniform(0, 6)))
    rng.shuffle(batches)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 20, 1, 1.5 * (1 - step / len(batches)))
    )
    if checkpoint.exists():
        learned, *states = torch.load(checkpoint)
        network.start_from(learned)
        optimizer.load_state_dict(states[0])
        schedule.load_state_dict(states[1])
    network.train()
    losses = []
    for step in range(schedule.last_epoch, len(batches)):
        loss = losses_of(network, batches[step])
        # Summed: with a mean, a batch of few long rows would count as much as one of many short rows.
        (loss.sum() / 16).backward()
        nn.utils.clip_grad_norm_(network.learned.values(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses += loss.tolist()
        if (step + 1) % STEPS_A_CHECKPOINT == 0:
            torch.save([network.learned, optimizer.state_dict(), schedule.state_dict()], checkpoint)
            yield f"step {step + 1} of {len(batches)}: loss {sum(losses) / len(losses):.3f}"
            losses = []


def _batches(rows: Sequence[Row]) -> list[list[Row]]:
    batches: list[list[Row]] = [[]]
    for row in rows:
        if batches[-1] and (len(batches[-1]) + 1) * len(row.ids) > TOKENS_A_BATCH:
            batches.append([])
        batches[-1].append(row)
    return batches


def padded(sequences: Sequence[Sequence[object]], value: int = 0) -> Tensor:
    return pad_sequence([torch.tensor(sequence) for sequence in sequences], True, value)


def judging_losses(network: Network, batch: list[Row]) -> Tensor:
    mask = padded([[1] * len(row.ids) for row in batch]).bool()
    logits, by_token = network(padded([row.ids for row in batch]), padded([row.marks for row in batch]), mask)
    revising = torch.tensor([row.label in REVISION for row in batch])
    yes = torch.tensor([row.label in "GRTXD" for row in batch])
    classes = torch.cat([logits[:, :3], logits[:, 3:5].logsumexp(1, keepdim=True)], 1)
    odds = torch.where(revising, logits[:, 5], classes[:, :2].logsumexp(1) - classes[:, 2:].logsumexp(1))
    binary = functional.binary_cross_entropy_with_logits(odds, 0.01 + 0.98 * yes, reduction="none")
    labels = torch.tensor([_CLASS.get(row.label, _UNKNOWN) for row in batch])
    four_way = functional.cross_entropy(classes, labels.clamp(min=0), reduction="none", label_smoothing=0.02)
    whole = torch.where(labels == _UNKNOWN, binary, 0.4 * binary + 0.6 * four_way)

    answers = padded([row.words for row in batch], _UNKNOWN)
    known = answers != _UNKNOWN
    errors = functional.binary_cross_entropy_with_logits(
        by_token, answers.clamp(min=0).float(), reduction="none"
    )
    words = ((errors * known).sum(1) / known.sum(1).clamp(min=1)).sum(1)
    return whole + 0.4 * words
