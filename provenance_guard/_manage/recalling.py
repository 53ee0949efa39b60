"""Recall from the ledger itself, for an application that has no other store."""

from collections.abc import Collection
from itertools import islice

from .._base.backend import Entry
from .._base.scope import Scope
from .._engine.sync import sync
from .._engine.work import Engine


def recall(
    engine: Engine, person: Scope, query: str | None, tags: Collection[str] | None, limit: int
) -> list[Entry]:
    """The active records, nearest first, or with no `query` the latest first."""
    with engine.work(person) as work:
        sync(work)  # the review page may have queued an edit
        entries = (work.book.records.entry(row, retried=False) for row in work.book.search.active(query))
        return list(islice((e for e in entries if tags is None or e.tags["provenance_tag"] in tags), limit))
