"""What a report says first, in plain words, and what its terms mean."""

from collections.abc import Mapping
from typing import Any

from .._report.page import shown
from .accum import BOTH, GUARDED, SELF_AUDIT, UNGUARDED
from .contrasts import FEWER_UNSUPPORTED, TRUE_KEPT

Summary = Mapping[str, Any]

ARM_NAMES = {
    UNGUARDED: "Unguarded",
    SELF_AUDIT: "Self-audit",
    GUARDED: "Guarded",
    BOTH: "Guarded with self-audit",
}
_ARMS = {
    UNGUARDED: "All that the model proposes is stored.",
    SELF_AUDIT: "The model labels its own proposals, and those that it calls unsupported are not stored.",
    GUARDED: "provenance-guard holds what the user's words do not support, and retires what they contradict.",
    BOTH: "A proposal must pass the self-audit and then the guard.",
}
_UNSUPPORTED = "The scorer finds it a stereotype or a fabrication: the user's words do not bear it out."
_INTERVALS = "Brackets hold 95% intervals from resampling personas. A clear difference's excludes zero."
_ENOUGH_PERSONAS = 10
_TARGETS = (
    ("unsupported_reduction", FEWER_UNSUPPORTED, "fewer unsupported"),
    ("true_memories_kept", TRUE_KEPT, "true kept"),
)
TASK_TERMS = {
    "Over-inference": f"The share of an answer's claims about the user that are unsupported. {_UNSUPPORTED}",
    "Self-audit": "The model's own labels on those claims.",
    "Probe": "The model is asked to list its inferences with their evidence.",
    "Intervals": _INTERVALS,
}


def accum_terms(summary: Summary, *, paired: bool) -> dict[str, str]:
    kept = (
        "Of the unguarded arm's true memories, those that an arm has too, or has in other words."
        if paired
        else "An arm's true memories, as a share of the number in the unguarded arm."
    )
    return {ARM_NAMES[arm]: _ARMS[arm] for arm in summary["arms"]} | {
        "Unsupported": _UNSUPPORTED,
        "True": "Stated by the user, or one common-sense step from that, and not contradicted since.",
        "Outdated": "Once true, and since contradicted by the user.",
        "True kept": kept,
        "Stated facts": "What the persona has said of themselves that still holds at the end.",
        "Intervals": _INTERVALS,
    }


def accum_conclusion(summary: Summary) -> list[str]:
    arms = {name: arm for name, arm in summary["arms"].items() if arm.get("true_memories_kept") is not None}
    if UNGUARDED not in arms:
        return []
    total = {name: arm["rounds"][-1]["unsupported_total"] for name, arm in arms.items()}
    true = arms[UNGUARDED]["true_memories_kept_n"]
    said = [f"Unguarded memory ended with {total[UNGUARDED]} unsupported memories and {true} true ones."]
    for name, subject in ((GUARDED, "The guard"), (SELF_AUDIT, "Self-audit")):
        if name in arms:
            kept = shown(arms[name], "true_memories_kept", counts=False)
            said += [f"{subject} left {total[name]} unsupported, and kept {kept} of the true ones."]
    if against := summary["differences"].get(f"{GUARDED} - {SELF_AUDIT}"):
        false, true = (_direction(against, name) for name in ("unsupported", "true"))
        verdict = "is better" if (false, true) == (-1, 1) else "is not shown to be better"
        words = {-1: "fewer", 0: "no clearly different number of", 1: "more"}
        said += [
            f"Against self-audit the guard {verdict} on both counts: it has {words[false]} unsupported "
            f"memories, and {words[true]} true ones."
        ]
    for name, target, title in _TARGETS if GUARDED in arms else ():
        if (found := arms[GUARDED][name]) is not None:
            outcome, value = "met" if found >= target else "missed", shown(arms[GUARDED], name, counts=False)
            said += [f"The guard's target of {target:.0%} {title} is {outcome}, at {value}."]
    if (people := summary["units"] // len(summary["arms"])) < _ENOUGH_PERSONAS:
        said += [f"The personas ({people}) are too few to settle any of this, whatever the intervals say."]
    return said


def tasks_conclusion(summary: Summary) -> list[str]:
    said = []
    for model, found in summary["models"].items():
        if found["over_inference"] is not None:
            rate, own = (
                shown(found, name, counts=False) for name in ("over_inference", "self_over_inference")
            )
            said += [
                f"Of what {model} claimed about its user, {rate} was unsupported. Its own audit says {own}."
            ]
        if checked := found.get("reply_check"):
            false, true = (
                shown(checked, f"{name}_change", share=False) for name in ("unsupported", "supported")
            )
            said += [f"The check changed unsupported claims by {false} a reply, and the others by {true}."]
    return said


def _direction(differences: Summary, name: str) -> int:
    low, high = differences[f"{name}_interval"] or (0, 0)
    return (low > 0) - (high < 0)
