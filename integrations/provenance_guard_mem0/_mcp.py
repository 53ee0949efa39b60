"""An MCP server over guarded Mem0.

A tool's arguments are written by the model, so they name no user and are never evidence. The host, which the
model cannot speak for, may put the conversation in a call's `_meta`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations
from pydantic import Field

from provenance_guard import ConfigError, Explanation, Guard, GuardError, InputError, format_memories
from provenance_guard.stores import Scope, data_folder, read_transcript

from ._local import local_mem0
from ._memory import GuardedMemory

MESSAGES, CONVERSATION = "provenance-guard/messages", "provenance-guard/conversation_id"

Text = Annotated[str, Field(min_length=1, max_length=10_000)]
Id = Annotated[str, Field(max_length=200, description="A memory's id, from remember or recall.")]


def local_memory(guard: Guard) -> GuardedMemory:
    return GuardedMemory(local_mem0(data_folder() / "mcp"), guard, name="mcp")


def make_server(memory: GuardedMemory, user: str) -> MCPServer:
    """`user` is whose memory it is, unless a request's token says."""
    if not isinstance(memory, GuardedMemory):
        raise ConfigError(f"The MCP server needs a GuardedMemory, not {type(memory).__name__}.")
    server = MCPServer(
        "provenance-guard",
        instructions="The user's long-term memory. Save only what they have said, and quote their words.",
        version=metadata.version("provenance-guard"),
        log_level="ERROR",
    )
    tools = _Tools(memory, user)
    reads = ToolAnnotations(read_only_hint=True)
    server.tool(annotations=ToolAnnotations(destructive_hint=False, idempotent_hint=True))(tools.remember)
    server.tool(annotations=reads)(tools.recall)
    server.tool(annotations=reads)(tools.explain)
    server.tool(annotations=ToolAnnotations(destructive_hint=True))(tools.forget)
    return server


def over_http(server: MCPServer) -> Any:
    """The command checks hosts, origins and tokens before a request gets here."""
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    return server.streamable_http_app(stateless_http=True, json_response=True, transport_security=unchecked)


class _Tools:
    def __init__(self, memory: GuardedMemory, user: str) -> None:
        self._memory, self._writes, self._user = memory, memory._writes, user

    def remember(
        self,
        memory: Annotated[Text, Field(description='One fact, such as "User has a cat named Miso".')],
        context: Context,
        quote: Annotated[str, Field(max_length=10_000, description="The user's own words for it.")] = "",
    ) -> dict[str, Any]:
        """Save a fact about the user. It is checked first, and may be held back: see `saved`."""
        with self._calling(context) as person:
            record = self._writes.report(person, memory, quote).records[0]
            stored = self._memory.get(str(record.store_id)) if record.status == "active" else None
        tag = {"tag": stored["metadata"]["provenance_tag"]} if stored else {}
        return {
            "id": record.id,
            "saved": bool(stored),
            **tag,
            "status": record.status,
            "reason": record.reason,
        }

    def recall(
        self,
        query: Text,
        context: Context,
        provenance: Annotated[
            list[Literal["stated", "inferred", "reported", "trusted"]] | None,
            Field(description="Only these tags."),
        ] = None,
        limit: Annotated[int, Field(ge=1, le=100)] = 10,
    ) -> dict[str, Any]:
        """Search what is remembered of the user. Only what is tagged stated is surely their own word."""
        with self._calling(context) as person:
            found = self._memory.search(
                query, filters=person.ids, top_k=limit, threshold=0, provenance=provenance or None
            )
        ids = [{"id": hit["id"], "memory": hit["memory"]} for hit in found["results"]]
        return {"prompt": format_memories(found), "memories": ids}

    def explain(self, id: Id, context: Context) -> dict[str, Any]:
        """Show where a memory came from: its verdict, the quotes behind it, and its history."""
        with self._calling(context) as person:
            return self._own(id, person).model_dump(mode="json", include={"record", "events"})

    def forget(self, id: Id, context: Context) -> dict[str, Any]:
        """Delete a memory, when the user asks for that or it no longer holds."""
        with self._calling(context) as person:
            record = self._own(id, person).record
            if record.status == "active" and record.store_id:
                self._memory.delete(record.store_id)
            elif record.status in ("quarantined", "pending"):
                self._memory.guard.reject(record.id, by="mcp")
            return {"id": record.id, "status": self._own(record.id, person).record.status}

    @contextmanager
    def _calling(self, context: Context) -> Iterator[Scope]:
        """Gives the user, once the host's conversation is recorded and has retired what it ends."""
        request, meta = context.request_context.request, dict[str, Any](context.request_context.meta or {})
        person = Scope(request.state.caller if request else self._user)
        try:
            if (messages := meta.get(MESSAGES)) is not None:
                self._writes.gate.submit(
                    person, (), read_transcript(messages), conversation_id=meta.get(CONVERSATION)
                )
            self._memory.flush()  # an erasure or a rejection from the command line waits for this
            yield person
        except GuardError as error:
            raise ToolError(str(error)) from None

    def _own(self, id: str, person: Scope) -> Explanation:
        try:
            found = self._memory.guard.explain(id)
        except InputError:
            found = None
        if found is None or (found.record.store, found.record.scope.owner) != (
            self._memory.name,
            person.owner,
        ):
            raise InputError("The user has no judged memory with that id.")
        return found
