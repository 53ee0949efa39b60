"""People's decisions on records, as cases for `miragebench judge`."""

from collections.abc import Iterator, Sequence
from typing import Any

from .._base.values import CLOSED
from .._engine.work import Engine
from .._ledger import EventRow, RecordRow
from .._ledger.tally import JUDGED_ORIGINS
from .sampling import as_heard

_SUPPORTED = {
    "released": True,
    "approved": True,
    "rejected": False,
    "reviewed_true": True,
    "reviewed_false": False,
}


def cases(engine: Engine) -> Iterator[dict[str, Any]]:
    """One for each record whose last decision stands, with the turns that the judge would read."""
    for row, event, supported in standing(engine):
        transcript = as_heard(engine, row)
        if transcript.spoken():
            yield {
                "id": row.id,
                "claim": row.text,
                "messages": [
                    {"role": m.role, "content": m.own_words(), "observed_at": m.said_at.isoformat()}
                    for m in transcript.messages
                ],
                "user_name": transcript.user_name,
                "supported": supported,
                "kind": event.kind,
                "group": row.owner,
                "labelled_by": event.actor,
            }


def standing(engine: Engine) -> Iterator[tuple[RecordRow, EventRow, bool]]:
    """Each judged record that a person has decided on, the decision, and whether it says that it is true."""
    with engine.ledger.catalog() as catalog:
        decided = catalog.decisions([*_SUPPORTED, "restored", "superseded", "deleted"])
    for row, events in decided:
        if (event := _standing(events)) and row.origin in JUDGED_ORIGINS:
            yield row, event, _SUPPORTED[event.kind]


def _standing(events: Sequence[EventRow]) -> EventRow | None:
    """A restore takes back what closed the record, and the decision before that stands again."""
    stack: list[EventRow] = []
    for event in events:
        if event.kind != "restored":
            stack.append(event)
        while event.kind == "restored" and stack and stack[-1].status in CLOSED:
            stack.pop()
    return next((event for event in reversed(stack) if event.kind in _SUPPORTED), None)
