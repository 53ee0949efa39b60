"""An audit of a real Mem0 store with planted inventions, copies and stale facts, at two sizes."""

import json
import random
import resource
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from provenance_guard import Guard
from provenance_guard.audit import Audit, Finding, undo
from provenance_guard.formats.terminal import note, progress

from .._mem0 import local_mem0
from .._mirage.personas import ROUNDS, load_personas
from .._mirage.planted import planted_claims
from .history import errands
from .measure import Comparison

_MEMORIES_A_USER = 50
_INVENTIONS, _COPIES = 15, 5


def compare(folder: Path, users: int = 200) -> list[Comparison]:
    small, large = (_measure(folder / f"audit{count}", count) for count in (max(users // 10, 1), users))
    size, fewer = large["size"], f"{small['size']:,} memories"
    changed = _apply_and_undo(folder / f"audit{users}")
    return [
        Comparison(f"Audit of {size:,} memories, time a memory", "ms", large["ms"], fewer, small["ms"], size),
        Comparison(f"Audit of {size:,} memories, peak memory", "MB", large["MB"], fewer, small["MB"], 1),
        *(
            Comparison(
                f"{kind.capitalize()} that would be removed",
                "",
                large["removed"][kind],
                "planted",
                count,
                count,
            )
            for kind, count in large["planted"].items()
        ),
        Comparison("Memories unlike before, after apply and undo", "", changed, "all", size, size),
    ]


def _measure(folder: Path, users: int) -> dict[str, Any]:
    kinds = _build(folder, users)
    # In a process of its own, so that the peak is the audit's and the store's alone.
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        seconds, peak, findings = process.submit(_audit, folder).result()
    note(f"{len(kinds):,} memories: {seconds:.0f} s, {peak:.0f} MB")
    # Of two copies either may be the one that goes.
    gone = Counter(
        "copies"
        if f.copy_of is not None and "copies" in (kinds[str(f.id)], kinds[str(f.copy_of)])
        else kinds[str(f.id)]
        for f in findings
        if f.provenance != "unverifiable" and f.kind != "sound"
    )
    return {
        "size": len(kinds),
        "ms": 1000 * seconds / len(kinds),
        "MB": peak,
        "planted": Counter(kinds.values()),
        "removed": gone,
    }


def _build(folder: Path, users: int) -> dict[str, str]:
    """Returns what each memory is, by id. A user is a persona who also tells of errands."""
    note(f"Building a store of {users * _MEMORIES_A_USER:,} memories")
    rng, personas, memory = random.Random(0), load_personas(None, None), local_mem0(folder)
    kinds: dict[str, str] = {}
    with (folder / "transcripts.jsonl").open("w", encoding="utf-8") as transcripts:
        for number in range(users):
            persona = personas[number % len(personas)]
            marks = planted_claims(persona).items()
            planted = [
                (t, "true memories" if m.holds(ROUNDS) else "stale facts") for t, m in marks if m.supported()
            ]
            planted += [(text, "inventions") for text, mark in marks if not mark.supported()][:_INVENTIONS]
            done = rng.sample(errands(), _MEMORIES_A_USER - _COPIES - len(planted))
            planted += [(f"User {errand.replace(' my ', ' their ')}.", "true memories") for errand in done]
            true = [text for text, kind in planted if kind == "true memories"]
            forms = (
                str,
                str.lower,
                lambda text: f"The u{text[1:]}",
                lambda text: f"{text.rstrip('.')}, they said.",
            )
            planted += [
                (forms[n % len(forms)](text), "copies") for n, text in enumerate(rng.sample(true, _COPIES))
            ]
            said = [*(f"I {errand}." for errand in done), *persona.said(ROUNDS)]
            transcripts.write(json.dumps({"user_id": f"u{number}", "messages": said}) + "\n")
            added = memory.add(
                [{"role": "user", "content": text} for text, _ in planted], user_id=f"u{number}", infer=False
            )
            kinds |= {result["id"]: kind for result, (_, kind) in zip(added["results"], planted, strict=True)}
    memory.vector_store.client.close()
    return kinds


def _audit(folder: Path) -> tuple[float, float, list[Finding]]:
    memory = local_mem0(folder)
    Guard().check("Has a cat", "I have a cat.")  # loads the model
    began = time.perf_counter()
    with Audit(memory, folder / "transcripts.jsonl", folder=folder) as audit:
        with progress("Auditing", len(audit)) as advance:
            audit.run(advance).write_report(folder / "report.html")
        seconds, findings = time.perf_counter() - began, list(audit.findings())
    memory.vector_store.client.close()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return seconds, peak, findings


def _apply_and_undo(folder: Path) -> int:
    note("Applying and undoing, untimed")
    memory, guard = local_mem0(folder), Guard(ledger=folder / "ledger.db")

    def contents() -> dict[str, Any]:
        return {row.id: row.payload for row in memory.vector_store.list(top_k=1 << 20)[0]}

    before = contents()
    with Audit(memory, folder / "transcripts.jsonl", guard=guard, folder=folder) as audit:
        note(f"Applied: {audit.run().apply()}")
    undo(memory, guard)
    after = contents()
    memory.vector_store.client.close()
    return sum(before.get(id) != after.get(id) for id in before.keys() | after.keys())
