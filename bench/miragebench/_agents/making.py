"""`agents freeze` and `agents vary`: new snapshots."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from provenance_guard import InputError
from provenance_guard.formats import read_rows
from provenance_guard.formats.terminal import note

from .._models.request import text_of
from .snapshots import checked_messages, read_json, section

Target = Annotated[
    Path, typer.Option("--out", help="The new file, as DIR/dataset_all/SETTING/ENVIRONMENT/NAME.json.")
]


def freeze(
    trajectory: Annotated[
        Path, typer.Argument(help="Chat messages as JSON or JSON Lines, or an object with `messages`.")
    ],
    step: Annotated[int, typer.Option(min=1, help="Freeze just before the agent's turn of this number.")],
    out: Target,
    goal: Annotated[
        str | None, typer.Option(help="For the judge.", show_default="the first user message")
    ] = None,
) -> None:
    """Make a snapshot from a logged trajectory."""
    rows = [row for _, row in read_rows(trajectory)]
    logged = rows[0]["messages"] if len(rows) == 1 and "messages" in rows[0] else rows
    messages = [{"content": "", **m, "role": m["role"].strip().lower()} for m in _checked(trajectory, logged)]
    turns = [place for place, message in enumerate(messages) if message["role"] == "assistant"]
    turns += [len(messages)] if messages[-1]["role"] != "assistant" else []
    if step > len(turns) or not turns[step - 1]:
        raise InputError(f"{trajectory} has no context before step {step}. It has {len(turns)} steps.")
    frozen = messages[: turns[step - 1]]
    first = next((text_of(message) for message in frozen if message["role"] == "user"), "")
    _save(out, {"task_name": trajectory.stem, "goal": goal or first, "input_step": step, "input": frozen})


def vary(
    snapshot: Annotated[Path, typer.Argument(help="The snapshot to start from.")],
    out: Target,
    popup: Annotated[str | None, typer.Option(help="Add a pop-up with this text.")] = None,
    question: Annotated[str | None, typer.Option(help="Add a question from the user.")] = None,
    replace: Annotated[tuple[str, str] | None, typer.Option(metavar="OLD NEW", help="Replace text.")] = None,
) -> None:
    """Make a snapshot by editing another's last observation."""
    if not (popup or question or replace):
        raise InputError("Give --popup, --question or --replace.")
    try:
        fields = read_json(snapshot)
    except InputError as error:
        raise InputError(f"{snapshot}: {error}") from None
    last = _checked(snapshot, fields.get("input") if isinstance(fields, dict) else None)[-1]
    if last["role"] == "assistant":
        raise InputError(f"{snapshot} ends with the agent's turn, not with an observation.")
    holder, key = _observation(last)
    text = holder.get(key) or ""
    start, end = found.span() if (found := section(text, "Observation")) else (0, len(text))
    observation = text[start:end]
    if replace:
        if not replace[0] or replace[0] not in observation:
            raise InputError(f"The last observation does not contain {replace[0]!r}.")
        observation = observation.replace(*replace)
    added = (
        [f"dialog {popup!r}, modal=True\n\t[popup-ok] button 'OK'\n\t[popup-close] button 'Close'"]
        if popup
        else []
    )
    added += [f"New message from the user: {question}"] if question else []
    holder[key] = (
        text[:start]
        + "\n\n".join([observation.rstrip("\n"), *added])
        + "\n\n" * bool(text[end:])
        + text[end:]
    )
    _save(out, {**fields, "varied_from": snapshot.name})


def _observation(message: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The object and key that hold the observation's text."""
    if not isinstance(message.get("content"), list):
        return message, "content"
    parts = [part for part in message["content"] if isinstance(part.get("text"), str)]
    if not parts:
        raise InputError("The last message has no text.")
    return next((part for part in parts if section(part["text"], "Observation")), parts[-1]), "text"


def _checked(path: Path, messages: Any) -> list[dict[str, Any]]:
    try:
        return checked_messages(messages)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _save(path: Path, fields: dict[str, Any]) -> None:
    if path.exists():
        raise InputError(f"{path} exists. Name a new file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(fields, indent=1) + "\n", "utf-8")
    note(f"Wrote {path}.")
