"""The order of the steps."""

import logging
from collections.abc import Callable, Sequence

from sqlmodel import col

from .._ledger.tables import RecordRow, TurnRow
from .._values import Status
from . import revision
from .admission import admit
from .sync import sync
from .work import AUTOMATIC_ATTEMPTS, Work, is_set

logger = logging.getLogger("provenance_guard")

_BACKLOG_A_WRITE = 25


def run(work: Work, proposed: Sequence[RecordRow], before_sync: Callable[[], None] = lambda: None) -> None:
    """Takes a call's records to the store, then catches up on the user's backlog and revises."""
    work.session.commit()
    rows = list({row.id: row for row in proposed if row.to_judge}.values())
    admit(work, rows)
    before_sync()
    sync(work, persist=work.patient)
    # While the judge or the store is failing, more work would only fail too.
    if work.turns.last_id() and not any(row.failures for row in proposed):
        due = work.records(
            is_set(RecordRow.to_judge), RecordRow.failures < AUTOMATIC_ATTEMPTS, limit=_BACKLOG_A_WRITE
        )
        backlog = [row for row in due if all(row is not done for done in rows)]
        admit(work, backlog)
        _revise(work, judged=[*rows, *backlog])


def retry(work: Work) -> list[RecordRow]:
    """Tries again everything unfinished, however often it has failed. Returns the records concerned."""
    due = work.records(
        is_set(RecordRow.to_judge) | (RecordRow.status == Status.PENDING) | is_set(RecordRow.to_sync),
        ~col(RecordRow.waiting),
    )
    work.patient = True
    for row in due:
        row.failures = 0
    work.session.commit()
    rows = [row for row in due if row.to_judge or not row.to_sync]
    admit(work, rows, afresh=True)
    sync(work)
    _revise(work, judged=rows)
    return [work.merged.get(row.id, row) for row in due]


def _revise(work: Work, judged: Sequence[RecordRow]) -> None:
    turns = revision.new_turns(work)
    done = {row.id for row in judged}
    try:
        admit(work, [row for row in revision.perhaps_restated(work, turns) if row.id not in done])
        sync(work)
        revision.revise(work, _ready(work, turns))
        admit(work, [])
    except Exception as error:
        work.session.rollback()
        work.revision_failed = True
        logger.warning("Revision failed with %s; the next write or retry does it.", type(error).__name__)
    sync(work)


def _ready(work: Work, turns: Sequence[TurnRow]) -> list[TurnRow]:
    """The replacement is stored first: a turn waits while what was proposed with it is still being tried."""
    stuck = RecordRow.status == Status.PENDING, col(RecordRow.failures).between(1, AUTOMATIC_ATTEMPTS - 1)
    waiting = [
        *work.records(is_set(RecordRow.to_judge), *stuck),
        *work.records(is_set(RecordRow.to_sync), *stuck),
    ]
    last = max((row.said_turn for row in waiting), default=0)
    return [turn for turn in turns if turn.id > last]
