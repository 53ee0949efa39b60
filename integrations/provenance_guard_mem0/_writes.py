"""Every write to a guarded Mem0, sync or async. No path here reaches the store round the gate."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from mem0.exceptions import LLMError
from mem0.memory.main import _UNSET, _normalize_expiration_date
from mem0.memory.utils import parse_vision_messages

from provenance_guard import ConfigError, Guard, Record, Status
from provenance_guard.judges import Transcript
from provenance_guard.stores import Candidate, Outcome, Scope, read_claims

from ._backend import Mem0Backend
from ._context import EVIDENCE_HINT, TAGS, Context, require_shallow
from ._erasure import note_owners
from ._extraction import Capture
from ._listing import ListingError, pages
from ._views import Proxy, Views, call

UNSET: Any = _UNSET


class Writes:
    def __init__(self, views: Views, guard: Guard, name: str | None) -> None:
        self._views = views
        self.gate = guard.attach(
            name or views.memory.collection_name,
            Mem0Backend(views),
            author=_extractor(views.memory),
            evidence_hint=EVIDENCE_HINT,
            default_name=not name,
        )
        self.gate.author = lambda: _extractor(views.memory)

    def add(self, messages: Any, context: Context, options: dict[str, Any]) -> dict[str, Any]:
        """`options` are Mem0's own arguments."""
        require_shallow(options["metadata"])
        # With no messages and no inference Mem0 only checks the arguments, and raises its own errors.
        listed = isinstance(messages, str | dict | list)
        checked = {**options, "infer": False}
        procedural = options["agent_id"] is not None and options["memory_type"] == "procedural_memory"
        call(
            self._views().add,
            [] if listed else messages,
            **checked | ({"memory_type": None} if procedural else {}),
        )

        scope = Scope(options["user_id"], options["agent_id"], options["run_id"])
        self.gate.finish_erasure(scope)
        said, evidence = context.read(messages), context.given_evidence
        payload = _payload(options["metadata"], options["expiration_date"] or UNSET)
        transcript: Transcript | None = said
        if procedural:
            transcript, candidates = (
                evidence,
                [Candidate(self._procedure(messages, options), "procedural", payload)],
            )
        elif options["infer"]:
            transcript = evidence or said
            try:
                extracted = self._extract(messages, said, context, options)
            except LLMError:
                self.gate.record(scope, transcript, conversation_id=context.conversation_id)
                raise
            candidates = [
                Candidate(
                    memory["text"], "extracted", {**payload, "attributed_to": memory.get("attributed_to")}
                )
                for memory in extracted
            ]
        else:
            # A bare string is how agents' tools write, so it is no turn of the user's.
            transcript = evidence or (None if isinstance(messages, str) or context.trusted else said)
            candidates = self._verbatim(_as_dicts(messages, said), context, payload)
        outcome = self.gate.submit(scope, candidates, transcript, conversation_id=context.conversation_id)
        return {"results": _results(outcome, candidates), **outcome.as_json()}

    def report(self, scope: Scope, text: str, quote: str) -> Outcome:
        """A model's text, with its own word of what the user said."""
        payload = {**_payload(None, UNSET), "message": {"role": "user", "name": None}}
        candidate = Candidate(read_claims(text)[0], "written", payload)
        return self.gate.submit(scope, [self.gate.reported(scope, candidate, quote)])

    def update(self, memory_id: str, context: Context, options: dict[str, Any]) -> dict[str, Any]:
        require_shallow(options["metadata"])
        view = self._views()
        text = options["data"] if options["text"] is None else options["text"]
        existing = None if text is None else call(view.get, memory_id)
        if text is not None and existing is None:
            raise ValueError(f"Memory with id {memory_id} not found. Please provide a valid 'memory_id'")
        change = _payload(options["metadata"], options["expiration_date"])
        if existing is None or existing["memory"] == text:
            metadata = None if options["metadata"] is None else change["metadata"]
            reply = call(view.update, memory_id, **options | {"metadata": metadata})
            self.gate.amend(memory_id, lambda payload: _merged(payload, change))
            return {**reply, "held": [], "superseded": []}

        # All that is needed to make the memory again, should it be deleted and restored.
        whole = _payload(existing.get("metadata"), existing.get("expiration_date", UNSET))
        payload = _merged({**whole, "attributed_to": existing.get("attributed_to")}, change)
        candidate = Candidate(text, "trusted" if context.trusted else "written", payload, memory_id)
        scope = Scope(existing.get("user_id"), existing.get("agent_id"), existing.get("run_id"))
        outcome = self.gate.submit(
            scope, [candidate], context.given_evidence, conversation_id=context.conversation_id
        )
        done = outcome.records[0].status == Status.ACTIVE
        message = (
            "Memory updated successfully!" if done else f"Memory not updated. {outcome.records[0].reason}"
        )
        return {"message": message, **outcome.as_json()}

    def delete(self, memory_id: str) -> Any:
        view = self._views()
        note_owners(view.db, [view.vector_store.get(vector_id=memory_id)])
        with self.gate.deleting(memory_id):
            return call(view.delete, memory_id)

    def delete_all(self, ids: dict[str, Any]) -> Any:
        view = self._views()
        given = [str(value) for value in ids.values() if value is not None]
        if not given or any(len(value.split()) != 1 for value in given):
            return call(view.delete_all, **ids)  # raises Mem0's own error
        with suppress(ListingError):
            note_owners(view.db, (row for page in pages(view.vector_store, Scope(**ids).ids) for row in page))
        with self.gate.deleting(Scope(**ids)):
            return call(view.delete_all, **ids)

    def reset(self) -> None:
        with self.gate.resetting():
            call(self._views.memory.reset)

    def _extract(
        self, messages: Any, said: Transcript, context: Context, options: dict[str, Any]
    ) -> list[dict[str, Any]]:
        context.refuse_trusted_extraction()
        observed_on = said.messages[-1].said_on if context.observed_at and said.messages else None
        capture = Capture(self._views.memory.llm, observed_on)
        call(self._views(llm=capture).add, _as_dicts(messages, said), **options)
        if capture.memories is None:
            raise ConfigError("This Mem0 extracts memories in a way that the guard cannot intercept.")
        return capture.memories

    def _verbatim(
        self, messages: list[dict[str, Any]], context: Context, payload: dict[str, Any]
    ) -> list[Candidate]:
        """What Mem0 would store without inference: one memory a message, images described."""
        memory = self._views.memory
        config = memory.config.llm.config
        vision = (memory.llm, config.get("vision_details")) if config.get("enable_vision") else ()
        return [
            Candidate(
                message["content"],
                "trusted" if context.trusted else "written",
                {**payload, "message": {"role": message["role"], "name": message.get("name")}},
            )
            for message in parse_vision_messages(messages, *vision)
            if message["role"] != "system" and str(message["content"]).strip()
        ]

    def _procedure(self, messages: Any, options: dict[str, Any]) -> str:
        """Lets Mem0 write its summary, but not store it."""

        def keep(*_: Any, **__: Any) -> str:
            return ""

        async def akeep(*_: Any, **__: Any) -> str:
            return ""

        memory = self._views.memory
        view = self._views(
            _create_memory=akeep if "llm" in options else keep,
            embedding_model=Proxy(memory.embedding_model, embed=keep),
        )
        return str(call(view.add, messages, **options)["results"][0]["memory"])


def _as_dicts(messages: Any, said: Transcript) -> list[dict[str, Any]]:
    """Mem0 reads only dicts. The caller's own are passed on untouched."""
    given = messages if isinstance(messages, list) else [messages]
    return [
        original
        if isinstance(original, dict) and "role" in original
        else {"role": read.role, "content": read.content}
        for original, read in zip(given, said.messages, strict=True)
    ]


def _payload(metadata: Mapping[str, Any] | None, expiration_date: Any) -> dict[str, Any]:
    # Tags come from the ledger alone. Apps that read metadata and write it back would resend stale ones.
    payload: dict[str, Any] = {"metadata": {k: v for k, v in (metadata or {}).items() if k not in TAGS}}
    if expiration_date is not UNSET:
        payload["expiration_date"] = _normalize_expiration_date(expiration_date)
    return payload


def _merged(payload: Mapping[str, Any], change: Mapping[str, Any]) -> dict[str, Any]:
    return {**payload, **change, "metadata": {**payload.get("metadata", {}), **change["metadata"]}}


def _results(outcome: Outcome, candidates: Iterable[Candidate]) -> list[dict[str, Any]]:
    messages = {r.id: c.payload.get("message") for r, c in zip(outcome.records, candidates, strict=True)}

    def result(record: Record) -> dict[str, Any]:
        message = messages.get(record.id)
        verbatim = {"actor_id": message["name"] or None, "role": message["role"]} if message else {}
        return {"id": record.store_id, "memory": record.text, "event": "ADD", **verbatim}

    return [result(record) for record in outcome.stored]


def _extractor(memory: Any) -> str | None:
    """The name of the model that Mem0 extracts with. With LangChain as the provider, `model` is an object."""
    model = getattr(getattr(memory.llm, "config", None), "model", None)
    name = getattr(model, "model_name", None) or getattr(model, "model", None) or model
    return name if isinstance(name, str) else None
