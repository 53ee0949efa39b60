"""Varies labelled chats, and turns them into the questions that the judge would ask of its model."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from chats import DATA, FOREIGN, REVISION, SOME_DAY, Chat, Claim
from provenance_guard._models.embedder import embedder
from provenance_guard._text.clauses import VERB
from provenance_guard._text.sentences import Range
from provenance_guard.judges import Message, Transcript
from provenance_guard.judges._local.passages import Passages
from provenance_guard.judges._local.questions import Question, has_it_ended, is_it_supported, stretches

CACHE_KEY = "training"
_SHORT_TURN = 60
_SINCERE = ("short_statement", "introduction", "news", "plain_request", "loose_paraphrase")
_PREDICATE = re.compile(rf"(?:(?:The u|U)ser )?(?={VERB})(.*?)\.?", re.IGNORECASE)
_PLAIN = {"G": "RFS", "K": "X"}
"""For the label of a claim that holds, the labels that a claim joined to it passes on to both."""


@dataclass(frozen=True)
class Example:
    question: Question
    label: str
    marked: tuple[Range, ...] | None


class Variation:
    """Written chats are tidier than real ones. This puts them among other turns, and joins their claims."""

    def __init__(self, chats: Sequence[Chat], rng: random.Random) -> None:
        self._rng = rng
        self._idle = (DATA / "idle-remarks.lst").read_text(encoding="utf-8").splitlines()
        self._by_source = defaultdict(list)
        for chat in chats:
            self._by_source[chat.source].append(chat)
        chats = [chat for chat in chats if not chat.source.startswith(FOREIGN)]
        self._memories = [claim.text for chat in chats for claim in chat.claims if claim.label in REVISION]
        self._remarks = [[chat.messages[-1]] for chat in chats if chat.kind in _SINCERE]
        self._others = [chat.messages for chat in chats if chat.source.startswith("real/")]

    def __call__(self, chat: Chat) -> Chat:
        if not chat.source.endswith(".txt") or not chat.claims:
            return chat
        if chat.source.startswith(FOREIGN):
            return self._in_its_language(chat)
        rng, claims = (
            self._rng,
            [*chat.claims, *self._joined(chat.claims), *self._implied(chat, self._memories)],
        )
        before: list[Message] = []
        if claims[0].label not in REVISION and rng.random() < 0.3:
            pool = self._others if chat.source.startswith("real/") else self._remarks
            for other in rng.sample(pool, min(rng.randint(1, 3), len(pool))):
                if all(_unrelated(claim.text, other) for claim in claims):
                    before += other
        # As written, a short turn nearly always answers the line before it, so a model would learn to
        # distrust one that does not: "I'm a nurse" after "How can I help?". In real chats that is most.
        first = chat.messages[0]
        if first.role == "user" and rng.random() < (0.5 if len(first.content) < _SHORT_TURN else 0.15):
            before.append(Message("assistant", rng.choice(self._idle), SOME_DAY))
        claims = [
            replace(c, heard=c.heard + len(before), text=c.text.lower() if rng.random() < 0.04 else c.text)
            for c in claims
        ]
        return replace(chat, messages=[*before, *chat.messages], claims=claims)

    def _in_its_language(self, chat: Chat) -> Chat:
        rng, same = self._rng, self._rng.sample(self._by_source[chat.source], 3)
        other = same[0]
        memories = [claim.text for one in same for claim in one.claims if claim.label in "G" + REVISION]
        claims, before = [*chat.claims, *self._implied(chat, memories or self._memories)], []
        if claims[0].label not in REVISION and not other.frames and rng.random() < 0.4:
            before = other.messages[:4] if all(_unrelated(c.text, other.messages) for c in claims) else []
        claims = [replace(claim, heard=claim.heard + len(before)) for claim in claims]
        return replace(chat, messages=[*before, *chat.messages], claims=claims)

    def _joined(self, claims: Sequence[Claim]) -> Iterator[Claim]:
        """Two short claims as one, which shows the model where in a claim the fault lies."""
        short = [
            (c, found[1]) for c in claims if len(c.text) < 70 and (found := _PREDICATE.fullmatch(c.text))
        ]
        short = [(c, text) for c, text in short if c.marked in (None, ((0, len(c.text)),))]
        if len(short) < 2 or self._rng.random() < 0.4:
            return
        (plain, one), (other, two) = sorted(
            self._rng.sample(short, 2), key=lambda s: s[0].label not in _PLAIN
        )
        if (
            plain.heard == other.heard
            and plain.label in _PLAIN
            and other.label in plain.label + _PLAIN[plain.label]
        ):
            one, two = (text[0].lower() + text[1:] for text in (one, two))
            text = f"User {one} and {two}" if self._rng.random() < 0.6 else f"User {two} and {one}"
            yield Claim(other.label, text, other.heard, ((text.index(two), text.index(two) + len(two)),))

    def _implied(self, chat: Chat, memories: Sequence[str]) -> Iterator[Claim]:
        # Nearly every memory that a turn is checked against has nothing to do with it.
        memory = self._rng.choice(memories)
        if self._rng.random() < 0.15 and _unrelated(memory, chat.messages):
            yield Claim("K", memory, len(chat.messages))
        # What has ended, or is to be forgotten, must not be stored from that very turn.
        for claim in chat.claims:
            if claim.label in "XD" and self._rng.random() < 0.25:
                yield replace(claim, label="F", marked=None)


def examples_of(chat: Chat) -> Iterator[Example]:
    heard: dict[int, Passages] = {}
    for claim in chat.claims:
        if claim.heard not in heard:
            messages = tuple(chat.messages[: claim.heard])
            heard[claim.heard] = Passages(Transcript(messages, chat.name, cache_key=CACHE_KEY))
        passages, all_stretches = heard[claim.heard], list(stretches(claim.text))
        for start, end in all_stretches if passages.own else ():
            if claim.label in REVISION:
                question = has_it_ended(claim.text, (start, end), passages, passages.own[-1].message)
            else:
                question = is_it_supported(claim.text, (start, end), passages)
            placed = claim.marked is not None and any(a < end and start < b for a, b in claim.marked)
            if len(all_stretches) == 1 or claim.label in "GTK" or placed:
                yield Example(question, claim.label, claim.marked)


def _unrelated(memory: str, messages: Sequence[Message]) -> bool:
    said = " ".join(message.content for message in messages if message.role == "user")[:300]
    vectors = embedder.embed([memory, said], CACHE_KEY)
    return float(vectors[0] @ vectors[1]) < 0.3
