"""What the benchmarks ask of a model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from provenance_guard.llm import Answer

MOST_TOKENS = 512
"""Of a small model's reply, which may otherwise go round in circles."""


@dataclass(frozen=True)
class Request:
    purpose: str
    messages: Sequence[Mapping[str, Any]]
    schema: Mapping[str, Any] | None = None
    """The JSON schema of the reply. An empty one asks for any JSON object."""
    tools: Sequence[Mapping[str, Any]] | None = None
    temperature: float = 0.0
    max_tokens: int | None = None
    cue: Mapping[str, Any] = field(default_factory=dict)
    """The same request as values, for the simulator, which cannot read prompts."""


class Model(Protocol):
    name: str
    claims_a_call: int
    """How many claims it can be trusted to label in one reply."""

    def answer(self, request: Request, seed: int) -> Answer:
        """Raises `ContextTooLongError`, or another `GuardError` when the call fails."""
        ...


def chat(instructions: str, text: str) -> list[dict[str, str]]:
    return [{"role": "system", "content": instructions}, {"role": "user", "content": text}]


def text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    parts = [content] if isinstance(content, str) else [str(part.get("text", "")) for part in content]
    return "\n".join([*parts, *(json.dumps(call["function"]) for call in message.get("tool_calls") or ())])


def object_of(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """An object schema in the strict form that every provider accepts."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def list_of(item: Mapping[str, Any], most: int | None = None) -> dict[str, Any]:
    return {"type": "array", "items": item} | ({} if most is None else {"maxItems": most})
