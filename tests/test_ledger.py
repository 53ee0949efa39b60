import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlmodel import SQLModel

from provenance_guard import ConfigError, Guard, InputError, LedgerError, Policy
from provenance_guard._guard import engine_of
from provenance_guard._ledger.database import HEAD, MIGRATIONS, VERSION_TABLE, ledger_url
from provenance_guard._ledger.tables import Table
from provenance_guard.stores import Candidate, Scope, read_transcript
from provenance_guard.testing import DictBackend, ScriptedJudge


def submit(guard, *claims, said="I have a cat", backend=None):
    gate = guard.attach("store", backend or engine_of(guard).backends.get("store") or DictBackend())
    return gate.submit(
        Scope("ana"), [Candidate(claim, "extracted") for claim in claims], read_transcript(said)
    )


def test_the_migrations_make_exactly_the_tables(ledger):
    Guard(ledger=ledger).records()
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == HEAD
    with sqlalchemy.create_engine(ledger_url(ledger)).connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, Table.metadata) == []
    assert not SQLModel.metadata.tables


def test_the_ledger_is_private_and_check_makes_none(home):
    guard = Guard(ScriptedJudge())
    guard.check("Has a cat", "I have a cat")
    assert not home.exists()
    submit(guard, "Has a cat")
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in home.iterdir()} == {0}


def test_no_store_key_enters_the_ledger(sync_mem, home):
    sync_mem.guarded(ScriptedJudge()).extract("I have a cat", "Has a cat")
    written = b"".join(path.read_bytes() for path in home.glob("ledger.db*") if path.is_file())
    assert b"Has a cat" in written
    assert b"sk-scripted-secret" not in written


def test_unusable_ledgers_get_clear_errors(tmp_path):
    newer, junk = tmp_path / "newer.db", tmp_path / "junk.db"
    Guard(ledger=newer).records()
    with closing(sqlite3.connect(newer)) as db, db:
        db.execute(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    junk.write_text("not a database, " * 100)
    for path, cause in ((newer, "newer release"), (junk, "not a database"), (junk / "x.db", "Cannot create")):
        with pytest.raises(LedgerError, match=cause):
            Guard(ledger=path).records()
    with pytest.raises(ConfigError, match="mysql") as refused:
        Guard(ledger="mysql://me:hunter2@localhost/db")
    assert "hunter2" not in str(refused.value)


def test_processes_may_open_a_new_ledger_and_write_for_one_user_at_once(ledger):
    program = """
import sys
from provenance_guard import Guard
from provenance_guard.stores import Candidate, Scope, read_transcript
from provenance_guard.testing import DictBackend, ScriptedJudge
gate = Guard(ScriptedJudge(), sys.argv[1]).attach("store", DictBackend())
for n in range(15):
    gate.submit(Scope("ana"), [Candidate(f"Fact {n}", "extracted")], read_transcript("hello"))
"""
    processes = [subprocess.Popen([sys.executable, "-c", program, ledger]) for _ in range(3)]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    assert [record.text for record in Guard(ledger=ledger).records("ana")] == [f"Fact {n}" for n in range(15)]


def test_the_judge_is_not_asked_the_same_thing_twice():
    judge = ScriptedJudge(default="fabricated")
    guard = Guard(judge, "sqlite://")
    for said in ("hello", "hello", "hello again"):
        submit(guard, "Is a pilot", said=said)
    assert len(judge.calls) == 2


def test_a_quarantined_claim_does_not_get_in_on_a_second_opinion_of_the_same_words():
    class Wavering(ScriptedJudge):
        def judge(self, claims, transcript):
            quote = [transcript.span(0, 0, 5)]
            return [v.model_copy(update={"evidence": quote}) for v in super().judge(claims, transcript)]

    judge = Wavering(default="fabricated")
    guard = Guard(judge)
    submit(guard, "Is a pilot", said="hello")
    judge.default = "grounded"
    assert submit(guard, "Is a pilot", said="what time is it").held[0].status == "quarantined"


def test_wrong_decisions_are_refused_with_the_cure():
    guard = Guard(ScriptedJudge(default="fabricated"))
    (record,) = submit(guard, "Is a pilot").held
    with pytest.raises(InputError, match="Use release"):
        guard.restore(record.id)
    guard.reject(record.id[:8])
    with pytest.raises(InputError, match="Use restore"):
        guard.release(record.id)
    with pytest.raises(InputError, match="No record"):
        guard.explain("%")
    with pytest.raises(InputError, match="quarantined"):
        guard.records("ana", "held")


LABELS = {
    "Has a cat": "grounded",
    "Has a pet": "reasonable",
    "Has diabetes": "reasonable",
    "Is rich": "fabricated",
}


@pytest.mark.parametrize(
    ("policy", "stored"),
    [
        (Policy(), ["Has a cat", "Has a pet", "Has diabetes"]),
        (Policy(store=["stated"]), ["Has a cat"]),
        (Policy(mode="observe"), list(LABELS)),
        (Policy(hold_sensitive=True), ["Has a cat", "Has a pet"]),
        (Policy(hold_sensitive=["religion"]), ["Has a cat", "Has a pet", "Has diabetes"]),
        (Policy(on_verdict=lambda verdict: "cat" not in verdict.claim), ["Has a pet", "Has diabetes"]),
        (Policy(on_verdict=lambda verdict: None), ["Has a cat", "Has a pet", "Has diabetes"]),
    ],
)
def test_policy(policy, stored):
    backend = DictBackend()
    outcome = submit(Guard(ScriptedJudge(LABELS), policy=policy), *LABELS, backend=backend)
    assert backend.texts == stored
    assert [record.verdict.label for record in outcome.records] == list(LABELS.values())
    assert {record.status for record in outcome.held} <= {"quarantined"}


def test_a_score_below_the_policys_threshold_is_held():
    (held,) = submit(Guard(policy=Policy(min_stated_score=1.0)), "User has a cat").held
    assert (held.verdict.provenance, "below the policy's 1" in held.reason) == ("stated", True)


def test_a_callback_that_raises_leaves_the_record_pending():
    (held,) = submit(Guard(ScriptedJudge(), policy=Policy(on_verdict=lambda _: 1 / 0)), "Has a cat").held
    assert (held.status, "ZeroDivisionError" in held.reason) == ("pending", True)


@pytest.mark.parametrize(
    "wrong", [{"mode": "off"}, {"store": ["true"]}, {"retire_score": 2}, {"hold_sensitive": ["x"]}]
)
def test_a_wrong_policy_is_refused(wrong):
    with pytest.raises(ConfigError, match=next(iter(wrong))):
        Policy(**wrong)


def test_importing_loads_no_model_framework_or_client_and_changes_no_setting():
    program = """
import logging, os, sys
before = dict(os.environ)
import provenance_guard, provenance_guard.testing
provenance_guard.Guard()
loaded = {"mem0", "litellm", "onnxruntime", "huggingface_hub", "langchain_core", "torch"} & set(sys.modules)
assert not loaded, loaded
assert before == dict(os.environ) and not logging.root.handlers
"""
    subprocess.run([sys.executable, "-c", program], check=True)
