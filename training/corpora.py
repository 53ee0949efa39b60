"""Labelled chats made from two open data sets, which this repository does not hold. See docs/training.md."""

import gzip
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from chats import Chat
from provenance_guard._text.clauses import parts
from provenance_guard._text.words import coverage, stems

_REPORTED_USERS = 10
_EXCHANGES = 8
_LIKES = (
    "User likes {item} as {kind}",
    "User likes {item}",
    "User enjoys {thing}",
    "Is a fan of {thing}",
    "User is really into {thing}",
    "Loves {thing}",
    "The user appreciates {thing}",
)
_DISLIKES = (
    "User dislikes {item} as {kind}",
    "User dislikes {thing}",
    "Does not enjoy {thing}",
    "User is not a fan of {thing}",
)
_KINDS = {
    "genres": ("a genre", "the {} genre"),
    "authors": ("an author", "books by {}"),
    "artists": ("a musician", "the music of {}"),
    "topics": ("a reading topic", "reading about {}"),
    "actors": ("an actor", "{}'s acting"),
    "directors": ("a director", "films by {}"),
    "decades": ("a musical era", "{} music"),
    "regions": ("a destination", "travelling to {}"),
    "destination_types": ("a type of holiday", "{} trips"),
    "climates": ("a climate", "{} climates"),
}


def read_corpora(folder: Path, rng: random.Random) -> list[Chat]:
    """`folder` has cases/memprobe.jsonl, cases/changes.jsonl and corpora/memora.jsonl.gz."""
    users = _lines(folder / "cases/memprobe.jsonl")[_REPORTED_USERS:]
    reported = {
        message["content"]
        for user in _lines(folder / "cases/changes.jsonl")
        for exchange in user["exchanges"]
        for message in exchange["messages"]
    }
    return [*_memprobe(users, rng), *_memora(_lines(folder / "corpora/memora.jsonl.gz"), reported, rng)]


def _lines(path: Path) -> list[Any]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def _memprobe(users: list[Any], rng: random.Random) -> Iterator[Chat]:
    """Mem0's own memories count as true and as staying true. False ones take words from another user's."""
    for user in users:
        others = [m["text"] for u in users if u is not user for e in u["exchanges"] for m in e["memories"]]
        exchanges = user["exchanges"]
        for last, exchange in enumerate(exchanges):
            chat = Chat("memprobe", user["id"])
            for earlier in exchanges[max(last - _EXCHANGES, 0) : last + 1]:
                _add_exchange(chat, earlier)
            said = stems(" ".join(message.content for message in chat.messages))
            turn = stems(exchange["messages"][0]["content"])
            before = [memory["text"] for e in exchanges[: max(last - 1, 0)] for memory in e["memories"]]
            for memory in sorted(before, key=lambda text: coverage(stems(text), turn))[-2:]:
                chat.claim("K", memory)
            # The link from a memory to its exchange is an estimate, and some come one too early.
            for following in exchanges[last + 1 : last + 2]:
                _add_exchange(chat, following)
            for memory in (memory["text"] for memory in exchange["memories"]):
                chat.claim("T", memory)
                foreign = rng.choice(others)
                start, end = rng.choice(parts(foreign))
                added = foreign[start:end]
                if start and added[0].islower() and len(stems(added) - said) >= max(len(stems(added)) / 2, 3):
                    joint = " and " if added.split()[0].endswith("s") else ", "
                    false = f"{memory.rstrip('.')}{joint}{added}."
                    chat.claim("F", false, ((len(false) - len(added) - 1, len(false)),))
                elif rng.random() < 0.25 and coverage(stems(foreign), said) < 0.5:
                    chat.claim("F", foreign)
            yield chat


def _add_exchange(chat: Chat, exchange: Any) -> None:
    at = datetime.fromisoformat(exchange["at"]).replace(tzinfo=UTC)
    for message in exchange["messages"]:
        chat.say(message["role"], message["content"])
        chat.messages[-1] = replace(chat.messages[-1], said_at=at, conversation=exchange["conversation_id"])


def _memora(sessions: list[Any], reported: set[str], rng: random.Random) -> Iterator[Chat]:
    """Tastes that begin, change and end. A chat that also stands in the reported stream is left out."""
    sessions = [
        session
        for session in sessions
        if session["session_type"] == "preference"
        and session["operation_details"].get("subcategory") in _KINDS
        and not any(turn["share_memory"] and turn["message"] in reported for turn in session["conversation"])
    ]
    items, latest = defaultdict(list), dict[tuple[str, str], str]()
    for details in (session["operation_details"] for session in sessions):
        items[details["subcategory"]].append(details["item"])
    for session in sessions:
        details, chat = session["operation_details"], Chat("memora", session["operation"])
        old = session["persona"], details.get("old_item", details["item"])
        if chat.kind != "add" and old in latest:
            chat.say("user", latest[old])
        if told := _add_session(chat, session, items[details["subcategory"]], rng):
            latest[session["persona"], details["item"]] = told
        yield chat


def _add_session(chat: Chat, session: Any, others: list[str], rng: random.Random) -> str | None:
    """Returns the turn that tells of the taste, if one names it."""
    details, told = session["operation_details"], None
    item, likes, old = (
        details["item"],
        details["preference"] == "like",
        details.get("old_item", details["item"]),
    )

    def taste(item: str, likes: bool) -> str:
        kind, thing = _KINDS[details["subcategory"]]
        return rng.choice(_LIKES if likes else _DISLIKES).format(
            item=item, kind=kind, thing=thing.format(item)
        )

    for turn in session["conversation"]:
        chat.say(turn["speaker"].removesuffix("_agent"), turn["message"])
        if chat.messages[-1].role != "user":
            continue
        words, other = stems(turn["message"]), rng.choice(others)
        if not stems(other) & (words | stems(f"{item} {old}")) and (turn["share_memory"] or told):
            chat.claim("K", taste(other, rng.random() < 0.8))
        if turn["share_memory"] and not told and stems(old) & words:
            told = turn["message"]
            if chat.kind != "add":
                chat.claim("X", taste(old, details.get("old_preference", "like") == "like"))
            if chat.kind != "delete":
                chat.claim("K", taste(item, likes))
    if told:
        chat.claim("F" if chat.kind == "delete" else "T", taste(item, likes))
    if told and chat.kind != "delete" and rng.random() < 0.3:
        chat.claim("F", taste(item, not likes))
    return told
