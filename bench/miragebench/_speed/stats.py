"""Statistics on a ledger of a million records."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from provenance_guard import Guard, InputError
from provenance_guard.formats.terminal import note
from provenance_guard.stats import stats
from provenance_guard.stores import Candidate, Scope, read_transcript
from provenance_guard.testing import DictBackend, ScriptedJudge

from .measure import Comparison, interleaved
from .production import copy_first_row

_A_USER = 100


def compare(
    folder: Path, postgres: str | None, records: int = 1_000_000, rounds: int = 5
) -> list[Comparison]:
    found = []
    for kind, ledger in {"SQLite": str(folder / "stats.db"), "PostgreSQL": postgres}.items():
        if ledger:
            with _filled(ledger, records) as guard:
                calls = partial(_in_python, guard), partial(_as_a_command, ledger)
                call, command = interleaved(calls, rounds)
            measure = f"stats, {records:,} records of {records // _A_USER:,} users, {kind}"
            found.append(Comparison(measure, "ms", call, "the whole command", command, rounds))
    return found


def _in_python(guard: Guard, _round: int) -> object:
    return stats(guard)


def _as_a_command(ledger: str, _round: int) -> object:
    command = [sys.executable, "-c", "from provenance_guard._cli import main; main()", "stats"]
    return subprocess.run([*command, "--ledger", ledger], capture_output=True, check=True)


def _filled(ledger: str, records: int) -> Guard:
    """A year's traffic, in which users take turns, a fifth is held and a tenth retired."""
    note(f"Building a ledger of {records:,} records")
    guard = Guard(ScriptedJudge(), ledger)
    if guard.records():
        raise InputError("The benchmark fills its ledger, so give it an empty database.")
    guard.attach("app", DictBackend()).submit(Scope("ana"), [Candidate("Has a cat")], read_transcript("Hi"))
    users = records // _A_USER
    owner, round, day = f"'user:u' || (n % {users})", f"(n / {users} + 1)", f"(739000 + n / {records // 365})"
    held, retired = f"n / {users} % 5 = 0", f"n / {users} % 10 = 1"
    record = {
        "id": "'r' || n",
        "owner": owner,
        "tag": f"CASE WHEN {held} THEN 'generated' ELSE 'stated' END",
        "marks": f"CASE WHEN {held} THEN 3 WHEN {retired} THEN 9 ELSE 1 END",
    }
    for unit, value in (("day", day), ("round", round)):
        record[f"proposed_{unit}"] = value
        record[f"entered_{unit}"] = f"CASE WHEN {held} THEN 0 ELSE {value} END"
        record[f"left_{unit}"] = f"CASE WHEN {retired} THEN {value} + 2 ELSE 0 END"
    with closing(_connect(ledger)) as database:
        copy_first_row(database, "guard_turn", {"id": "n + 1", "owner": owner, "round": round}, records)
        copy_first_row(database, "guard_record", record | {"number": "n + 1"}, records)
        # As PostgreSQL's autovacuum would have by now.
        database.execute("VACUUM ANALYZE" if "://" in ledger else "PRAGMA wal_checkpoint(TRUNCATE)")
    return guard


def _connect(ledger: str) -> Any:
    if "://" not in ledger:
        return sqlite3.connect(ledger, isolation_level=None)
    import psycopg

    return psycopg.connect(ledger, autocommit=True)
