"""Finds a model's files: one of the three that this project has trained, a folder, or any on the hub."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ..._base.errors import ConfigError
from ..._models.hub import Source, fetch
from . import deberta

_WEIGHTS = ("model.safetensors", "model.onnx", "onnx/model.onnx")
_MULTILINGUAL_VOCABULARY = 200_000


@dataclass(frozen=True)
class Trained:
    """A base model for which the package has an adapter."""

    name: str
    base: Source
    fingerprint: str
    """Recognises a copy of the base in a folder, which then gets the adapter too."""
    support_odds: float = 1.0
    retire_odds: float = 1.0
    """These two calibrate it, and are chosen on the dev cases."""

    @property
    def adapter(self) -> Path:
        return Path(__file__).with_name("adapters") / f"{self.name}.safetensors"

    @cached_property
    def revision(self) -> str:
        return (
            f"{self.base.revision[:12]}+adapter.{hashlib.sha256(self.adapter.read_bytes()).hexdigest()[:12]}"
        )


SMALL = Trained(
    "small",
    Source("cross-encoder/nli-deberta-v3-xsmall", "a150876415327c80daeff35ca6f68f5ed8cf5c24"),
    "a0cbd6115aa9",
)
ENGLISH = Trained(
    "english",
    Source("MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"),
    "dd196485a125",
)
MULTILINGUAL = Trained(
    "multilingual",
    Source(
        "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
        "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
    ),
    "b18a11d45df5",
    support_odds=2.4,
    retire_odds=0.4,
)
TRAINED = SMALL, ENGLISH, MULTILINGUAL


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    weights: Path
    config: dict[str, Any]
    revision: str
    trained: Trained | None

    @property
    def multilingual(self) -> bool:
        return bool(self.config.get("vocab_size", 0) >= _MULTILINGUAL_VOCABULARY)


def named(source: str) -> Trained | None:
    return next((trained for trained in TRAINED if source in (trained.name, trained.base.name)), None)


@cache
def locate(source: str) -> ModelFiles:
    """Finds, and if need be downloads, a trained model, a folder, or `name[@revision]` on the hub."""
    if trained := named(source):
        folder = trained.base.fetch()
        return ModelFiles(folder, folder / _WEIGHTS[0], _config(folder), trained.revision, trained)
    folder = Path(source).expanduser()
    local = folder.is_dir()
    if not local:
        folder = _download(source)
    config = _config(folder)
    weights = next((folder / name for name in _usable_weights(config) if (folder / name).is_file()), None)
    if weights is None or not (folder / "tokenizer.json").is_file():
        raise _refusal(source)
    fingerprint = _fingerprint(weights)
    trained = next((trained for trained in TRAINED if trained.fingerprint == fingerprint), None)
    revision = trained.revision if trained else fingerprint if local else folder.name[:12]
    return ModelFiles(folder, weights, config, revision, trained)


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
        raise ConfigError(f"{source!r} is neither a folder nor a hub name such as {SMALL.base.name!r}.")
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
    if "entailment" not in label_names(config):
        raise ConfigError(f"The model in {folder} has no 'entailment' label; choose an NLI model.")
    return config


def label_names(config: dict[str, Any]) -> list[str]:
    labels = config.get("id2label", {})
    return [str(labels[key]).lower() for key in sorted(labels, key=int)]


def _usable_weights(config: dict[str, Any]) -> tuple[str, ...]:
    return _WEIGHTS if deberta.is_supported(config) else _WEIGHTS[1:]


def _refusal(source: str) -> ConfigError:
    return ConfigError(
        f"{source} is not a model the local judge can run. It needs config.json, tokenizer.json, and either "
        "model.onnx or a DeBERTa-v3 model.safetensors."
    )
