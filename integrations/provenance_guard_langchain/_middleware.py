"""Connects a `create_agent` agent's conversation to a guarded store."""

import warnings
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain.agents.middleware.types import ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from provenance_guard import ConfigError, NoEvidenceWarning

from ._authors import authored_by
from ._evidence import Evidence, Guarded, in_thread, read_state

ToolResult = ToolMessage | Command[Any]
Given = str | Callable[[Any], str] | None


class ProvenanceMiddleware(AgentMiddleware[Any, Any]):
    """Supplies the conversation as evidence, revises after each run, and tells the model what was held.

    The user is `user_id`, a string or a function of the runtime. Without it, the user is the `user_id` of
    the run's context or config. `tenant` is given the same way, or else comes from the namespaces.
    """

    def __init__(self, store: Guarded, *, user_id: Given = None, tenant: Given = None) -> None:
        if not isinstance(store, Guarded):
            raise ConfigError(f"It takes a GuardedStore or GuardedVectorStore, not {type(store).__name__}.")
        super().__init__()
        self._store, self._person = store, (user_id, tenant)
        self._warned = False

    @property
    def name(self) -> str:
        # An agent refuses two middlewares of one name, and may have two stores.
        return "ProvenanceMiddleware_" + "".join(c if c.isalnum() else "_" for c in self._store.name)

    def before_agent(self, state: Any, runtime: Any) -> None:
        """Records the user's turn now, so that it is evidence even if the run fails or is interrupted."""
        self._evidence(state, runtime)._record_early()

    async def abefore_agent(self, state: Any, runtime: Any) -> None:
        await in_thread(self.before_agent, state, runtime)

    def after_agent(self, state: Any, runtime: Any) -> None:
        """Revises last, so that the replacement for a retired memory is stored first."""
        with self._evidence(state, runtime) as evidence:
            if not evidence._user and not self._warned:
                self._warned = True
                warnings.warn(
                    "The user is unknown, so turns that write no memory retire none. Put user_id in the "
                    "run's context or config, or pass it to ProvenanceMiddleware.",
                    NoEvidenceWarning,
                    stacklevel=2,
                )

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        await in_thread(self.after_agent, state, runtime)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        self._check_author(request.model)
        return handler(request)

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        self._check_author(request.model)
        return await handler(request)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        with self._calling(request) as evidence:
            return _corrected(handler(request), evidence)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        with self._calling(request) as evidence:
            return _corrected(await handler(request), evidence)

    @contextmanager
    def _calling(self, request: ToolCallRequest) -> Iterator[Evidence]:
        evidence = self._evidence(request.state, request.runtime)
        names = (
            getattr(m, "response_metadata", {}).get("model_name") for m in reversed(request.state["messages"])
        )
        token = self._store._current.set(evidence)
        try:
            with authored_by(next(filter(None, names), None)):
                yield evidence
        finally:
            self._store._current.reset(token)

    def _evidence(self, state: Any, runtime: Any) -> Evidence:
        user, tenant = (given(runtime) if callable(given) else given for given in self._person)
        return self._store._evidence(read_state(state["messages"]), user, tenant)

    def _check_author(self, model: object) -> None:
        name = getattr(model, "model_name", None) or getattr(model, "model", None)
        if isinstance(name, str):
            self._store._gate.check_author(name)


def _corrected(result: ToolResult, evidence: Evidence) -> ToolResult:
    """A memory tool cannot tell that its write was held, and reports success."""
    # What only waits for the background is as good as saved.
    held = [] if evidence._source._gate.in_background else evidence.held
    if not held:
        return result
    if isinstance(result, Command):
        if not isinstance(result.update, Mapping) or not isinstance(result.update.get("messages"), list):
            return result
        messages = [
            _corrected(m, evidence) if isinstance(m, ToolMessage) else m for m in result.update["messages"]
        ]
        return replace(result, update={**result.update, "messages": messages})
    note = "\n".join(
        [
            "Correction: the following was NOT saved. Save only what the user has said.",
            *(f"- {record['memory']!r}: {record['reason']}" for record in held),
        ]
    )
    if isinstance(result.content, str):
        return result.model_copy(update={"content": f"{result.content}\n\n{note}"})
    return result.model_copy(update={"content": [*result.content, {"type": "text", "text": note}]})
