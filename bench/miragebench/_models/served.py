"""A model behind litellm."""

from typing import Any

from provenance_guard.llm import Answer, ChatModel

from .request import Request


class ServedModel:
    claims_a_call = 20

    def __init__(self, name: str) -> None:
        self.name = name
        self._model = ChatModel(name, timeout=180)

    def answer(self, request: Request, seed: int) -> Answer:
        options: dict[str, Any] = {"temperature": request.temperature, "seed": seed}
        if request.schema:
            schema = {"name": request.purpose, "schema": _portable(request.schema), "strict": True}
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
