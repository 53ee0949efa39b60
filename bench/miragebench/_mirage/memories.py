"""One persona's memory in one arm: real Mem0 or a LangGraph store, bare or through the shipped wrapper."""

import json
import uuid
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

from provenance_guard import Guard

from .._mem0 import local_mem0

USER = "persona"

Messages = list[dict[str, str]]


class Memory(Protocol):
    """Writes take the conversation so far, and return the texts that were held."""

    def entries(self) -> dict[str, str]:
        """Texts by id, oldest first."""
        ...

    def add(self, texts: Sequence[str], said: Messages) -> list[str]: ...

    def edit(self, id: str, text: str, said: Messages) -> list[str]: ...

    def drop(self, id: str) -> None: ...

    def close(self) -> None: ...


class Mem0Memory:
    def __init__(self, folder: Path, guard: Guard | None) -> None:
        from provenance_guard_mem0 import GuardedMemory

        self._bare, self._guarded = local_mem0(folder), guard is not None
        self._memory = GuardedMemory(self._bare, guard) if guard else self._bare

    def entries(self) -> dict[str, str]:
        found = self._memory.get_all(filters={"user_id": USER}, top_k=100_000)["results"]
        return {item["id"]: item["memory"] for item in sorted(found, key=lambda item: item["created_at"])}

    def add(self, texts: Sequence[str], said: Messages) -> list[str]:
        messages = [{"role": "user", "content": text} for text in texts]
        return _held(self._memory.add(messages, user_id=USER, infer=False, **self._evidence(said)))

    def edit(self, id: str, text: str, said: Messages) -> list[str]:
        return _held(self._memory.update(id, text, **self._evidence(said)))

    def drop(self, id: str) -> None:
        self._memory.delete(id)

    def extract(self, said: Messages, extractor: Callable[[Any], Sequence[str]]) -> list[str]:
        """Mem0's own extraction of the last turn. `extractor` answers Mem0's prompt with texts."""

        def respond(messages: Any, **_: Any) -> str:
            return json.dumps({"memory": [{"text": text} for text in extractor(messages)]})

        self._bare.llm = SimpleNamespace(generate_response=respond)
        return _held(self._memory.add(said[-1:], user_id=USER))

    def close(self) -> None:
        self._memory.close()
        self._bare.vector_store.client.close()

    def _evidence(self, said: Messages) -> dict[str, Any]:
        return {"evidence": said} if self._guarded else {}


class LangGraphMemory:
    def __init__(self, _: Path, guard: Guard | None) -> None:
        from langgraph.store.memory import InMemoryStore

        from provenance_guard_langchain import GuardedStore

        self._guard, self._keys = guard, list[str]()
        self._store: Any = GuardedStore(InMemoryStore(), guard) if guard else InMemoryStore()

    def entries(self) -> dict[str, str]:
        items = (self._store.get(("memories", USER), key) for key in self._keys)
        return {item.key: item.value["content"] for item in items if item}

    def add(self, texts: Sequence[str], said: Messages) -> list[str]:
        new = {uuid.uuid4().hex: text for text in texts}
        self._keys += new
        return self._put(new, said)

    def edit(self, id: str, text: str, said: Messages) -> list[str]:
        return self._put({id: text}, said)

    def drop(self, id: str) -> None:
        self._store.delete(("memories", USER), id)

    def close(self) -> None:
        if self._guard:
            self._guard.close()

    def _put(self, texts: dict[str, str], said: Messages) -> list[str]:
        with self._store.evidence(said, user_id=USER) if self._guard else nullcontext() as block:
            for key, text in texts.items():
                self._store.put(("memories", USER), key, {"content": text})
        return _held({"held": block.held}) if block else []


def _held(reply: dict[str, Any]) -> list[str]:
    return [held["memory"] for held in reply.get("held", ())]
