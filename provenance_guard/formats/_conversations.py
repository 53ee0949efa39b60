"""Reads the messages in a file's rows, in the shapes that tools save them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._base.errors import InputError
from .._intake.messages import ROLES, read_transcript
from ._files import Columns, renamed
from ._times import Messages, time_of, with_iso_times

MESSAGE: Columns = {"role": (), "content": ("text", "message", "value"), "message_id": ()}
CONVERSATION: Columns = {"messages": ("transcript",), "user_name": ()}

_ROLE_COLUMNS = ("role", "type", "speaker", "sender", "author", "from")
_ROLES = {**ROLES, "customer": "user", "bot": "assistant", "chatbot": "assistant", "gpt": "assistant"}


def is_one_message(row: Mapping[str, Any]) -> bool:
    return "messages" not in row and "mapping" not in row


def with_messages(
    rows: Iterable[tuple[str, dict[str, Any]]],
) -> Iterator[tuple[str, dict[str, Any], Messages]]:
    """Takes each row with the words that say where it is. A message without a time has its row's."""
    return with_iso_times((where, row, _messages(where, row)) for where, row in rows)


def _messages(where: str, row: dict[str, Any]) -> Messages:
    try:
        if is_one_message(row):
            return [_message({"content": "", **row}, None, 1)]
        given, sent = _chatgpt(row) if "mapping" in row else _listed(row["messages"]), time_of(row)
        return [_message(message, sent, place) for place, message in enumerate(given, 1)]
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _listed(messages: Any) -> list[Any]:
    if isinstance(messages, str) and re.match(r'\s*(?:\[\s*)+\{|\s*\[\s*\[|\s*\{\s*"role"', messages):
        try:
            messages = json.loads(messages)
        except (ValueError, RecursionError):
            raise InputError("'messages' is not valid JSON, or is nested too deeply.") from None
    if not isinstance(messages, list | str | Mapping):
        raise InputError("'messages' must be a list.")
    return messages if isinstance(messages, list) else [messages]


def _message(given: Any, sent: object, place: int) -> dict[str, Any]:
    """An OpenAI-style message, a LangChain one serialised either way, or a row of a table."""
    if isinstance(given, Mapping):
        if isinstance(given.get("kwargs"), Mapping) and isinstance(given.get("id"), list):
            given = {"type": str(given["id"][-1]).lower().removesuffix("message"), **given["kwargs"]}
        elif isinstance(given.get("data"), Mapping):
            given = {"type": given.get("type", given.get("role")), **given["data"]}
        given = {str(key).strip().lower(): value for key, value in given.items()}
        has_text = given.keys() & {"content", *MESSAGE["content"]}
        given, sent = renamed(given, MESSAGE), time_of(given) or sent
        given = {
            **_role(given),
            **({"content": given.get("content")} if has_text else {}),
            **{name: given.get(name) for name in ("name", "additional_kwargs")},
            "id": given.get("message_id", given.get("id")),
        }
    try:
        (read,) = read_transcript([given]).messages
    except InputError as error:
        raise InputError(f"message {place}: {str(error).removeprefix('messages[0]: ')}") from None
    return {"role": read.role, "content": read.content, "id": read.id, "name": read.name, "observed_at": sent}


def _role(message: Mapping[str, Any]) -> dict[str, str]:
    """From the first column that holds one: `type` may say "text", and `sender` a name."""
    said = {column: str(message[column]).strip().lower() for column in _ROLE_COLUMNS if column in message}
    if "role" in said or said.keys() == {"type"}:
        column = next(iter(said))
        return {column: _ROLES.get(said[column], said[column])}
    known = [_ROLES[value] for value in said.values() if value in _ROLES]
    return {"role": known[0] if known else list(said.values())[-1]} if said else {}


def _chatgpt(conversation: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The branch that was on screen. The others are messages that were edited or regenerated away."""
    try:
        nodes = {key.lower(): node for key, node in conversation["mapping"].items()}
        key, messages = conversation.get("current_node") or list(nodes)[-1], []
        while node := nodes.pop(str(key).lower(), None):
            message, key = node.get("message"), node.get("parent")
            if message and not (message.get("metadata") or {}).get("is_visually_hidden_from_conversation"):
                parts = message["content"].get("parts") or ()
                texts = (
                    p
                    if isinstance(p, str)
                    else p.get("text")
                    if p.get("content_type") == "audio_transcription"
                    else None
                    for p in parts
                )
                to_a_tool = message.get("recipient", "all") != "all"
                role = "tool" if to_a_tool else message["author"]["role"]
                messages.append({**message, "role": role, "content": "\n".join(filter(None, texts))})
    except (LookupError, AttributeError, TypeError):
        raise InputError("it has a 'mapping', but not that of a ChatGPT export.") from None
    return messages[::-1]
