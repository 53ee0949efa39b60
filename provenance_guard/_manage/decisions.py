"""People's decisions on records, as cases for `miragebench judge`."""

from collections.abc import Iterator, Sequence
from typing import Any

from .._base.values import CLOSED
from .._engine.work import Engine
from .._ledger import EventRow

_SUPPORTED = {"released": True, "approved": True, "rejected": False}


def cases(engine: Engine) -> Iterator[dict[str, Any]]:
    """One for each record whose last decision stands, with the turns that the judge would read."""
    with engine.ledger.catalog() as catalog:
        decided = catalog.decisions([*_SUPPORTED, "restored", "superseded", "deleted"])
    for row, events in decided:
        event = _standing(events)
        if event is None or row.origin not in ("extracted", "written", "audited"):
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


def _standing(events: Sequence[EventRow]) -> EventRow | None:
    """A restore takes back what closed the record, and the decision before that stands again."""
    stack: list[EventRow] = []
    for event in events:
        if event.kind != "restored":
            stack.append(event)
        while event.kind == "restored" and stack and stack[-1].status in CLOSED:
            stack.pop()
    return next((event for event in reversed(stack) if event.kind in _SUPPORTED), None)
