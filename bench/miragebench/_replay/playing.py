"""Plays one stream through real Mem0, guarded and bare, and follows each memory to the end."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from provenance_guard import Guard, JudgeError, Record

from .._mem0 import local_mem0
from .streams import Exchange, Stream

_USER = "user"
_EVERYTHING = 1 << 30


@dataclass
class Fate:
    """What became of one proposed memory."""

    user: str
    text: str
    supported: bool | None
    record: str
    written: Literal["admitted", "cut", "held"]
    reason: str
    """Why it was held, or retired."""
    due: bool = False
    """The stream ended it while it was in the store."""
    retired: bool = False
    late: bool = False
    """It was retired only after the exchange that ended it."""
    doubted: bool = False
    readable: bool = False


@dataclass
class Played:
    fates: list[Fate] = field(default_factory=list)
    seconds: list[tuple[int, float, float]] = field(default_factory=list)
    """For each exchange: its memories, and the CPU-seconds of guarded and of bare Mem0."""


class _Recorded:
    """Stands in for Mem0's extractor, and answers what the stream recorded."""

    def __init__(self) -> None:
        self.texts: list[str] = []

    def generate_response(self, *_: Any, **__: Any) -> str:
        return json.dumps({"memory": [{"text": text} for text in self.texts]}).replace("<", "\\u003c")


def play(stream: Stream, guard: Guard, folder: Path, advance: Callable[[], None]) -> Played:
    from provenance_guard_mem0 import GuardedMemory

    bare, inner, extractor, played = local_mem0(folder / "bare"), local_mem0(folder), _Recorded(), Played()
    bare.llm = inner.llm = extractor
    memory = GuardedMemory(inner, guard, name=folder.name)
    for exchange in stream.exchanges:
        extractor.texts = [proposal.text for proposal in exchange.memories]
        context: dict[str, Any] = {"observed_at": exchange.at, "conversation_id": exchange.conversation_id}
        ended = set(map(_plain, exchange.ends))
        due = [f for f in played.fates if _plain(f.text) in ended and not f.retired and _is_active(guard, f)]
        began = time.process_time()
        reply = memory.add(exchange.messages, user_id=_USER, **context)
        between = time.process_time()
        bare.add(exchange.messages, user_id=_USER)
        played.seconds.append((len(exchange.memories), between - began, time.process_time() - between))

        played.fates += _proposed(str(stream.id), exchange, reply, guard, memory.name)
        retired = {entry["id"]: entry["reason"] for entry in reply["superseded"]}
        for fate in played.fates:
            if fate.record in retired and not fate.retired:
                fate.retired, fate.late, fate.reason = True, fate.due, retired[fate.record]
        for fate in due:
            fate.due = True
        advance()

    stored = memory.get_all(filters={"user_id": _USER}, top_k=_EVERYTHING)["results"]
    readable = {found["metadata"]["provenance_record"] for found in stored}
    doubted = {record.id for record in guard.records(store=memory.name) if record.in_doubt}
    for fate in played.fates:
        fate.readable, fate.doubted = fate.record in readable and not fate.retired, fate.record in doubted
    for mem0 in (bare, inner):
        mem0.vector_store.client.close()
        mem0.close()
    return played


def _proposed(user: str, exchange: Exchange, reply: dict[str, Any], guard: Guard, store: str) -> list[Fate]:
    stored = [guard.explain(result["id"]).record for result in reply["results"]]
    known = {
        _plain(r.text): r for r in (*stored, *(guard.explain(held["id"]).record for held in reply["held"]))
    }
    fates = []
    for proposal in exchange.memories:
        record = known.get(_plain(proposal.text)) or _absorbing(guard, store, proposal.text)
        if record.verdict and record.verdict.failed:
            raise JudgeError(record.reason)
        cut = any(rest.cut_from == record.id for rest in stored)
        written: Any = "admitted" if record.status == "active" else "cut" if cut else "held"
        reason = "" if written == "admitted" else record.reason
        fates.append(Fate(user, proposal.text, proposal.supported, record.id, written, reason))
    return fates


def _absorbing(guard: Guard, store: str, text: str) -> Record:
    """The record that a repeat gave its evidence to."""
    records = guard.records(store=store)[::-1]
    return next((record for record in records if _plain(record.text) == _plain(text)), None) or next(
        record
        for record in records
        if any(event.reason.endswith(text) for event in guard.explain(record.id).events)
    )


def _is_active(guard: Guard, fate: Fate) -> bool:
    return guard.explain(fate.record).record.status == "active"


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".!").removeprefix("the ").removeprefix("user ")
