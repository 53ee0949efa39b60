"""A person's decisions on a record."""

from .._base.backend import Candidate
from .._base.errors import InputError
from .._base.reasons import Why
from .._base.values import CLOSED, HELD, Closure, Span, Status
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
    if work.book.records.events(row)[-1].kind != "approved":
        work.book.records.note(row, "approved", Why.OVERRULED("Approved", by), actor=by)


def edit(work: Work, old: RecordRow, by: str, text: str) -> RecordRow:
    """A new record takes the old one's place, so that the edit can be undone."""
    if old.origin == "refused":
        raise InputError(f"Record {old.id[:8]} notes a malformed write, and has nothing to edit.")
    records = work.book.records
    if text == old.text:
        return old
    for other in records.saying(text) if not old.addressed else ():
        if other is not old and other.status == Status.ACTIVE and other.scope == old.scope:
            raise InputError(f"Record {other.id[:8]} says that already. Reject this one instead.")
    address = old.store_id if old.in_store or old.addressed or old.origin == "audited" else None
    with work.engine.ledger.locked(old.scope, "intake"):
        new = records.edit(old, Candidate(text, "edited", old.payload, address), by)
        work.book.commit()
    sync(work, persist=True)
    # While the edit is queued or has failed, the old text stays in the store.
    if old.status not in CLOSED and (new.in_store or not old.in_store):
        records.close(old, Closure.OVERWRITE, Why.REPLACED(new.id), actor=by)
    return new


def undo_edit(work: Work, edited: RecordRow, by: str) -> RecordRow:
    """All is as it was before: a memory that was held or retired is so again."""
    records = work.book.records
    if edited.edit_of is None or edited.status in CLOSED:
        raise InputError(f"Record {edited.id[:8]} is not an edit that is in use.")
    (old,) = records.by_id([edited.edit_of])
    records.set_aside(edited, Status.SUPERSEDED, Why.EDIT_UNDONE(by), by)
    # The edit of a held overwrite has also replaced what was in the store.
    at_its_id = records.all(store_id=edited.store_id, closure=Closure.OVERWRITE) if edited.store_id else []
    since = records.events(edited)[0].id
    for row in {row.id: row for row in (old, *at_its_id)}.values():
        if row.closure == Closure.OVERWRITE and records.events(row)[-1].id > since:
            records.restore(row, by)
    return old


def retire(work: Work, row: RecordRow, by: str) -> None:
    if not row.in_doubt:
        raise InputError(f"Record {row.id[:8]} is not in doubt. Use reject.")
    quote = Span(**work.book.records.events(row, "doubted")[-1].evidence[0])
    work.book.records.retire(row, Why.SAID_LATER(quote.quote), quote, by)


def reject(work: Work, row: RecordRow, by: str) -> None:
    if row.status != Status.REJECTED:
        work.book.records.close(row, Closure.REJECTION, Why.OVERRULED("Rejected", by), actor=by)


def restore(work: Work, row: RecordRow, by: str) -> None:
    if row.origin == "refused":
        raise InputError(f"Record {row.id[:8]} notes a malformed write, and has nothing to restore.")
    if row.status in HELD:
        raise InputError(f"Record {row.id[:8]} is {row.status}. Use release.")
    for edited in work.book.records.edits_of(row):
        if edited.status not in CLOSED:
            work.book.records.set_aside(edited, Status.SUPERSEDED, Why.EDIT_UNDONE(by), by)
    if row.status in CLOSED or row.in_doubt:
        work.book.records.restore(row, by)
        close_cuts_of(work, row)
