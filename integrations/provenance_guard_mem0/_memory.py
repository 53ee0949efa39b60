"""`mem0.Memory`, guarded."""

from typing import Any, Self

from ._context import Context, When
from ._wrapper import Tags, Wrapper, tagged
from ._writes import UNSET


class GuardedMemory(Wrapper):
    """A drop-in for `mem0.Memory` that judges every memory before it is stored."""

    _wraps = "Memory"

    def add(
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
        options |= {"infer": infer, "memory_type": memory_type, "prompt": prompt}
        context = Context(evidence, trusted, observed_at, user_name, conversation_id)
        return self._writes.add(messages, context, options)

    def update(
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
        return self._writes.update(memory_id, context, options)

    def search(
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
            return self._views().search(query, filters=filters, **kwargs)
        return tagged(self._views().search, provenance, query, filters=filters, **kwargs)

    def get_all(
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
        return read(**kwargs) if provenance is None else tagged(read, provenance, **kwargs)

    def get(self, memory_id: str) -> Any:
        return self._views().get(memory_id)

    def history(self, memory_id: str) -> Any:
        return self._views.memory.history(memory_id)

    def delete(self, memory_id: str) -> Any:
        return self._writes.delete(memory_id)

    def delete_all(
        self, user_id: str | None = None, agent_id: str | None = None, run_id: str | None = None
    ) -> Any:
        return self._writes.delete_all({"user_id": user_id, "agent_id": agent_id, "run_id": run_id})

    def reset(self) -> None:
        self._writes.reset()

    def flush(self, timeout: float = 300.0) -> None:
        """Waits for background writes, and applies changes that other processes have queued."""
        self._writes.gate.flush(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
