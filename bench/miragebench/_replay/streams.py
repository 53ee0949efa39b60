"""Recorded streams: each user's exchanges, with the memories that an extractor proposed after them."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from provenance_guard.stores import read_claims, read_transcript


class Proposal(BaseModel):
    text: str
    supported: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"text": given} if isinstance(given, str) else given


class Exchange(BaseModel):
    messages: Annotated[list[dict[str, Any]], Field(min_length=1)]
    at: str | None = None
    conversation_id: str | int | None = None
    memories: list[Proposal] = []
    ends: list[str] = []
    """The texts of earlier memories that it makes untrue."""

    @model_validator(mode="after")
    def _readable(self) -> "Exchange":
        read_claims([memory.text for memory in self.memories])
        read_transcript(self.messages, observed_at=self.at)
        return self


class Stream(BaseModel):
    id: str | int
    exchanges: list[Exchange]


def joined(streams: Sequence[Stream]) -> Stream:
    """All the streams as one user's, with times moved up where they would run backwards."""
    exchanges, last = [], None
    for stream in streams:
        for exchange in stream.exchanges:
            at = read_transcript(exchange.messages, observed_at=exchange.at).messages[0].said_at
            last = max(at, last + timedelta(seconds=1)) if last else at
            moved = {"at": last.isoformat(), "conversation_id": f"{stream.id}/{exchange.conversation_id}"}
            exchanges.append(exchange.model_copy(update=moved))
    return Stream(id="joined", exchanges=exchanges)
