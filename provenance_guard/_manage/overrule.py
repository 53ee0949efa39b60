"""A person's decisions on a record."""

from .._base.backend import Candidate
from .._base.errors import InputError
from .._base.reasons import Why
from .._base.values import CLOSED, HELD, Closure, Status
from .._engine.steps import close_cuts_of
from .._engine.sync import sync
from .._engine.work import Work
from .._ledger import RecordRow


def release(work: Work, row: RecordRow, by: str) -> None:
    if row.status in CLOSED:
        raise InputError(f"Record {row.id[:8]} is {row.status}, not held. Use restore.")
    if row.status != Status.ACTIVE:
        work.book.records.release(row, by)
        close_cuts_of(work, row)


def approve(work: Work, row: RecordRow, by: str) -> None:
    if row.status != Status.ACTIVE:
        raise InputError(f"Record {row.id[:8]} is {row.status}, not active. Use release or restore.")
    work.book.records.note(row, "approved", Why.OVERRULED("Approved", by), actor=by)


def edit(work: Work, old: RecordRow, by: str, text: str) -> RecordRow:
    """A new record takes the old one's place, so that `restore` can undo it."""
    if old.origin == "refused":
        raise InputError(f"Record {old.id[:8]} notes a malformed write, and has nothing to edit.")
    records = work.book.records
    address = old.store_id if old.in_store or old.addressed or old.origin == "audited" else None
    with work.engine.ledger.locked(old.scope, "intake"):
        new = records.add(old.scope, Candidate(text, "edited", old.payload, address))
        records.move(new, Status.ACTIVE, "edited", Why.EDITED(by, old.id), actor=by)
        work.book.commit()
    sync(work, persist=True)
    # While the edit is queued or has failed, the old text stays in the store.
    if old.status not in CLOSED and (new.in_store or not old.in_store):
        records.close(old, Closure.OVERWRITE, Why.REPLACED(new.id), actor=by)
    return new


def reject(work: Work, row: RecordRow, by: str) -> None:
    if row.status != Status.REJECTED:
        work.book.records.close(row, Closure.REJECTION, Why.OVERRULED("Rejected", by), actor=by)


def restore(work: Work, row: RecordRow, by: str) -> None:
    if row.origin == "refused":
        raise InputError(f"Record {row.id[:8]} notes a malformed write, and has nothing to restore.")
    if row.status in HELD:
        raise InputError(f"Record {row.id[:8]} is {row.status}. Use release.")
    if row.status in CLOSED or row.in_doubt:
        work.book.records.restore(row, by)
        close_cuts_of(work, row)
