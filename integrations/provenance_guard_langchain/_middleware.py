"""Connects a `create_agent` agent's conversation to a guarded store."""

import re
import warnings
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain.agents.middleware.types import ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import BaseTool, tool
from langgraph.types import Command

from provenance_guard import ConfigError, NoEvidenceWarning, format_memories

from ._authors import authored_by
from ._evidence import Evidence, Guarded, in_thread, read_state, spoken
from ._recall import Tags, has_tag
from ._replies import OnReply, Replies, final_reply, in_place_of, second_request

Message = TypeVar("Message", SystemMessage, ToolMessage)
ToolResult = ToolMessage | Command[Any]
Given = str | Callable[[Any], str] | None

_QUERY = 2000
"""Characters of the user's message that are searched for."""
_FOUND_BY_THE_TOOL = 10


class ProvenanceMiddleware(AgentMiddleware[Any, Any]):
    """Supplies the conversation as evidence, revises after each run, and tells the model what was held.

    The user is `user_id`, a string or a function of the runtime. Without it, the user is the `user_id` of
    the run's context or config. `tenant` is given the same way, or else comes from the namespaces.

    `recall` puts so many of the user's memories in the system prompt, and `search_tool` gives the agent a
    tool that finds them. Both look under `namespace`, for the tags in `provenance`. `replies` says what
    becomes of a reply's claims about the user, and `on_reply` is given each reply with its verdicts.
    """

    def __init__(
        self,
        store: Guarded,
        *,
        user_id: Given = None,
        tenant: Given = None,
        recall: int = 0,
        search_tool: bool = False,
        namespace: Sequence[str] = ("memories", "{user_id}"),
        provenance: Tags = None,
        replies: Literal["record", "rewrite", "off"] = "record",
        on_reply: OnReply | None = None,
    ) -> None:
        if not isinstance(store, Guarded):
            raise ConfigError(f"It takes a GuardedStore or GuardedVectorStore, not {type(store).__name__}.")
        if replies not in ("record", "rewrite", "off"):
            raise ConfigError(f"replies must be 'record', 'rewrite' or 'off', not {replies!r}.")
        if isinstance(recall, bool) or recall < 0:
            raise ConfigError(f"recall is a number of memories, not {recall!r}.")
        has_tag(provenance)  # says so now if a tag is unknown
        super().__init__()
        self._store, self._person = store, (user_id, tenant)
        self._warned, self._mode, self._replies = False, replies, Replies(store, on_reply)
        self._recalled, self._namespace, self._provenance = recall, namespace, provenance
        self.tools = [self._search_tool()] if search_tool else []

    @property
    def name(self) -> str:
        # An agent refuses two middlewares of one name, and may have two stores.
        return "ProvenanceMiddleware_" + "".join(c if c.isalnum() else "_" for c in self._store.name)

    def flush(self) -> None:
        """Waits until the replies so far have been checked."""
        self._replies.flush()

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
        if self._mode == "record" and (reply := final_reply(state["messages"])):
            self._replies.check_later(evidence, spoken(state["messages"][:-1]), reply)

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        await in_thread(self.after_agent, state, runtime)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        self._check_author(request.model)
        request = self._with_memories(request) if self._recalled else request
        draft = handler(request)
        again = self._second_request(request, draft) if self._mode == "rewrite" else None
        return in_place_of(draft, handler(again)) if again else draft

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        self._check_author(request.model)
        request = await in_thread(self._with_memories, request) if self._recalled else request
        draft = await handler(request)
        again = await in_thread(self._second_request, request, draft) if self._mode == "rewrite" else None
        return in_place_of(draft, await handler(again)) if again else draft

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        with self._calling(request) as evidence:
            return _annotated(request, handler(request), evidence)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        with self._calling(request) as evidence:
            result = await handler(request)
            if evidence._found:
                return await in_thread(_annotated, request, result, evidence)
            return _annotated(request, result, evidence)

    def _with_memories(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        asked = next((m.text for m in reversed(request.messages) if isinstance(m, HumanMessage)), "")
        if not (block := self._recall(asked, self._recalled, request.state, request.runtime)):
            return request
        return request.override(system_message=_with_text(request.system_message or SystemMessage(""), block))

    def _search_tool(self) -> BaseTool:
        @tool
        def recall_memories(query: str, runtime: ToolRuntime[Any, Any]) -> str:
            """Search what is remembered of the user. Each memory says whether they stated it, and when."""
            block = self._recall(query, _FOUND_BY_THE_TOOL, runtime.state, runtime)
            if evidence := self._store._current.get():
                evidence._found.clear()  # it shows their provenance itself
            return block or "Nothing is remembered."

        return recall_memories

    def _recall(self, query: str, limit: int, state: Any, runtime: Any) -> str:
        if not (person := self._evidence(state, runtime)._asking()):
            raise ConfigError("Recall needs the user. Put user_id in the run's context or config.")
        found = self._store._recall(query[-_QUERY:], person, self._namespace, self._provenance, limit)
        return format_memories(found)

    def _second_request(self, request: ModelRequest[Any], draft: Any) -> ModelRequest[Any] | None:
        """A structured response is left as it is."""
        reply = final_reply(draft.result)
        if reply is None or draft.structured_response is not None:
            return None
        evidence = self._evidence(request.state, request.runtime)
        evidence._record_early()
        return second_request(
            request, reply, self._replies.check(evidence, spoken(request.state["messages"]), reply)
        )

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


def _annotated(request: ToolCallRequest, result: ToolResult, evidence: Evidence) -> ToolResult:
    """A memory tool reports success though its write was held, and its search results show no provenance."""
    for_the_model = not (request.tool and request.tool.return_direct)
    notes = [block] if for_the_model and (block := _provenance_of(result, evidence)) else []
    # What only waits for the background is as good as saved.
    if evidence.held and not evidence._source._gate.in_background:
        lines = (f"- {record['memory']!r}: {record['reason']}" for record in evidence.held)
        notes += [
            "\n".join(["Correction: the following was NOT saved. Save only what the user has said.", *lines])
        ]
    if not (note := "\n\n".join(notes)):
        return result
    if not isinstance(result, Command):
        return _with_text(result, note)
    if not isinstance(result.update, Mapping) or not isinstance(result.update.get("messages"), list):
        return result
    messages = [_with_text(m, note) if isinstance(m, ToolMessage) else m for m in result.update["messages"]]
    return replace(result, update={**result.update, "messages": messages})


def _provenance_of(result: ToolResult, evidence: Evidence) -> str:
    """A tool may search widely and pass on little, so only the user's own that it shows are named."""
    if not (evidence._found and (person := evidence._asking())):
        return ""
    shown = _words(str(result.update) if isinstance(result, Command) else result.text)
    memories = (memory for found in evidence._found for memory in evidence._source._owned(found, person))
    return format_memories({m["memory"]: m for m in memories if _words(m["memory"]) <= shown}.values())


def _words(text: str) -> set[str]:
    """Without the escapes of JSON, in which most tools answer."""
    plain = re.sub(r"\\u([0-9a-f]{4})|\\[nrt]", lambda found: chr(int(found[1] or "20", 16)), text)
    return set(re.findall(r"[^\W_]+", plain.casefold()))


def _with_text(message: Message, text: str) -> Message:
    if isinstance(message.content, str):
        return message.model_copy(update={"content": f"{message.content}\n\n{text}".lstrip("\n")})
    return message.model_copy(update={"content": [*message.content, {"type": "text", "text": text}]})
