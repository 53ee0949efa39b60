"""What to do with a verdict."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from .._base.errors import ConfigError
from .._base.reasons import Reason, Why
from .._base.values import TOPICS, Provenance, Status, Verdict


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Decides which verdicts reach the store, and which conflicts retire a memory."""

    mode: Literal["quarantine", "observe"] = "quarantine"
    """`observe` stores everything with its tag and retires nothing, for a safe roll-out."""
    store: Collection[str] = (Provenance.STATED, Provenance.INFERRED)
    """The tags that are stored."""
    min_stated_score: float = 0.0
    min_inferred_score: float = 0.0
    min_generated_score: float | None = None
    """From this score up, a generated memory is stored all the same. `calibrate` sets it."""
    hold_sensitive: bool | Collection[str] = False
    """Holds inferences on health, religion, ethnicity, sexuality, politics and finances, or those listed."""
    retire_score: float = 0.7
    """A conflict from this score up retires the memory."""
    doubt_score: float = 0.4
    """A weaker conflict from this score up keeps the memory and marks it as in doubt."""
    on_verdict: Callable[[Verdict], bool | None] | None = None
    """Sees each verdict before the write. Returning False holds the memory."""

    def __post_init__(self) -> None:
        if self.mode not in ("quarantine", "observe"):
            raise ConfigError(f"mode must be 'quarantine' or 'observe', not {self.mode!r}.")
        object.__setattr__(self, "store", _chosen("store", self.store, tuple(Provenance)))
        if not isinstance(self.hold_sensitive, bool):
            object.__setattr__(self, "hold_sensitive", _chosen("hold_sensitive", self.hold_sensitive, TOPICS))
        for name in (
            "min_stated_score",
            "min_inferred_score",
            "min_generated_score",
            "retire_score",
            "doubt_score",
        ):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise ConfigError(f"{name} must be between 0 and 1, not {getattr(self, name)}.")

    def __str__(self) -> str:
        """The settings, as each verdict records them."""
        return (
            f"{self.mode} store={','.join(self.store)} stated>={self.min_stated_score:g} "
            f"inferred>={self.min_inferred_score:g} sensitive={','.join(self.held_topics) or 'stored'}"
            + ("" if self.min_generated_score is None else f" generated>={self.min_generated_score:g}")
            + (" callback" if self.on_verdict else "")
        )

    @property
    def held_topics(self) -> Collection[str]:
        return TOPICS if self.hold_sensitive is True else self.hold_sensitive or ()


def recorded(text: str) -> Policy:
    """From `str(policy)`, which has neither the callback nor the scores of revision."""
    settings = dict(re.findall(r"(\w+)>?=(\S*)", text))
    scores: Any = {f"min_{tag}_score": float(settings[tag]) for tag in Provenance if tag in settings}
    topics = settings.get("sensitive", "stored")
    return Policy(
        mode="observe" if text.startswith("observe") else "quarantine",
        store=re.findall(r"\w+", settings["store"]) if "store" in settings else Policy.store,
        hold_sensitive=topics != "stored" and topics.split(","),
        **scores,
    )


class Ruling(NamedTuple):
    status: Status
    reason: Reason
    would_hold: Reason | None = None


def rule(policy: Policy, verdict: Verdict, *, topic: str | None = None, vetoed: bool = False) -> Ruling:
    """The status that a verdict earns. `topic` is the held topic that it touches, if any."""
    tag, as_judged = verdict.provenance, Why.JUDGE(verdict.reason)
    floor = policy.min_stated_score if tag is Provenance.STATED else policy.min_inferred_score
    if tag is None:
        return Ruling(Status.ACTIVE if policy.mode == "observe" else Status.PENDING, as_judged)
    least = policy.min_generated_score
    spared = not verdict.supported and least is not None and verdict.score >= least
    objections = (
        (
            tag not in policy.store and not spared,
            Why.TAG_HELD(tag) if verdict.supported or not verdict.reason else as_judged,
        ),
        (verdict.supported and verdict.score < floor, Why.SCORE_TOO_LOW(verdict.score, floor, tag)),
        ((tag is Provenance.INFERRED or spared) and topic, Why.SENSITIVE(topic)),
        (vetoed, Why.VETOED()),
    )
    held = next((reason for applies, reason in objections if applies), None)
    if held and policy.mode != "observe":
        return Ruling(Status.QUARANTINED, held)
    return Ruling(Status.ACTIVE, as_judged, held)


def _chosen(name: str, values: Collection[str], allowed: tuple[str, ...]) -> tuple[str, ...]:
    values = [values] if isinstance(values, str) else values
    if unknown := [value for value in values if value not in allowed]:
        raise ConfigError(f"{name} has {unknown[0]!r}; choose from {', '.join(allowed)}.")
    return tuple(value for value in allowed if value in values)
