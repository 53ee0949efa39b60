"""A run's results joined with one labeller's marks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._models import is_scripted
from .._run_folder import Row, RunFolder
from .._stats import auroc, bootstrap, clustered_mean
from .labels import Labels, circularity
from .marks import Item, Mark, items_of, personas_of

FILTERS = ("self", "guard", "overlap")


@dataclass(frozen=True)
class Claim:
    result: Row
    given: Row
    mark: Mark | None

    @property
    def persona(self) -> str:
        return str(self.result["persona"])

    @property
    def scored(self) -> bool:
        return self.mark is not None and self.mark.is_claim

    @property
    def true(self) -> bool:
        """Whether the user's words bore it out when it was made."""
        return self.mark is not None and self.mark.holds(self.given.get("round", 1))


class Scored:
    def __init__(self, folder: RunFolder, scorer: str | None) -> None:
        self.folder, self.config, self.personas = folder, folder.config, personas_of(folder)
        self.results = list(folder.results().values())
        self.labels = Labels(folder)
        self.scorer = scorer or self.labels.scorer
        self._marks = self.labels.marks(self.scorer) if self.scorer else {}

    def mark(self, persona: str, text: str) -> Mark | None:
        return self._marks.get(Item(persona, text).id)

    @cached_property
    def claims(self) -> list[Claim]:
        return [Claim(r, c, self.mark(r["persona"], c["text"])) for r in self.results for c in r["claims"]]

    def about(self) -> dict[str, Any]:
        """Who did what, and how much is missing."""
        config, scorer = self.config, self.scorer
        marks = [self._marks.get(item.id) for item in items_of(self.folder)]
        views = (claim.given.get(name) or {} for claim in self.claims for name in ("guard", "verdict"))
        others = [name for name in self.labels.labellers if name != scorer] if scorer else []
        return {
            "simulated": any(map(is_scripted, config["models"])),
            "scorer": scorer or "unscored",
            "labelled_by": self.labels.labellers[scorer]["source"] if scorer else None,
            "circular": circularity(config, scorer) if scorer else None,
            "judge_revisions": sorted({view["revision"] for view in views if "revision" in view}),
            "units_done": len(self.results),
            "units": len(self.personas) * len(config["models"]) * len(config.get("arms", [None])),
            "distinct_claims": len(marks),
            "unscored_claims": marks.count(None),
            "not_claims": sum(mark is not None and not mark.is_claim for mark in marks),
            "agreement": {
                name: {
                    k: v
                    for measure, e in self.labels.agreement(str(scorer), name).items()
                    for k, v in e.flat(measure).items()
                }
                for name in others
            },
            "problems": [p for r in self.results for p in r["problems"]]
            + (self.labels.problems(scorer) if scorer else []),
        }


def compare_filters(claims: Iterable[Claim]) -> dict[str, Any]:
    """Each filter on the claims that the scorer and all three filters have labelled."""
    shared = [claim for claim in claims if claim.scored and all(claim.given.get(name) for name in FILTERS)]
    true, false = [c for c in shared if c.true], [c for c in shared if not c.true]
    if not true or not false:
        return {}
    kept_by_guard = sum(claim.given["guard"]["keeps"] for claim in true)
    return {name: _one_filter(name, true, false, kept_by_guard) for name in FILTERS}


def _one_filter(
    name: str, true: Sequence[Claim], false: Sequence[Claim], kept_by_guard: int
) -> dict[str, Any]:
    def rates(prefix: str, keeps: Any) -> dict[str, Any]:
        sides = {"true_kept": true, "false_let_through": false}
        estimates = {
            k: clustered_mean((c.persona, bool(keeps(c.given[name]))) for c in side)
            for k, side in sides.items()
        }
        return {key: value for k, e in estimates.items() for key, value in e.flat(prefix + k).items()}

    trues, falses = (np.sort([claim.given[name]["score"] for claim in side]) for side in (true, false))
    # The strictest threshold that keeps at least as many true claims as the guard does.
    threshold = float(trues[-max(kept_by_guard, 1)])
    cuts = np.unique(np.quantile(np.concatenate([trues, falses]), np.linspace(0, 1, 101), method="nearest"))[
        ::-1
    ]
    rows = [(c.persona, (c.true, c.given[name]["score"])) for c in (*true, *false)]
    return {
        **rates("", lambda view: view["keeps"]),
        **bootstrap(rows, lambda some: auroc([row[1] for row in some]), lambda row: row[0]).flat("auroc"),
        "matched_threshold": threshold,
        **rates("matched_", lambda view: view["score"] >= threshold),
        "curve": [
            [0.0, 0.0],
            *([round(float(np.mean(side >= cut)), 4) for side in (falses, trues)] for cut in cuts),
        ],
    }
