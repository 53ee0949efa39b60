"""Finds model files in a folder or the Hugging Face cache, and downloads them once."""

import os
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from cachetools import TTLCache, cached

from .._base.errors import JudgeError, describe

if TYPE_CHECKING:
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

_SECONDS_TO_ANSWER = 4
_Given = ParamSpec("_Given")
_Loaded = TypeVar("_Loaded")


@dataclass(frozen=True)
class Source:
    """A model on the hub, at a pinned revision."""

    name: str
    revision: str
    files: tuple[str, ...] = ("config.json", "tokenizer.json", "model.safetensors")

    def fetch(self) -> Path:
        return fetch(self.name, self.revision, self.files)


def once(load: Callable[_Given, _Loaded]) -> Callable[_Given, _Loaded]:
    """Like `functools.cache`, but a second thread waits for the first instead of loading a copy."""
    lock, loaded = threading.Lock(), dict[object, _Loaded]()

    @wraps(load)
    def locked(*arguments: Any, **options: Any) -> _Loaded:
        # What is loaded must not wait for another model's download.
        if arguments not in loaded:
            with lock:
                if arguments not in loaded:
                    loaded[arguments] = load(*arguments, **options)
        return loaded[arguments]

    return locked


def fetch(name: str, revision: str | None, files: Sequence[str]) -> Path:
    """The folder that holds `files` of a model. The network is used only for files not yet cached."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        for file in files:
            found = try_to_load_from_cache(name, file, revision=revision)
            if not isinstance(found, str) and (failure := _hub_failure()):
                raise ConnectionError(failure)
            path = found if isinstance(found, str) else hf_hub_download(name, file, revision=revision)
    except Exception as error:
        raise _download_failed(name, error) from error
    return Path(path).parents[files[-1].count("/")]


@cached(TTLCache(1, 30), lock=threading.Lock())
def _hub_failure() -> str | None:
    """The hub's client tries again for most of a minute, and a write would wait for that each time."""
    from huggingface_hub import constants, get_session

    try:
        get_session().head(constants.ENDPOINT, timeout=_SECONDS_TO_ANSWER)
    except Exception as error:
        return describe(error)
    return None


def _download_failed(name: str, error: Exception) -> JudgeError:
    return JudgeError(
        f"Could not download the model {name} ({describe(error)[:120]}). Check the name and that "
        "huggingface.co is reachable, or point HF_HOME at a cache that `provenance-guard fetch` has filled."
    )


def graphs() -> Path:
    """Built graphs lie in the Hugging Face cache too, so that one folder holds all that a model needs."""
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "provenance-guard")


def built(name: str, build: Callable[[], bytes]) -> Path | bytes:
    """A file, built on first use. Where nothing can be written, each process builds its own."""
    path = graphs() / name
    if os.access(path, os.R_OK):
        return path
    graph = build()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Renamed into place, so that a crash or a second process never leaves half a file.
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            Path(scratch, name).write_bytes(graph)
            Path(scratch, name).replace(path)
    except OSError:
        return graph
    return path


def open_tokenizer(folder: Path, most_tokens: int) -> "Tokenizer":
    from tokenizers import Tokenizer

    tokenizer: Tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(most_tokens)
    return tokenizer


def open_session(model: Path | bytes, threads: int = 0) -> "InferenceSession":
    """With no number of `threads`, it has one for each core that the process may use."""
    # The one change to the host's environment: the runtime reads it when it loads, and else reports home.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import joblib
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = (
        3,
        threads or joblib.cpu_count(only_physical_cores=True),
    )
    # Two models take turns on the same cores, next to the host application: idle threads must sleep.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
