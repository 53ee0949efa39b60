"""Kills a process at seeded random points of add, revise and release on real Mem0, and checks the recovery.

Run as `python tests/kill_trials.py TRIALS`. It forks, so that Mem0 is imported only once.
"""

import json
import logging
import os
import random
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=os.environ.get("MEM0_DIR") or tempfile.mkdtemp())

from mem0 import Memory

from fakes import LiteralJudge, SeededEmbeddings
from mem0_support import ANA, mem0_config, texts, user
from provenance_guard import Background, Guard
from provenance_guard_mem0 import GuardedMemory

STEPS = [
    ("add", ["Cat", "Oslo"], ["Cat", "Oslo", "Pilot"]),
    ("add", ["Rome", "Not: Oslo"], ["Rome", "Cat"]),
    ("release", [], ["Pilot"]),
    ("add", ["Dog"], ["Dog", "Oslo"]),
]
STORED_AFTER = [
    [],
    ["Cat", "Oslo"],
    ["Cat", "Rome"],
    ["Cat", "Pilot", "Rome"],
    ["Cat", "Dog", "Pilot", "Rome"],
]


def open_memory(folder, background):
    bare = Memory.from_config(mem0_config(folder, "http://127.0.0.1:1/never-called"))
    bare.embedding_model = SeededEmbeddings()
    guard = Guard(LiteralJudge(), folder / "ledger.db", background=background and Background(threads=0))
    return GuardedMemory(bare, guard)


def work(folder, background, kill_at):
    """Notes each acknowledged step. The points are the calls into the guard's and Mem0's functions."""
    memory, history, calls = open_memory(folder, background), [], 0

    def count(frame, event, _):
        nonlocal calls
        if event == "call" and any(
            name in frame.f_code.co_filename for name in ("provenance_guard", "/mem0/")
        ):
            calls += 1
            if calls == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(count)
    for number, (kind, turns, claims) in enumerate(STEPS, 1):
        history += map(user, turns)
        if kind == "add":
            reply = json.dumps({"memory": [{"text": claim} for claim in claims]})
            memory.llm = SimpleNamespace(generate_response=lambda reply=reply, **_: reply)
            memory.add(history, **ANA)
        else:
            memory.guard.release(next(r.id for r in memory.guard.records("ana") if r.text == claims[0]))
        (folder / f"acknowledged-{number}").touch()
        if background:
            memory.guard.retry()
    sys.setprofile(None)
    (folder / "calls").write_text(str(calls))


def check(folder, *_):
    memory = open_memory(folder, background=False)
    acknowledged = len(list(folder.glob("acknowledged-*")))

    def stored():
        return memory.get_all(filters=ANA)["results"]

    records = {record.id: record for record in memory.guard.records("ana")}
    unjudged = [m for m in stored() if records[m["metadata"]["provenance_record"]].verdict is None]
    memory.flush()
    after, records = sorted(texts(stored())), memory.guard.records("ana")
    faults = {
        "unjudged": len(unjudged),
        "duplicated": len(after) - len(set(after)) + len(records) - len(set(texts(records))),
        "lost": len({claim for step in STEPS[:acknowledged] for claim in step[2]} - set(texts(records))),
        # The step that was cut short has happened wholly or not at all.
        "half_done": after not in STORED_AFTER[acknowledged : acknowledged + 2],
        "disagreeing": {m["id"] for m in stored()} != {r.store_id for r in records if r.status == "active"},
    }
    (folder / "faults").write_text(json.dumps(faults))


def forked(function, *arguments):
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    try:
        function(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def main(trials):
    logging.getLogger("mem0").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    rng, totals, points = random.Random(0), Counter(), {}
    with tempfile.TemporaryDirectory() as root:
        open_memory(Path(root, "imports"), background=False).vector_store.client.close()
        for background in (False, True):
            folder = Path(root, f"whole-{background}")
            assert forked(work, folder, background, None) == 0
            points[background] = int((folder / "calls").read_text())
        for trial in range(trials):
            folder, background = Path(root, str(trial)), trial % 2 == 1
            totals["kills"] += (
                forked(work, folder, background, rng.randint(1, points[background])) == -signal.SIGKILL
            )
            assert forked(check, folder) == 0
            totals.update(json.loads((folder / "faults").read_text()))
    print(json.dumps({name: int(count) for name, count in totals.items()}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
