"""Every write to guarded hosted Mem0. No path here reaches the service round the gate."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import fields, replace
from datetime import UTC, datetime
from typing import Any

from mem0.exceptions import LLMError

from provenance_guard import Guard, InputError, Status
from provenance_guard.llm import ChatModel
from provenance_guard.stores import Candidate, read_claims

from .._context import EVIDENCE_HINT, TAGS, Context, require_shallow
from .backend import ENTITIES, HostedBackend, ids_of, scope_of
from .extraction import extract

Options = dict[str, Any]

# These steer the service's extraction, which is never run.
_FOR_EXTRACTION = ("custom_instructions", "agent_custom_instructions", "includes", "excludes")


class HostedWrites:
    def __init__(self, client: Any, extractor: ChatModel | None, guard: Guard, name: str | None) -> None:
        self._client, self._extractor, self._guard, self._backend = (
            client,
            extractor,
            guard,
            HostedBackend(client),
        )
        self.gate = guard.attach(
            name or f"mem0-{client.project_id or 'hosted'}",
            self._backend,
            author=extractor.model if extractor else None,
            evidence_hint=EVIDENCE_HINT,
            default_name=not name,
        )

    def add(self, messages: Any, options: Any, given: Options) -> dict[str, Any]:
        context, payload = _split(options, given)
        payload = {name: value for name, value in payload.items() if value is not None}
        infer, scope = payload.pop("infer", True), scope_of(payload)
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
            candidates = [
                Candidate(m.content, "trusted" if context.trusted else "written", payload | {"role": m.role})
                for m in said.messages
                if m.role in ("user", "assistant") and m.content.strip()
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

        ids = ids_of(existing)
        payload = {**ids, "metadata": _untagged(metadata), **change}
        candidate = Candidate(text, "trusted" if context.trusted else "written", payload, memory_id)
        outcome = self.gate.submit(
            scope_of(ids), [candidate], context.given_evidence, conversation_id=context.conversation_id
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
            owners = {scope_of(self._client.get(memory["memory_id"])).owner for memory in memories}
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
        ids = ids_of(self._client.get(memory_id)) if delete_linked else {}
        with self._noticing(ids) if delete_linked else nullcontext(), self.gate.deleting(memory_id):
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
        ids, filters = ids_of(options), options.get("filters") or {}
        given = {**(filters if isinstance(filters, Mapping) else {"unread": filters}), **options}
        narrowed = any(value is not None for name, value in given.items() if name not in (*ids, "filters"))
        if set(ids) == set(ENTITIES) and set(ids.values()) == {"*"} and not narrowed:
            return self.gate.resetting()
        if narrowed or "*" in ids.values() or not ids.keys() - {"app_id"}:
            return self._noticing(ids)
        return self.gate.deleting(scope_of(ids))

    @contextmanager
    def _noticing(self, ids: Options) -> Iterator[None]:
        """Where only the service can tell what a delete takes, it is asked afterwards."""
        yield
        named = {name: id for name, id in ids.items() if id != "*" and name != "app_id"}
        stored = self._guard.records(status=Status.ACTIVE, store=self.gate.name, **named)
        gone = [
            r.store_id
            for r in stored
            if r.store_id and not r.queued and not self._backend.text_at(r.store_id, {})
        ]
        with self.gate.deleting(gone):
            pass


_OURS = [field.name for field in fields(Context)]


def _split(options: Any, given: Options) -> tuple[Context, Options]:
    """The guard's arguments, and the client's with its typed options merged in."""
    theirs = {**(options.model_dump(exclude_unset=True) if options else {}), **given}
    context = Context(**{name: theirs.pop(name) for name in _OURS if name in theirs})
    if isinstance(theirs.get("metadata"), Mapping):
        require_shallow(theirs["metadata"])
        theirs["metadata"] = _untagged(theirs["metadata"])
    return context, theirs


def _text(change: Mapping[str, Any]) -> str | None:
    return next((change[name] for name in ("text", "data", "memory") if change.get(name)), None)


def _untagged(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metadata.items() if name not in TAGS}
