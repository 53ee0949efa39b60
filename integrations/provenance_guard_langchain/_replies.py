"""Checks an agent's replies for claims about the user."""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cache
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage

from provenance_guard import ReplyVerdict, rewrite_request

from ._evidence import Evidence, Guarded

logger = logging.getLogger("provenance_guard")

OnReply = Callable[[str, list[ReplyVerdict]], object]

_MOST_WAITING = 200
_checker = cache(lambda pid: ThreadPoolExecutor(1, thread_name_prefix="provenance-guard-replies"))
"""By process, since a fork leaves the thread behind."""


class Replies:
    def __init__(self, store: Guarded, on_reply: OnReply | None) -> None:
        self._store, self._on_reply = store, on_reply
        self._waiting, self._lock = set[Future[Any]](), threading.Lock()

    def check(self, evidence: Evidence, messages: list[Any], reply: AIMessage) -> list[ReplyVerdict]:
        """A check that fails must not cost the user their reply."""
        person = evidence._person()
        try:
            # A known person's turns are in the ledger, unless they have been erased since.
            verdicts = self._store.guard.check_reply(
                reply.text, person, None if person else messages, store=self._store.name, reply_id=reply.id
            )
            if any(verdict.failed for verdict in verdicts):
                logger.warning("A reply went unchecked: the judge, or the model that finds claims, failed.")
            if self._on_reply:
                self._on_reply(reply.text, verdicts)
        except Exception as error:
            logger.warning("A reply went unchecked, with %s.", type(error).__name__)
            return []
        return verdicts

    def check_later(self, evidence: Evidence, messages: list[Any], reply: AIMessage) -> None:
        with self._lock:
            self._waiting = {future for future in self._waiting if not future.done()}
            if len(self._waiting) >= _MOST_WAITING:
                logger.warning("A reply went unchecked: %s others are waiting.", _MOST_WAITING)
                return
            self._waiting.add(_checker(os.getpid()).submit(self.check, evidence, messages, reply))

    def flush(self) -> None:
        with self._lock:
            waiting = list(self._waiting)
        wait(waiting)


def final_reply(messages: list[Any]) -> AIMessage | None:
    """The last message, if it is text for the user and no step on the way."""
    last = messages[-1] if messages else None
    return last if isinstance(last, AIMessage) and not last.tool_calls and last.text.strip() else None


def second_request(
    request: ModelRequest[Any], draft: AIMessage, verdicts: list[ReplyVerdict]
) -> ModelRequest[Any] | None:
    asking = rewrite_request(verdicts)
    return request.override(messages=[*request.messages, draft, HumanMessage(asking)]) if asking else None


def in_place_of(draft: ModelResponse[Any], rewritten: ModelResponse[Any]) -> ModelResponse[Any]:
    """Under the draft's id, so that a client which has streamed the draft replaces it."""
    reply = final_reply(rewritten.result)
    if reply is None:
        return draft
    return replace(rewritten, result=[reply.model_copy(update={"id": draft.result[-1].id})])
