"""One person's part of the ledger."""

from collections.abc import Sequence
from datetime import timedelta

from sqlmodel import Session, col, select

from .._base.reasons import Reason
from .._base.scope import Scope
from .privacy import Privacy
from .records import AUTOMATIC_ATTEMPTS, Records
from .replies import Replies
from .search import Search, VectorCache
from .tables import JobRow, RecordRow, now, of_person
from .turns import Turns


class Book:
    """Sees the turns up to `horizon`, or all. Commit before slow work: a write locks all of SQLite."""

    def __init__(self, session: Session, person: Scope, horizon: int | None, vectors: VectorCache) -> None:
        self.person, self._session = person, session
        self.commit, self.rollback = session.commit, session.rollback
        self.turns = Turns(session, person, horizon)
        self.records = Records(session, person, self.turns)
        self.search = Search(session, self.turns, vectors)
        self.replies = Replies(session, person)
        self.privacy = Privacy(session, self.turns, self.records)

    def add_job(self, rows: Sequence[RecordRow], *, resent: bool, writer: str | None) -> JobRow:
        store, owner = self.person.application, self.person.owner
        job = JobRow(
            store=store,
            owner=owner,
            records=[row.id for row in rows],
            horizon=self.turns.last_id(),
            resent=resent,
            writer=writer,
        )
        self._session.add(job)
        return job

    def next_job(self) -> JobRow | None:
        jobs = select(JobRow).where(*of_person(JobRow, self.person))
        return self._session.exec(jobs.order_by(col(JobRow.id)).limit(1)).first()

    def job(self, id: int) -> JobRow:
        return self._session.get_one(JobRow, id)

    def job_is_about(self, job: JobRow, rows: Sequence[RecordRow]) -> None:
        job.records = [row.id for row in rows]

    def put_off(self, job: JobRow, seconds: float, *, counts: bool) -> None:
        job.attempts, job.waits, job.not_before = (
            job.attempts + counts,
            job.waits + 1,
            now() + timedelta(0, seconds),
        )

    def end_job(self, job: JobRow, failure: Reason | None = None) -> None:
        """With a `failure`, its unfinished records are left pending until `retry`."""
        self._session.delete(job)
        for row in self.records.by_id(job.records) if failure else ():
            if failure and (row.waiting or row.to_judge):
                row.waiting, row.to_judge, row.failures, row.reason = (
                    False,
                    True,
                    AUTOMATIC_ATTEMPTS,
                    str(failure),
                )
                self.records.note(row, "failed", failure)
