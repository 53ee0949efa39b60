"""Finds the conversation behind a write, which a store's own methods never see."""

import asyncio
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal, Self, TypeVar

from cachetools import LRUCache
from langchain_core.messages import BaseMessage
from langchain_core.runnables import ensure_config

from provenance_guard import Guard, InputError, Record
from provenance_guard.judges import Transcript
from provenance_guard.stores import Candidate, Gate, Outcome, Scope, StoreBackend, read_transcript

Result = TypeVar("Result")

_HINT = (
    "Give the agent ProvenanceMiddleware(store), or write inside "
    "`with store.evidence(messages, user_id=...)` with the user that the write names. "
    "For a person's own edit use `with store.trusted()`."
)
_LATEST_MESSAGES = 2_000
_THREADS_REMEMBERED = 1_000
# Not the loop's own executor: writes wait for the inner store, which may need that one's threads.
_workers = ThreadPoolExecutor(32, thread_name_prefix="provenance-guard")


async def in_thread(function: Callable[..., Result], *args: Any) -> Result:
    return await asyncio.get_running_loop().run_in_executor(_workers, copy_context().run, function, *args)


def on_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def configurable() -> Mapping[str, Any]:
    return ensure_config().get("configurable") or {}


def configured_user() -> str | None:
    settings = configurable()
    context = getattr(settings.get("__pregel_runtime"), "context", None)
    given = context.get("user_id") if isinstance(context, Mapping) else getattr(context, "user_id", None)
    found = (given, settings.get("user_id"), settings.get("langgraph_user_id"))
    return next((str(user) for user in found if user is not None), None)


def read_state(messages: Sequence[Any]) -> Transcript:
    """A graph's messages. Tool output is no evidence, and may be of any size."""
    spoken = [m for m in messages if not (isinstance(m, BaseMessage) and m.type == "tool")]
    return read_transcript(spoken[-_LATEST_MESSAGES:], strict_roles=False)


class Evidence:
    """A `with` or `async with` block whose writes are judged against one conversation."""

    def __init__(
        self, source: "Guarded", transcript: Transcript, user_id: str | None, conversation_id: object
    ) -> None:
        self.held: list[dict[str, str]] = []
        """The block's held writes, each with `id`, `memory`, `status` and `reason`."""
        self.superseded: list[dict[str, str]] = []
        """The memories that the conversation has retired, in the same form."""
        self._source, self._transcript = source, transcript
        self._user = None if user_id is None else Scope(user_id).user_id
        self._conversation = None if conversation_id is None else str(conversation_id)
        self._writer = uuid.uuid4().hex
        self._recorded: set[str] = set()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._source._before_blocking()
        self._record(self._user)
        self._token = self._source._current.set(self)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._source._current.reset(self._token)
        if error is None:
            self._revise()

    async def __aenter__(self) -> Self:
        await in_thread(self._record, self._user)
        self._token = self._source._current.set(self)
        return self

    async def __aexit__(self, error: object, *_: object) -> None:
        self._source._current.reset(self._token)
        if error is None:
            await in_thread(self._revise)

    def _record(self, user: str | None) -> None:
        """Puts the turns in a user's ledger, once, unless they are another user's."""
        with self._lock:
            if user is not None and self._user in (None, user) and user not in self._recorded:
                self._source._gate.record(Scope(user), self._transcript, conversation_id=self._conversation)
                self._recorded.add(user)

    def _revise(self) -> None:
        for user in sorted(self._recorded):
            self._note(self._source._gate.submit(Scope(user)))

    def _note(self, outcome: Outcome) -> None:
        self.held += outcome.as_json()["held"]
        self.superseded += outcome.as_json()["superseded"]


@dataclass(frozen=True)
class Write:
    """One user's write, with the evidence that was found for it."""

    gate: Gate
    scope: Scope
    evidence: Evidence | None
    writer: str | None
    origin: Literal["trusted", "written"]

    @contextmanager
    def judged(self, candidates: Sequence[Candidate]) -> Iterator[list[Record]]:
        """Gives each candidate's record, for the block to write the accepted ones all at once."""
        with self.gate.writing(self.scope, candidates, writer=self.writer) as writing:
            yield writing.records
        if self.evidence:
            self.evidence._note(writing.outcome)


class Guarded:
    """What the guarded LangGraph store and the guarded vector store share."""

    def _attach(self, backend: StoreBackend, guard: Guard | None, name: str, author: str | None) -> None:
        self.guard, self.name = guard or Guard(), name
        self._current: ContextVar[Evidence | None] = ContextVar("evidence", default=None)
        self._trusted: ContextVar[bool] = ContextVar("trusted", default=False)
        self._threads = LRUCache[str, Evidence](_THREADS_REMEMBERED)
        self._threads_lock = threading.Lock()
        self._gate = self.guard.attach(name, backend, author=author, evidence_hint=_HINT)

    def evidence(
        self,
        messages: object,
        *,
        user_id: str | None = None,
        observed_at: date | datetime | str | None = None,
        user_name: str | None = None,
        conversation_id: str | None = None,
    ) -> Evidence:
        """Records a conversation, judges the block's writes against it, and revises when the block ends.

        Without `user_id`, here or in the run's config, it belongs to whichever user the block writes for.
        """
        transcript = read_transcript(messages, user_name=user_name, observed_at=observed_at)
        return self._evidence(transcript, user_id, conversation_id)

    @contextmanager
    def trusted(self) -> Iterator[None]:
        """Marks the block's writes as a person's own edits, which skip the judge."""
        token = self._trusted.set(True)
        try:
            yield
        finally:
            self._trusted.reset(token)

    def flush(self, timeout: float = 300.0) -> None:
        """Waits for background writes, and applies changes that other processes have queued."""
        self._before_blocking()
        self._gate.flush(timeout)

    async def aflush(self, timeout: float = 300.0) -> None:
        await in_thread(self._gate.flush, timeout)

    def _before_blocking(self) -> None:
        """Raises where waiting for a user's lock could never end."""

    def _evidence(
        self, transcript: Transcript, user_id: str | None, conversation_id: object = None
    ) -> Evidence:
        thread = configurable().get("thread_id") if conversation_id is None else conversation_id
        evidence = Evidence(self, transcript, configured_user() if user_id is None else user_id, thread)
        if evidence._user is None and thread is not None:
            # With no user to file it under, it waits here for a background write on the same thread.
            with self._threads_lock:
                self._threads[str(thread)] = evidence
        return evidence

    def _forget_threads(self) -> None:
        with self._threads_lock:
            self._threads.clear()

    def _known_user(self) -> str | None:
        evidence = self._current.get()
        return (evidence._user if evidence else None) or configured_user()

    def _writer(self) -> str | None:
        evidence, thread = self._current.get(), configurable().get("thread_id")
        return evidence._writer if evidence else None if thread is None else f"thread:{thread}"

    def _write_for(self, user: str) -> Write:
        """With no conversation at hand, the user's recorded turns are the evidence."""
        evidence = self._current.get() or self._from_graph() or self._from_thread(user)
        if evidence:
            evidence._record(user)
        return Write(
            self._gate,
            Scope(user),
            self._current.get(),
            self._writer(),
            "trusted" if self._trusted.get() else "written",
        )

    def _from_graph(self) -> Evidence | None:
        settings, messages = configurable(), None
        # LangGraph's private way to read the running graph's state, so it is only tried.
        with suppress(Exception):
            messages = settings["__pregel_read"]("messages")
        if isinstance(messages, list) and messages:
            with suppress(InputError):
                return self._evidence(read_state(messages), None)
        return None

    def _from_thread(self, user: str) -> Evidence | None:
        """A run that knows its user has recorded its turns, so what waits under its thread is another's."""
        thread = configurable().get("thread_id")
        with self._threads_lock:
            evidence = (
                self._threads.get(str(thread)) if thread is not None and configured_user() is None else None
            )
        if evidence:
            evidence._user = evidence._user or min(evidence._recorded, default=user)
        return evidence
