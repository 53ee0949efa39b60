"""A verdict's parts, and the record that a record was cut from."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_ID = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("guard_verdict", sa.Column("parts", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("guard_record", sa.Column("cut_from", _ID, nullable=True))
    op.create_index("guard_record_cut_from", "guard_record", ["store", "owner", "cut_from"])
