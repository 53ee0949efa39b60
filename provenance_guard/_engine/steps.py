"""Applies a plan to the ledger."""

from collections.abc import Collection
from typing import cast

from .._base.backend import Candidate, Structured
from .._base.reasons import Reason, Why
from .._base.values import CLOSED, HELD, Origin, Status, Verdict
from .._decide.plan import Admit, Bar, Confirm, Cut, Discard, Doubt, Hold, Merge, Observe, Plan, Retire, Wait
from .._decide.repeats import same_record
from .._ledger import RecordRow
from .._text.clauses import cut
from .._text.sentences import Range
from .work import Work


def apply_verdict(work: Work, row: RecordRow, plan: Plan, verdict: Verdict, verdict_id: int) -> None:
    records, returning = work.book.records, row.status != Status.PENDING
    for step in plan:
        match step:
            case Admit():
                records.admit(row, step, verdict, verdict_id)
                work.admitted.add(row.id)
                _tell_original(work, row, "cut", Why.CUT(row.id, row.text))
            case Hold():
                records.hold(row, step.reason, verdict_id)
            case Wait():
                records.wait(row, step, verdict_id)
            case Confirm():
                records.confirm(row, step, verdict, verdict_id)
            case Merge():
                work.merged[row.id] = twin = cast(RecordRow, step.into)
                if step.confirm:
                    records.confirm(twin, step.confirm, verdict, verdict_id)
                records.merge(row, twin)
            case Bar():
                records.bar(row, cast(RecordRow, step.by), step.reason, verdict_id)
            case Discard():
                _tell_original(work, row, "cut_refused", Why.CUT_REFUSED(row.text))
                records.discard(row)
            case _:
                apply_revision(work, row, (step,))
    if returning and row.id in work.admitted:
        close_cuts_of(work, row)


def apply_revision(work: Work, row: RecordRow, plan: Plan) -> None:
    for step in plan:
        match step:
            case Retire():
                work.book.records.retire(row, step.reason, step.quote)
                work.superseded.append(row)
            case Doubt():
                work.book.records.doubt(row, step.reason, step.quote)
            case Observe():
                work.book.records.note(row, step.kind, step.reason, evidence=[step.quote])
            case Cut() if candidate := rest_of(work, row, step.failed):
                work.book.commit()
                with work.engine.ledger.locked(row.scope, "intake"):
                    work.cuts.append(propose(work, work.book.records.add(row.scope, candidate, row)))
                    work.book.commit()


def propose(work: Work, new: RecordRow, *, resent: bool = False, id_is_known: bool = False) -> RecordRow:
    """Readies a new record for the judge, or gives way to the record that it repeats."""
    same = same_record(new, work.book.records.saying(new.text), work.setting, resent=resent)
    was_active = same is not None and same.status == Status.ACTIVE
    row = work.book.records.propose(new, same, id_is_known=id_is_known)
    if same is None:
        work.unattempted.add(row.id)
    if row.status == Status.ACTIVE and not was_active:
        work.admitted.add(row.id)
    return row


def rest_of(work: Work, row: RecordRow, failed: Collection[Range]) -> Candidate | None:
    """The memory without those ranges, if the store can hold that. It is judged like any other."""
    if row.origin not in ("extracted", "written") or not (text := cut(row.text, failed)):
        return None
    if isinstance(work.backend, Structured):
        if not work.backend.takes(text, row.payload):
            return None
    # A held overwrite leaves the old text. And without the store, there is no telling what it can hold.
    elif row.addressed and (row.status in HELD or work.backend is None):
        return None
    origin: Origin = "extracted" if row.origin == "extracted" else "written"
    return Candidate(text, origin, row.payload, row.store_id if row.addressed else None)


def close_cuts_of(work: Work, whole: RecordRow) -> None:
    """For a memory that may be back in use."""
    for rest in work.book.records.cuts_of(whole) if whole.status == Status.ACTIVE else ():
        if rest.status not in CLOSED:
            work.book.records.set_aside(rest, Status.SUPERSEDED, Why.REPLACED(whole.id))


def _tell_original(work: Work, rest: RecordRow, kind: str, reason: Reason) -> None:
    for whole in work.book.records.by_id([rest.cut_from]) if rest.cut_from else ():
        work.book.records.note(whole, kind, reason)
