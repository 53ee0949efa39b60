"""Loads an entailment model and runs it on one pair of texts."""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from ..._base.errors import ConfigError
from ..._models import screens
from ..._models.hub import fetch, open_session
from ..._text.sentences import Range
from . import deberta
from .deberta import Array
from .framing import Pair, token_marks

DEFAULT_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
DEFAULT_REVISION = "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"
MODEL_FILES = ("config.json", "tokenizer.json", "model.safetensors")
ADAPTER = Path(__file__).with_name("adapter.safetensors")

WORD_HEADS = ("unsupported", "inferred", "ended")
"""What the adapter says of each word of a claim."""

_WEIGHTS = ("model.safetensors", "model.onnx", "onnx/model.onnx")
_MAX_TOKENS = 512
_MULTILINGUAL_VOCABULARY = 200_000
_loading = threading.Lock()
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


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    weights: Path
    config: dict[str, Any]
    revision: str
    adapted: bool


class EntailmentModel:
    def __init__(self, files: ModelFiles) -> None:
        from tokenizers import Tokenizer

        self.multilingual = files.config.get("vocab_size", 0) >= _MULTILINGUAL_VOCABULARY
        self.adapted, self._files = files.adapted, files
        self._tokenizer = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._run = self._onnx_runner() if files.weights.suffix == ".onnx" else self._deberta_runner()

    def read(self, pair: Pair) -> Reading:
        # One pair at a time: int8 activations are scaled per batch, so batch mates would shift the result.
        encoding = self._tokenizer.encode(pair.premise, pair.claim)
        ends = {stop: n for n, (_, stop) in enumerate(encoding.offsets) if encoding.sequence_ids[n] == 1}
        words = {(start, end): ends[end] for start, end, _ in pair.claim_marks if end in ends}
        outputs = self._run(pair, encoding, [0, *words.values()])
        logits = outputs[0][0].astype(np.float64)
        if not self._files.adapted:
            chances = dict(zip(_label_names(self._files.config), _softmax(logits), strict=True))
            return Reading(chances["entailment"], chances.get("contradiction", 0.0))
        grounded, reasonable, stereotype, baseless, contradicted = _softmax(logits[:5])
        return Reading(
            support=min(grounded + reasonable, 1.0),
            contradicted=contradicted,
            inferred=reasonable / (grounded + reasonable),
            stereotype=stereotype / (stereotype + baseless + contradicted),
            retire=float(_sigmoid(logits[5])),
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
        from safetensors import safe_open
        from safetensors.numpy import load_file

        adapter = load_file(ADAPTER) if self._files.adapted else {}
        weights: Any = safe_open(self._files.weights, "np")
        session = open_session(_built_graph(self._files, weights, adapter))
        word_vectors = weights.get_slice(deberta.WORD_VECTORS)
        mark_vectors = adapter["marks"].astype(np.float32) if adapter else None
        all_rows = deberta.relative_positions(_MAX_TOKENS, self._files.config)

        def run(pair: Pair, encoding: Any, asked: list[int]) -> list[Array]:
            words = np.concatenate([word_vectors[i : i + 1] for i in encoding.ids], dtype=np.float32)
            marks = token_marks(pair, encoding.sequence_ids, encoding.offsets)
            rows = all_rows[: len(words), : len(words)]
            feed = {
                "words": words,
                "marks": np.zeros_like(words) if mark_vectors is None else mark_vectors[marks],
                "rows": rows - rows.min(),
                "asked": np.array(asked),
                "first_row": np.array([rows.min()]),
                "end_row": np.array([rows.max() + 1]),
            }
            return list(session.run(None, feed))

        return run


def load(source: str | None) -> EntailmentModel:
    """The model, loaded once for the whole process."""
    with _loading:
        return _load(source)


@cache
def _load(source: str | None) -> EntailmentModel:
    return EntailmentModel(locate(source))


@cache
def default_revision() -> str:
    trained = hashlib.sha256(ADAPTER.read_bytes() + screens.WEIGHTS.read_bytes())
    return f"{DEFAULT_REVISION[:12]}+adapter.{trained.hexdigest()[:12]}"


@cache
def locate(source: str | None) -> ModelFiles:
    """Finds, and if need be downloads, the default model, a folder, or `name[@revision]` on the hub."""
    if source in (None, DEFAULT_MODEL):
        folder = fetch(DEFAULT_MODEL, DEFAULT_REVISION, MODEL_FILES)
        return ModelFiles(folder, folder / _WEIGHTS[0], _config(folder), default_revision(), adapted=True)
    assert source is not None
    folder = Path(source).expanduser()
    local = folder.is_dir()
    if not local:
        folder = _download(source)
    config = _config(folder)
    weights = next((folder / name for name in _usable_weights(config) if (folder / name).is_file()), None)
    if weights is None or not (folder / "tokenizer.json").is_file():
        raise _refusal(source)
    revision = _fingerprint(weights) if local else folder.name[:12]
    if _fingerprint(weights) == _DEFAULT_FINGERPRINT:
        return ModelFiles(folder, weights, config, default_revision(), adapted=True)
    return ModelFiles(folder, weights, config, revision, adapted=False)


_DEFAULT_FINGERPRINT = "dd196485a125"
"""Recognises a copy of the default model in a folder, which then gets the adapter too."""


def _fingerprint(weights: Path) -> str:
    """A digest of a large file's size and of samples from all through it."""
    size = weights.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with weights.open("rb") as file:
        for position in range(0, size, size // 256 + 1):
            file.seek(position)
            digest.update(file.read(4096))
    return digest.hexdigest()[:12]


def _download(source: str) -> Path:
    from huggingface_hub.errors import EntryNotFoundError

    name, _, revision = source.partition("@")
    if name.count("/") != 1 or name.startswith((".", "/", "~")):
        raise ConfigError(f"{source!r} is neither a folder nor a hub name such as {DEFAULT_MODEL!r}.")
    folder = fetch(name, revision or None, ["config.json"])
    usable = _usable_weights(_config(folder))
    for weights in sorted(usable, key=lambda file: not (folder / file).is_file()):
        try:
            return fetch(name, revision or None, ["tokenizer.json", weights])
        except Exception as error:
            missing = error.__cause__
            if not isinstance(missing, EntryNotFoundError) or isinstance(missing, FileNotFoundError):
                raise
    raise _refusal(source)


def _config(folder: Path) -> dict[str, Any]:
    try:
        config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError):
        raise _refusal(str(folder)) from None
    if "entailment" not in _label_names(config):
        raise ConfigError(f"The model in {folder} has no 'entailment' label; choose an NLI model.")
    return config


def _label_names(config: dict[str, Any]) -> list[str]:
    labels = config.get("id2label", {})
    return [str(labels[key]).lower() for key in sorted(labels, key=int)]


def _usable_weights(config: dict[str, Any]) -> tuple[str, ...]:
    return _WEIGHTS if deberta.is_supported(config) else _WEIGHTS[1:]


def _refusal(source: str) -> ConfigError:
    return ConfigError(
        f"{source} is not a model the local judge can run. It needs config.json, tokenizer.json, and either "
        "model.onnx or a DeBERTa-v3 model.safetensors."
    )


def _built_graph(files: ModelFiles, weights: Any, adapter: dict[str, Array]) -> Path | bytes:
    """The ONNX file, built on first use. Where nothing can be written, each process builds its own."""
    name = f"judge-{files.revision}-{deberta.FORMAT}.onnx"
    folder = platformdirs.user_cache_path("provenance-guard")
    if os.access(folder / name, os.R_OK):
        return folder / name
    graph: bytes = deberta.build(weights, files.config, adapter).SerializeToString()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Renamed into place, so that a crash or a second process never leaves half a file.
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            Path(scratch, name).write_bytes(graph)
            Path(scratch, name).replace(folder / name)
    except OSError:
        return graph
    return folder / name


def _softmax(logits: Array) -> list[float]:
    exponents = np.exp(logits - logits.max())
    return [float(value) for value in exponents / exponents.sum()]


def _sigmoid(logits: Array) -> Array:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)
