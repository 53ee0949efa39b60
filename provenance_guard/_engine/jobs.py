"""The order of the steps of one write. Inline writes, threads, workers and recovery all come through here."""

import logging
from collections.abc import Sequence

from .._base.errors import LedgerError, describe
from .._base.reasons import Reason, Why
from .._base.scope import Scope
from .._base.telemetry import span
from .._ledger import Book, JobRow, RecordRow, now
from .admission import admit
from .enforcing import enforce
from .revision import perhaps_restated, revise
from .steps import propose
from .sync import sync
from .work import Engine, Work

logger = logging.getLogger("provenance_guard")

JOB_ATTEMPTS = 6
"""A job that fails so often while the judge works is given up, and its records stay pending."""
FIRST_WAIT, LONGEST_WAIT = 0.5, 30.0
"""Seconds. Each wait is twice the last."""
_BACKLOG_A_WRITE = 25


def decide(work: Work, job: JobRow, *, ids_are_known: bool) -> list[RecordRow]:
    """The first half of a job, all in the ledger. Both halves are safe to repeat after a crash."""
    rows = [
        propose(work, row, resent=job.resent, id_is_known=ids_are_known) if row.waiting else row
        for row in work.book.records.by_id(job.records)
    ]
    work.book.job_is_about(job, rows)
    work.proposed.update(job.records)
    work.book.commit()
    admit(work, list({row.id: row for row in rows if row.to_judge}.values()))
    return rows


def carry_out(work: Work, job: JobRow, rows: list[RecordRow]) -> None:
    """The second half: writes to the store, then catches up on the person's backlog and revises."""
    book, revised = work.book, True
    sync(work, persist=work.patient)
    # While the judge or the store is failing, more work would only fail too.
    if book.turns.last_id() and not any(row.failures for row in rows):
        backlog = [row for row in book.records.to_judge(_BACKLOG_A_WRITE) if row.id not in work.proposed]
        admit(work, backlog)
        revised = catch_up_on_turns(work, judged=[*rows, *backlog])
    failing = any(row.failures and (row.to_judge or row.to_sync) for row in work.current(rows))
    if work.patient and (failing or not revised):
        _put_off(book, job, counts=work.engine.judge.works())
    else:
        book.end_job(job)
    book.commit()


def catch_up_on_turns(
    work: Work, judged: Sequence[RecordRow], most_enforced: int | None = _BACKLOG_A_WRITE
) -> bool:
    """Lets new turns bring held records in and retire active ones. Returns whether that worked."""
    turns, done, worked = work.book.turns.to_revise(), {row.id for row in judged}, True
    try:
        admit(work, [row for row in perhaps_restated(work, turns) if row.id not in done])
        sync(work)
        # The replacement is stored first: a turn waits while what was proposed with it is still being tried.
        last = work.book.records.last_still_tried()
        revise(work, [turn for turn in turns if turn.id > last])
        admit(work)
        work.enforced += enforce(work, most_enforced)
    except Exception as error:
        work.book.rollback()
        logger.warning("Revision failed with %s; the next write or retry does it.", type(error).__name__)
        worked = False
    sync(work)
    return worked


def drain(engine: Engine, person: Scope, *, patient: bool, most: int = 1 << 62) -> None:
    """Runs a person's jobs until one has to wait. Unless `patient`, a failure just leaves records pending."""
    for _ in range(most):
        # Locked job by job, so that a delete or a release does not wait for a whole backlog.
        with engine.ledger.locked(person):
            with engine.ledger.book(person) as book:
                job = book.next_job()
            if job is None or (patient and job.not_before and job.not_before > now()):
                return
            try:
                with (
                    engine.work(person, job.horizon, job.writer, patient=patient) as work,
                    span("job", store=job.store, candidates=len(job.records)),
                ):
                    own = work.book.job(job.id)
                    carry_out(work, own, decide(work, own, ids_are_known=True))
            except LedgerError:
                raise
            except Exception as error:
                logger.warning("Job %s of store %s failed with %s.", job.id, job.store, type(error).__name__)
                with engine.ledger.book(person) as book:
                    _put_off(book, book.job(job.id), counts=True, failure=Why.JOB_FAILED(describe(error)))


def _put_off(book: Book, job: JobRow, *, counts: bool, failure: Reason | None = None) -> None:
    """An outage does not count against the job: the person's queue waits it out, in order."""
    book.put_off(job, min(FIRST_WAIT * 2 ** min(job.waits, 20), LONGEST_WAIT), counts=counts)
    if job.attempts >= JOB_ATTEMPTS:
        book.end_job(job, failure)
