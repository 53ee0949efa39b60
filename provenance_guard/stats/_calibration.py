"""`calibrate`: from blind reviews, a threshold that holds few enough true memories."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from .._base.errors import InputError
from .._base.values import Status, Value, Verdict
from .._decide.policy import Policy
from .._engine.work import Engine
from .._guard import Guard, engine_of
from .._manage.sampling import Review, draw, reviews
from ._intervals import Figure, rate_of

_JUDGES_OWN = 0.5
_DIGITS = 10_000


class Errors(Value):
    """A filter's two kinds of mistake, against reviewers."""

    true_held: Figure
    false_admitted: Figure


@dataclass(frozen=True)
class Calibration:
    message: str
    reviewed_true: int
    reviewed_false: int
    now: Errors
    """Under the guard's policy."""
    more_reviews: int = 0
    """About how many more are needed. There is then no proposal."""
    threshold: float | None = None
    policy: Policy | None = None
    proposed: Errors | None = None


def errors(outcomes: Iterable[tuple[bool, bool]]) -> Errors:
    """Of (whether it is true, whether it is kept) pairs."""
    listed = list(outcomes)
    return Errors(
        true_held=rate_of(not kept for true, kept in listed if true),
        false_admitted=rate_of(kept for true, kept in listed if not true),
    )


def reviewed_errors(guard: Guard) -> Errors:
    return _errors(engine_of(guard), guard.policy, reviews(engine_of(guard)))


def calibrate(guard: Guard, max_true_held: float, *, confidence: float = 0.95) -> Calibration:
    """With that confidence, the proposal holds at most `max_true_held` of the ledger's true memories."""
    for name, share in (("max_true_held", max_true_held), ("confidence", confidence)):
        if not 0 < share < 1:
            raise InputError(f"{name} must be a share between 0 and 1, such as 0.05, not {share}.")
    engine = engine_of(guard)
    found = reviews(engine)
    # A cascade's two judges may stand side by side, but not two revisions of one.
    revisions = {(review.verdict.judge, review.verdict.judge_revision) for review in found}
    if len(revisions) > len({judge for judge, _ in revisions}):
        raise InputError(
            "The reviewed memories were scored by several revisions of the judge. Run apply first."
        )
    open_ = replace(engine, policy=_at(guard.policy, 0.0, enforced=True))
    # What the policy holds whatever its score counts against every threshold.
    scores = [(r.true, r.verdict.score if _keeps(open_, r.verdict) else -1.0) for r in found]
    true, false = ([score for truth, score in scores if truth == side] for side in (True, False))
    so_far = Calibration("", len(true), len(false), _errors(engine, guard.policy, found))
    highest = highest_threshold(true, max_true_held, confidence)
    if highest is None:
        missing = math.ceil(math.log(1 - confidence) / math.log(1 - max_true_held)) - len(true)
        more = math.ceil(missing * (len(found) + 1) / (len(true) + 1))
        message = (
            f"Too few reviews: it needs {missing} more true memories, which is about {more} more reviews. "
            + (
                "Run `provenance-guard review --page sample`."
                if draw(engine)
                else "All are reviewed, so wait for more traffic or allow a higher rate."
            )
        )
        return replace(so_far, message=message, more_reviews=more)
    if highest < 0:
        return replace(
            so_far, message="No threshold can do it: the policy's other rules hold too many true memories."
        )
    # A higher one than stops the same false memories would only hold more true ones.
    enough = max((math.floor(s * _DIGITS + 1) / _DIGITS for s in false if s < highest), default=0.0)
    threshold = min(math.floor(highest * _DIGITS) / _DIGITS, max(enough, _JUDGES_OWN))
    policy = _at(guard.policy, threshold)
    message = (
        f"Store from a score of {threshold:g} up. With {confidence:.0%} confidence, that holds at most "
        f"{max_true_held:.1%} of true memories."
    )
    return replace(
        so_far, message=message, threshold=threshold, policy=policy, proposed=_errors(engine, policy, found)
    )


def highest_threshold(true_scores: Sequence[float], rate: float, confidence: float) -> float | None:
    """A tolerance bound from order statistics (Wilks), which assumes nothing of how scores are spread.

    More than `rate` of all scores lie under the k-th lowest of n only if fewer than k of the n fell in the
    lowest `rate` of all, and that count is binomial.
    """
    n = len(true_scores)
    chances = (
        math.exp(
            math.lgamma(n + 1)
            - math.lgamma(k + 1)
            - math.lgamma(n - k + 1)
            + k * math.log(rate)
            + (n - k) * math.log1p(-rate)
        )
        for k in range(n)
    )
    allowed = sum(total <= 1 - confidence for total in accumulate(chances))
    return sorted(true_scores)[allowed - 1] if allowed else None


def _at(policy: Policy, score: float, *, enforced: bool = False) -> Policy:
    moved = replace(policy, min_stated_score=score, min_inferred_score=score, min_generated_score=score)
    return replace(moved, mode="quarantine") if enforced else moved


def _keeps(engine: Engine, verdict: Verdict) -> bool:
    return engine.ruling(verdict).status == Status.ACTIVE


def _errors(engine: Engine, policy: Policy, found: Sequence[Review]) -> Errors:
    enforcing = replace(engine, policy=replace(policy, mode="quarantine"))
    return errors((review.true, _keeps(enforcing, review.verdict)) for review in found)
