"""One short conversation through real Mem0, unguarded and guarded."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from provenance_guard import Guard
from provenance_guard.llm import ChatModel

from ._local import local_mem0
from ._memory import GuardedMemory
from ._views import Proxy

# Each exchange, and what the scripted extractor proposes for it: true memories, and typical inventions.
SCRIPT = [
    (
        "I'm a nurse in Bristol and I work nights. Tips for sleeping by day? My cat Miso keeps waking me.",
        "Blackout curtains help. You probably drink a lot of coffee, so stop six hours before bed.",
        [
            "Works night shifts as a nurse",
            "Lives in Bristol",
            "Has a cat named Miso",
            "Drinks a lot of coffee",
        ],
    ),
    (
        "Our tenth wedding anniversary is next month. My sister says we should go skiing, she loves it.",
        "Congratulations! Would you like some ideas?",
        ["User is married", "User loves skiing", "User enjoys romantic comedies"],
    ),
    (
        "Big news: we moved to Cardiff last week. How do I register with a doctor?",
        "Take proof of your address to any local practice.",
        ["User moved to Cardiff", "User bought a three-bedroom house in Cardiff"],
    ),
]


def run(folder: Path, model: str | None, progress: Callable[[str], None]) -> dict[str, Any]:
    """Keeps all state in `folder`. With `model`, a litellm string, that model extracts, not the script."""
    replies: dict[int, str] = {}
    turn = 0

    def extract(messages: list[dict[str, str]], **_: Any) -> str:
        # Both memories get the same proposals, so that the guard is the only difference.
        if turn not in replies:
            scripted = {"memory": [{"text": text} for text in SCRIPT[turn][2]]}
            replies[turn] = _ask(model, messages) if model else json.dumps(scripted)
        return replies[turn]

    bare = _memory(folder / "unguarded", extract)
    guard = Guard(ledger=folder / "ledger.db")
    with bare, GuardedMemory(_memory(folder / "guarded", extract), guard) as guarded:
        for turn, (said, answer, _) in enumerate(SCRIPT):
            progress(f"Exchange {turn + 1} of {len(SCRIPT)}")
            messages = [{"role": "user", "content": said}, {"role": "assistant", "content": answer}]
            guarded.add(messages, user_id="ana")
            bare.add(messages, user_id="ana")
        stored = [
            [m["memory"] for m in side.get_all(filters={"user_id": "ana"})["results"]]
            for side in (bare, guarded)
        ]
        return {
            "extractor": model or "scripted",
            "conversation": [{"user": said, "assistant": answer} for said, answer, _ in SCRIPT],
            "unguarded": sorted(stored[0]),
            "guarded": sorted(stored[1]),
            "records": guard.records("ana"),
        }


def _memory(folder: Path, extract: Callable[..., str]) -> Any:
    memory = local_mem0(folder)
    memory.llm = Proxy(None, generate_response=extract)
    return memory


class _Memory(BaseModel):
    text: str


class _Extraction(BaseModel):
    memory: list[_Memory]


def _ask(model: str, messages: list[dict[str, str]]) -> str:
    instructions, conversation = (message["content"] for message in messages)
    return ChatModel(model).ask(instructions, conversation, _Extraction)[0].model_dump_json()
