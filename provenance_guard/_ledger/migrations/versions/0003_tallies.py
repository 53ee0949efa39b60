"""Tallies for statistics, from each record's events. Text in other languages gets its vectors anew."""

from bisect import bisect_right
from collections import defaultdict
from datetime import UTC
from functools import partial
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa
from alembic import op

from provenance_guard._base.values import Verdict
from provenance_guard._ledger import tally
from provenance_guard._models.language import is_foreign
from provenance_guard._text.sentences import sentences

revision = "0003"
down_revision = "0002"

_ID = sa.String().with_variant(sa.String(collation="C"), "postgresql")
_NAMES = ("extractor", "tag", "topic")
_NUMBERS = (
    "marks",
    "proposed_day",
    "proposed_round",
    "entered_day",
    "entered_round",
    "left_day",
    "left_round",
    "contradicted_round",
)


def upgrade() -> None:
    op.add_column("guard_turn", sa.Column("round", sa.Integer(), nullable=False, server_default="0"))
    for name in _NAMES:
        op.add_column("guard_record", sa.Column(name, sa.String(), nullable=False, server_default=""))
    for name in _NUMBERS:
        op.add_column("guard_record", sa.Column(name, sa.Integer(), nullable=False, server_default="0"))
    op.create_table(
        "guard_opinion",
        sa.Column("record_id", _ID, primary_key=True),
        sa.Column("judge", sa.String(), primary_key=True),
        sa.Column("keeps", sa.Boolean(), nullable=False),
    )
    database, known = op.get_bind(), sa.MetaData()
    turn, record, verdict, event = (
        sa.Table(f"guard_{name}", known, autoload_with=database)
        for name in ("turn", "record", "verdict", "event")
    )
    people = sa.union(*(sa.select(table.c.store, table.c.owner) for table in (turn, record)))
    for store, owner in database.execute(people).all():
        turns = _number_turns(turn, turn.c.store == store, turn.c.owner == owner)
        _tally(record, verdict, event, turns, record.c.store == store, record.c.owner == owner)
    op.create_index("guard_record_tally", "guard_record", ["store", "owner", *_NAMES, *_NUMBERS])


def _number_turns(turn: sa.Table, *theirs: Any) -> list[tuple[Any, tally.Clock]]:
    """Returns when each turn was recorded, and how the person's clock then stood."""
    clocks, changes, round = [], [], 0
    for row in op.get_bind().execute(sa.select(turn).where(*theirs).order_by(turn.c.id)).all():
        round += row.role == "user"
        clocks.append((row.recorded_at, tally.Clock(tally.day_of(row.said_at.replace(tzinfo=UTC)), round)))
        changes.append({"key": row.id, "round": round, "vectors": _still_valid(row.vectors, row.content)})
    _update(turn, turn.c.id, changes)
    return clocks


def _tally(record: sa.Table, verdict: sa.Table, event: sa.Table, turns: list[Any], *theirs: Any) -> None:
    database, events, changes = op.get_bind(), defaultdict(list), []
    history = sa.select(event).join(record, record.c.id == event.c.record_id).where(*theirs)
    for happened in database.execute(history.order_by(event.c.id)):
        events[happened.record_id].append(happened)

    def clock(happened: Any) -> tally.Clock:
        place = bisect_right(turns, happened.at, key=lambda turn: turn[0])
        then = turns[place - 1][1] if place else tally.Clock(tally.day_of(happened.at.replace(tzinfo=UTC)), 0)
        return then.at(happened.actor)

    judged = sa.select(record, verdict.c.label, verdict.c.policy)
    for row in database.execute(
        judged.outerjoin(verdict, verdict.c.id == record.c.verdict_id).where(*theirs)
    ).all():
        counted = SimpleNamespace(origin=row.origin, cut_from=row.cut_from, **dict.fromkeys(_NUMBERS, 0))
        for happened in events[row.id]:
            tally.count(
                counted, happened.kind, happened.status, bool(happened.evidence), partial(clock, happened)
            )
        tag = Verdict(claim="", label=row.label).provenance or ""
        if tag == "generated" and counted.entered_day and row.policy.startswith("observe"):
            counted.marks |= int(tally.Mark.WOULD_HOLD)
        numbers = {name: getattr(counted, name) for name in _NUMBERS}
        changes.append(
            {"key": row.number, "tag": str(tag), "vectors": _still_valid(row.vectors, row.text), **numbers}
        )
    _update(record, record.c.number, changes)


def _still_valid(vectors: bytes | None, text: str) -> bytes | None:
    """The English model made them all. Without any, a row is embedded when it is next searched."""
    return None if vectors and any(is_foreign(text[a:b]) for a, b in sentences(text)) else vectors


def _update(table: sa.Table, key: sa.Column[int], changes: list[dict[str, Any]]) -> None:
    if changes:
        op.get_bind().execute(table.update().where(key == sa.bindparam("key")), changes)
