"""Said later wins: what a later turn does to a memory."""

from .._base.reasons import Why
from .._base.values import Conflict, Verdict
from .memory import Memory
from .plan import Cut, Doubt, Plan, Retire
from .policy import Policy


def plan(conflict: Conflict | None, policy: Policy) -> Plan:
    if conflict is None:
        return ()
    reason = Why.SAID_LATER(conflict.span.quote)
    if conflict.score >= policy.retire_score:
        return (Retire(reason, conflict.span), *([Cut(conflict.ended)] if conflict.ended else []))
    return (Doubt(reason, conflict.span),) if conflict.score >= policy.doubt_score else ()


def is_revisable(memory: Memory, verdict: Verdict | None) -> bool:
    return memory.origin != "procedural" and (verdict is None or verdict.about == "user")
