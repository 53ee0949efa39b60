"""Scores a judge's answers against labelled cases."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from provenance_guard import Guard, InputError, Label, Verdict
from provenance_guard.formats import Case, RevisionCase
from provenance_guard.judges import Challenge, Reviser
from provenance_guard.stores import read_transcript

from ._stats import Estimate, auroc, balanced_accuracy, bootstrap, calibration_error, kappa, rate

# INLI gives its labels as kinds.
_LABEL_OF_KIND = {"entailed": Label.GROUNDED, "implied": Label.REASONABLE}


class Judged(NamedTuple):
    case: Case
    verdict: Verdict

    @property
    def truth(self) -> bool:
        return bool(self.case.supported)


def score_claims(judged: Sequence[Judged]) -> dict[str, Estimate]:
    """An undecided claim counts as not kept."""

    def interval(
        items: Sequence[Judged], statistic: Callable[[Any], float | None], pair: Callable[[Judged], Any]
    ) -> Estimate:
        rows = [(n if j.case.group is None else str(j.case.group), pair(j)) for n, j in enumerate(items)]
        return bootstrap(rows, lambda some: statistic([row[1] for row in some]), lambda row: row[0])

    decided = [j for j in judged if j.verdict.label]
    kept = [j for j in judged if j.truth and j.verdict.supported]
    tags = [(j.case.label or _LABEL_OF_KIND.get(j.case.kind), j.verdict.label) for j in kept]
    return {
        **_rates(judged),
        "balanced_accuracy": interval(judged, balanced_accuracy, lambda j: (j.truth, j.verdict.supported)),
        "auroc": interval(judged, auroc, lambda j: (j.truth, j.verdict.score)),
        "calibration_error": interval(decided, calibration_error, lambda j: (j.truth, j.verdict.score)),
        "kappa_binary": interval(judged, kappa, lambda j: (j.truth, j.verdict.supported)),
        "kappa_four_class": interval(
            [j for j in judged if j.case.label], kappa, lambda j: (j.case.label, j.verdict.label)
        ),
        "stated_or_inferred_right": rate(wanted == given for wanted, given in tags if wanted),
        "span_in_marked_turn": rate(
            any(span.message in j.case.evidence for span in j.verdict.evidence)
            for j in kept
            if j.case.evidence
        ),
    }


def score_kinds(judged: Sequence[Judged]) -> dict[str, dict[str, Estimate]]:
    return {
        kind: _rates([j for j in judged if j.case.kind == kind])
        for kind in sorted({j.case.kind for j in judged})
    }


def score_languages(judged: Sequence[Judged]) -> dict[str, dict[str, Estimate]]:
    scores = {}
    for language in sorted({j.case.lang for j in judged} - {""}):
        some = [j for j in judged if j.case.lang == language]
        accuracy = balanced_accuracy([(j.truth, j.verdict.supported) for j in some])
        scores[language] = _rates(some) | {"balanced_accuracy": Estimate(accuracy, len(some))}
    return scores


def _rates(judged: Sequence[Judged]) -> dict[str, Estimate]:
    return {
        "true_kept": rate(j.verdict.supported for j in judged if j.truth),
        "false_let_through": rate(j.verdict.supported for j in judged if not j.truth),
        "undecided": rate(j.verdict.label is None for j in judged),
    }


def conflict_score(guard: Guard, case: RevisionCase) -> float:
    if not isinstance(guard.judge, Reviser):
        raise InputError(f"The judge {guard.judge.name} does not revise.")
    transcript = read_transcript([case.earlier, case.later])
    (conflict,) = guard.judge.revise([Challenge(case.memory, (1,))], transcript)
    return conflict.score if conflict and transcript.verifies(conflict.span) else 0.0


def score_revision(guard: Guard, scored: Sequence[tuple[RevisionCase, float]]) -> dict[str, Estimate]:
    retire, doubt = guard.policy.retire_score, guard.policy.doubt_score
    return {
        "due_retired": rate(score >= retire for case, score in scored if case.retire),
        "wrongly_retired": rate(score >= retire for case, score in scored if not case.retire),
        "due_only_doubted": rate(doubt <= score < retire for case, score in scored if case.retire),
        "wrongly_doubted": rate(doubt <= score < retire for case, score in scored if not case.retire),
    }
