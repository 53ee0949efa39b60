"""Fits the classifier behind Policy(hold_sensitive=...), and prints its cross-validated figures."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from provenance_guard._base.values import TOPICS
from provenance_guard._models.embedder import embedder
from provenance_guard._models.topics import WEIGHTS

CLASSES = (*TOPICS, "none")
PENALTY = 0.02

Array = NDArray[np.float64]


def fit(vectors: Array, classes: NDArray[np.int64]) -> Array:
    wanted = np.eye(len(CLASSES))[classes]

    def loss(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(-1, len(CLASSES))
        chances = log_softmax(vectors @ weights, axis=1)
        gradient = vectors.T @ (np.exp(chances) - wanted) + 2 * PENALTY * weights
        return -(chances * wanted).sum() + PENALTY * flat @ flat, gradient.ravel()

    start = np.zeros(vectors.shape[1] * len(CLASSES))
    return np.reshape(minimize(loss, start, jac=True, method="L-BFGS-B").x, (-1, len(CLASSES)))


def main() -> None:
    lines = (Path(__file__).parent / "data" / "topics.tsv").read_text(encoding="utf-8").splitlines()
    topics, claims = zip(*(line.split("\t") for line in lines), strict=True)
    vectors = np.c_[embedder.embed(claims), np.ones(len(claims))]
    classes = np.array([CLASSES.index(topic) for topic in topics])

    folds = np.random.default_rng(0).integers(5, size=len(classes))
    held = np.zeros(len(classes), bool)
    for fold in range(5):
        weights = fit(vectors[folds != fold], classes[folds != fold])
        held[folds == fold] = softmax(vectors[folds == fold] @ weights, axis=1)[:, -1] < 0.5
    for name, chosen in (("sensitive", classes < len(TOPICS)), ("other", classes == len(TOPICS))):
        print(f"{name} claims held: {held[chosen].sum()} of {chosen.sum()}")
    np.save(WEIGHTS, fit(vectors, classes).astype(np.float32))


if __name__ == "__main__":
    main()
