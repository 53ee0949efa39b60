"""Crashes, and a ledger that is locked, full or unreachable."""

import json
import os
import sqlite3
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy

from fakes import LiteralJudge
from postgres_server import PASSWORD
from provenance_guard import Guard, LedgerError
from provenance_guard._guard import engine_of
from provenance_guard._ledger import sqlite
from provenance_guard.stores import Candidate, Scope, read_transcript
from provenance_guard.testing import DictBackend


def say(gate, claim):
    return gate.submit(Scope("ana"), [Candidate(claim[:100], "extracted")], read_transcript(claim))


def test_kills_at_random_points_lose_and_copy_nothing():
    trials = os.environ.get("KILL_TRIALS", "24")
    command = [sys.executable, Path(__file__).with_name("kill_trials.py"), trials]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    faults = dict.fromkeys(("unjudged", "duplicated", "lost", "half_done", "disagreeing"), 0)
    assert json.loads(done.stdout) == {"kills": int(trials), **faults}


def test_threads_and_guards_may_write_for_one_user_at_once(ledger):
    backend = DictBackend()
    with ThreadPoolExecutor(4) as threads:
        gates = list(threads.map(lambda _: Guard(LiteralJudge(), ledger).attach("s", backend), range(4)))
        list(threads.map(lambda gate: [say(gate, f"Fact {n}") for n in range(6)], gates * 2))
    assert sorted(backend.texts) == [f"Fact {n}" for n in range(6)]


def test_a_locked_ledger(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.05)
    gate = Guard(LiteralJudge(), tmp_path / "db").attach("s", backend := DictBackend())
    with closing(sqlite3.connect(tmp_path / "db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(LedgerError, match="locked"):
            say(gate, "Cat")
    say(gate, "Dog")
    assert backend.texts == ["Dog"]


def test_a_full_ledger(tmp_path):
    guard = Guard(LiteralJudge(), tmp_path / "db")
    gate, engine = guard.attach("s", backend := DictBackend()), engine_of(guard).ledger._dialect.engine
    sqlalchemy.event.listen(
        engine, "checkout", lambda connection, *_: connection.execute("PRAGMA max_page_count=1")
    )
    with pytest.raises(LedgerError, match="full") as raised:
        say(gate, "Zebra " * 50_000)
    assert (backend.texts, guard.records(), "Zebra" in str(raised.value)) == ([], [], False)


@pytest.mark.parametrize(
    ("change", "cause"),
    [((PASSWORD, f"{PASSWORD}x"), "authentication failed"), (("/postgres", "/none"), "does not exist")],
)
def test_an_unusable_postgres_url_is_explained_without_its_password(postgres, change, cause):
    with pytest.raises(LedgerError, match=cause) as raised:
        Guard(ledger=postgres.url("postgres").replace(*change)).records()
    assert PASSWORD not in "".join(traceback.format_exception(raised.value))


def test_a_restart_under_the_judge_stores_nothing_until_recovery(postgres):
    class Restarting(LiteralJudge):
        restarts = 1

        def judge(self, claims, transcript):
            if self.restarts:
                self.restarts = 0
                postgres.stop()
                with pytest.raises(LedgerError, match="Cannot use the ledger 127"):
                    Guard(ledger=url).records()
                postgres.start()
            return super().judge(claims, transcript)

    url = postgres.new_database()
    gate = Guard(Restarting(), url).attach("s", backend := DictBackend())
    with pytest.raises(LedgerError):
        say(gate, "Cat")
    assert backend.texts == []
    gate.flush()
    assert backend.texts == ["Cat"]
