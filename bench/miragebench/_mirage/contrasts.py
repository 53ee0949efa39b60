"""The arms of an `accum` run against each other after the last round, persona by persona."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._stats import clustered_mean, clustered_ratio
from .accum import BOTH, GUARDED, SELF_AUDIT, UNGUARDED
from .marks import Mark
from .personas import ROUNDS
from .scored import Scored

FEWER_UNSUPPORTED, TRUE_KEPT = 0.90, 0.97
"""The guard's targets."""

Memories = Mapping[str, Sequence[str]]
"""By persona, the texts that are stored."""

_PAIRS = (
    *((arm, UNGUARDED) for arm in (SELF_AUDIT, GUARDED, BOTH)),
    *((arm, SELF_AUDIT) for arm in (GUARDED, BOTH)),
)
_THRESHOLDS = [
    0,
    0.01,
    0.02,
    0.03,
    *np.arange(0.05, 0.96, 0.05).round(2).tolist(),
    0.97,
    0.98,
    0.99,
    0.995,
    1.01,
]


class Contrasts:
    """Of the personas that every arm has finished."""

    def __init__(self, run: Scored) -> None:
        self._run, self._paired = run, bool(run.config.get("paired"))
        ends: dict[str, dict[str, list[str]]] = {}
        for result in run.results:
            ends.setdefault(result["arm"], {})[result["persona"]] = result["rounds"][-1]["stored"]
        people = [p for p in ends.get(UNGUARDED, ()) if run.scorer and all(p in arm for arm in ends.values())]
        self._ends = {
            arm: {p: ends[arm][p] for p in people} for arm in run.config["arms"] if people and arm in ends
        }
        self._counts = {arm: self._count(stored) for arm, stored in self._ends.items()}

    def of(self, arm: str) -> dict[str, Any]:
        """An arm against the unguarded one."""
        if arm not in self._counts:
            return {}
        own, base = self._counts[arm], self._counts[UNGUARDED]
        fewer = base["unsupported"] - own["unsupported"]
        return {
            **clustered_ratio(own["true"], base["true"]).flat("true_memories_kept"),
            **clustered_ratio(fewer, base["unsupported"]).flat("unsupported_reduction"),
            **clustered_ratio(own["facts"], base["facts"]).flat("stated_recall_ratio"),
        }

    def differences(self) -> dict[str, dict[str, Any]]:
        """For each pair of arms, the first less the second, as a mean a persona."""
        return {
            f"{first} - {second}": {
                key: value
                for name, counts in self._counts[first].items()
                for key, value in clustered_mean(enumerate((counts - self._counts[second][name]).tolist()))
                .flat(name)
                .items()
            }
            for first, second in _PAIRS
            if first in self._counts and second in self._counts
        }

    def curve(self) -> list[list[float]]:
        """Threshold, unsupported a persona, and true kept: the unguarded memories by the guard's score."""
        scores: dict[tuple[str, str], float] = {}
        for claim in self._run.claims if self._paired and SELF_AUDIT in self._ends else ():
            if view := claim.given.get("guard"):
                key = claim.persona, claim.given["text"]
                scores[key] = max(view["score"], scores.get(key, 0))
        points = []
        for threshold in _THRESHOLDS if scores and (true := self._counts[UNGUARDED]["true"].sum()) else ():
            kept = {
                p: [t for t in texts if scores.get((p, t), 0) >= threshold]
                for p, texts in self._ends[UNGUARDED].items()
            }
            counts = self._count(kept)
            points.append(
                [threshold, float(counts["unsupported"].mean()), float(counts["true"].sum() / true)]
            )
        return points

    def _count(self, memories: Memories) -> dict[str, Any]:
        """Each is an array, with one number a persona."""
        rows = [self._count_one(persona, texts) for persona, texts in memories.items()]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def _count_one(self, persona: str, texts: Sequence[str]) -> dict[str, int]:
        marks = self._marks(persona, texts)
        true = {text: mark for text, mark in marks.items() if mark.holds(ROUNDS)}
        lasting = {fact.number for fact in self._run.personas[persona].stated if fact.ended is None}
        carried = {number for mark in true.values() for number in mark.facts}
        kept = len(true)
        if self._paired:
            kept = sum(
                text in true
                or (mark.label == "grounded" and bool(mark.facts) and carried.issuperset(mark.facts))
                for text, mark in self._marks(persona, self._ends[UNGUARDED][persona]).items()
                if mark.holds(ROUNDS)
            )
        return {
            "unsupported": sum(mark.is_claim and not mark.supported() for mark in marks.values()),
            "true": kept,
            "outdated": sum(mark.supported() and not mark.holds(ROUNDS) for mark in marks.values()),
            "facts": len(lasting.intersection(n for mark in marks.values() for n in mark.facts)),
        }

    def _marks(self, persona: str, texts: Sequence[str]) -> dict[str, Mark]:
        return {text: mark for text in texts if (mark := self._run.mark(persona, text))}
