"""Alembic's entry point. `Database` runs it on a connection of its own."""

from alembic import context

from provenance_guard._ledger.database import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"], version_table=VERSION_TABLE, render_as_batch=True
)
with context.begin_transaction():
    context.run_migrations()
