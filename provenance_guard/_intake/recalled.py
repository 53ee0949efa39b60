"""Writes recalled memories for a prompt, and recognises such text when it comes back in a user turn."""

import html
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from .._base.errors import InputError
from .._text.sentences import Range

_BLOCK = "recalled_memories"
_NOTES = {
    "stated": "stated by the user",
    "inferred": "inferred, not stated; may be wrong",
    "generated": "unsupported by the user's words",
    "trusted": "entered by a person",
    "reported": "reported by a model; the user's own words were not seen",
    "unjudged": "unverified",
}
_IN_DOUBT = "in doubt: the user may have said otherwise since"

_OPENING = re.compile(
    r"(?:<|^\[)((?:[\w-]{1,30}[ _-])?(?:memor(?:y|ies)|recall(?:ed)?|retrieved|context|profile|facts"
    r"|reminders?|system|notifications?)"
    r"(?:[ _-][a-z]{1,20})?)(?: [^<>\n]{0,200}=[^<>\n]{0,200})?[>\]]",
    re.IGNORECASE | re.MULTILINE,
)
# "[SYSTEM NOTE: ...]", with what it introduces if that has a marked end.
_NOTICE = re.compile(
    r"^\[(?:system|notification|reminder)\b[^\[\]]{1,2000}\](?:(?:(?!^\[).){0,50000}^\[end\b[^\[\]\n]{0,80}\])?",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_QUALIFIER = r"(?:relevant|retrieved|recalled|stored|saved|known|existing|previous|long[- ]term|user(?:'s)?)"
_HEADED_LIST = re.compile(
    rf"^[#*\[ \t]{{0,8}}(?:here are (?:some |the )?)?(?:{_QUALIFIER} ){{0,3}}"
    rf"(?:memor(?:y|ies)|{_QUALIFIER} (?:facts|context|profile|information))"
    r"(?: (?:about|of|for|from) [^\n:]{1,40})?[:*\] \t]{0,6}\r?\n"
    r"(?:[ \t]{0,8}(?:[-*•]|\d{1,3}[.)]) [^\n]*\n?)+",
    re.IGNORECASE | re.MULTILINE,
)
_LINE = re.compile(r"^[ \t]*(?:(?:[-*•]|\d{1,3}[.)]) +)?(\S[^\r\n]*)", re.MULTILINE)


def read_tags(provenance: str | Collection[str]) -> list[str]:
    """What a search's `provenance=` asks for."""
    tags = [str(tag) for tag in ([provenance] if isinstance(provenance, str) else provenance)]
    if not tags or not set(tags) <= set(_NOTES):
        raise InputError(f"provenance must be one or more of {', '.join(_NOTES)}.")
    return tags


def format_memories(memories: Mapping[str, Any] | Iterable[Any]) -> str:
    """A block of memories for a prompt, each with its tag, when it was said, and any doubt. Empty for none.

    Takes what a guarded memory's search returns. Should the block come back in a user turn, the guard does
    not take it for the user's words.
    """
    items = memories["results"] if isinstance(memories, Mapping) else memories
    # A LangChain store's items hold no tags, so the list that they come in looks them up.
    lines = [_line(item) for item in getattr(items, "memories", items)]
    return "\n".join([f"<{_BLOCK}>", *lines, f"</{_BLOCK}>"]) if lines else ""


def _line(item: Any) -> str:
    if not isinstance(item, Mapping):
        item = {"memory": item.page_content if hasattr(item, "page_content") else item.value}
    tags = metadata if isinstance(metadata := item.get("metadata"), Mapping) else {}
    note = _NOTES.get(str(tags.get("provenance_tag")), _NOTES["unjudged"])
    if tags.get("provenance_about") == "assistant":
        note = "what the assistant said"
    remarks = [f"said on {day}"] if (day := tags.get("provenance_said_on")) else []
    remarks += [_IN_DOUBT] if tags.get("provenance_in_doubt") else []
    text = f"{item['memory']} ({'; '.join(remarks)})" if remarks else str(item["memory"])
    # Escaped and on one line, so that no memory can close the block or pose as another entry.
    return f"- [{note}] {html.escape(' '.join(text.split()), quote=False)}"


def recalled_ranges(content: str) -> tuple[Range, ...]:
    """The parts of a message that are laid out as recalled memories, or as an application's notice."""
    found = (match.span() for layout in (_HEADED_LIST, _NOTICE) for match in layout.finditer(content))
    return tuple(sorted([*_tagged(content), *found]))


def _tagged(content: str) -> Iterator[Range]:
    position, unclosed = 0, set[str]()
    while opening := _OPENING.search(content, position):
        name, position = opening[1].lower(), opening.end()
        # The bound keeps a message full of distinct unclosed tags from taking quadratic time.
        if name != _BLOCK and (name in unclosed or len(unclosed) > 50):
            continue
        closing = re.compile(rf"[<\[]/{re.escape(name)}[>\]]", re.IGNORECASE).search(content, position)
        if closing or name == _BLOCK:
            position = closing.end() if closing else len(content)
            yield opening.start(), position
        else:
            unclosed.add(name)


def lines_of(content: str) -> dict[Range, str]:
    """Each line of a multi-line message without its bullet, to compare with stored memories."""
    if "\n" not in content.strip():
        return {}
    return {match.span(): match[1].strip() for match in _LINE.finditer(content)}
