"""A repeated fact gains evidence, not a copy; a closed one returns only on a new user turn."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from .._base.reasons import Why
from .._base.values import Closure, Label, Said, Status, Verdict
from .._text.words import stems
from .memory import Memory, Setting
from .plan import Confirm

Some = TypeVar("Some", bound=Memory)

_QUOTES_KEPT = 8
_COMPARED = 3
_STRENGTH = {Label.GROUNDED: 3, Label.REASONABLE: 2, Label.STEREOTYPE: 1, Label.FABRICATED: 1, None: 0}


def same_record(new: Memory, same_text: Sequence[Some], setting: Setting, *, resent: bool) -> Some | None:
    """Of the records with a proposal's text, oldest first, the one that it gives way to."""
    if new.origin == "procedural":
        return None
    active = [other for other in same_text if other.status == Status.ACTIVE]
    inactive = [other for other in reversed(same_text) if other.status != Status.ACTIVE]
    if new.store_id:
        unchanged = (other for other in active if other.text == new.text)
        return next((other for other in (*unchanged, *inactive) if other.store_id == new.store_id), None)
    # Where nothing is revised, the store gets the copies that it would get unguarded.
    for other in active if setting.revises or resent or new.origin == "extracted" else ():
        exact = other.text == new.text
        within = new.scope.ids.items() <= other.scope.ids.items()
        if within and (setting.revises or exact) and _stands_in(other, new, nothing_new=resent or exact):
            return other
    # A candidate of this very call that is worded otherwise is not overwritten.
    reusable = (o for o in inactive if not (o.addressed or (o.to_judge and o.text != new.text)))
    return next((other for other in reusable if other.scope == new.scope), None)


def _stands_in(active: Memory, new: Memory, *, nothing_new: bool) -> bool:
    """Whether every read that would find the new memory finds the active one, and for as long.

    Apps put the time or the session in metadata, so an extractor's repeat with `nothing_new` needs no match.
    """
    ends, wanted = (memory.payload.get("expiration_date") for memory in (active, new))
    has, needs = (memory.payload.get("metadata") or {} for memory in (active, new))
    lasts = not ends or bool(wanted and str(wanted) <= str(ends))
    return lasts and (needs.items() <= has.items() or (nothing_new and new.origin == "extracted"))


def bars(closed: Memory, memory: Memory, latest: Said | None, setting: Setting) -> bool:
    """Whether `closed` keeps out `memory`, whose latest evidence is `latest`."""
    if closed.closure is None or (setting.policy.mode == "observe" and closed.closure != Closure.REJECTION):
        return False
    if closed.closure == Closure.OVERWRITE and memory.addressed:
        return False
    if closed.closure == Closure.DELETION:
        # Deleting and writing again in one go is how memory managers tidy up. And where nothing is
        # revised, a keyed store behaves as it would unguarded.
        rewritten = memory.addressed and (closed.closed_by == setting.writer or not setting.revises)
        if rewritten or closed.scope != memory.scope:
            return False
    if latest is None:
        return True
    return latest <= closed.said if closed.closure == Closure.TURN else latest.turn <= closed.said.turn


def worth_comparing(
    memory: Memory,
    near: Sequence[Some],
    latest: Said | None,
    setting: Setting,
    share: Callable[[str, str], float],
) -> list[Some]:
    """The records that may say the same in other words: active ones, and closed ones that would bar it.

    `share` tells how much of one text another has too.
    """
    # Two wordings of a short fact may share one word. Two long memories that say the same share most.
    least = 0.25 if len(stems(memory.text)) < 10 else 0.45

    def overlap(other: Memory) -> float:
        both_ways = other.status == Status.ACTIVE
        return share(other.text, memory.text) * (share(memory.text, other.text) if both_ways else 1)

    def comparable(other: Memory) -> bool:
        if other.status == Status.ACTIVE:
            stands_in = _stands_in(other, memory, nothing_new=latest is not None and latest <= other.said)
            mergeable = not memory.addressed and other.origin != "procedural"
            return mergeable and other.scope == memory.scope and stands_in
        return other.closure != Closure.OVERWRITE and bars(other, memory, latest, setting)

    alike = (
        other for other in near if other.id != memory.id and overlap(other) >= least and comparable(other)
    )
    return sorted(alike, key=overlap, reverse=True)[:_COMPARED]


def confirmation(
    memory: Memory, before: Verdict | None, verdict: Verdict, latest: Said | None
) -> Confirm | None:
    """What a new verdict adds to an active record. It never loses its tag: only revision retires."""
    if before is None and memory.origin in ("trusted", "edited", "procedural"):
        return None
    if before is None and memory.origin == "reported" and not verdict.supported:
        return None
    stronger = before is None or _STRENGTH[verdict.label] > _STRENGTH[before.label]
    known = before.evidence if before and before.supported else []
    quoted = {span.message for span in known}
    gained = tuple(span for span in verdict.evidence if verdict.supported and span.message not in quoted)
    if not (stronger or gained):
        return None
    in_force = verdict
    if before and known:
        evidence = [*verdict.evidence, *known] if stronger else [known[0], *gained, *known[1:]]
        fields = {"evidence": list(dict.fromkeys(evidence))[:_QUOTES_KEPT], "usage": None}
        in_force = (verdict if stronger else before).model_copy(update=fields)
    said = latest if latest and (not known or latest > memory.said) else None
    return Confirm(in_force, Why.JUDGE(verdict.reason), gained, stronger, said)
