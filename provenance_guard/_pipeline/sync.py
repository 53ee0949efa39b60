"""The one mechanism that brings a store in step with the ledger, after a verdict, a command or a crash."""

import logging

from sqlmodel import col, select

from .._backend import Entry, StoreBackend
from .._errors import describe
from .._ledger import records
from .._ledger.tables import AliasRow, Closure, ErasureRow, RecordRow
from .._ledger.turns import chunks
from .._values import Status
from .work import AUTOMATIC_ATTEMPTS, Work, is_set

logger = logging.getLogger("provenance_guard")


def sync(work: Work, *, persist: bool = False) -> None:
    """Applies the user's queued changes, writes first. With `persist`, also those that keep failing."""
    work.session.commit()
    if work.backend is None or not finish_erasure(work):
        return
    queued = [
        r for r in work.records(is_set(RecordRow.to_sync)) if persist or r.failures < AUTOMATIC_ATTEMPTS
    ]
    for row in sorted(queued, key=lambda row: not _wanted(row)):
        if not row.to_sync or row.id in work.refused:
            continue
        entry = Entry(
            records.as_record(work.session, row), row.payload, retried=row.id not in work.unattempted
        )
        work.unattempted.discard(row.id)
        work.database.check_locks()
        (_write if _wanted(row) else _remove)(work, work.backend, row, entry)
        work.session.commit()


def finish_erasure(work: Work) -> bool:
    """Whether the store is rid of the user. Until then nothing is written, as the erasure would take it."""
    erasure = work.session.get(ErasureRow, (work.turns.store, work.turns.owner))
    if erasure is None or work.backend is None:
        return erasure is None
    # An id that was once this user's may be another's now.
    held = select(RecordRow.store_id).where(RecordRow.store == erasure.store, col(RecordRow.in_store))
    taken = {
        id
        for ids in chunks(erasure.store_ids)
        for id in work.session.exec(held.where(col(RecordRow.store_id).in_(ids)))
    }
    try:
        work.backend.erase(erasure.owner.removeprefix("user:"), sorted(set(erasure.store_ids) - taken))
    except Exception as error:
        logger.warning("Store %s failed to erase a user, with %s.", erasure.store, type(error).__name__)
        return False
    work.session.delete(erasure)
    work.session.commit()
    return True


def _wanted(row: RecordRow) -> bool:
    """A pending record is queued only when it was accepted and its write failed."""
    return row.status in (Status.ACTIVE, Status.PENDING)


def _write(work: Work, backend: StoreBackend, row: RecordRow, entry: Entry) -> None:
    try:
        written = backend.write(entry)
    except Exception as error:
        _failed(work, row, f"The store did not take it: {describe(error)}", error)
        return
    if row.status == Status.PENDING:
        records.move(work.session, row, Status.ACTIVE, "written", "The store took it on a later attempt.")
    for other in work.records(RecordRow.store_id == written.store_id):
        if (
            other is not row
            and (other.in_store or other.status == Status.PENDING)
            and not _newer(work, other, row)
        ):
            _displace(work, other, row)
    if not row.in_store or row.store_id != written.store_id:
        work.session.merge(AliasRow(alias=written.store_id, record_id=row.id))
    row.store_id, row.in_store, row.to_sync, row.failures = written.store_id, True, False, 0
    if written.changed:
        work.written.append(row)


def _newer(work: Work, other: RecordRow, row: RecordRow) -> bool:
    """A pending write that came after this one still gets its turn; one from before must not undo it."""
    # A record that is proposed again keeps its old number.
    later = other.waiting or (other.number > row.number and row.id not in work.proposed)
    return other.status == Status.PENDING and later


def _displace(work: Work, other: RecordRow, row: RecordRow) -> None:
    if other.status not in records.CLOSED:
        reason = f"Replaced by {row.id[:8]}."
        records.close(work.session, other, Closure.OVERWRITE, reason, last_turn=work.turns.last_id())
    # Restoring it undoes the overwrite.
    other.addressed, other.in_store, other.to_sync = True, False, False


def _remove(work: Work, backend: StoreBackend, row: RecordRow, entry: Entry) -> None:
    try:
        if row.in_store or entry.retried:
            backend.remove(entry)
    except Exception as error:
        _failed(work, row, f"The store did not remove it: {describe(error)}", error)
        return
    row.in_store, row.to_sync, row.failures = False, False, 0


def _failed(work: Work, row: RecordRow, reason: str, error: Exception) -> None:
    logger.warning("Store %s failed on record %s with %s.", row.store, row.id, type(error).__name__)
    if row.status == Status.ACTIVE and not row.in_store:
        records.move(work.session, row, Status.PENDING, "failed", reason)
    else:
        records.note_once(work.session, row, "failed", reason)
    row.failures += 1
    work.refused.add(row.id)
