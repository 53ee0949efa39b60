"""Reads messages, claims and dates in every shape that callers use, and enforces the limits."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time

from dateutil import parser as date_parser

from .._base.errors import InputError
from .recalled import recalled_ranges
from .transcript import Message, Role, Transcript

MAX_MESSAGE_BYTES = 1_000_000
MAX_MESSAGES = 10_000
MAX_CLAIM_CHARACTERS = 10_000
MAX_REPLY_CHARACTERS = 20_000

When = date | datetime | str | None

ROLES: dict[str, Role] = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "system": "system",
    "developer": "system",
    "tool": "tool",
    "function": "tool",
}
_MESSAGE_FIELDS = ("content", "id", "name", "additional_kwargs")
# What the Responses API lists between messages.
_API_ITEM = re.compile(r"^(?:reasoning|compaction|item_reference|mcp_\w+)$|_call(?:_output)?$")
_SHORT_DATE = re.compile(r"\d\d[-/.]\d\d?[-/.]\d\d?(?!\d)")
# No database stores these. One character replaces each, so offsets hold.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_INTRODUCED = re.compile(
    r"(?i:\b(?:user|customer)(?:'s)? (?:\w+ )?name(?: is|:)|\b(?:talking|speaking|chatting) (?:to|with)) "
    r"([A-Z][\w-]+)"
)


def read_transcript(
    messages: object, *, user_name: str | None = None, observed_at: When = None, strict_roles: bool = True
) -> Transcript:
    """Reads a string, OpenAI-style dicts or LangChain messages. Indexes stay as the caller gave them.

    Without `strict_roles`, a message of an unknown role is kept as one that is not evidence.
    """
    if isinstance(messages, str | Mapping) or hasattr(messages, "content"):
        messages = [messages]
    if not isinstance(messages, Sequence) or isinstance(messages, bytes):
        raise InputError(f"messages must be a string or a list of messages, not {type(messages).__name__}.")
    if len(messages) > MAX_MESSAGES:
        raise InputError(f"{len(messages):,} messages in one call; the limit is {MAX_MESSAGES:,}. Split it.")
    if user_name is not None and not isinstance(user_name, str):
        raise InputError(f"user_name must be a string, not {type(user_name).__name__}.")
    said_at = read_moment(observed_at)
    read = []
    for position, message in enumerate(messages):
        try:
            read.append(_read_message(message, said_at, strict_roles))
        except InputError as error:
            raise InputError(f"messages[{position}]: {error}") from None
    return Transcript(tuple(read), storable(user_name or "").strip() or _introduced_name(read))


def read_claims(claims: object) -> list[str]:
    """One claim or several, each checked against the limit."""
    if isinstance(claims, str):
        claims = [claims]
    if not isinstance(claims, Sequence):
        raise InputError(f"claims must be a string or a list of strings, not {type(claims).__name__}.")
    for position, claim in enumerate(claims):
        if not isinstance(claim, str) or not claim.strip():
            raise InputError(f"claims[{position}] must be a string that is not blank.")
        if len(claim) > MAX_CLAIM_CHARACTERS:
            raise InputError(
                f"claims[{position}] has {len(claim):,} characters; the limit is {MAX_CLAIM_CHARACTERS:,}."
            )
    return [storable(claim) for claim in claims]


def read_reply(reply: object) -> str:
    if not isinstance(reply, str) or len(reply) > MAX_REPLY_CHARACTERS:
        raise InputError(f"reply must be a string of at most {MAX_REPLY_CHARACTERS:,} characters.")
    return storable(reply)


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def read_moment(when: object) -> datetime:
    """An aware datetime that keeps the caller's calendar day. None is now; a naive time is local."""
    now = datetime.now().astimezone()
    if when is None:
        return now
    if isinstance(when, str):
        when = _parse_moment(when.strip())
    if not isinstance(when, date):
        raise InputError(f"observed_at must be a date, a datetime or an ISO string, not {when!r}.")
    if not 1900 <= when.year <= 2999:
        raise InputError(f"observed_at {when} is not a plausible date.")
    if not isinstance(when, datetime):
        # Midnight would put today's words before those recorded earlier today with a time.
        return now if when == now.date() else datetime.combine(when, time(), UTC)
    return when if when.tzinfo else when.astimezone()


def _parse_moment(text: str) -> date:
    for iso in (date.fromisoformat, datetime.fromisoformat):
        try:
            return iso(text)
        except ValueError:
            continue
    # Other spellings are read only if no convention or default changes the result.
    year_first = bool(re.match(r"\d{4}\D", text))
    try:
        readings = {
            date_parser.parse(text, default=datetime(2000, 1, 1)),
            date_parser.parse(text, default=datetime(2004, 3, 3), dayfirst=not year_first),
            date_parser.parse(text, default=datetime(2000, 1, 1), yearfirst=bool(_SHORT_DATE.match(text))),
        }
    except (ValueError, OverflowError):
        raise InputError(f"observed_at {text[:60]!r} is not a date. Write it as YYYY-MM-DD.") from None
    if len(readings) > 1:
        raise InputError(f"observed_at {text[:60]!r} is ambiguous or incomplete. Write it as YYYY-MM-DD.")
    return readings.pop()


def _read_message(message: object, said_at: datetime, strict_roles: bool) -> Message:
    fields = _fields(message)
    name = fields.get("role", fields.get("type"))
    if not isinstance(name, str):
        raise InputError("it has no 'role'.")
    role = ROLES.get(name.strip().lower().removesuffix("messagechunk"))
    if role is None and strict_roles and not ("role" not in fields and _API_ITEM.search(name)):
        raise InputError(f"unknown role {name[:40]!r}. Use user, assistant, system or tool.")
    if "content" not in fields and role == "user":
        raise InputError("it has no 'content'.")
    given = fields.get("content")
    # Tool output is no evidence, so it may have any shape or size.
    is_tool = role in (None, "tool")
    content = (given[: MAX_MESSAGE_BYTES // 4] if isinstance(given, str) else "") if is_tool else _text(given)
    # LangChain marks the messages that it files under the user's role itself.
    extra = fields.get("additional_kwargs")
    if role == "user" and isinstance(extra, Mapping) and extra.get("lc_source"):
        role = "system"
    if len(content) > MAX_MESSAGE_BYTES or len(content.encode(errors="replace")) > MAX_MESSAGE_BYTES:
        raise InputError("it is longer than the limit of 1 MB a message.")
    content = storable(content)
    return Message(
        role=role or "tool",
        content=content,
        said_at=read_moment(fields["observed_at"]) if fields.get("observed_at") else said_at,
        id=None if fields.get("id") in (None, "") else storable(str(fields["id"])),
        name=str(fields["name"]) if fields.get("name") else None,
        recalled=recalled_ranges(content) if role in ("user", "assistant") else (),
    )


def _fields(message: object) -> Mapping[str, object]:
    if isinstance(message, str):
        return {"role": "user", "content": message}
    if isinstance(message, Mapping):
        return message
    if isinstance(message, tuple) and len(message) == 2:
        return {"role": message[0], "content": message[1]}
    if not hasattr(message, "content"):
        raise InputError(f"expected a dict with 'role' and 'content', not {type(message).__name__}.")
    role = getattr(message, "role", None) or getattr(message, "type", None)
    return {"role": role} | {name: getattr(message, name, None) for name in _MESSAGE_FIELDS}


def _text(content: object) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    parts = [content] if isinstance(content, Mapping) else content
    if not isinstance(parts, list | tuple):
        raise InputError(f"its content must be a string or a list of parts, not {type(content).__name__}.")
    texts = []
    for position, part in enumerate(parts):
        if isinstance(part, Mapping):
            # Bedrock's parts have no type: the key says what they are.
            if part.get("type", "text" if "text" in part else None) not in (
                "text",
                "input_text",
                "output_text",
            ):
                continue
            part = part.get("text")
        if not isinstance(part, str):
            raise InputError(f"part {position} of its content has no text.")
        texts.append(part)
    return "\n".join(texts)


def _introduced_name(messages: Sequence[Message]) -> str | None:
    """The name a system prompt gives the user. It tells whom a claim is about, and supports nothing."""
    if len({message.name for message in messages if message.role == "user" and message.name}) == 1:
        return None  # a guess must not make a stranger of the only sender
    found = (_INTRODUCED.search(message.content) for message in messages if message.role == "system")
    return next((match[1] for match in found if match), None)
