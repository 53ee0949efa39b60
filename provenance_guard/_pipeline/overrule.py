"""A person's decisions on a record."""

from .._errors import InputError
from .._ledger import records
from .._ledger.tables import Closure, RecordRow, now
from .._values import Status
from .work import Work


def release(work: Work, row: RecordRow, by: str) -> None:
    if row.status in records.CLOSED:
        raise InputError(f"Record {row.id[:8]} is {row.status}, not held. Use restore.")
    if row.status != Status.ACTIVE:
        row.overruled_by, row.to_judge = by, False
        records.move(work.session, row, Status.ACTIVE, "released", f"Released by {by}.", actor=by)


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
        if status == Status.PENDING:
            row.to_judge, row.to_sync = True, False
