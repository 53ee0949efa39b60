"""Brings one person's memories in line with today's judge and policy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from .._base.errors import JudgeError
from .._base.scope import Scope
from .._base.values import Change, Status, Verdict
from .._decide import revision
from .._decide.admission import Case, enforcing_plan, plan
from .._decide.plan import Admit, Hold, Plan, Retire
from .._engine.admission import admit, case_of
from .._engine.enforcing import PEOPLES_DECISIONS
from .._engine.revision import conflicts
from .._engine.steps import apply_verdict
from .._engine.sync import sync
from .._engine.work import Engine, Work
from .._ledger import RecordRow
from .._ledger.tally import JUDGED_ORIGINS

_ACTIONS: dict[type, Literal["store", "hold", "retire"]] = {Admit: "store", Hold: "hold", Retire: "retire"}


def apply(engine: Engine, person: Scope, *, rejudge: bool, dry_run: bool) -> Iterator[Change]:
    """Each record is committed with its new verdict, so a second run goes on from there."""
    with engine.work(person) as work:
        records = work.book.records
        records.guard = "apply"
        rows = [row for status in (Status.ACTIVE, Status.QUARANTINED) for row in records.all(status=status)]
        # Without a judge to ask, nothing is merged or revised.
        work.setting = replace(work.setting, judge_revises=work.setting.judge_revises and rejudge)
        for row in sorted(rows, key=lambda row: row.number):
            before = records.verdict(row)
            if (
                before is None
                or row.origin not in JUDGED_ORIGINS
                or row.status not in (Status.ACTIVE, Status.QUARANTINED)
            ):
                continue
            verdict = _fresh_verdict(work, row, before) if rejudge else None
            steps = _plan(work, row, before, verdict, rejudge)
            record = records.view(row)
            if not dry_run:
                _carry_out(work, row, steps, verdict, before, rejudge)
            if step := next((step for step in reversed(steps) if type(step) in _ACTIONS), None):
                assert isinstance(step, Admit | Hold | Retire)
                # One that is let in only to be retired by a later turn never reaches the store.
                yield Change(record=record, action=_ACTIONS[type(step)], reason=str(step.reason))


def _fresh_verdict(work: Work, row: RecordRow, before: Verdict) -> Verdict | None:
    """What a new judge makes of the turns that the old one had. None if there is nothing new to go by."""
    judge, records = work.engine.judge, work.book.records
    if (before.judge, before.judge_revision) == judge.signature or records.answers([row], _basis(work)):
        return None
    with work.engine.work(row.scope, records.horizon(row)) as then:
        excerpt = then.book.search.evidence([row.text])
    (verdict,) = map(excerpt.verdict_in_ledger, judge.judge([row.text], excerpt.transcript))
    if verdict.failed:
        raise JudgeError(f"{verdict.reason} Run it again to go on from here.")
    return verdict


def _plan(work: Work, row: RecordRow, before: Verdict, fresh: Verdict | None, revise: bool) -> Plan:
    book, policy = work.book, work.setting.policy
    verdict = fresh if fresh and fresh.label else before.model_copy(update={"policy": str(policy)})
    if row.status == Status.QUARANTINED:
        # A policy file has no callback, and only the app can tell whether its own would still object.
        maybe_vetoed = before.policy.endswith("callback") and work.backend is None
        if maybe_vetoed or book.records.events(row, "reviewed_false") or _is_outbid(work, row):
            return ()
        return tuple(
            step for step in plan(case_of(work, row, verdict), work.setting) if not isinstance(step, Hold)
        )
    ruling = work.engine.ruling(verdict)
    if ruling.status == Status.QUARANTINED and not book.records.events(row, *PEOPLES_DECISIONS):
        return enforcing_plan(Case(row, verdict, ruling, before))
    due = revise and (fresh or row.to_enforce) and not row.in_doubt and revision.is_revisable(row, verdict)
    if due and (later := book.turns.after(row.said)):
        return revision.plan(conflicts(work, [(row.text, later)])[0], policy)
    return ()


def _carry_out(
    work: Work, row: RecordRow, steps: Plan, fresh: Verdict | None, before: Verdict, revised: bool
) -> None:
    records, verdict, verdict_id = work.book.records, before, row.verdict_id or 0
    if fresh:
        fresh_id = records.add_verdict(row, fresh, _basis(work))
        if fresh.label:
            verdict, verdict_id = fresh, fresh_id
            records.judged_anew(row, verdict_id)
    if revised:
        records.enforced(row)
    apply_verdict(work, row, steps, verdict, verdict_id)
    work.book.commit()
    if steps or fresh:
        if revised:  # else the rests of cut memories wait for the app's own judge
            admit(work)
        sync(work, persist=True)


def _is_outbid(work: Work, row: RecordRow) -> bool:
    """Whether it is a held write to an id that has been written to since."""
    return row.addressed and any(
        other.number > row.number for other in work.book.records.all(store_id=row.store_id)
    )


def _basis(work: Work) -> str:
    return " ".join(("apply", *work.engine.judge.signature))
