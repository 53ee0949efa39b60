"""Real worker processes. WORKER_USERS=200 runs the full size: 5,000 candidates."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import worker_app
from conftest import missing
from mem0_support import user
from postgres_server import PASSWORD, all_rows

USERS, WRITES, CLAIMS = int(os.environ.get("WORKER_USERS", "10")), 5, 5


def judge(request):
    data = json.loads(request["messages"][1]["content"])
    if "claims" not in data:
        keep = [{"id": m["id"], "reason": "r", "decision": "keep"} for m in data.get("memories", ())]
        return {"memories": keep, "pairs": [{"id": p["id"], "implied": False} for p in data.get("pairs", ())]}
    quotes = [{"message": 0, "text": "Zebra"}]
    return {
        "verdicts": [
            {
                "id": c["id"],
                "reason": "r",
                "support": 1,
                "quotes": quotes,
                "label": "fabricated" if c["text"].endswith(".0") else "grounded",
            }
            for c in data["claims"]
        ]
    }


@pytest.fixture
def app(pgvector, chat, monkeypatch):
    monkeypatch.setenv("TEST_DATABASE", pgvector)
    monkeypatch.setenv("TEST_JUDGE", chat.url)
    chat.default = judge
    with ExitStack() as stack:

        def make():
            memory = worker_app.make()
            stack.callback(memory.vector_store.connection_pool.close)
            stack.callback(memory.entity_store.connection_pool.close)
            memory.get_all(filters={"user_id": "nobody"})  # makes Mem0's table
            return memory

        yield make


@pytest.fixture
def start_worker(tmp_path):
    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "workers.log").open("a"))

        def start():
            command = [
                Path(sys.executable).with_name("provenance-guard"),
                "worker",
                "--app",
                "worker_app:make",
            ]
            process = subprocess.Popen([*command, "--takeover", "4"], cwd=Path(__file__).parent, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        yield start


def write(memory, who, number):
    claims = [user(f"Zebra {who} {number}.{n}") for n in range(CLAIMS)]
    memory.add(claims, infer=False, user_id=who, evidence=[user(f"Zebra, part {number}")])


def test_two_workers_drain_in_order_through_a_kill_a_restart_and_a_failing_judge(
    app, start_worker, postgres, chat, tmp_path
):
    memory, users = app(), [f"u{n}" for n in range(USERS)]
    for number, who in itertools.product(range(WRITES), users):
        write(memory, who, number)
    victim, survivor = start_worker(), start_worker()

    def after_share(share):
        while len(memory.guard.records(status="quarantined")) < share * USERS * WRITES:
            assert survivor.poll() is None, (tmp_path / "workers.log").read_text()
            time.sleep(0.002 * USERS)

    def kill_mid_job(request):
        victim.kill()
        return judge(request)

    after_share(0.15)
    chat.replies.extend([429, 500] * 15)
    after_share(0.35)
    postgres.stop()
    time.sleep(1)
    postgres.start()
    after_share(0.6)
    chat.replies.append(kill_mid_job)
    memory = app()
    memory.flush(timeout=60 + 3 * USERS)
    memory.flush()

    assert victim.poll() == -signal.SIGKILL
    for who in users:
        stored = sorted(
            memory.get_all(filters={"user_id": who}, top_k=100)["results"], key=lambda m: m["created_at"]
        )
        wanted = [f"Zebra {who} {number}.{n}" for number in range(WRITES) for n in range(1, CLAIMS)]
        assert sorted(m["memory"] for m in stored) == wanted
        assert [m["memory"][:-2] for m in stored] == [text[:-2] for text in wanted]
        assert {r.store_id for r in memory.guard.records(who, "active")} == {m["id"] for m in stored}
    assert len(memory.guard.records(status="quarantined")) == USERS * WRITES

    survivor.terminate()
    assert survivor.wait(30) == 0
    log = (tmp_path / "workers.log").read_text()
    assert (PASSWORD in log, "Zebra" in log) == (False, False)
    memory.guard.erase("u1")
    rows = all_rows(os.environ["TEST_DATABASE"])
    assert ("Zebra u1 " in rows, "Zebra u2 " in rows) == (False, True)


def test_a_worker_serves_from_behind_pgbouncer(app, start_worker, postgres, pgvector, monkeypatch):
    if not shutil.which("pgbouncer"):
        missing("needs PgBouncer on PATH")
    with postgres.pooled(pgvector) as url:
        monkeypatch.setenv("TEST_LEDGER", url)
        memory, _ = app(), start_worker()
        write(memory, "ana", 0)
        memory.flush(timeout=90)
        assert len(memory.get_all(filters={"user_id": "ana"})["results"]) == CLAIMS - 1


def test_a_worker_serves_a_sqlite_ledger_too(app, start_worker, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_LEDGER", str(tmp_path / "ledger.db"))
    memory, worker = app(), start_worker()
    write(memory, "ana", 0)
    memory.flush(timeout=90)
    assert len(memory.get_all(filters={"user_id": "ana"})["results"]) == CLAIMS - 1
    worker.terminate()
    assert worker.wait(30) == 0
