"""provenance-guard for Mem0."""

from provenance_guard import format_memories

from ._async_memory import AsyncGuardedMemory
from ._embeddings import LocalEmbeddings
from ._hosted.clients import AsyncGuardedMemoryClient, GuardedMemoryClient
from ._local import local_mem0
from ._memory import GuardedMemory

__all__ = [
    "AsyncGuardedMemory",
    "AsyncGuardedMemoryClient",
    "GuardedMemory",
    "GuardedMemoryClient",
    "LocalEmbeddings",
    "format_memories",
    "local_mem0",
]
