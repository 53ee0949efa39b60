"""Reads exports of memories, and transcripts in the shapes that tools save them."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import Any, NamedTuple

from .._base.backend import Existing
from .._base.errors import InputError
from .._base.scope import Scope
from .._intake.messages import MAX_MESSAGES, read_moment, read_transcript
from ..formats import Columns, read_rows, renamed

Source = str | os.PathLike[str] | Iterable[Mapping[str, Any]]

_OWNER: Columns = {"user_id": ("user", "customer_id"), "agent_id": (), "run_id": ()}
_MEMORY: Columns = {
    **_OWNER,
    "id": ("memory_id", "key", "uuid"),
    "memory": ("text", "content", "data", "fact"),
}
_MESSAGE: Columns = {
    "role": ("type", "speaker", "sender", "author", "from"),
    "content": ("text", "message", "value"),
    "observed_at": ("timestamp", "created_at", "create_time", "sent_at", "datetime", "date"),
    "message_id": (),
}
_CONVERSATION: Columns = {
    **_OWNER,
    **_MESSAGE,
    "messages": ("transcript",),
    "conversation_id": ("thread_id", "session_id", "chat_id", "conversation"),
    "user_name": (),
}
_ROLES = {"customer": "user", "bot": "assistant", "chatbot": "assistant", "gpt": "assistant"}


class Part(NamedTuple):
    """Messages of one conversation. A `loose` one is a row of its own, to be joined with its neighbours."""

    owner: str
    conversation: str
    user_name: str | None
    messages: list[dict[str, Any]]
    loose: bool


def read_memories(source: Source, user: str | None) -> Iterator[tuple[str | int, Existing]]:
    for where, line, row in _rows(source, _MEMORY, ("memory",), wrappers=("results", "memories")):
        text = row.get("memory")
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"{where}: 'memory' is missing, blank or not text.")
        id = row.get("id", line)
        yield id if isinstance(id, int) else str(id), Existing(_scope(row, user, where), str(id), text)


def read_transcripts(source: Source, user: str | None) -> Iterator[Part]:
    wrappers = ("conversations", "transcripts", "results")
    for where, _, row in _rows(source, _CONVERSATION, ("content|messages",), wrappers):
        loose = "messages" not in row and "mapping" not in row
        try:
            given = (
                [{"content": "", **row}]
                if loose
                else _chatgpt(row)
                if "mapping" in row
                else _listed(row["messages"])
            )
            messages = [
                _message(message, row.get("observed_at"), place) for place, message in enumerate(given)
            ]
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        # A row's own id may be that of one request, with the history repeated, so it names no conversation.
        conversation = str(row.get("conversation_id") or (row.get("id", "") if "mapping" in row else ""))
        owner, name = _scope(row, user, where).owner, row.get("user_name") and str(row["user_name"])
        for start in range(0, len(messages), MAX_MESSAGES):
            yield Part(owner, conversation, name, messages[start : start + MAX_MESSAGES], loose)


def _rows(
    source: Source, columns: Columns, required: Sequence[str], wrappers: Sequence[str]
) -> Iterator[tuple[str, int, dict[str, Any]]]:
    """Also opens a row that only wraps a list of rows, as API replies do."""
    if isinstance(source, str | os.PathLike):
        rows = ((f"{source}, line {line}", line, row) for line, row in read_rows(source, columns, required))
    else:
        listed = [source] if isinstance(source, Mapping) else source
        rows = (
            (f"Row {number}", number, _mapping(row, columns, f"Row {number}"))
            for number, row in enumerate(listed, 1)
        )
    if (first := next(rows, None)) is None and isinstance(source, str | os.PathLike):
        raise InputError(f"{source} has no rows. Did the export fail?")
    for where, line, row in chain([first] if first else [], rows):
        wrapper = next((name for name in wrappers if isinstance(row.get(name), list)), None)
        if wrapper is None:
            yield where, line, row
            continue
        owner = {name: row[name] for name in _OWNER if name in row}
        for number, inner in enumerate(row[wrapper], 1):
            place = f"{where}, item {number}"
            yield (
                place,
                number,
                owner | _mapping({"memory": inner} if isinstance(inner, str) else inner, columns, place),
            )


def _mapping(row: object, columns: Columns, where: str) -> dict[str, Any]:
    if not isinstance(row, Mapping):
        raise InputError(f"{where}: expected an object, not {type(row).__name__}.")
    return renamed(row, columns)


def _scope(row: Mapping[str, Any], user: str | None, where: str) -> Scope:
    metadata = renamed(row["metadata"], _OWNER) if isinstance(row.get("metadata"), Mapping) else {}
    ids: dict[str, Any] = {name: row.get(name, metadata.get(name)) for name in _OWNER}
    # A spreadsheet or a data frame may have made 7 into 7.0.
    ids = {name: int(id) if isinstance(id, float) and id.is_integer() else id for name, id in ids.items()}
    try:
        return Scope(user if ids["user_id"] is None else ids["user_id"], ids["agent_id"], ids["run_id"])
    except InputError:
        raise InputError(
            f"{where}: it has no 'user_id'. If it is all one user's, name them with --user."
        ) from None


def _listed(messages: Any) -> list[Any]:
    if isinstance(messages, str):
        try:
            return _listed(json.loads(messages)) if re.match(r"\s*\[\s*\{", messages) else [messages]
        except ValueError:
            raise InputError("'messages' is not valid JSON.") from None
    if not isinstance(messages, list):
        raise InputError("'messages' must be a list.")
    return messages


def _message(given: Any, sent: object, place: int) -> dict[str, Any]:
    """An OpenAI-style message, a LangChain one serialised either way, or a row of a table."""
    if isinstance(given, Mapping):
        if isinstance(given.get("kwargs"), Mapping) and isinstance(given.get("id"), list):
            given = {"type": str(given["id"][-1]).lower().removesuffix("message"), **given["kwargs"]}
        elif isinstance(given.get("data"), Mapping):
            given = {"type": given.get("type", given.get("role")), **given["data"]}
        has_text = {key.lower() for key in given} & {
            "content",
            "tool_calls",
            "function_call",
            *_MESSAGE["content"],
        }
        if not has_text:
            raise InputError(f"message {place + 1}: it has no 'content'.")
        given = {"content": "", **renamed(given, _MESSAGE)}
        role = str(given.get("role", "")).strip().lower()
        sent = given.get("observed_at", sent)
        given = {
            "role": _ROLES.get(role, role or None),
            **{name: given.get(name) for name in ("content", "name", "additional_kwargs")},
            "id": given.get("message_id", given.get("id")),
        }
    try:
        (read,) = read_transcript([given]).messages
        return {
            "role": read.role,
            "content": read.content,
            "id": read.id,
            "name": read.name,
            "observed_at": _moment(sent),
        }
    except InputError as error:
        raise InputError(f"message {place + 1}: {str(error).removeprefix('messages[0]: ')}") from None


def _moment(when: object) -> str | None:
    if when is None:
        return None
    if re.fullmatch(r"\d{9,10}(?:\d{3})?(?:\.\d+)?", str(when)):
        seconds = float(str(when))
        when = datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
    return read_moment(when).isoformat()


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
