"""Tries again everything unfinished, however often it has failed."""

from .._base.scope import Scope
from .._base.values import Record
from .._engine import jobs
from .._engine.admission import admit
from .._engine.sync import sync
from .._engine.work import Engine


def retry(engine: Engine, person: Scope) -> list[Record]:
    with engine.work(person) as work:
        waiting = [row.id for row in work.book.records.all(waiting=True)]
    jobs.drain(engine, person, patient=False)
    with engine.work(person, patient=True) as work:
        records, due = work.book.records, work.book.records.start_over()
        work.book.commit()
        rows = [row for row in due if row.to_judge or not row.to_sync]
        admit(work, rows, afresh=True)
        sync(work)
        jobs.catch_up_on_turns(work, judged=rows, most_enforced=None)
        concerned = {row.id: row for row in (*work.current(due), *map(records.find, waiting), *work.enforced)}
        return list(map(records.view, concerned.values()))
