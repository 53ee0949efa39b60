"""Fits one adapter to tokenised pairs, and averages several."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from network import Network

BATCH = 32
LABELS = "GRSFKX"

Adapter = dict[str, Tensor]


class Row(NamedTuple):
    ids: list[int]
    marks: list[int]
    label: str


def fit(network: Network, epochs: Sequence[list[Row]], rate: float, rng: random.Random) -> Iterator[None]:
    """Yields after each epoch."""
    updates = [tensor for name, tensor in network.learned.items() if name != "marks"]
    groups = [{"params": updates}, {"params": [network.learned["marks"]]}]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer,
        [rate, 2 * rate],
        sum(math.ceil(len(rows) / BATCH) for rows in epochs),
        pct_start=0.06,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    for rows in epochs:
        network.train()
        # Rows of about one length share a batch, so that little of it is padding.
        batches = _batches(sorted(rows, key=lambda row: len(row.ids) + rng.uniform(0, 6)))
        rng.shuffle(batches)
        for batch in batches:
            _losses(network, batch)[0].mean().backward()
            nn.utils.clip_grad_norm_(network.learned.values(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        yield


def measure(network: Network, rows: list[Row]) -> str:
    network.eval()
    with torch.no_grad():
        results = [_losses(network, batch) for batch in _batches(sorted(rows, key=lambda row: len(row.ids)))]
    loss, right = (torch.cat(column) for column in zip(*results, strict=True))
    return f"loss {loss.mean():.3f}, {right.sum()}/{len(rows)} right"


def averaged(adapters: Sequence[Adapter], rank: int) -> Adapter:
    """The mean of the adapters' changes to each matrix, cut back to a rank."""
    mean = {name: torch.stack([adapter[name] for adapter in adapters]).mean(0) for name in adapters[0]}
    for name in (name.removesuffix(".up") for name in adapters[0] if name.endswith(".up")):
        up, up_rest = torch.linalg.qr(torch.cat([adapter[f"{name}.up"] for adapter in adapters], 1))
        down, down_rest = torch.linalg.qr(torch.cat([adapter[f"{name}.down"] for adapter in adapters]).T)
        left, sizes, right = torch.linalg.svd(up_rest @ down_rest.T / len(adapters))
        mean[f"{name}.up"] = (up @ left[:, :rank] * sizes[:rank]).contiguous()
        mean[f"{name}.down"] = right[:rank] @ down.T
    return mean


def _batches(rows: list[Row]) -> list[list[Row]]:
    return [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]


def _padded(sequences: Sequence[list[int]]) -> Tensor:
    width = max(map(len, sequences))
    return torch.tensor(np.array([sequence + [0] * (width - len(sequence)) for sequence in sequences]))


def _losses(network: Network, batch: list[Row]) -> tuple[Tensor, Tensor]:
    """Each row's loss, and whether its yes-or-no answer was right."""
    mask = _padded([[1] * len(row.ids) for row in batch]).bool()
    logits = network(_padded([row.ids for row in batch]), _padded([row.marks for row in batch]), mask)
    labels = torch.tensor([LABELS.index(row.label) for row in batch])
    revising = labels >= LABELS.index("K")
    classes = torch.cat([logits[:, :3], logits[:, 3:5].logsumexp(1, keepdim=True)], 1)
    odds = torch.where(revising, logits[:, 5], classes[:, :2].logsumexp(1) - classes[:, 2:].logsumexp(1))
    yes = (labels <= LABELS.index("R")) | (labels == LABELS.index("X"))
    binary = functional.binary_cross_entropy_with_logits(odds, 0.01 + 0.98 * yes, reduction="none")
    four_way = functional.cross_entropy(classes, labels.clamp(max=3), reduction="none", label_smoothing=0.02)
    return torch.where(revising, binary, 0.4 * binary + 0.6 * four_way), (odds > 0) == yes
