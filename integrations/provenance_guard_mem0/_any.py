"""Wraps whichever of Mem0's classes a command is handed."""

from typing import Any

import mem0

from provenance_guard import Guard

from ._async_memory import AsyncGuardedMemory
from ._memory import GuardedMemory


def wrap(memory: Any, guard: Guard) -> GuardedMemory | AsyncGuardedMemory:
    return (AsyncGuardedMemory if isinstance(memory, mem0.AsyncMemory) else GuardedMemory)(memory, guard)
