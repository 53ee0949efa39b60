"""`mem0.MemoryClient` and `mem0.AsyncMemoryClient`, guarded."""

import asyncio
from collections.abc import Collection
from typing import Any, Self

import mem0

from provenance_guard import ConfigError, Guard
from provenance_guard.llm import ChatModel

from .._views import require_supported_mem0
from .._wrapper import Tags, tagged
from .writes import HostedWrites


class _Wrapper:
    def _wrap(
        self,
        client: Any,
        writer: Any,
        guard: Guard | None,
        extractor: str | ChatModel | None,
        name: str | None,
    ) -> None:
        require_supported_mem0()
        self.guard = guard or Guard()
        self._client, self._sync_client = client, writer
        model = ChatModel(extractor) if isinstance(extractor, str) else extractor
        self._writes = HostedWrites(writer, model, self.guard, name)
        self.name = self._writes.gate.name

    def _tagged(
        self, query: str, options: Any, provenance: str | Collection[str], kwargs: dict[str, Any]
    ) -> Any:
        given = {"top_k": 10, **(options.model_dump(exclude_none=True) if options else {}), **kwargs}
        return tagged(self._sync_client.search, provenance, query, ask_store=False, **given)

    def __getattr__(self, name: str) -> Any:
        """Reads, exports, webhooks and project settings are the client's own."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._client, name)


class GuardedMemoryClient(_Wrapper):
    """A drop-in for `mem0.MemoryClient`. `extractor`, a litellm model, proposes the memories.

    `add`, `update` and `batch_update` also take the arguments that `GuardedMemory` adds.
    """

    def __init__(
        self,
        client: Any,
        guard: Guard | None = None,
        *,
        extractor: str | ChatModel | None = None,
        name: str | None = None,
    ) -> None:
        _require(client, "MemoryClient")
        self._wrap(client, client, guard, extractor, name)

    def add(self, messages: Any, options: Any = None, **kwargs: Any) -> dict[str, Any]:
        return self._writes.add(messages, options, kwargs)

    def search(self, query: str, options: Any = None, *, provenance: Tags = None, **kwargs: Any) -> Any:
        """`provenance` limits the results to one or more tags."""
        if provenance is None:
            return self._client.search(query, options, **kwargs)
        return self._tagged(query, options, provenance, kwargs)

    def update(self, memory_id: str, options: Any = None, **kwargs: Any) -> dict[str, Any]:
        return self._writes.update(memory_id, options, kwargs)

    def batch_update(self, memories: list[dict[str, Any]], **kwargs: Any) -> dict[str, Any]:
        return self._writes.batch_update(memories, kwargs)

    def delete(self, memory_id: str, delete_linked: bool = False) -> Any:
        return self._writes.delete(memory_id, delete_linked)

    def batch_delete(self, memories: list[dict[str, Any]]) -> Any:
        return self._writes.batch_delete(memories)

    def delete_all(self, options: Any = None, **kwargs: Any) -> Any:
        return self._writes.delete_all(options, kwargs)

    def delete_users(
        self,
        user_id: str | None = None,
        agent_id: str | None = None,
        app_id: str | None = None,
        run_id: str | None = None,
    ) -> Any:
        ids = {"user_id": user_id, "agent_id": agent_id, "app_id": app_id, "run_id": run_id}
        return self._writes.delete_users(ids)

    def reset(self) -> Any:
        return self._writes.reset()

    def flush(self, timeout: float = 300.0) -> None:
        """Waits for background writes, and applies changes that other processes have queued."""
        self._writes.gate.flush(timeout)


class AsyncGuardedMemoryClient(_Wrapper):
    """A drop-in for `mem0.AsyncMemoryClient`.

    Writes run in a thread, and `Guard.release` may come from anywhere, so they go through a sync client
    with the same key and host. Pass your own as `sync_client` if it needs a proxy or certificates.
    """

    def __init__(
        self,
        client: Any,
        guard: Guard | None = None,
        *,
        extractor: str | ChatModel | None = None,
        name: str | None = None,
        sync_client: Any = None,
    ) -> None:
        _require(client, "AsyncMemoryClient")
        self._wrap(
            client, sync_client or mem0.MemoryClient(client.api_key, client.host), guard, extractor, name
        )

    async def add(self, messages: Any, options: Any = None, **kwargs: Any) -> dict[str, Any]:
        return await asyncio.to_thread(self._writes.add, messages, options, kwargs)

    async def search(self, query: str, options: Any = None, *, provenance: Tags = None, **kwargs: Any) -> Any:
        if provenance is None:
            return await self._client.search(query, options, **kwargs)
        return await asyncio.to_thread(self._tagged, query, options, provenance, kwargs)

    async def update(self, memory_id: str, options: Any = None, **kwargs: Any) -> dict[str, Any]:
        return await asyncio.to_thread(self._writes.update, memory_id, options, kwargs)

    async def batch_update(self, memories: list[dict[str, Any]], **kwargs: Any) -> dict[str, Any]:
        return await asyncio.to_thread(self._writes.batch_update, memories, kwargs)

    async def delete(self, memory_id: str, delete_linked: bool = False) -> Any:
        return await asyncio.to_thread(self._writes.delete, memory_id, delete_linked)

    async def batch_delete(self, memories: list[dict[str, Any]]) -> Any:
        return await asyncio.to_thread(self._writes.batch_delete, memories)

    async def delete_all(self, options: Any = None, **kwargs: Any) -> Any:
        return await asyncio.to_thread(self._writes.delete_all, options, kwargs)

    async def delete_users(
        self,
        user_id: str | None = None,
        agent_id: str | None = None,
        app_id: str | None = None,
        run_id: str | None = None,
    ) -> Any:
        ids = {"user_id": user_id, "agent_id": agent_id, "app_id": app_id, "run_id": run_id}
        return await asyncio.to_thread(self._writes.delete_users, ids)

    async def reset(self) -> Any:
        return await asyncio.to_thread(self._writes.reset)

    async def flush(self, timeout: float = 300.0) -> None:
        """Waits for background writes, and applies changes that other processes have queued."""
        await asyncio.to_thread(self._writes.gate.flush, timeout)

    async def __aenter__(self) -> Self:
        await self._client.__aenter__()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._client.__aexit__(*error)


def _require(client: Any, kind: str) -> None:
    if not isinstance(client, getattr(mem0, kind)):
        raise ConfigError(f"Expected a mem0.{kind}, not {type(client).__name__}.")
