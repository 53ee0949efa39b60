"""Reads exports of memories, and transcripts in the shapes that tools save them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from .._base.backend import Existing
from .._base.errors import InputError
from .._base.scope import Scope
from .._intake.messages import MAX_MESSAGES
from ..formats import Columns, read_rows, renamed
from ..formats._conversations import CONVERSATION, MESSAGE, is_one_message, with_messages

Source = str | os.PathLike[str] | Iterable[Mapping[str, Any]]

_OWNER: Columns = {"user_id": ("user", "customer_id"), "agent_id": (), "run_id": (), "tenant": ()}
_MEMORY: Columns = {
    **_OWNER,
    "id": ("memory_id", "key", "uuid"),
    "memory": ("text", "content", "data", "fact"),
}
_CONVERSATION: Columns = {
    **_OWNER,
    **MESSAGE,
    **CONVERSATION,
    "conversation_id": ("thread_id", "session_id", "chat_id", "conversation"),
}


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
    rows = _rows(source, _CONVERSATION, ("content|messages",), wrappers)
    for where, row, messages in with_messages((where, row) for where, _, row in rows):
        # A row's own id may be that of one request, with the history repeated, so it names no conversation.
        conversation = str(row.get("conversation_id") or (row.get("id", "") if "mapping" in row else ""))
        owner, name = _scope(row, user, where).owner, row.get("user_name") and str(row["user_name"])
        for start in range(0, len(messages), MAX_MESSAGES):
            yield Part(
                owner, conversation, name, list(messages[start : start + MAX_MESSAGES]), is_one_message(row)
            )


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
        return Scope(
            user if ids["user_id"] is None else ids["user_id"], ids["agent_id"], ids["run_id"], ids["tenant"]
        )
    except InputError:
        raise InputError(
            f"{where}: it has no 'user_id'. If it is all one user's, name them with --user."
        ) from None
