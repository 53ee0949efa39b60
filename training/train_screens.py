"""Fits the screens, and prints how each does on chats that it was not fitted to. See docs/training.md."""

import argparse
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from chats import FOREIGN, REVISION, Chat, read_chats
from corpora import read_corpora
from pairs import CACHE_KEY, Variation, examples_of
from provenance_guard._models import screens
from provenance_guard._models.embedder import embedder
from provenance_guard._models.screens import Features

Row = tuple[Features, bool, int]
"""Features, the answer, and the number of the chat."""

PENALTY = 0.5
VECTOR_SCALE = 4.0
"""Sentence vectors are short. Scaling them spares their weights the penalty."""
THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.3, 0.5, 0.8, 0.9, 0.95, 0.98)


def matrix(rows: Sequence[Row]) -> sparse.csr_matrix:
    buckets = [features.buckets() for features, _, _ in rows]
    starts = np.cumsum([0, *map(len, buckets)])
    words = sparse.csr_matrix(
        (np.ones(starts[-1]), np.concatenate(buckets), starts), (len(rows), screens.BUCKETS)
    )
    return sparse.hstack([words, VECTOR_SCALE * np.array([row[0].vector for row in rows])], "csr")


def fit(inputs: sparse.csr_matrix, answers: NDArray[np.bool_]) -> NDArray[np.float64]:
    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = inputs @ weights
        total = (np.logaddexp(0, odds) - answers * odds).sum() + PENALTY * weights @ weights
        return total, inputs.T @ (expit(odds) - answers) + 2 * PENALTY * weights

    return np.asarray(
        minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 120}).x
    )


def train(name: screens.Name, rows: Sequence[Row]) -> None:
    inputs, answers = matrix(rows), np.array([row[1] for row in rows])
    apart = np.array([row[2] % 5 == 0 for row in rows])
    chances = expit(inputs[apart] @ fit(inputs[~apart], answers[~apart]))
    for side in (True, False):
        passed = (f"{t}: {(chances[answers[apart] == side] >= t).mean():.1%}" for t in THRESHOLDS)
        print(f"{name}, {(answers[apart] == side).sum()} {side}, passed at", ", ".join(passed), flush=True)
    weights = fit(inputs, answers)
    weights[screens.BUCKETS :] *= VECTOR_SCALE
    save_file(
        load_file(screens.WEIGHTS)
        | {screens.weights_name(name, rows[0][0].foreign): weights.astype(np.float16)},
        screens.WEIGHTS,
    )
    screens._weights.cache_clear()


def sentence_rows(chats: Sequence[Chat], name: screens.Name, foreign: bool) -> Iterator[Row]:
    seen = set()
    for number, chat in enumerate(chats):
        turns = [message for message in chat.messages if message.role == "user"]
        forgets = any(claim.label in "DQ" for claim in chat.claims)
        # Only the chats in real/ have their frames marked, and revision chats have next to none.
        if name == "frame" and not chat.source.startswith(("real/", "mem", FOREIGN)):
            continue
        for turn in turns[-1:] if chat.source == "memprobe" or name == "forget" else turns[:8]:
            texts = [turn.content[start:end] for start, end in turn.sentences()]
            for text in [turn.content] if name == "forget" and forgets else texts:
                framing = any(
                    frame.strip() in text or (len(text) > 15 and text in frame) for frame in chat.frames
                )
                if text not in seen and (chat.source.startswith(("real/", FOREIGN)) or number % 3 == 0):
                    seen.add(text)
                    features = screens.of_sentence(text, embedder.embed([text], CACHE_KEY)[0], foreign)
                    yield features, framing if name == "frame" else forgets, number


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--foreign", action="store_true", help="Those for other languages than English.")
    arguments, rng = parser.parse_args(), random.Random(0)
    chats, foreign = [*read_chats(), *read_corpora(arguments.corpora, rng)], arguments.foreign
    vary, change, plain = Variation(chats, rng), [], []
    if foreign:
        # Sentence vectors are alike in all languages, so English chats teach these screens too.
        chats = [c for c in chats if c.source.startswith(("real/", FOREIGN)) or rng.random() < 0.1]
    else:
        chats = [chat for chat in chats if not chat.source.startswith(FOREIGN)]
    # These two choose sentences for the questions that the other two are fitted to.
    train("frame", list(sentence_rows(chats, "frame", foreign)))
    train("forget", list(sentence_rows(chats, "forget", foreign)))
    for number, chat in enumerate(map(vary, chats)):
        wanted = [claim for claim in chat.claims if claim.label in REVISION or not foreign]
        for example in examples_of(replace(chat, claims=wanted)):
            if example.label in REVISION:
                features = replace(example.question.features("change"), foreign=foreign)
                change.append((features, example.label != "K", number))
            elif not example.question.pair.foreign:
                plain.append((example.question.features("plain"), example.label in "GT", number))
    train("change", change)
    if not foreign:
        train("plain", plain)


if __name__ == "__main__":
    main()
