"""The one mechanism that brings a store in step with the ledger, after a verdict, a command or a crash."""

import logging

from .._base.backend import Entry, KeepsTurns, ShowsTags, StoreBackend
from .._base.errors import describe
from .._base.reasons import Why
from .._base.scope import Scope
from .._base.values import Status
from .._ledger import AUTOMATIC_ATTEMPTS, RecordRow
from .work import Work

logger = logging.getLogger("provenance_guard")

_TURNS_KEPT = 200
"""A store's copies of older turns go too. It keeps them only as context for its extractor."""


def sync(work: Work, *, persist: bool = False) -> None:
    """Applies the person's queued changes, writes first. With `persist`, also those that keep failing."""
    book = work.book
    book.commit()
    if work.backend is None or not finish_erasure(work):
        return
    queued = [row for row in book.records.all(to_sync=True) if persist or row.failures < AUTOMATIC_ATTEMPTS]
    for row in sorted(queued, key=lambda row: not _wanted(row)):
        if not row.to_sync or row.id in work.refused:
            continue
        entry = book.records.entry(row, retried=row.id not in work.unattempted)
        work.unattempted.discard(row.id)
        work.engine.ledger.check_locks()
        only_doubted = row.in_doubt and row.in_store and row.id not in work.proposed
        (_remove if not _wanted(row) else _retag if only_doubted else _write)(work, work.backend, row, entry)
        book.commit()
    if queued:
        finish_erasure(work)


def finish_erasure(work: Work, *, compact: bool = True) -> bool:
    """Whether the store is rid of the person. Until then nothing is written, as the erasure would take it."""
    backend, book = work.backend, work.book
    for erasure, store_ids in book.privacy.to_erase():
        if backend is None:
            return False
        person = Scope.of(erasure.store, erasure.owner)
        try:
            if erasure.whole:
                work.unreached = backend.erase(person.name, store_ids)
            elif isinstance(backend, KeepsTurns):
                backend.forget(person, store_ids, {turn.content for turn in book.turns.latest(_TURNS_KEPT)})
            if compact and isinstance(backend, KeepsTurns):
                backend.compact()
        except Exception as error:
            logger.warning("Store %s failed to erase, with %s.", erasure.store, type(error).__name__)
            work.unreached = str(Why.NOT_REMOVED(describe(error)))
            return False
        # A removal that is still to come may write the text into the store's history again.
        if erasure.whole or not any(row.store_id in store_ids for row in book.records.all(to_sync=True)):
            book.privacy.erased(erasure)
    return True


def _wanted(row: RecordRow) -> bool:
    """A pending record is queued only when it was accepted and its write failed."""
    return row.status in (Status.ACTIVE, Status.PENDING)


def _write(work: Work, backend: StoreBackend, row: RecordRow, entry: Entry) -> None:
    try:
        written = backend.write(entry)
    except Exception as error:
        _failed(work, row, Why.NOT_WRITTEN, error)
        return
    for other in work.book.records.all(store_id=written.store_id):
        # A pending write that came after this one still gets its turn; one from before must not undo it.
        # A record that is proposed again keeps its old number.
        later = other.waiting or (other.number > row.number and row.id not in work.proposed)
        if other is not row and (not later if other.status == Status.PENDING else other.in_store):
            work.book.records.overwritten(other, row)
    work.book.records.written(row, written.store_id)
    if written.changed:
        work.written.append(row)


def _retag(work: Work, backend: StoreBackend, row: RecordRow, entry: Entry) -> None:
    try:
        if isinstance(backend, ShowsTags):
            backend.retag(entry)
    except Exception as error:
        _failed(work, row, Why.NOT_WRITTEN, error)
    else:
        work.book.records.written(row, str(row.store_id))


def _remove(work: Work, backend: StoreBackend, row: RecordRow, entry: Entry) -> None:
    try:
        if row.in_store or entry.retried:
            backend.remove(entry)
    except Exception as error:
        _failed(work, row, Why.NOT_REMOVED, error)
    else:
        work.book.records.removed(row)


def _failed(work: Work, row: RecordRow, why: Why, error: Exception) -> None:
    logger.warning("Store %s failed on record %s with %s.", row.store, row.id, type(error).__name__)
    work.book.records.store_failed(row, why(describe(error)))
    work.refused.add(row.id)
