"""Parts, cuts and stores. An agent's runs become separate people, and notices stop being the user's words."""

import json
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

from provenance_guard._intake.recalled import recalled_ranges
from provenance_guard._intake.transcript import Message
from provenance_guard._ledger.turns import digest_of

revision = "0002"
down_revision = "0001"

_ID = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("guard_verdict", sa.Column("parts", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("guard_record", sa.Column("cut_from", _ID, nullable=True))
    op.create_index("guard_record_cut_from", "guard_record", ["store", "owner", "cut_from"])
    op.add_column("guard_record", sa.Column("edit_of", _ID, nullable=True))
    op.add_column("guard_record", _flag("to_enforce", sa.false()))
    op.create_index("guard_record_to_enforce", "guard_record", ["to_enforce", "store", "owner"])
    op.add_column("guard_erasure", _flag("whole", sa.true()))
    op.create_table(
        "guard_store",
        sa.Column("name", sa.String(), primary_key=True),
        sa.Column("places", sa.JSON(), nullable=False),
        sa.Column("layout", sa.String(), nullable=False),
        sa.Column("tenanted", sa.Boolean(), nullable=False),
        sa.Column("checkpointed", sa.Boolean(), nullable=False),
    )
    op.execute(
        "INSERT INTO guard_store SELECT store, '[]', '', false, false FROM (SELECT store FROM guard_record"
        " UNION SELECT store FROM guard_turn UNION SELECT store FROM guard_erasure) AS known"
    )
    op.execute(
        "UPDATE guard_record SET to_enforce = true WHERE status = 'active' AND (store, owner) IN"
        " (SELECT store, owner FROM guard_record AS r JOIN guard_verdict AS v ON v.record_id = r.id"
        " WHERE substr(v.policy, 1, 7) = 'observe')"
    )
    # An edit's event ends with the first eight characters of the old record's id, and a full stop.
    op.execute(
        "UPDATE guard_record SET edit_of = (SELECT min(was.id) FROM guard_event AS e, guard_record AS was"
        " WHERE e.record_id = guard_record.id AND e.kind = 'edited'"
        " AND was.store = guard_record.store AND was.owner = guard_record.owner"
        " AND substr(was.id, 1, 8) = substr(e.reason, length(e.reason) - 8, 8)) WHERE origin = 'edited'"
    )
    _part_runs()
    _mark_notices()


def _flag(name: str, default: Any) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=default)


def _part_runs() -> None:
    """A conversation of an agent goes to the run that it is named after, or else that quotes it."""
    database, tables = op.get_bind(), sa.MetaData()
    record, turn, verdict, job = (
        sa.Table(f"guard_{name}", tables, autoload_with=database)
        for name in ("record", "turn", "verdict", "job")
    )
    of_a_run = record.c.user_id.is_(None), record.c.agent_id.is_not(None), record.c.run_id.is_not(None)
    found = sa.select(record, verdict.c.evidence).outerjoin(verdict, verdict.c.id == record.c.verdict_id)
    rows = database.execute(found.where(*of_a_run).order_by(record.c.number)).all()
    owners = {row.id: json.dumps({"agent_id": row.agent_id, "run_id": row.run_id}) for row in rows}

    def move(table: sa.Table, row: Any, *which: Any) -> None:
        shared = table.c.store == row.store, table.c.owner == row.owner
        database.execute(table.update().where(*shared, *which).values(owner=owners[row.id]))

    for row in rows:
        move(record, row, record.c.id == row.id)
        move(turn, row, turn.c.conversation == row.run_id)
    for row in rows:
        quoted = sa.select(turn.c.conversation).where(
            turn.c.id.in_([s["message"] for s in row.evidence or ()])
        )
        move(turn, row, turn.c.conversation.in_([name for name in database.scalars(quoted) if name]))
    # A run that left no record is known only by its conversation's name.
    for (store, owner), agent in {(row.store, row.owner): row.agent_id for row in rows}.items():
        own = found.where(record.c.store == store, record.c.owner == owner)
        quoted_ids = {span["message"] for row in database.execute(own) for span in row.evidence or ()}
        theirs = turn.c.store == store, turn.c.owner == owner
        left = database.execute(sa.select(turn.c.id, turn.c.conversation).where(*theirs)).all()
        for run in {name for _, name in left} - {name for id, name in left if id in quoted_ids} - {""}:
            new = json.dumps({"agent_id": agent, "run_id": run})
            database.execute(turn.update().where(*theirs, turn.c.conversation == run).values(owner=new))
    for waiting in database.execute(sa.select(job)).all():
        if moved := [owners[id] for id in waiting.records if id in owners]:
            database.execute(job.update().where(job.c.id == waiting.id).values(owner=moved[0]))


def _mark_notices() -> None:
    """A turn's digest leaves them out now, and must still be recognised when it is resent."""
    database, turn = op.get_bind(), sa.Table("guard_turn", sa.MetaData(), autoload_with=op.get_bind())
    hints = (turn.c.content.icontains(word) for word in ("system", "reminder", "notification"))
    for row in database.execute(sa.select(turn).where(sa.or_(*hints))).all():
        found = recalled_ranges(row.content)
        digest = digest_of(Message(row.role, row.content, datetime.min, recalled=found))
        recalled = [list(part) for part in sorted({*map(tuple, row.recalled), *found})]
        database.execute(turn.update().where(turn.c.id == row.id).values(digest=digest, recalled=recalled))
