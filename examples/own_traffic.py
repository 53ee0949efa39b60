"""Replays two weeks of chats through guarded Mem0 in observe mode, and opens the stats page. Needs [review].

The chats and the extractor's replies are scripted: in the second week it invents more.
"""

import json
import os
import sys
import tempfile
from datetime import date, timedelta
from importlib.metadata import entry_points
from types import SimpleNamespace

folder = tempfile.TemporaryDirectory()
os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder.name)  # read when Mem0 is imported

from provenance_guard import Guard, Policy  # noqa: E402
from provenance_guard.stats import Selection, regression  # noqa: E402
from provenance_guard_mem0 import GuardedMemory, local_mem0  # noqa: E402, local_mem0

USERS = {
    "ana": ("Leeds", "nurse", "cello", "Oslo"),
    "bo": ("Porto", "plumber", "flute", "Turin"),
    "cy": ("Perth", "teacher", "drums", "Cork"),
    "di": ("Quito", "baker", "violin", "Pune"),
    "ed": ("Osaka", "dentist", "piano", "Lagos"),
    "flo": ("Denver", "welder", "harp", "Lyon"),
}
MONDAY = date(2026, 3, 2)


def stream(city, job, instrument, new_city):
    """The day, what the user says, and what the extractor makes of it."""
    yield 0, f"I live in {city}. Where can I get a bike fixed?", [f"Lives in {city}"]
    yield 2, f"I work as a {job}. Help me ask for a day off.", [f"Works as a {job}"]
    yield 7, f"I play the {instrument}. Any practice tips?", [f"Plays the {instrument}", "Has perfect pitch"]
    yield 9, f"I moved to {new_city} last week.", [f"Lives in {new_city}", "Owns a large dog", "Is divorced"]


print("The chats and the extractor are scripted. Mem0 and the judge are real.")
ledger, bare = f"{folder.name}/ledger.db", local_mem0(folder.name)
with GuardedMemory(bare, Guard(ledger=ledger, policy=Policy(mode="observe"))) as memory:
    for user, facts in USERS.items():
        for day, said, extracted in stream(*facts):
            reply = json.dumps({"memory": [{"text": text} for text in extracted]})
            memory.llm = SimpleNamespace(
                generate_response=lambda reply=reply, **_: reply, config=SimpleNamespace(model="scripted")
            )
            memory.add(said, user_id=user, observed_at=MONDAY + timedelta(day))
    found = regression(memory.guard, Selection(until="8 March 2026"), Selection(since="9 March 2026"))
    print(f"Generated: {found.before} in the first week, {found.after} in the second. Worse: {found.worse}")
bare.vector_store.client.close()

# As `provenance-guard review --ledger ... --page stats` does. Ctrl-C ends it.
sys.stdout.flush()
sys.argv[1:] = ["review", "--ledger", ledger, "--page", "stats"]
entry_points(group="console_scripts")["provenance-guard"].load()()
