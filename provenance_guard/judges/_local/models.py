"""Loads an entailment model and runs it on one pair of texts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..._models.graph import Array
from ..._models.hub import built, once, open_session, open_tokenizer
from ..._models.pieces import Pieces
from ..._text.sentences import Range
from . import deberta
from .catalog import ModelFiles, label_names, locate
from .framing import Pair, token_marks

WORD_HEADS = ("unsupported", "inferred", "ended")
"""What the adapter says of each word of a claim."""

MAX_TOKENS = 512
_Runner = Callable[[Pair, Any, list[int]], list[Array]]


@dataclass(frozen=True)
class Reading:
    """A model's probabilities for one pair. Without the adapter only `support` and `contradicted` exist."""

    support: float
    contradicted: float
    inferred: float | None = None
    """If supported, that it is an inference."""
    stereotype: float = 0.0
    """If unsupported, that it is a stereotype."""
    retire: float | None = None
    words: Mapping[str, Mapping[Range, float]] = field(default_factory=dict)
    """For each of `WORD_HEADS`, its chance for each content word of the claim."""


class EntailmentModel:
    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        self._tokenizer: Any = (
            open_tokenizer(files.folder, MAX_TOKENS)
            if files.weights.suffix == ".onnx"
            else Pieces(files.folder, files.revision.partition("+")[0], MAX_TOKENS)
        )
        self._run = self._onnx_runner() if files.weights.suffix == ".onnx" else self._deberta_runner()

    def read(self, pair: Pair) -> Reading:
        # One pair at a time: int8 activations are scaled per batch, so batch mates would shift the result.
        encoding = self._tokenizer.encode(pair.premise, pair.claim)
        claim = [n for n, side in enumerate(encoding.sequence_ids) if side == 1]
        ends = {at + 1: n for n in claim for at in range(*encoding.offsets[n])}
        words = {(start, end): ends[end] for start, end, _ in pair.claim_marks if end in ends}
        outputs = self._run(pair, encoding, [0, *words.values()])
        logits = outputs[0][0].astype(np.float64)
        if not self._files.trained:
            chances = dict(zip(label_names(self._files.config), _softmax(logits), strict=True))
            return Reading(chances["entailment"], chances.get("contradiction", 0.0))
        grounded, reasonable, stereotype, baseless, contradicted = _softmax(logits[:5])
        said = self._files.trained.support_odds * (grounded + reasonable)
        return Reading(
            support=said / (said + stereotype + baseless + contradicted),
            contradicted=contradicted,
            inferred=reasonable / (grounded + reasonable),
            stereotype=stereotype / (stereotype + baseless + contradicted),
            retire=float(_sigmoid(logits[5] + np.log(self._files.trained.retire_odds))),
            words={
                head: dict(zip(words, chances.tolist(), strict=True))
                for head, chances in zip(WORD_HEADS, _sigmoid(outputs[1][1:].T), strict=True)
            },
        )

    def _onnx_runner(self) -> _Runner:
        session = open_session(self._files.weights)
        names = [wanted.name for wanted in session.get_inputs()]

        def run(pair: Pair, encoding: Any, asked: list[int]) -> list[Array]:
            given = {
                "input_ids": encoding.ids,
                "attention_mask": encoding.attention_mask,
                "token_type_ids": encoding.type_ids,
            }
            return list(session.run(None, {n: np.array([given[n]], np.int64) for n in names}))

        return run

    def _deberta_runner(self) -> _Runner:
        files = self._files
        model = LoadedDeberta(files, files.trained.adapter if files.trained else None, files.revision)

        def run(pair: Pair, encoding: Any, asked: list[int]) -> list[Array]:
            marks = token_marks(
                pair, encoding.sequence_ids, encoding.offsets, by_words=not files.multilingual
            )
            return model.run(encoding.ids, marks, asked)

        return run


class LoadedDeberta:
    """A base model with an adapter, if any. `revision` names the two together."""

    def __init__(self, files: ModelFiles, adapter_file: Path | None, revision: str) -> None:
        from safetensors import safe_open
        from safetensors.numpy import load_file

        adapter = load_file(adapter_file) if adapter_file else {}
        weights: Any = safe_open(files.weights, "np")
        name = f"judge-{revision}-{deberta.FORMAT}.onnx"
        graph = built(name, lambda: deberta.Deberta(weights, files.config, adapter).model())
        self._session, self._words = open_session(graph), weights.get_slice(deberta.WORD_VECTORS)
        self._marks = adapter["marks"].astype(np.float32) if adapter else None
        self._rows = deberta.relative_positions(MAX_TOKENS, files.config)

    def run(self, ids: Sequence[int], marks: Sequence[int], asked: Sequence[int]) -> list[Array]:
        """The logits of the whole, and with an adapter those of the `asked` tokens."""
        words = np.concatenate([self._words[i : i + 1] for i in ids], dtype=np.float32)
        rows = self._rows[: len(words), : len(words)]
        feed = {
            "words": words,
            "marks": np.zeros_like(words) if self._marks is None else self._marks[marks],
            "rows": rows - rows.min(),
            "asked": np.array(asked),
            "first_row": np.array([rows.min()]),
            "end_row": np.array([rows.max() + 1]),
        }
        return list(self._session.run(None, feed))


@once
def load(source: str) -> EntailmentModel:
    """The model, loaded once for the whole process."""
    return EntailmentModel(locate(source))


def _softmax(logits: Array) -> list[float]:
    exponents = np.exp(logits - logits.max())
    return [float(value) for value in exponents / exponents.sum()]


def _sigmoid(logits: Array) -> Array:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)
