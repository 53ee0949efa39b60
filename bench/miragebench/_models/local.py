"""A chat model on this machine's CPU, through llama.cpp."""

import hashlib
import importlib.util
import json
import os
import threading
from pathlib import Path
from typing import Any

from provenance_guard import ConfigError, GuardError, Usage
from provenance_guard.llm import Answer, ContextTooLongError

from .request import MOST_TOKENS, Request, text_of

_LONGEST_CONTEXT = 16_384


class LocalModel:
    """`local:FILE.gguf`, `local:OWNER/REPO/FILE.gguf`, or a SmolLM model by its hub name."""

    claims_a_call = 1

    def __init__(self, name: str) -> None:
        if not all(map(importlib.util.find_spec, ("llama_cpp", "gguf"))):
            raise ConfigError(
                f"{name} needs llama.cpp. Install provenance-guard with its [local-chat] extra."
            )
        self.name = name
        self._llama: Any = None
        self._revision = ""
        self._lock = threading.Lock()

    def answer(self, request: Request, seed: int) -> Answer:
        options: dict[str, Any] = {"temperature": request.temperature, "seed": seed}
        if request.schema is not None:
            options["response_format"] = {"type": "json_object", "schema": request.schema or None}
        messages = [
            {"role": "user" if message["role"] == "tool" else message["role"], "content": text_of(message)}
            for message in request.messages
        ]
        if request.tools:
            # Few chat templates know tools, and the others would drop them silently.
            offer = 'Call a function by writing {"name": ..., "arguments": ...}. The functions:'
            messages[0]["content"] += f"\n\n{offer}\n{json.dumps(request.tools)}"
        with self._lock:
            llama = self._loaded()
            try:
                reply = llama.create_chat_completion(
                    messages, max_tokens=request.max_tokens or MOST_TOKENS, **options
                )
            except ValueError as error:
                kind = ContextTooLongError if "context window" in str(error) else GuardError
                raise kind(f"{self.name} failed: {error}") from None
        choice, used = reply["choices"][0], reply["usage"]
        return Answer(
            text=choice["message"]["content"] or "",
            cut_off=choice["finish_reason"] == "length",
            revision=self._revision,
            usage=Usage(input_tokens=used["prompt_tokens"], output_tokens=used["completion_tokens"], cost=0),
        )

    def _loaded(self) -> Any:
        if self._llama is None:
            from gguf import GGUFReader
            from llama_cpp import Llama, LlamaRAMCache

            try:
                path, self._revision = _weights(self.name.removeprefix("local:"))
                fields = GGUFReader(path).fields
                context = fields[f"{fields['general.architecture'].contents()}.context_length"].contents()
                self._llama = Llama(
                    str(path),
                    n_ctx=min(context, _LONGEST_CONTEXT),
                    n_threads=os.cpu_count(),
                    flash_attn=True,
                    verbose=False,
                )
                # Prompts take turns, and each has a long fixed start.
                self._llama.set_cache(LlamaRAMCache(1 << 30))
            except ConfigError:
                raise
            except Exception as error:
                raise ConfigError(
                    f"Could not load {self.name}: {' '.join(str(error).split())[:200]}"
                ) from None
        return self._llama


def _weights(source: str) -> tuple[Path, str]:
    """The GGUF file, and what identifies it."""
    from huggingface_hub import hf_hub_download

    if not source.endswith(".gguf"):
        from .conversion import converted

        return converted(source)
    path = Path(source).expanduser()
    if not path.is_file():
        owner, repository, file = source.split("/", 2)
        path = Path(hf_hub_download(f"{owner}/{repository}", file))
    with path.open("rb") as weights:
        return path, f"sha256:{hashlib.file_digest(weights, 'sha256').hexdigest()[:16]}"
