"""People's decisions on records, as cases for `miragebench judge`."""

from collections.abc import Iterator
from typing import Any

from sqlmodel import col, select

from .._guard import Guard
from .._ledger.tables import EventRow, RecordRow

_SUPPORTED = {"released": True, "approved": True, "rejected": False}


def cases(guard: Guard) -> Iterator[dict[str, Any]]:
    """One for each record whose last decision stands, with the turns that the judge would read."""
    services = guard._services
    with services.database.session() as session:
        decided = select(EventRow.record_id, EventRow.kind, EventRow.actor).where(
            col(EventRow.kind).in_([*_SUPPORTED, "restored"])
        )
        latest = {id: (kind, actor) for id, kind, actor in session.exec(decided.order_by(col(EventRow.id)))}
    for id, (kind, actor) in latest.items():
        with services.database.session() as session:
            row = session.exec(select(RecordRow).where(RecordRow.id == id)).first()
        if row is None or kind not in _SUPPORTED or row.origin not in ("extracted", "written", "audited"):
            continue
        with services.work(row.store, row.owner, None, row.said_turn) as work:
            transcript = work.retrieval.evidence([row.text]).transcript
        if transcript.spoken():
            yield {
                "id": id,
                "claim": row.text,
                "messages": [
                    {"role": m.role, "content": m.own_words(), "observed_at": m.said_at.isoformat()}
                    for m in transcript.messages
                ],
                "user_name": transcript.user_name,
                "supported": _SUPPORTED[kind],
                "kind": kind,
                "group": row.owner,
                "labelled_by": actor,
            }
