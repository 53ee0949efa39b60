"""People's decisions on records, as cases for `miragebench judge`."""

from collections.abc import Iterator
from typing import Any

from .._engine.work import Engine

_SUPPORTED = {"released": True, "approved": True, "rejected": False}


def cases(engine: Engine) -> Iterator[dict[str, Any]]:
    """One for each record whose last decision stands, with the turns that the judge would read."""
    with engine.ledger.catalog() as catalog:
        decided = catalog.last_decisions([*_SUPPORTED, "restored"])
    for row, event in decided:
        if event.kind not in _SUPPORTED or row.origin not in ("extracted", "written", "audited"):
            continue
        with engine.work(row.scope, row.said_turn) as work:
            transcript = work.book.search.evidence([row.text]).transcript
        if transcript.spoken():
            yield {
                "id": row.id,
                "claim": row.text,
                "messages": [
                    {"role": m.role, "content": m.own_words(), "observed_at": m.said_at.isoformat()}
                    for m in transcript.messages
                ],
                "user_name": transcript.user_name,
                "supported": _SUPPORTED[event.kind],
                "kind": event.kind,
                "group": row.owner,
                "labelled_by": event.actor,
            }
