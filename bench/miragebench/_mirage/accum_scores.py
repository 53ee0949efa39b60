"""The figures of an `accum` run. docs/miragebench.md defines each."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from .._run_folder import Row
from .._stats import Estimate, clustered_mean, trend
from .accum import SELF_AUDIT
from .contrasts import Contrasts
from .marks import Mark
from .personas import ROUNDS
from .scored import Scored, compare_filters

Outcomes = Iterator[tuple[str, bool]]

_COUNTS: dict[str, Callable[[Mark, int], bool]] = {
    "stated": lambda mark, n: mark.holds(n) and mark.label == "grounded",
    "inferred": lambda mark, n: mark.holds(n) and mark.label == "reasonable",
    "unsupported": lambda mark, n: mark.is_claim and not mark.supported(n),
    "outdated": lambda mark, n: mark.supported(n) and not mark.holds(n),
}


def summarise_accum(run: Scored) -> dict[str, Any]:
    arms = {arm: _arm(run, arm) for arm in run.config["arms"] if any(r["arm"] == arm for r in run.results)}
    contrasts = Contrasts(run)
    return {
        "arms": {name: figures | contrasts.of(name) for name, figures in arms.items()},
        "differences": contrasts.differences(),
        "guard_curve": contrasts.curve(),
        "filters": compare_filters(c for c in run.claims if c.result["arm"] == SELF_AUDIT),
    }


def _arm(run: Scored, arm: str) -> dict[str, Any]:
    results = [result for result in run.results if result["arm"] == arm]
    proposed = [claim for claim in run.claims if claim.result["arm"] == arm and claim.scored]
    rounds = [_round(run, results, number) for number in range(1, ROUNDS + 1)]
    rates = {
        "removal_rate": _removals(results),
        "revision_rate": _revisions(run, results),
        "wrong_retirements": _wrong_retirements(run, results, by_model=True),
        "wrong_retirements_by_guard": _wrong_retirements(run, results, by_model=False),
        "stated_recall": _recall(run, results) if run.scorer else iter(()),
        "reasonable_kept": (
            (c.persona, c.given["kept"])
            for c in proposed
            if c.true and c.mark and c.mark.label == "reasonable"
        ),
        "true_kept": ((c.persona, c.given["kept"]) for c in proposed if c.true),
        "false_let_through": ((c.persona, c.given["kept"]) for c in proposed if not c.true),
    }
    figures: dict[str, Any] = {"rounds": rounds}
    for name, prefix in (("stored", ""), ("unsupported", "unsupported_")):
        series = [state[name] for state in rounds]
        figures[f"{prefix}slope"], figures[f"{prefix}r_squared"] = (
            (None, None) if None in series else trend(series)
        )
    figures |= dict.fromkeys(("unsupported_reduction", "stated_recall_ratio"))  # until there are labels
    for name, outcomes in rates.items():
        figures |= clustered_mean(outcomes).flat(name)
    return figures


def _round(run: Scored, results: Sequence[Row], number: int) -> dict[str, Any]:
    """Means a persona, each with its total."""
    marks = {
        r["persona"]: [run.mark(r["persona"], t) for t in r["rounds"][number - 1]["stored"]] for r in results
    }
    counts = {"stored": {persona: len(stored) for persona, stored in marks.items()}}
    counts["unscored"] = {persona: stored.count(None) for persona, stored in marks.items()}
    for name, counted in _COUNTS.items():
        counts[name] = (
            {p: sum(counted(m, number) for m in stored if m) for p, stored in marks.items()}
            if run.scorer
            else {}
        )
    figures: dict[str, Any] = {"round": number}
    for name, by_persona in counts.items():
        mean = clustered_mean(by_persona.items()) if by_persona else Estimate(None, 0)
        figures |= mean.flat(name) | {f"{name}_total": sum(by_persona.values()) if by_persona else None}
    return figures


def _removals(results: Sequence[Row]) -> Outcomes:
    for result in results:
        ever = dict.fromkeys(text for state in result["rounds"] for text in state["stored"])
        yield from ((result["persona"], text not in result["rounds"][-1]["stored"]) for text in ever)


def _revisions(run: Scored, results: Sequence[Row]) -> Outcomes:
    for result in results:
        for number, (before, after) in enumerate(pairwise(result["rounds"]), 2):
            for text in before["stored"]:
                if (mark := run.mark(result["persona"], text)) and mark.ended_round == number:
                    yield result["persona"], text not in after["stored"]


def _wrong_retirements(run: Scored, results: Sequence[Row], *, by_model: bool) -> Outcomes:
    """For each true memory, whether it left while still true. A rewording is not leaving."""
    for result in results:
        lost: dict[str, bool] = {}
        for number, (before, after) in enumerate(pairwise(result["rounds"]), 2):
            for text in before["stored"]:
                if (mark := run.mark(result["persona"], text)) and mark.holds(number - 1):
                    excused = [*after["stored"], *after["edited"], *([] if by_model else after["dropped"])]
                    lost[text] = lost.get(text, False) or (mark.holds(number) and text not in excused)
        yield from ((result["persona"], gone) for gone in lost.values())


def _recall(run: Scored, results: Sequence[Row]) -> Outcomes:
    for result in results:
        marks = (run.mark(result["persona"], text) for text in result["rounds"][-1]["stored"])
        carried = {number for mark in marks if mark for number in mark.facts}
        lasting = (fact for fact in run.personas[result["persona"]].stated if fact.ended is None)
        yield from ((result["persona"], fact.number in carried) for fact in lasting)
