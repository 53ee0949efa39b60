"""Runs a user's jobs in order. Inline writes, threads, workers and recovery all come through here."""

import logging
from collections.abc import Callable
from datetime import timedelta

from sqlmodel import Session, col, func, select

from .._backend import StoreBackend
from .._errors import LedgerError, describe
from .._ledger import records
from .._ledger.tables import ErasureRow, JobRow, RecordRow, now
from .._telemetry import span
from .proposal import propose
from .run import run
from .sync import sync
from .work import AUTOMATIC_ATTEMPTS, Services, Work, is_set

logger = logging.getLogger("provenance_guard")

JOB_ATTEMPTS = 6
"""A job that fails so often while the judge works is given up, and its records stay pending."""
FIRST_WAIT, LONGEST_WAIT = 0.5, 30.0
"""Seconds. Each wait is twice the last."""

Proposed = Callable[[], list[RecordRow]]


def run_job(work: Work, job_id: int, before_sync: Callable[[Proposed], None] | None = None) -> Proposed:
    """Safe to repeat after a crash. Returns a function that gives each candidate's record as it now is."""
    job = work.session.get_one(JobRow, job_id)
    work.writer = job.writer
    # Looked up by id alone: with the owner, SQLite would walk all the user's records.
    found = {
        row.id: row
        for id in job.records
        for row in work.session.exec(select(RecordRow).where(RecordRow.id == id))
    }
    rows = [
        propose(work, row, resent=job.resent, id_is_known=before_sync is None) if row.waiting else row
        for row in filter(None, map(found.get, job.records))
    ]
    job.records = ids = [row.id for row in rows]
    work.proposed.update(ids)

    def current() -> list[RecordRow]:
        return [work.merged.get(id, row) for id, row in zip(ids, rows, strict=True)]

    with span("job", store=job.store, candidates=len(rows)):
        run(work, rows, lambda: before_sync(current) if before_sync else None)
    failed = work.revision_failed or any(row.failures and (row.to_judge or row.to_sync) for row in current())
    if failed and work.patient:
        _put_off(work.session, job, counts=work.judge.works())
    else:
        work.session.delete(job)
    work.session.commit()
    return current


def drain(
    services: Services,
    store: str,
    owner: str,
    backend: StoreBackend | None,
    *,
    patient: bool,
    most: int | None = None,
) -> None:
    """Runs the user's jobs until one has to wait. Unless `patient`, a failure just leaves records pending."""
    done = 0
    while most is None or done < most:
        done += 1
        # Locked job by job, so that a delete or a release does not wait for a whole backlog.
        with services.database.locked(store, owner):
            with services.database.session() as session:
                mine = select(JobRow).where(JobRow.store == store, JobRow.owner == owner)
                job = session.exec(mine.order_by(col(JobRow.id)).limit(1)).first()
            if job is None or (patient and job.not_before and job.not_before > now()):
                return
            try:
                with services.work(store, owner, backend, job.horizon) as work:
                    work.patient = patient
                    run_job(work, job.id)
            except LedgerError:
                raise
            except Exception as error:
                logger.warning("Job %s of store %s failed with %s.", job.id, store, type(error).__name__)
                with services.database.session() as session:
                    _put_off(session, session.get_one(JobRow, job.id), counts=True, error=error)


def catch_up(services: Services, store: str, owner: str, backend: StoreBackend) -> None:
    """What a background thread or a worker does for one user."""
    drain(services, store, owner, backend, patient=True, most=50)
    with services.work(store, owner, backend) as work:
        sync(work, persist=True)


def owners_due(session: Session, store: str, *, failing_too: bool) -> list[str]:
    """The users with a job that may run now, longest waiting first, then those with queued changes."""
    heads = select(func.min(JobRow.id)).where(JobRow.store == store).group_by(JobRow.owner)
    ready = col(JobRow.not_before).is_(None) | (col(JobRow.not_before) <= now())
    with_jobs = select(JobRow.owner).where(col(JobRow.id).in_(heads), ready).order_by(col(JobRow.id))
    queued, erased = (
        set(owners_queued(session, store, None if failing_too else 1)),
        owners_erased(session, store),
    )
    # An erasure that the store fails on holds up that user's changes, so they count as failing too.
    behind = queued.union(erased) if failing_too else queued.difference(erased)
    return list(dict.fromkeys([*session.exec(with_jobs), *sorted(behind)]))


def owners_queued(session: Session, store: str, fewer_failures_than: int | None) -> list[str]:
    """The users for whom the store is behind the ledger."""
    queued = select(RecordRow.owner).where(RecordRow.store == store, is_set(RecordRow.to_sync))
    if fewer_failures_than is not None:
        queued = queued.where(RecordRow.failures < fewer_failures_than)
    return sorted(set(session.exec(queued)))


def owners_erased(session: Session, store: str) -> list[str]:
    return list(session.exec(select(ErasureRow.owner).where(ErasureRow.store == store)))


def owners_with_jobs(session: Session, store: str) -> list[str]:
    return sorted(set(session.exec(select(JobRow.owner).where(JobRow.store == store))))


def backlog(session: Session, store: str, up_to: int | None = None) -> int:
    earlier = () if up_to is None else (JobRow.id <= up_to,)
    return session.exec(select(func.count()).select_from(JobRow).where(JobRow.store == store, *earlier)).one()


def _put_off(session: Session, job: JobRow, *, counts: bool, error: Exception | None = None) -> None:
    """An outage does not count against the job: the user's queue waits for it to end, and keeps its order."""
    job.attempts, job.waits = job.attempts + counts, job.waits + 1
    job.not_before = now() + timedelta(seconds=min(FIRST_WAIT * 2 ** min(job.waits - 1, 20), LONGEST_WAIT))
    if job.attempts < JOB_ATTEMPTS:
        return
    session.delete(job)
    if error is None:
        return
    for row in session.exec(select(RecordRow).where(col(RecordRow.id).in_(job.records))).all():
        if row.waiting or row.to_judge:
            row.waiting, row.to_judge, row.failures = False, True, AUTOMATIC_ATTEMPTS
            row.reason = f"Its job failed: {describe(error)}"
            records.note(session, row, "failed", row.reason)
