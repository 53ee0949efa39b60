"""Takes the memories that Mem0's extractor proposes, before Mem0 stores them."""

import json
import re
from datetime import date
from typing import Any

from mem0.memory.utils import extract_json, remove_code_blocks

_OBSERVATION_DATE = re.compile(r"(?s)(.*\n## Observation Date\n)[^\n]+")


class Capture:
    """Stands in for Mem0's LLM: asks the real one, keeps its answer, and gives Mem0 nothing to store."""

    def __init__(self, llm: Any, observed_on: date | None) -> None:
        self._llm, self._observed_on = llm, observed_on
        self.memories: list[dict[str, Any]] | None = None

    def generate_response(self, messages: list[dict[str, Any]], **options: Any) -> Any:
        if not options.get("response_format"):  # an image description
            return self._llm.generate_response(messages=messages, **options)
        if self._observed_on:
            # Mem0 resolves "yesterday" against today. The judge would then find the date wrong.
            prompt = _OBSERVATION_DATE.sub(rf"\g<1>{self._observed_on}", messages[-1]["content"], count=1)
            messages = [*messages[:-1], {**messages[-1], "content": prompt}]
        self.memories = parse_memories(self._llm.generate_response(messages=messages, **options))
        return '{"memory": []}'


def parse_memories(reply: Any) -> list[dict[str, Any]]:
    """As lenient as Mem0 about wrapping. Where Mem0 would see "nothing to remember" in garbage, it raises."""
    text = remove_code_blocks(reply)
    try:
        parsed = json.loads(
            text if text.startswith("{") and text.endswith("}") else extract_json(text), strict=False
        )
    except ValueError:
        raise ValueError(
            "the extractor's reply is not JSON; it may be empty or cut off by max_tokens"
        ) from None
    memories = [] if parsed == {} else parsed.get("memory") if isinstance(parsed, dict) else None
    if not isinstance(memories, list) or not all(
        isinstance(memory, dict) and isinstance(memory.get("text"), str) for memory in memories
    ):
        raise ValueError('the extractor\'s reply is not of the form {"memory": [{"text": ...}]}')
    return [memory for memory in memories if memory["text"].strip()]


def replay(text: str, attributed_to: Any) -> str:
    """An extractor's reply that proposes just this memory. Mem0 would cut an unescaped <think> out of it."""
    return json.dumps({"memory": [{"text": text, "attributed_to": attributed_to}]}).replace("<", "\\u003c")
