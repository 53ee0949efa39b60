"""Brings what observe mode has let stand in line with the policy."""

from .._base.values import Status
from .._decide.admission import Case, enforcing_plan
from .._decide.revision import is_revisable, plan
from .._ledger import RecordRow
from .admission import admit, verdicts
from .revision import conflicts
from .steps import apply_revision, apply_verdict
from .work import Work

PEOPLES_DECISIONS = ("released", "approved", "restored", "reviewed_true")
"""The events after which a memory stays in the store, whatever the judge or the policy."""


def enforce(work: Work, most: int | None = None) -> list[RecordRow]:
    """Returns the records that have left the store. Raises when the judge fails to revise."""
    records = work.book.records
    if work.setting.policy.mode == "observe":
        records.observed()
        return []
    # Without the store, this is a command's default policy, and the app may still be observing.
    rows = records.to_enforce(most) if work.backend else []
    stored = [row for row in rows if row.status == Status.ACTIVE]
    for row in rows:
        if row.status != Status.ACTIVE or _enforced(work, row):
            records.enforced(row)
        work.book.commit()
    admit(work)
    return [row for row in stored if row.status != Status.ACTIVE]


def _enforced(work: Work, row: RecordRow) -> bool:
    book, before = work.book, work.book.records.verdict(row)
    if before and not book.records.events(row, *PEOPLES_DECISIONS):
        # The user may have said it since, and the judge may be a better one.
        ((verdict, verdict_id),) = (
            [(before, row.verdict_id or 0)] if before.supported else verdicts(work, [row], 0, afresh=False)
        )
        if verdict.failed:
            return False
        case = Case(row, verdict, work.engine.ruling(verdict), before, book.turns.last_quoted(verdict))
        apply_verdict(work, row, enforcing_plan(case), verdict, verdict_id)
        book.commit()
    if row.status == Status.ACTIVE and is_revisable(row, before) and (later := book.turns.after(row.said)):
        apply_revision(work, row, plan(conflicts(work, [(row.text, later)])[0], work.setting.policy))
    return True
