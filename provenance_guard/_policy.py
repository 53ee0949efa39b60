"""What to do with a verdict."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from ._errors import ConfigError
from ._topics import TOPICS, sensitive_topic
from ._values import Provenance, Status, Verdict


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Decides which verdicts reach the store, and which conflicts retire a memory."""

    mode: Literal["quarantine", "observe"] = "quarantine"
    """`observe` stores everything with its tag and retires nothing, for a safe roll-out."""
    store: Collection[str] = (Provenance.STATED, Provenance.INFERRED)
    """The tags that are stored."""
    min_stated_score: float = 0.0
    min_inferred_score: float = 0.0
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
        for name in ("min_stated_score", "min_inferred_score", "retire_score", "doubt_score"):
            if not 0 <= getattr(self, name) <= 1:
                raise ConfigError(f"{name} must be between 0 and 1, not {getattr(self, name)}.")

    def __str__(self) -> str:
        """The settings, as each verdict records them."""
        return (
            f"{self.mode} store={','.join(self.store)} stated>={self.min_stated_score:g} "
            f"inferred>={self.min_inferred_score:g} sensitive={','.join(_held_topics(self)) or 'stored'}"
            + (" callback" if self.on_verdict else "")
        )


def decide(policy: Policy, verdict: Verdict) -> tuple[Status, str]:
    """The status that a verdict earns, and why."""
    vetoed = policy.on_verdict is not None and policy.on_verdict(verdict) is False
    if policy.mode == "observe":
        return Status.ACTIVE, verdict.reason
    if verdict.provenance is None:
        return Status.PENDING, verdict.reason
    objection = _objection(policy, verdict) or ("The policy's callback held it." if vetoed else None)
    return (Status.QUARANTINED, objection) if objection else (Status.ACTIVE, verdict.reason)


def _objection(policy: Policy, verdict: Verdict) -> str | None:
    tag = verdict.provenance
    if tag not in policy.store:
        return (
            verdict.reason
            if not verdict.supported and verdict.reason
            else f"The policy holds {tag} memories."
        )
    floor = policy.min_stated_score if tag is Provenance.STATED else policy.min_inferred_score
    if verdict.supported and verdict.score < floor:
        return f"Its score, {verdict.score:.2f}, is below the policy's {floor:g} for {tag} memories."
    if tag is Provenance.INFERRED and (topic := sensitive_topic(verdict.claim, _held_topics(policy))):
        return f"The policy holds inferences about {topic}."
    return None


def _held_topics(policy: Policy) -> Collection[str]:
    return TOPICS if policy.hold_sensitive is True else policy.hold_sensitive or ()


def _chosen(name: str, values: Collection[str], allowed: tuple[str, ...]) -> tuple[str, ...]:
    values = [values] if isinstance(values, str) else values
    if unknown := [value for value in values if value not in allowed]:
        raise ConfigError(f"{name} has {unknown[0]!r}; choose from {', '.join(allowed)}.")
    return tuple(value for value in allowed if value in values)
