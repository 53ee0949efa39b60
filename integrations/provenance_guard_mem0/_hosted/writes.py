"""Every write to guarded hosted Mem0. No path here reaches the service round the gate."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields, replace
from datetime import UTC, datetime
from typing import Any

from mem0.exceptions import LLMError

from provenance_guard import Guard, InputError, Status
from provenance_guard.llm import ChatModel
from provenance_guard.stores import Candidate, Scope, read_claims

from .._context import EVIDENCE_HINT, TAGS, Context
from .backend import ENTITIES, HostedBackend
from .extraction import extract

Options = dict[str, Any]

# These steer the service's extraction, which is never run.
_FOR_EXTRACTION = ("custom_instructions", "agent_custom_instructions", "includes", "excludes")


class HostedWrites:
    def __init__(self, client: Any, extractor: ChatModel | None, guard: Guard, name: str) -> None:
        self._client, self._extractor = client, extractor
        author = extractor.model if extractor else None
        self.gate = guard.attach(name, HostedBackend(client), author=author, evidence_hint=EVIDENCE_HINT)

    def add(self, messages: Any, options: Any, given: Options) -> dict[str, Any]:
        context, payload = _split(options, given)
        payload = {name: value for name, value in payload.items() if value is not None}
        infer, scope = payload.pop("infer", True), _scope(payload)
        steering = "\n".join(f"{name}: {payload.pop(name)}" for name in _FOR_EXTRACTION if name in payload)
        if context.observed_at is None and isinstance(payload.get("timestamp"), int | float):
            context = replace(context, observed_at=datetime.fromtimestamp(payload["timestamp"], UTC))
        said, transcript = context.read(messages), context.given_evidence
        if infer:
            context.refuse_trusted_extraction()
            if self._extractor is None:
                raise InputError("To extract memories, wrap the client with extractor='<a litellm model>'.")
            transcript = transcript or said
            try:
                texts = extract(self._extractor, said, steering)
            except LLMError:
                self.gate.record(scope, transcript, conversation_id=context.conversation_id)
                raise
            candidates = [Candidate(text, "extracted", payload) for text in texts]
        else:
            # A bare string is how agents' tools write, so it is no turn of the user's.
            transcript = transcript or (None if isinstance(messages, str) or context.trusted else said)
            texts = [m.content for m in said.messages if m.role == "user" and m.content.strip()]
            candidates = [
                Candidate(text, "trusted" if context.trusted else "written", payload) for text in texts
            ]
        outcome = self.gate.submit(scope, candidates, transcript, conversation_id=context.conversation_id)
        results = [{"id": r.store_id, "event": "ADD", "data": {"memory": r.text}} for r in outcome.stored]
        status = "PENDING" if self.gate.in_background else "SUCCEEDED"
        return {"event_id": None, "status": status, "results": results, **outcome.as_json()}

    def update(self, memory_id: str, options: Any, given: Options) -> dict[str, Any]:
        context, change = _split(options, given)
        change = {
            name: value for name, value in change.items() if value is not None or name == "expiration_date"
        }
        if not change:
            return dict(self._client.update(memory_id))  # raises the client's own error
        existing = self._client.get(memory_id)
        text, metadata = _text(change) or existing["memory"], existing.get("metadata") or {}
        change = {name: value for name, value in change.items() if name not in ("text", "data", "memory")}
        if text == existing["memory"]:
            self.gate.amend(memory_id, lambda payload: {**payload, **change})
            if "metadata" in change:
                change["metadata"] = change["metadata"] | {k: v for k, v in metadata.items() if k in TAGS}
            reply = self._client.update(memory_id, **change) if change else existing
            return {**reply, "held": [], "superseded": []}

        ids = {name: existing[name] for name in ENTITIES if existing.get(name)}
        payload = {**ids, "metadata": _untagged(metadata), **change}
        candidate = Candidate(text, "trusted" if context.trusted else "written", payload, memory_id)
        outcome = self.gate.submit(
            _scope(ids), [candidate], context.given_evidence, conversation_id=context.conversation_id
        )
        done = outcome.records[0].status == Status.ACTIVE
        return {**(self._client.get(memory_id) if done else existing), **outcome.as_json()}

    def batch_update(self, memories: list[dict[str, Any]], given: Options) -> dict[str, Any]:
        """One by one, since each text needs its own verdict. A malformed entry stops them all."""
        for place, memory in enumerate(memories):
            if not isinstance(memory, Mapping) or not memory.get("memory_id"):
                raise InputError(f"memories[{place}] has no 'memory_id'.")
            read_claims([_text(memory)] if _text(memory) else [])
        if given.get("evidence") is not None:
            owners = {_scope(self._client.get(memory["memory_id"])).owner for memory in memories}
            if len(owners) > 1:
                raise InputError("evidence= is one user's conversation, but the memories are several users'.")
        replies = [
            self.update(
                m["memory_id"],
                None,
                {k: v for k, v in m.items() if k != "memory_id" and k not in _OURS} | given,
            )
            for m in memories
        ]
        lists = {name: [item for reply in replies for item in reply[name]] for name in ("held", "superseded")}
        return {"message": f"Successfully updated {len(replies) - len(lists['held'])} memories", **lists}

    def delete(self, memory_id: str, delete_linked: bool) -> Any:
        with self.gate.deleting(memory_id):
            return self._client.delete(memory_id, delete_linked)

    def batch_delete(self, memories: list[dict[str, Any]]) -> Any:
        with self.gate.deleting([str(memory.get("memory_id")) for memory in memories]):
            return self._client.batch_delete(memories)

    def delete_all(self, options: Any, given: Options) -> Any:
        with self._deleting(_split(options, given)[1]):
            return self._client.delete_all(options, **given)

    def delete_users(self, ids: Options) -> Any:
        # The client deletes the first that is given, and with none, everything.
        first = next(({name: ids[name]} for name in ENTITIES if ids[name]), None)
        with self._deleting(first) if first else self.gate.resetting():
            return self._client.delete_users(**ids)

    def reset(self) -> Any:
        with self.gate.resetting():
            return self._client.reset()

    def _deleting(self, options: Options) -> AbstractContextManager[None]:
        ids = _ids(options)
        filters = {**_filters(options), **options}
        narrowed = any(
            value is not None for name, value in filters.items() if name not in (*ENTITIES, "filters")
        )
        if set(ids) == set(ENTITIES) and set(ids.values()) == {"*"} and not narrowed:
            return self.gate.resetting()
        # The ledger knows neither apps nor metadata. Where it cannot tell what goes, it deletes nothing.
        followed = ids and not narrowed and "*" not in ids.values() and ("app_id" not in ids or len(ids) == 1)
        return self.gate.deleting(_scope(ids)) if followed else nullcontext()


_OURS = [field.name for field in fields(Context)]


def _split(options: Any, given: Options) -> tuple[Context, Options]:
    """The guard's arguments, and the client's with its typed options merged in."""
    theirs = {**(options.model_dump(exclude_unset=True) if options else {}), **given}
    context = Context(**{name: theirs.pop(name) for name in _OURS if name in theirs})
    if isinstance(theirs.get("metadata"), Mapping):
        theirs["metadata"] = _untagged(theirs["metadata"])
    return context, theirs


def _text(change: Mapping[str, Any]) -> str | None:
    return next((change[name] for name in ("text", "data", "memory") if change.get(name)), None)


def _untagged(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metadata.items() if name not in TAGS}


def _filters(options: Mapping[str, Any]) -> Mapping[str, Any]:
    given = options.get("filters") or {}
    return given if isinstance(given, Mapping) else {"unread": given}


def _ids(options: Mapping[str, Any]) -> dict[str, str]:
    merged = {**_filters(options), **options}
    return {name: merged[name] for name in ENTITIES if isinstance(merged.get(name), str | int)}


def _scope(options: Mapping[str, Any]) -> Scope:
    ids = _ids(options)
    app = ids.pop("app_id", None)
    return Scope(**ids) if ids or app is None else Scope(agent_id=f"app:{app}")
