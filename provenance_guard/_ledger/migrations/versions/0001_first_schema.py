"""Turns, records, verdicts, events, aliases, jobs, erasures and usage."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_ID = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "guard_alias",
        sa.Column("alias", sa.String(), nullable=False),
        sa.Column("record_id", _ID, nullable=False),
        sa.PrimaryKeyConstraint("alias", "record_id"),
    )
    op.create_index("ix_guard_alias_record_id", "guard_alias", ["record_id"])
    op.create_table(
        "guard_erasure",
        sa.Column("store", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("store_ids", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("store", "owner"),
    )
    op.create_table(
        "guard_event",
        sa.Column("id", _NUMBER, nullable=False),
        sa.Column("record_id", _ID, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("actor", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("evidence", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_guard_event_record_id", "guard_event", ["record_id"])
    op.create_table(
        "guard_job",
        sa.Column("id", _NUMBER, nullable=False),
        sa.Column("store", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("records", sa.JSON(), nullable=False),
        sa.Column("horizon", _NUMBER, nullable=False),
        sa.Column("resent", sa.Boolean(), nullable=False),
        sa.Column("writer", sa.String(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("waits", sa.Integer(), nullable=False),
        sa.Column("not_before", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("guard_job_owner", "guard_job", ["store", "owner", "id"])
    op.create_table(
        "guard_record",
        sa.Column("number", _NUMBER, nullable=False),
        sa.Column("id", _ID, nullable=False),
        sa.Column("store", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=True),
        sa.Column("agent_id", sa.String(), nullable=True),
        sa.Column("run_id", sa.String(), nullable=True),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("verdict_id", _NUMBER, nullable=True),
        sa.Column("overruled_by", sa.String(), nullable=True),
        sa.Column("in_doubt", sa.Boolean(), nullable=False),
        sa.Column("store_id", _ID, nullable=True),
        sa.Column("addressed", sa.Boolean(), nullable=False),
        sa.Column("in_store", sa.Boolean(), nullable=False),
        sa.Column("waiting", sa.Boolean(), nullable=False),
        sa.Column("to_judge", sa.Boolean(), nullable=False),
        sa.Column("to_sync", sa.Boolean(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("said_at", sa.DateTime(), nullable=False),
        sa.Column("said_turn", _NUMBER, nullable=False),
        sa.Column("closure", sa.String(), nullable=True),
        sa.Column("closed_by", sa.String(), nullable=True),
        sa.Column("restores_to", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("vectors", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("guard_record_digest", "guard_record", ["store", "owner", "digest"])
    op.create_index("guard_record_owner", "guard_record", ["owner", "store", "number"])
    op.create_index("guard_record_status", "guard_record", ["owner", "status", "number"])
    op.create_index("guard_record_store_id", "guard_record", ["store", "store_id"])
    op.create_index("guard_record_to_judge", "guard_record", ["to_judge", "store", "owner"])
    op.create_index("guard_record_to_sync", "guard_record", ["to_sync", "store", "owner"])
    op.create_table(
        "guard_turn",
        sa.Column("id", _NUMBER, nullable=False),
        sa.Column("store", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("conversation", sa.String(), nullable=False),
        sa.Column("parent_id", _NUMBER, nullable=True),
        sa.Column("message_id", sa.String(), nullable=True),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("content", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("recalled", sa.JSON(), nullable=False),
        sa.Column("user_name", sa.String(), nullable=True),
        sa.Column("said_at", sa.DateTime(), nullable=False),
        sa.Column("utc_offset", sa.Integer(), nullable=False),
        sa.Column("recorded_at", sa.DateTime(), nullable=False),
        sa.Column("to_revise", sa.Boolean(), nullable=False),
        sa.Column("forgotten", sa.Boolean(), nullable=False),
        sa.Column("vectors", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("guard_turn_conversation", "guard_turn", ["store", "owner", "conversation", "id"])
    op.create_index("guard_turn_digest", "guard_turn", ["store", "owner", "digest"])
    op.create_index("guard_turn_owner", "guard_turn", ["owner", "store", "id"])
    op.create_index("guard_turn_time", "guard_turn", ["store", "owner", "said_at"])
    op.create_index("guard_turn_to_revise", "guard_turn", ["to_revise", "store", "owner"])
    op.create_index("ix_guard_turn_parent_id", "guard_turn", ["parent_id"])
    op.create_table(
        "guard_usage",
        sa.Column("period", _ID, nullable=False),
        sa.Column("calls", sa.Integer(), nullable=False),
        sa.Column("tokens", _NUMBER, nullable=False),
        sa.Column("cost", sa.Float(), nullable=False),
        sa.Column("unpriced", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("period"),
    )
    op.create_table(
        "guard_verdict",
        sa.Column("id", _NUMBER, nullable=False),
        sa.Column("record_id", _ID, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("label", sa.String(), nullable=True),
        sa.Column("score", sa.Float(), nullable=False),
        sa.Column("evidence", sa.JSON(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("about", sa.String(), nullable=False),
        sa.Column("failed", sa.Boolean(), nullable=False),
        sa.Column("judge", sa.String(), nullable=False),
        sa.Column("judge_revision", sa.String(), nullable=False),
        sa.Column("policy", sa.String(), nullable=False),
        sa.Column("self_audit", sa.Boolean(), nullable=False),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True),
        sa.Column("cost", sa.Float(), nullable=True),
        sa.Column("basis", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_guard_verdict_record_id", "guard_verdict", ["record_id"])
