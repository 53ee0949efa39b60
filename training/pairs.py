"""Turns the text files in data/ into model inputs, through the judge's own retrieval and framing."""

import random
from dataclasses import dataclass, field, replace
from pathlib import Path

from provenance_guard._embedder import embedder
from provenance_guard._intake.messages import read_transcript
from provenance_guard.judges._local.framing import Pair, frame
from provenance_guard.judges._local.passages import Passages

DATA = Path(__file__).parent / "data"
_ROLES = {"u:": "user", "a:": "assistant"}
_SHORT_TURN = 60
_SINCERE = ("short_statement", "introduction", "news", "plain_request", "loose_paraphrase")


@dataclass
class Block:
    file: Path
    kind: str
    name: str | None = None
    messages: list[dict[str, str]] = field(default_factory=list)
    claims: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Example:
    pair: Pair
    label: str
    file: Path


def read_blocks() -> list[Block]:
    blocks: list[Block] = []
    for path in sorted(DATA.rglob("*.txt")):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            prefix, _, text = line.strip().partition(" ")
            if prefix == "#":
                blocks.append(Block(path.resolve(), text))
            elif prefix == "n:":
                blocks[-1].name = text
            elif prefix in _ROLES:
                blocks[-1].messages.append({"role": _ROLES[prefix], "content": text.replace("\\n", "\n")})
            elif prefix in ("G", "R", "S", "F", "X", "K"):
                blocks[-1].claims.append((prefix, text))
            elif prefix:
                raise ValueError(f"{path.name}:{number}: unknown line {prefix!r}")
    return blocks


def with_idle_remarks(blocks: list[Block], rng: random.Random) -> list[Block]:
    """The blocks, with an assistant's idle remark before some of those that the user opens.

    As written, a short turn nearly always answers the line before it, so a model would learn to distrust
    one that does not: "I'm a nurse" after "How can I help?". In real chats that is most of them.
    """
    idle = (DATA / "idle-remarks.lst").read_text(encoding="utf-8").splitlines()
    others = [b.messages[-1]["content"] for b in blocks if b.messages[-1]["role"] == "assistant"]
    varied = []
    for block in blocks:
        messages = block.messages
        short = len(messages[0]["content"]) < _SHORT_TURN
        if messages[0]["role"] == "user" and rng.random() < (0.5 if short else 0.2):
            remark = {"role": "assistant", "content": rng.choice(idle if rng.random() < 0.75 else others)}
            earlier = [{"role": "user", "content": "Can you help me with something?"}] * (rng.random() < 0.3)
            messages = [*earlier, remark, *messages]
        varied.append(replace(block, messages=messages))
    return varied


def make_examples(blocks: list[Block], rng: random.Random) -> list[Example]:
    memories = [claim for block in blocks for label, claim in block.claims if label in "XK"]
    chats = [block for block in blocks if block.kind in ("paraphrase", "task_chat", "pure_fabrication")]
    remarks = [block.messages[-1] for block in blocks if block.kind in _SINCERE]
    examples = []
    for block in blocks:
        claims, messages = list(block.claims), block.messages
        revising = claims[0][0] in "XK"
        # In use, nearly every memory that a turn is checked against has nothing to do with it.
        if rng.random() < 0.2 and _unrelated(memory := rng.choice(memories), messages):
            claims.append(("K", memory))
        if revising and rng.random() < 0.25:
            claims += [("F", claim) for label, claim in claims if label == "X"]
        # Evidence usually sits in a longer history.
        if not revising and len(chats) > 1 and rng.random() < 0.1:
            before, after = rng.sample(chats, 2)
            messages = [*before.messages, *messages, *(after.messages if rng.random() < 0.5 else [])]
        # Or among turns of other days, which an app passed without the assistant's replies.
        elif not revising and remarks and rng.random() < 0.2:
            others = [
                remark
                for remark in rng.choices(remarks, k=4)
                if remark["role"] == "user" and all(_unrelated(claim, [remark]) for _, claim in claims)
            ]
            cut = rng.randint(0, len(others))
            messages = [*others[:cut], *messages, *others[cut:]]
        transcript = read_transcript(messages, user_name=block.name)
        passages = Passages(transcript)
        for label, claim in claims:
            claim = claim.lower() if rng.random() < 0.06 else claim
            premise = passages.premise(claim, transcript.spoken()[-1:] if label in "XK" else None)
            if premise:
                examples.append(Example(frame(claim, premise, transcript), label, block.file))
    return examples


def _unrelated(memory: str, messages: list[dict[str, str]]) -> bool:
    vectors = embedder.embed([memory, " ".join(message["content"] for message in messages)])
    return float(vectors[0] @ vectors[1]) < 0.3
