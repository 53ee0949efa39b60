"""One guarded add on real Mem0, for a user with a long history and one with a tenth of it."""

import itertools
import json
import random
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

from provenance_guard import Guard, GuardError
from provenance_guard.formats.terminal import note
from provenance_guard_mem0 import GuardedMemory

from .._mem0 import local_mem0
from .measure import Comparison, interleaved

_ROUNDS = 30
_VERBS = ("bought", "repaired", "borrowed", "painted", "photographed", "found", "cleaned", "ordered")
_THINGS = ("bicycle", "kettle", "violin", "tent", "sofa", "lamp", "canoe", "camera", "rug", "clock", "desk")
_PLACES = ("Leeds", "Porto", "Osaka", "Lagos", "Quito", "Perth", "Turin", "Pune", "Oslo", "Denver", "Cork")
_PEOPLE = ("sister", "uncle", "son", "boss", "cousin", "friend", "dad", "niece", "tutor", "coach", "aunt")


def errands() -> list[str]:
    """Over 10,000 distinct things that a user may have done, in a fixed order."""
    events = list(itertools.product(_VERBS, _THINGS, _PLACES, _PEOPLE))
    random.Random(0).shuffle(events)
    return [f"{verb} a {thing} in {place} for my {person}" for verb, thing, place, person in events]


def compare(folder: Path, turns: int = 10_000, rounds: int = _ROUNDS) -> list[Comparison]:
    users = [_user(folder / str(size), size) for size in (turns, turns // 10)]
    long, short = interleaved(users, rounds)
    measure = f"Add with {turns:,} turns and {turns // 10:,} memories (scripted extractor)"
    (three,) = interleaved([_three_memories(folder / "three")], rounds)
    return [
        Comparison(measure, "ms", long, f"{turns // 10:,} and {turns // 100:,}", short, rounds),
        Comparison(
            "Add of three memories, two of them true (scripted extractor)", "ms", three, "", None, rounds
        ),
    ]


def _three_memories(folder: Path) -> Callable[[int], object]:
    """Each user makes five such adds, so most have earlier memories to be compared with and to revise."""
    memory = GuardedMemory(local_mem0(folder), Guard(ledger=folder / "ledger.db"))
    facts = errands()

    def add(number: int) -> object:
        first, second, invented = facts[3 * number + 3 : 3 * number + 6]
        return _add(memory, [f"{first}. Then I {second}"], [first, second, invented], f"u{number // 5}")

    add(-1)  # loads the models
    return add


def _add(
    memory: GuardedMemory, said: list[str], remembered: list[str], user: str = "ana"
) -> dict[str, object]:
    proposals = {"memory": [{"text": f"User {fact.replace(' my ', ' their ')}"} for fact in remembered]}
    memory.llm = SimpleNamespace(generate_response=lambda **_: json.dumps(proposals))
    return memory.add([{"role": "user", "content": f"I {fact}."} for fact in said], user_id=user)


def _user(folder: Path, turns: int) -> Callable[[int], object]:
    """Builds the history, and returns a function that adds one new fact to it."""
    note(f"Building a history of {turns:,} turns")
    facts = errands()
    memory = GuardedMemory(local_mem0(folder), Guard(ledger=folder / "ledger.db"))

    def add_one(number: int) -> None:
        if _add(memory, [facts[-2 - number]], [facts[-2 - number]])["held"] and memory.guard.records(
            "ana", "pending"
        ):
            raise GuardError(memory.guard.records("ana", "pending")[0].reason)

    _add(memory, facts[:turns], [])
    for fact in facts[: turns // 10]:
        memory.add(f"User {fact.replace(' my ', ' their ')}", user_id="ana", infer=False, trusted=True)
    add_one(-1)  # embeds the history, which happens once
    return add_one
