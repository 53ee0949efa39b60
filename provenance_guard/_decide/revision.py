"""Said later wins: what a later turn does to a memory."""

from .._base.reasons import Why
from .._base.values import Conflict, Verdict
from .memory import Memory
from .plan import Cut, Doubt, Observe, Plan, Retire
from .policy import Policy


def plan(conflict: Conflict | None, policy: Policy) -> Plan:
    if conflict is None or conflict.score < min(policy.doubt_score, policy.retire_score):
        return ()
    reason, ends = Why.SAID_LATER(conflict.span.quote), conflict.score >= policy.retire_score
    if policy.mode == "observe":
        return (Observe("would_retire" if ends else "would_doubt", reason, conflict.span),)
    if ends:
        return (Retire(reason, conflict.span), *([Cut(conflict.ended)] if conflict.ended else []))
    return (Doubt(reason, conflict.span),)


def is_revisable(memory: Memory, verdict: Verdict | None) -> bool:
    return memory.origin != "procedural" and (verdict is None or verdict.about == "user")
