"""A model behind litellm."""

import os
from typing import Any

from provenance_guard.llm import Answer, ChatModel

from .request import MOST_TOKENS, Request

SELF_HOSTED = "self-hosted/"


class ServedModel:
    """Any litellm model, or `self-hosted/NAME`: a small one on your own server, at SELF_HOSTED_URL."""

    def __init__(self, name: str) -> None:
        self.name, self._small = name, name.startswith(SELF_HOSTED)
        self.claims_a_call = 1 if self._small else 20
        if self._small:
            url = os.environ.get("SELF_HOSTED_URL", "http://127.0.0.1:8080/v1")
            served = f"openai/{name.removeprefix(SELF_HOSTED)}"
            # On a CPU, a long prompt takes many minutes.
            self._model = ChatModel(
                served, timeout=3600, api_base=url, api_key="none", max_tokens=MOST_TOKENS
            )
        else:
            self._model = ChatModel(name, timeout=180)

    def answer(self, request: Request, seed: int) -> Answer:
        options: dict[str, Any] = {"temperature": request.temperature, "seed": seed}
        if request.schema:
            shape = request.schema if self._small else _portable(request.schema)
            schema = {"name": request.purpose, "schema": shape, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.schema is not None:
            options["response_format"] = {"type": "json_object"}
        if request.tools:
            options["tools"] = request.tools
        if request.max_tokens:
            options["max_tokens"] = request.max_tokens
        return self._model.chat(request.messages, **options)


def _portable(schema: Any) -> Any:
    """Without the bounds that keep a small local model on track, which some providers refuse."""
    if not isinstance(schema, dict):
        return schema
    return {key: _portable(part) for key, part in schema.items() if key not in ("pattern", "maxItems")}
