"""What the API takes and gives, beyond the library's own values."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from .._base.replies import ReplyVerdict
from .._base.scope import Scope
from .._base.values import Record
from .._intake.messages import MAX_CLAIM_CHARACTERS, MAX_MESSAGES, MAX_REPLY_CHARACTERS, read_transcript
from .._intake.transcript import Transcript

MOST_CLAIMS = 100

Name = Annotated[str, StringConstraints(min_length=1, max_length=256, pattern=r"^[^\x00]+$")]
Claim = Annotated[str, StringConstraints(min_length=1, max_length=MAX_CLAIM_CHARACTERS)]
Reply = Annotated[str, StringConstraints(max_length=MAX_REPLY_CHARACTERS)]
When = Annotated[str, Field(max_length=60, description="When it was said: an ISO date or time.")]


class Body(BaseModel):
    # A misspelt `tenant` must not put one person's words under another.
    model_config = ConfigDict(extra="forbid")


class ChatMessage(BaseModel):
    """As in OpenAI's API."""

    role: Literal["user", "assistant", "system", "developer", "tool"]
    content: str | list[dict[str, Any]] | None
    id: Name | None = Field(None, description="With one, a message that is sent again is recorded once.")
    name: Name | None = None
    observed_at: When | None = None


class Person(Body):
    user_id: Name
    tenant: Name | None = None

    def scope(self) -> Scope:
        return Scope(self.user_id, tenant=self.tenant)


class Messages(Body):
    messages: list[ChatMessage] = Field([], max_length=MAX_MESSAGES)
    user_name: Name | None = None
    observed_at: When | None = None

    def listed(self) -> list[dict[str, Any]]:
        return [message.model_dump() for message in self.messages]

    def transcript(self) -> Transcript | None:
        read = read_transcript(self.listed(), user_name=self.user_name, observed_at=self.observed_at)
        return read if read.messages else None


class Conversation(Person, Messages):
    conversation_id: Name | None = None


class Proposal(Conversation):
    candidates: list[Claim] = Field(max_length=MOST_CLAIMS, description="What your extractor proposes.")


class Claims(Messages):
    claims: list[Claim] = Field(max_length=MOST_CLAIMS)


class Draft(Person, Messages):
    reply: Reply
    reply_id: Name | None = Field(None, description="With one, a reply that is sent again is counted once.")


class CheckedReply(BaseModel):
    flagged: bool
    claims: list[ReplyVerdict]
    rewrite_request: str = Field(
        description="If flagged, a user message that asks your model for a new draft."
    )


class Query(Person):
    query: Claim | None = Field(None, description="Without one, the latest come first.")
    provenance: list[Literal["stated", "inferred", "generated", "unjudged"]] | None = Field(
        None, min_length=1
    )
    limit: int = Field(20, ge=1, le=200)


class Recalled(BaseModel):
    results: list[dict[str, Any]] = Field(description="Each has `id`, `memory` and provenance `metadata`.")
    prompt: str


class Page(BaseModel):
    records: list[Record]
    next: int | None = Field(description="Pass it as `after` for the next page.")


class Review(Body):
    action: Literal["release", "reject", "restore", "retire", "approve"]
    by: Name = "api"


class Problem(BaseModel):
    detail: str
