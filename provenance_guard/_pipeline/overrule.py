"""A person's decisions on a record."""

from .._backend import Candidate
from .._errors import InputError
from .._ledger import records
from .._ledger.tables import Closure, RecordRow, now
from .._values import Status
from .cuts import give_way_to
from .proposal import new_record, scope_of
from .sync import sync
from .work import Work


def release(work: Work, row: RecordRow, by: str) -> None:
    if row.status in records.CLOSED:
        raise InputError(f"Record {row.id[:8]} is {row.status}, not held. Use restore.")
    if row.status != Status.ACTIVE:
        row.overruled_by, row.to_judge = by, False
        records.move(work.session, row, Status.ACTIVE, "released", f"Released by {by}.", actor=by)
        give_way_to(work, row)


def approve(work: Work, row: RecordRow, by: str) -> None:
    if row.status != Status.ACTIVE:
        raise InputError(f"Record {row.id[:8]} is {row.status}, not active. Use release or restore.")
    records.note(work.session, row, "approved", f"Approved by {by}.", actor=by)


def edit(work: Work, old: RecordRow, text: str, by: str) -> RecordRow:
    """A new record takes the old one's place, so that `restore` can undo it."""
    if old.origin == "refused":
        raise InputError(f"Record {old.id[:8]} notes a malformed write, and has nothing to edit.")
    address = old.store_id if old.in_store or old.addressed or old.origin == "audited" else None
    with work.database.locked(old.store, old.owner, "intake"):
        new = new_record(
            work.turns, scope_of(old), Candidate(text, "edited", old.payload, address), work.turns.last_id()
        )
        records.move(
            work.session, new, Status.ACTIVE, "edited", f"Edited by {by}, from {old.id[:8]}.", actor=by
        )
        work.session.commit()
    sync(work, persist=True)
    # While the edit is queued or has failed, the old text stays in the store.
    if old.status not in records.CLOSED and (new.in_store or not old.in_store):
        reason = f"Replaced by {new.id[:8]}."
        records.close(work.session, old, Closure.OVERWRITE, reason, last_turn=work.turns.last_id(), actor=by)
        sync(work, persist=True)
    return new


def reject(work: Work, row: RecordRow, by: str) -> None:
    if row.status != Status.REJECTED:
        records.close(
            work.session,
            row,
            Closure.REJECTION,
            f"Rejected by {by}.",
            last_turn=work.turns.last_id(),
            actor=by,
        )


def restore(work: Work, row: RecordRow, by: str) -> None:
    if row.origin == "refused":
        raise InputError(f"Record {row.id[:8]} notes a malformed write, and has nothing to restore.")
    if row.status in records.HELD:
        raise InputError(f"Record {row.id[:8]} is {row.status}. Use release.")
    if row.status in records.CLOSED or row.in_doubt:
        status = Status(row.restores_to or Status.ACTIVE)
        # The person has seen what was said so far, so only later words may retire it again.
        row.said_at, row.said_turn = min(row.said_at, now()), work.turns.last_id()
        records.move(work.session, row, status, "restored", f"Restored by {by}.", actor=by)
        give_way_to(work, row)
        if status == Status.PENDING:
            row.to_judge, row.to_sync = True, False
