"""Counts of checked replies. Stores are told which of their memories are in doubt."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "guard_reply",
        *(sa.Column(name, sa.String(), primary_key=True) for name in ("owner", "store", "id")),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("day", "claims", "flagged")),
    )
    record = sa.table(
        "guard_record", *(sa.column(n, sa.Boolean()) for n in ("in_doubt", "in_store", "to_sync"))
    )
    op.execute(record.update().where(record.c.in_doubt, record.c.in_store).values(to_sync=True))
