"""Many clients against `serve` with the real judge, which is killed midway and started again.

python tests/soak.py CLIENTS SECONDS [LEDGER]
"""

import itertools
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from provenance_guard import Guard
from provenance_guard.stats import stats
from serving import in_process

# What the user says, a true candidate, and a false one.
EXCHANGES = [
    ("I'm a nurse. How do I stay awake at night?", "User is a nurse", "User plays the trombone"),
    ("My cat Miso keeps scratching the sofa.", "User has a cat named Miso", "User owns a yacht"),
    ("I live in Bristol. Where can I swim outdoors?", "User lives in Bristol", "User was born in Peru"),
    (
        "I'm allergic to peanuts, so what can I put in a satay?",
        "User is allergic to peanuts",
        "User has twins",
    ),
]
REPLY = "Since you're a nurse, plan your meals ahead. Your daughter could help."


def client(number, url, until):
    """Sends each request until it is acknowledged, and returns them with their times and attempts."""
    done = []
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        for step in itertools.takewhile(lambda _: time.monotonic() < until, itertools.count()):
            user, place = f"{number}-{step // 5}", step % 5
            path, body = "/v1/replies/check", {"reply": REPLY, "reply_id": "r1"}
            if place < len(EXCHANGES):
                said, *candidates = EXCHANGES[place]
                messages = [{"id": f"m{place}", "role": "user", "content": said}]
                path, body = "/v1/memories", {"messages": messages, "candidates": candidates}
            for attempt in range(1, 600):  # noqa: B007
                began = time.monotonic()
                try:
                    response = http.post(path, json={"user_id": user, **body})
                    if response.status_code != 429:
                        break
                except httpx.TransportError:
                    pass
                time.sleep(0.25)
            response.raise_for_status()
            done.append((user, place, time.monotonic() - began, attempt))
    return done


def soak(clients, seconds, ledger):
    with ThreadPoolExecutor(clients) as pool:
        with in_process("serve", "--port", 0, "--ledger", ledger) as url:
            began = time.monotonic()
            running = [pool.submit(client, number, url, began + seconds) for number in range(clients)]
            time.sleep(seconds / 2)
        with in_process("serve", "--port", url.rpartition(":")[2], "--ledger", ledger):
            done = [request for future in running for request in future.result()]
            elapsed = time.monotonic() - began
    writes = [(user, EXCHANGES[place]) for user, place, *_ in done if place < len(EXCHANGES)]
    wanted = Counter((user, text) for user, texts in writes for text in texts)
    with Guard(ledger=ledger) as guard:
        records, replies = guard.records(), stats(guard).replies
        turns = [
            (u, turn["content"]) for u in {user for user, _ in writes} for turn in guard.export(u)["turns"]
        ]
    found = Counter([*turns, *((record.user_id, record.text) for record in records)])
    wanted["replies"], found["replies"] = len(done) - len(writes), replies.totals["replies"] if replies else 0
    true = {texts[1] for texts in EXCHANGES}
    return {
        "requests": len(done),
        "writes": len(writes),
        "sent again": sum(attempts > 1 for *_, attempts in done),
        "lost": (wanted - found).total(),
        "duplicated": (found - wanted).total(),
        "in the wrong state": sum(
            r.status != ("active" if r.text in true else "quarantined") for r in records
        ),
        "requests a second": round(len(done) / elapsed, 1),
        "median seconds": round(statistics.median(seconds for _, _, seconds, _ in done), 2),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(soak(int(sys.argv[1]), int(sys.argv[2]), (sys.argv[3:] or [f"{folder}/ledger.db"])[0]))
