"""Examines past retirements again, with today's judge, and takes back those that it would not make."""

from collections.abc import Iterator

from sqlmodel import col, select

from .._ledger import records
from .._ledger.tables import Closure, EventRow, RecordRow
from .._values import Healing, Status
from . import cuts, overrule, repeats, revision
from .admission import admit
from .proposal import scope_of
from .sync import sync
from .work import Work

ACTOR = "heal"


def heal(work: Work, *, apply: bool) -> Iterator[Healing]:
    restored: set[str] = set()
    # Newest first: of two records with one text or one place in the store, the later one comes back.
    for row in reversed(work.records(RecordRow.closure == Closure.TURN)):
        event = _latest(work, row, "superseded")
        if event is None or not event.evidence:
            continue  # it only repeated a retired memory, or the words that retired it have been forgotten
        found = _examine(work, row, event, restored, apply)
        if found.action == "restore":
            restored.update(filter(None, (row.digest, row.store_id)))
        if apply:
            admit(work, [])
            sync(work, persist=True)
        yield found.model_copy(update={"record": records.as_record(work.session, row)})


def _examine(work: Work, row: RecordRow, event: EventRow, restored: set[str], apply: bool) -> Healing:
    record, turns = records.as_record(work.session, row), work.turns.by_id([event.evidence[0]["message"]])
    obstacle = _obstacle(work, row, event, restored) if turns else "Its turn is no longer evidence."
    if obstacle:
        return Healing(record=record, action="leave", reason=obstacle)
    # What the user has said since may have ended it for good.
    found = revision.conflicts(
        work, [(row.text, [turns[0].id]), (row.text, revision.turns_after(work, turns[0]))]
    )
    conflict = max(filter(None, found), key=lambda conflict: conflict.score, default=None)
    if conflict is None or conflict.score < work.policy.retire_score:
        if apply:
            overrule.restore(work, row, ACTOR)
        if apply and conflict:
            revision.apply(work, row, conflict)
        return Healing(
            record=record, action="restore", reason=f'Not ended by: "{event.evidence[0]["quote"][:300]}"'
        )
    tried = _latest(work, row, "cut") or _latest(work, row, "cut_refused")
    rest = None if tried else cuts.rest_of(work, row, conflict.ended)
    if rest is None:
        return Healing(record=record, action="leave", reason=revision.reason_of(conflict))
    if apply:
        cuts.propose_rest(work, row, conflict.ended)
    return Healing(record=record, action="cut", reason=f'The rest goes to the judge: "{rest.text}"')


def _obstacle(work: Work, row: RecordRow, event: EventRow, restored: set[str]) -> str | None:
    """Why the memory must not come back, even if it was wrongly retired."""
    same = RecordRow.digest == row.digest
    if row.addressed:
        same |= (RecordRow.store_id == row.store_id) & (RecordRow.number > row.number)
    others = [other for other in work.records(same) if other is not row and scope_of(other) == scope_of(row)]
    if restored & {row.digest, row.store_id} or any(other.status == Status.ACTIVE for other in others):
        return "A later memory has taken its place."
    barred, twin = repeats.earlier_forms(work, row, None)
    if twin:
        return "A later memory has taken its place."
    if any(o.closure in (Closure.DELETION, Closure.REJECTION) for o in (*others, *filter(None, [barred]))):
        return "The same memory has been deleted or rejected."
    return "The user's memories have been deleted since." if _wiped_since(work, row, event) else None


def _wiped_since(work: Work, row: RecordRow, retired: EventRow) -> bool:
    """`delete_all` passes over retired records, so it shows only in that no memory of its time is left."""
    scope = [getattr(RecordRow, name) == value for name, value in scope_of(row).ids.items()]
    deletions = (
        _latest(work, other, "deleted")
        for other in work.records(*scope, RecordRow.closure == Closure.DELETION)
    )
    last = max(
        (event.at for event in deletions if event and event.actor == "app" and event.id > retired.id),
        default=None,
    )
    active = RecordRow.status == Status.ACTIVE
    return last is not None and not work.records(*scope, active, RecordRow.created_at < last, limit=1)


def _latest(work: Work, row: RecordRow, kind: str) -> EventRow | None:
    events = select(EventRow).where(EventRow.record_id == row.id, EventRow.kind == kind)
    return work.session.exec(events.order_by(col(EventRow.id).desc())).first()
