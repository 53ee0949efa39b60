"""What a verdict does to a record."""

from dataclasses import dataclass

from .._base.reasons import Why
from .._base.values import CLOSED, HELD, Conflict, Said, Status, Verdict
from . import repeats, revision
from .memory import Memory, Setting
from .plan import Admit, Bar, Cut, Discard, Hold, Merge, Plan, Wait
from .policy import Ruling


@dataclass(frozen=True)
class Case:
    """All that bears on one record. The last four are looked for only if it `may_enter`."""

    memory: Memory
    verdict: Verdict
    ruling: Ruling
    before: Verdict | None = None
    """The verdict in force so far."""
    latest: Said | None = None
    """The latest turn that `verdict` quotes."""
    proposed: bool = True
    """Proposed in this write, and not just judged again."""

    barred_by: Memory | None = None
    twin: Memory | None = None
    twins_verdict: Verdict | None = None
    conflict: Conflict | None = None
    """With what the user said after `latest`."""


def plan(case: Case, setting: Setting) -> Plan:
    memory, verdict, (status, reason, would_hold) = case.memory, case.verdict, case.ruling
    if memory.status == Status.ACTIVE:
        confirm = repeats.confirmation(memory, case.before, verdict, case.latest)
        return (confirm,) if confirm else ()
    if status == Status.PENDING:
        return (Wait(reason, verdict.failed),)
    if status == Status.QUARANTINED:
        return _held(case)
    if not may_enter(case, setting) or (memory.status in CLOSED and (case.twin or case.barred_by)):
        return ()
    if case.twin:
        return (Merge(case.twin, repeats.confirmation(case.twin, case.twins_verdict, verdict, case.latest)),)
    if case.barred_by:
        return (Bar(case.barred_by, Why.REPEATS_CLOSED(case.barred_by.status, case.barred_by.id)),)
    return (Admit(reason, case.latest, would_hold), *revision.plan(case.conflict, setting.policy))


def enforcing_plan(case: Case) -> Plan:
    """For a memory that observe mode has stored. One that the judge cannot decide on stays."""
    if case.ruling.status == Status.QUARANTINED:
        return _hold(case, cut=True)
    confirm = repeats.confirmation(case.memory, case.before, case.verdict, case.latest)
    return (confirm,) if confirm else ()


def may_enter(case: Case, setting: Setting) -> bool:
    """Whether only other records or later turns can still keep it out of the store."""
    memory = case.memory
    if memory.status == Status.ACTIVE or case.ruling.status != Status.ACTIVE:
        return False
    return not (_only_a_second_opinion(case) or repeats.bars(memory, memory, case.latest, setting))


def _held(case: Case) -> Plan:
    memory, new = case.memory, case.memory.status == Status.PENDING
    if memory.status not in HELD:
        return ()
    if memory.cut_from and new:
        return (Discard(),)
    return _hold(case, cut=new or case.proposed)


def _hold(case: Case, *, cut: bool) -> Plan:
    failed = tuple((part.start, part.end) for part in case.verdict.parts if not part.supported)
    return (Hold(case.ruling.reason), *([Cut(failed)] if failed and cut else []))


def _only_a_second_opinion(case: Case) -> bool:
    """Whether the same judge now accepts, on the same words, what it quarantined.

    Otherwise a claim that is proposed on every turn would get in on its one lucky day.
    """
    before, verdict = case.before, case.verdict
    if case.memory.status != Status.QUARANTINED or before is None or before.supported:
        return False
    same = all(
        getattr(before, name) == getattr(verdict, name) for name in ("judge", "judge_revision", "policy")
    )
    return same and all(span.message <= case.memory.said.turn for span in verdict.evidence)
