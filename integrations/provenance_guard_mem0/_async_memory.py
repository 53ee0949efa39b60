"""`mem0.AsyncMemory`, guarded."""

import asyncio
from typing import Any, Self

from ._context import Context, When
from ._wrapper import Tags, Wrapper, tagged
from ._writes import UNSET


class AsyncGuardedMemory(Wrapper):
    """A drop-in for `mem0.AsyncMemory`. Writes take the same steps as `GuardedMemory`'s, in a thread."""

    _wraps = "AsyncMemory"

    async def add(
        self,
        messages: Any,
        *,
        user_id: str | None = None,
        agent_id: str | None = None,
        run_id: str | None = None,
        metadata: dict[str, Any] | None = None,
        timestamp: Any = None,
        expiration_date: Any = None,
        infer: bool = True,
        memory_type: str | None = None,
        prompt: str | None = None,
        llm: Any = None,
        evidence: Any = None,
        trusted: bool = False,
        observed_at: When = None,
        user_name: str | None = None,
        conversation_id: str | None = None,
    ) -> dict[str, Any]:
        """Mem0's reply, plus `held` and `superseded`.

        With `evidence`, that is the conversation, and `messages` is only the text to remember.
        """
        options: dict[str, Any] = {"user_id": user_id, "agent_id": agent_id, "run_id": run_id}
        options |= {"metadata": metadata, "timestamp": timestamp, "expiration_date": expiration_date}
        options |= {"infer": infer, "memory_type": memory_type, "prompt": prompt, "llm": llm}
        context = Context(evidence, trusted, observed_at, user_name, conversation_id)
        return await asyncio.to_thread(self._writes.add, messages, context, options)

    async def update(
        self,
        memory_id: str,
        text: str | None = None,
        metadata: dict[str, Any] | None = None,
        expiration_date: Any = UNSET,
        data: str | None = None,
        *,
        evidence: Any = None,
        trusted: bool = False,
        observed_at: When = None,
        user_name: str | None = None,
        conversation_id: str | None = None,
    ) -> dict[str, Any]:
        """A new text is judged against `evidence` and the recorded turns. If held, the old one stays."""
        options = {"text": text, "metadata": metadata, "expiration_date": expiration_date, "data": data}
        context = Context(evidence, trusted, observed_at, user_name, conversation_id)
        return await asyncio.to_thread(self._writes.update, memory_id, context, options)

    async def search(
        self,
        query: str,
        *,
        top_k: int = 20,
        filters: dict[str, Any] | None = None,
        threshold: float = 0.1,
        rerank: bool = False,
        explain: bool = False,
        reference_date: Any = None,
        show_expired: bool = False,
        provenance: Tags = None,
        **kwargs: Any,
    ) -> Any:
        """`provenance` limits the results to one or more tags."""
        kwargs |= {"top_k": top_k, "threshold": threshold, "rerank": rerank, "explain": explain}
        kwargs |= {"reference_date": reference_date, "show_expired": show_expired}
        if provenance is None:
            return await self._views().search(query, filters=filters, **kwargs)
        return await asyncio.to_thread(
            tagged, self._views().search, provenance, query, filters=filters, **kwargs
        )

    async def get_all(
        self,
        *,
        filters: dict[str, Any] | None = None,
        top_k: int = 20,
        show_expired: bool = False,
        provenance: Tags = None,
        **kwargs: Any,
    ) -> Any:
        kwargs |= {"filters": filters, "top_k": top_k, "show_expired": show_expired}
        read = self._views().get_all
        return await (
            read(**kwargs) if provenance is None else asyncio.to_thread(tagged, read, provenance, **kwargs)
        )

    async def get(self, memory_id: str) -> Any:
        return await self._views().get(memory_id)

    async def history(self, memory_id: str) -> Any:
        return await self._views.memory.history(memory_id)

    async def delete(self, memory_id: str) -> Any:
        return await asyncio.to_thread(self._writes.delete, memory_id)

    async def delete_all(
        self, user_id: str | None = None, agent_id: str | None = None, run_id: str | None = None
    ) -> Any:
        return await asyncio.to_thread(
            self._writes.delete_all, {"user_id": user_id, "agent_id": agent_id, "run_id": run_id}
        )

    async def reset(self) -> None:
        await asyncio.to_thread(self._writes.reset)

    async def flush(self, timeout: float = 300.0) -> None:
        """Waits for background writes, and applies changes that other processes have queued."""
        await asyncio.to_thread(self._writes.gate.flush, timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
