"""Finds model files in a folder or the Hugging Face cache, and downloads them once."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cachetools import TTLCache, cached

from .._base.errors import JudgeError, describe

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_SECONDS_TO_ANSWER = 4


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
        "huggingface.co is reachable, or copy a filled Hugging Face cache here and point HF_HOME at it."
    )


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
