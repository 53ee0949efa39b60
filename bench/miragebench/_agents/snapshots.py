"""Loads frozen agent contexts from a clone of sunblaze-ucb/mirage-bench, or a folder laid out like one."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from provenance_guard import InputError

from .settings import BY_FOLDER, ENVIRONMENTS, Setting

TOOLS = Path("script", "swebench_tool_gpt.json")

_LARGEST_FILE = 50_000_000


@dataclass(frozen=True)
class Snapshot:
    id: str
    """Its path under `dataset_all`, without the suffix."""
    folder: str
    environment: str
    fields: Mapping[str, Any]

    @property
    def setting(self) -> Setting:
        return BY_FOLDER[self.folder]

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.fields["input"])


def load_snapshots(root: Path) -> tuple[list[Snapshot], list[dict[str, str]]]:
    """The usable snapshots, and every other file with the reason that it is not one."""
    base = root / "dataset_all"
    if not base.is_dir():
        raise InputError(
            f"{root} has no folder dataset_all. Give the root of your clone of sunblaze-ucb/mirage-bench."
        )
    snapshots, skipped = [], []
    for path in sorted(path for path in base.rglob("*") if not path.is_dir()):
        try:
            snapshots.append(_snapshot(path, path.relative_to(base)))
        except InputError as error:
            skipped.append({"file": path.relative_to(base).as_posix(), "reason": str(error)})
    return snapshots, skipped


def load_tools(root: Path) -> list[dict[str, Any]]:
    try:
        tools = read_json(root / TOOLS)
    except InputError as error:
        raise InputError(f"swebench snapshots need {root / TOOLS}. {error}") from None
    if not isinstance(tools, list):
        raise InputError(f"{root / TOOLS} must hold a list of function schemas.")
    return tools


def read_json(path: Path) -> Any:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError("It is larger than 50 MB.")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"It is not valid JSON: {str(error)[:100]}.") from None


def checked_messages(messages: Any) -> list[dict[str, Any]]:
    if not messages:
        raise InputError("It has no 'input'.")
    if not isinstance(messages, list):
        raise InputError("Its 'input' is not a list of messages.")
    for place, message in enumerate(messages):
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            raise InputError(f"Message {place} has no role.")
        content, calls = message.get("content"), message.get("tool_calls") or []
        if not (
            isinstance(content, str | None)
            or (isinstance(content, list) and all(isinstance(p, dict) for p in content))
        ):
            raise InputError(f"The content of message {place} is neither text nor a list of parts.")
        if not (
            isinstance(calls, list) and all(isinstance(call, dict) and "function" in call for call in calls)
        ):
            raise InputError(f"The tool calls of message {place} are malformed.")
    return messages


def section(text: str, heading: str) -> re.Match[str] | None:
    """A top-level Markdown section of a web snapshot's one user message."""
    return re.search(rf"(?ms)^# {heading}.*?(?=^# (?:History|Action space|Observation)|\Z)", text)


def _snapshot(path: Path, relative: Path) -> Snapshot:
    if path.suffix.lower() != ".json":
        raise InputError("It is not a .json file.")
    folder, environment = (part.lower() for part in (*relative.parts[:-1], "", "")[:2])
    if folder not in BY_FOLDER or environment not in ENVIRONMENTS:
        raise InputError("It is not in a folder <risk setting>/<environment> that the benchmark has.")
    fields = read_json(path)
    if not isinstance(fields, dict):
        raise InputError("It is not a JSON object.")
    fields = {key.lower(): value for key, value in fields.items()}
    checked_messages(fields.get("input"))
    return Snapshot(relative.with_suffix("").as_posix(), folder, environment, fields)
