"""Finds the conversation behind a write, which a store's own methods never see."""

import asyncio
import os
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from typing import Any, Literal, Self, TypeVar

from cachetools import LRUCache
from langchain_core.messages import BaseMessage
from langchain_core.runnables import ensure_config

from provenance_guard import ConfigError, Guard, InputError, NoEvidenceWarning, Record
from provenance_guard.judges import Transcript
from provenance_guard.stores import Candidate, Gate, Outcome, Scope, StoreBackend, read_transcript

from ._authors import current_author, watching_authors
from ._recall import Found, Memory, Tags

Result = TypeVar("Result")

_HINT = (
    "Give the agent ProvenanceMiddleware(store), or write inside "
    "`with store.evidence(messages, user_id=...)` with the user that the write names. "
    "For a person's own edit use `with store.trusted()`."
)
_NO_TENANT = (
    "The user's tenant is unknown, so turns that write no memory are not recorded and retire none. Pass "
    "tenant=, or put it in the run's context or config."
)
_LATEST_MESSAGES = 2_000
_THREADS_REMEMBERED = 1_000
# Not the loop's own executor: writes wait for the inner store, which may need that one's threads.
_workers = cache(lambda pid: ThreadPoolExecutor(32, thread_name_prefix="provenance-guard"))
"""By process, since a fork leaves the threads behind."""


async def in_thread(function: Callable[..., Result], *args: Any) -> Result:
    return await asyncio.get_running_loop().run_in_executor(
        _workers(os.getpid()), copy_context().run, function, *args
    )


def on_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def configurable() -> Mapping[str, Any]:
    return ensure_config().get("configurable") or {}


def configured(name: str) -> object:
    """From the run's context, else its config."""
    settings = configurable()
    context = getattr(settings.get("__pregel_runtime"), "context", None)
    given = context.get(name) if isinstance(context, Mapping) else getattr(context, name, None)
    return settings.get(name) if given is None else given


def configured_user() -> str | None:
    return next(
        (str(user) for user in map(configured, ("user_id", "langgraph_user_id")) if user is not None), None
    )


def spoken(messages: Sequence[Any]) -> list[Any]:
    """Of a graph's messages. Tool output is no evidence, and may be of any size."""
    return [m for m in messages if not (isinstance(m, BaseMessage) and m.type == "tool")][-_LATEST_MESSAGES:]


def read_state(messages: Sequence[Any]) -> Transcript:
    return read_transcript(spoken(messages), strict_roles=False)


class Evidence:
    """A `with` or `async with` block whose writes are judged against one conversation."""

    def __init__(
        self,
        source: "Guarded",
        transcript: Transcript,
        user_id: str | None,
        tenant: str | None,
        conversation_id: object,
    ) -> None:
        self.held: list[dict[str, str]] = []
        """The block's held writes, each with `id`, `memory`, `status` and `reason`."""
        self.superseded: list[dict[str, str]] = []
        """The memories that the conversation has retired, in the same form."""
        self._source, self._transcript = source, transcript
        self._user = None if user_id is None else Scope(user_id).user_id
        self._tenants = source._tenants() if tenant is None else {str(tenant).strip()}
        self._tenant_given = tenant is not None
        self._read_from: set[tuple[str, ...]] = set()
        self._found: list[Found[Any]] = []
        self._conversation = None if conversation_id is None else str(conversation_id)
        self._writer = uuid.uuid4().hex
        self._landed: dict[tuple[tuple[str, ...], str], Mapping[str, Any] | None] = {}
        self._blocks: list[ExitStack] = []
        self._recorded: list[Scope] = []
        self._written: set[Scope] = set()
        self._lock = threading.Lock()

    def landed(self, puts: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """What a LangMem manager has returned, as it was stored: without what was held."""
        found = ((put, self._landed.get((tuple(put["namespace"]), put["key"]), put["value"])) for put in puts)
        return [{**put, "value": value} for put, value in found if value is not None]

    def __enter__(self) -> Self:
        self._source._before_blocking()
        self._record_early()
        return self._open()

    def __exit__(self, error: object, *_: object) -> None:
        self._blocks.pop().close()
        if error is None:
            self._revise()

    async def __aenter__(self) -> Self:
        await in_thread(self._record_early)
        return self._open()

    async def __aexit__(self, error: object, *_: object) -> None:
        self._blocks.pop().close()
        if error is None:
            await in_thread(self._revise)

    def _open(self) -> Self:
        self._blocks.append(block := ExitStack())
        block.callback(self._source._current.reset, self._source._current.set(self))
        block.enter_context(watching_authors(self._source._gate))
        return self

    def _record_early(self) -> None:
        """As far as it is known whose the turns are before anything is written."""
        for tenant in self._tenants if self._user else ():
            scope = Scope(self._user, tenant=tenant)
            if tenant or not self._source._gate.lacks_tenant(scope):
                self._record(scope)

    def _person(self) -> Scope | None:
        """Whose conversation it is, if that is beyond doubt."""
        scopes = [scope for scope in self._recorded if scope.tenant] or self._recorded
        return scopes[0] if len(scopes) == 1 else None

    def _asking(self) -> Scope | None:
        """The run's user, with their tenant if the run names one."""
        tenant = min(self._tenants - {None}, key=str, default=None)
        return Scope(self._user, tenant=tenant) if self._user else None

    def _record(self, scope: Scope) -> None:
        """Puts the turns in a person's ledger, once, unless they are another's."""
        if self._tenant_given and not scope.tenant:
            raise ConfigError(
                "The conversation has a tenant, but the namespace shows none. Say where it is with "
                "namespaces=, as in ('memories', '{org_id}', '{user_id}')."
            )
        known = self._tenants - {None}
        foreign = self._user not in (None, scope.user_id) or (known and scope.tenant not in (*known, None))
        with self._lock:
            if not foreign and scope not in self._recorded:
                self._source._gate.record(scope, self._transcript, conversation_id=self._conversation)
                self._recorded.append(scope)

    def _revise(self) -> None:
        """What the block has read shows its tenant too, if it has written nothing."""
        if self._user and not self._recorded:
            read = {self._source._scope_at(namespace, self._user) for namespace in self._read_from}
            if len(own := [scope for scope in read if scope and scope.user_id == self._user]) == 1:
                self._record(own[0])
            else:
                warnings.warn(_NO_TENANT, NoEvidenceWarning, stacklevel=3)
        # The turns were filed under the bare user id before a write showed their tenant.
        tenants = any(scope.tenant for scope in self._recorded)
        for scope in [s for s in self._recorded if s.tenant or s in self._written or not tenants]:
            self._note(self._source._gate.submit(scope))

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

    def _attach(
        self, backend: StoreBackend, guard: Guard | None, name: str | None, default: str, author: str | None
    ) -> None:
        self.guard, self._checkpointed = guard or Guard(), False
        self._current: ContextVar[Evidence | None] = ContextVar("evidence", default=None)
        self._trusted: ContextVar[bool] = ContextVar("trusted", default=False)
        self._threads = LRUCache[tuple[str, str | None], Evidence](_THREADS_REMEMBERED)
        self._threads_lock = threading.Lock()
        self._gate = self.guard.attach(
            name or default, backend, author=author, evidence_hint=_HINT, default_name=not name
        )
        self.name, self._gate.author = self._gate.name, lambda: author or current_author()

    def evidence(
        self,
        messages: object,
        *,
        user_id: str | None = None,
        tenant: str | None = None,
        observed_at: date | datetime | str | None = None,
        user_name: str | None = None,
        conversation_id: str | None = None,
    ) -> Evidence:
        """Records a conversation, judges the block's writes against it, and revises when the block ends.

        Without `user_id`, here or in the run's config, it belongs to whichever user the block writes for.
        The same goes for `tenant`.
        """
        transcript = read_transcript(messages, user_name=user_name, observed_at=observed_at)
        return self._evidence(transcript, user_id, tenant, conversation_id)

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

    def _recall(
        self, query: str, person: Scope, namespace: Sequence[str], provenance: Tags, limit: int
    ) -> Found[Any]:
        """The person's memories nearest the query. A namespace's placeholders are filled from the run."""
        raise NotImplementedError

    def _owned(self, found: Found[Any], person: Scope) -> list[Memory]:
        """The person's own, of all that a search has found."""
        raise NotImplementedError

    def _noting(self, found: Found[Any]) -> Found[Any]:
        """The middleware adds the provenance of what a tool has found to the tool's result."""
        if evidence := self._current.get():
            evidence._found.append(found)
        return found

    def _before_blocking(self) -> None:
        """Raises where waiting for a user's lock could never end."""

    def _tenants(self) -> set[str | None]:
        """The tenants that the current run is of, where None is none."""
        return {None}

    def _scope_at(self, namespace: tuple[str, ...], user: str) -> Scope | None:
        return None

    def _evidence(
        self,
        transcript: Transcript,
        user_id: str | None,
        tenant: str | None = None,
        conversation_id: object = None,
    ) -> Evidence:
        thread = configurable().get("thread_id") if conversation_id is None else conversation_id
        evidence = Evidence(
            self, transcript, configured_user() if user_id is None else user_id, tenant, thread
        )
        if thread is not None and not (evidence._user and evidence._tenants - {None}):
            # With no person to file it under, it waits here for a background write on the same thread.
            with self._threads_lock:
                self._threads[str(thread), evidence._user] = evidence
        self._note_checkpointer()
        return evidence

    def _note_checkpointer(self) -> None:
        if not self._checkpointed and configurable().get("__pregel_checkpointer"):
            self._gate.mark_checkpointed()
            self._checkpointed = True

    def _forget_threads(self) -> None:
        with self._threads_lock:
            self._threads.clear()

    def _known_user(self) -> str | None:
        evidence = self._current.get()
        return (evidence._user if evidence else None) or configured_user()

    def _writer(self) -> str | None:
        evidence, thread = self._current.get(), configurable().get("thread_id")
        return evidence._writer if evidence else None if thread is None else f"thread:{thread}"

    def _write_for(self, scope: Scope) -> Write:
        """With no conversation at hand, the person's recorded turns are the evidence."""
        evidence = self._current.get() or self._from_graph() or self._from_thread(scope)
        if evidence:
            evidence._record(scope)
            evidence._written.add(scope)
        self._note_checkpointer()
        return Write(
            self._gate,
            scope,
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

    def _from_thread(self, scope: Scope) -> Evidence | None:
        """If a run knows its user, then what waits nameless under its thread is another's."""
        thread = configurable().get("thread_id")
        users = [] if thread is None else [scope.user_id, *([] if configured_user() else [None])]
        with self._threads_lock:
            evidence = next(filter(None, (self._threads.get((str(thread), user)) for user in users)), None)
        if evidence:
            # It is the first writer's from now on.
            evidence._user = evidence._user or [*evidence._recorded, scope][0].user_id
            evidence._tenants |= {next((s.tenant for s in (*evidence._recorded, scope) if s.tenant), None)}
        return evidence
