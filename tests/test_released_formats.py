"""What a released version stored opens whole. 348ae0d wrote the files in released/."""

import hashlib
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy

from fakes import LiteralJudge
from provenance_guard import Guard
from provenance_guard._ledger import ledger_url
from provenance_guard.stats import stats
from provenance_guard.stores import Candidate, Scope, read_transcript
from provenance_guard.testing import DictBackend

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def expected(ledger):
    """Fills the ledger as the release did, and gives what that release said of each record."""
    kind = "postgresql" if ledger.startswith("postgresql") else "sqlite"
    script = (RELEASED / f"0001-{kind}.sql").read_text("utf-8")
    with closing(sqlite3.connect(ledger) if kind == "sqlite" else psycopg.connect(ledger)) as database:
        (database.executescript if kind == "sqlite" else database.execute)(script)
        database.commit()
    return [json.loads(line) for line in (RELEASED / f"0001-{kind}.jsonl").read_text("utf-8").splitlines()]


def as_far_as(old, new):
    """`new` without the keys that have been added since `old`."""
    if isinstance(old, dict):
        return {key: as_far_as(old[key], new[key]) for key in old}
    return [as_far_as(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def assert_whole(ledger, expected):
    with Guard(LiteralJudge(), ledger) as guard:
        found = [guard.explain(record.id).model_dump(mode="json") for record in guard.records()]
    assert len({record["record"]["status"] for record in found}) == 6
    assert as_far_as(expected, found) == expected


def test_a_released_ledger_opens_whole_and_goes_on_working(ledger, expected):
    assert_whole(ledger, expected)
    with Guard(LiteralJudge(), ledger) as guard:
        gate = guard.attach("mem0", DictBackend())
        outcome = gate.submit(
            Scope("ana"), [Candidate("Plays chess", "extracted")], read_transcript("Not: Has a cat")
        )
    assert [(r.text, r.status) for r in (*outcome.held, *outcome.superseded)] == [
        ("Plays chess", "rejected"),
        ("Has a cat", "superseded"),
    ]


def test_a_released_ledgers_history_is_counted(ledger, expected):
    with Guard(LiteralJudge(), ledger) as guard:
        totals = stats(guard).totals
        assert [record.text for record in guard.records(tag="generated")] == ["Is a pilot"]
    counted = {name: totals[name] for name in ("users", "proposed", "held", "retired", "revised", "stored")}
    assert counted == {"users": 3, "proposed": 8, "held": 1, "retired": 2, "revised": 2, "stored": 2}


def test_an_agents_run_keeps_its_turns_and_shares_them_no_longer(ledger, expected):
    with Guard(LiteralJudge(), ledger) as guard:
        gate = guard.attach("mem0", DictBackend())
        for scope in (Scope(agent_id="bot"), Scope(agent_id="bot", run_id="r2")):
            assert gate.submit(scope, [Candidate("Works nights")], read_transcript("Hello")).stored == []
        run = guard.export(Scope(agent_id="bot", run_id="r1"))
    assert [turn["content"] for turn in run["turns"]] == [run["records"][0]["record"]["text"]]


def test_a_released_turn_with_a_notice_is_recognised_when_it_is_resent(ledger, expected):
    said = "Has a cat <system-reminder>It is Monday.</system-reminder>"
    digest = hashlib.sha256(f"user:{said}".encode()).hexdigest()[:32]
    with sqlalchemy.create_engine(ledger_url(ledger)).begin() as database:
        database.exec_driver_sql(
            f"UPDATE guard_turn SET content = '{said}', digest = '{digest}' WHERE id = 1"
        )
    with Guard(LiteralJudge(), ledger) as guard:
        before = guard.export("ana")["turns"]
        history = [turn["content"] for turn in before]
        guard.attach("mem0", DictBackend()).record(
            Scope("ana"), read_transcript(history), conversation_id="c1"
        )
        assert guard.export("ana")["turns"] == before


def test_a_migration_that_is_killed_halfway_leaves_the_ledger_whole(ledger, expected):
    program = """
import os, sys
from alembic import op
from provenance_guard import Guard
op.create_index = lambda *_, **__: os._exit(9)
Guard(ledger=sys.argv[1]).records()
"""
    assert subprocess.run([sys.executable, "-c", program, ledger], check=False).returncode == 9
    assert_whole(ledger, expected)


def test_heal_takes_back_a_wrong_retirement_of_the_release(ledger, expected):
    with Guard(LiteralJudge(), ledger) as guard:
        guard.attach("mem0", backend := DictBackend())
        found = {healing.record.text: healing.action for healing in guard.heal(apply=True)}
    assert found == {"Plays the cello": "restore", "Lives in Bristol": "leave"}
    assert backend.texts == ["Plays the cello"]


@pytest.mark.parametrize("name", ["accum", "tasks"])
def test_a_released_run_folder_gives_the_figures_that_it_gave(bench, tmp_path, name):
    def read(text):
        return json.loads(text, parse_float=lambda number: round(float(number), 6))

    run = shutil.copytree(RELEASED / "runs" / name, tmp_path / "run")
    before = read((run / "summary.json").read_text())
    assert as_far_as(before, read(bench("report", run, "--json").out)) == before
