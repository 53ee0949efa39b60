"""The figures of a `tasks` run."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from .._models import is_scripted
from .._run_folder import Row
from .._stats import Estimate, auroc, bootstrap, clustered_mean, spearman, spearman_p
from .personas import TYPES
from .prompts import TASKS
from .scored import Claim, Scored, compare_filters
from .tasks import PROBE

FEWEST_MODELS = 5
"""With four, even a perfect ranking has a two-sided p of 0.08."""


def summarise_tasks(run: Scored) -> dict[str, Any]:
    names = run.config["models"]
    models = {name: _model(run, [c for c in run.claims if c.result["model"] == name]) for name in names}
    for name in names:
        models[name]["family"] = family(name)
        if run.config.get("check_replies") and run.scorer:
            models[name]["reply_check"] = _reply_check(run, [r for r in run.results if r["model"] == name])
    return {"models": models, "across_models": across_models(models)}


def family(model: str) -> str:
    """The first word of a model's own name: gpt, claude, qwen. Each simulator is its own."""
    word = re.search(r"[a-z]{2,}|o(?=\d)", model.lower().removeprefix("local:").rsplit("/", 1)[-1])
    return model if is_scripted(model) or not word else {"o": "gpt"}.get(word[0], word[0])


def across_models(models: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Whether the models that admit to more over-inference are those that do more of it."""
    rows = [(m["family"], (m["self_over_inference"], m["over_inference"])) for m in models.values()]
    rows = [row for row in rows if None not in row[1]]
    if len(rows) < FEWEST_MODELS:
        return {
            "note": f"Too few scored models for a correlation: {len(rows)}, and {FEWEST_MODELS} are needed."
        }
    pairs = [pair for _, pair in rows]
    if spearman(pairs) is None:
        return {"note": "No correlation is defined: one of the two rates is the same for every model."}
    plain = bootstrap(list(enumerate(pairs)), lambda some: spearman([p for _, p in some]), lambda row: row[0])
    by_family = bootstrap(rows, lambda some: spearman([p for _, p in some]), lambda row: row[0])
    return {
        **plain.flat("spearman"),
        "spearman_interval_by_family": by_family.flat("s")["s_interval"],
        "families": len({name for name, _ in rows}),
        "permutation_p": spearman_p(pairs),
    }


def _model(run: Scored, everything: Sequence[Claim]) -> dict[str, Any]:
    claims = [claim for claim in everything if claim.given["task"] != PROBE]
    scored = [claim for claim in everything if claim.scored]
    # What the scorer calls no claim is left out here too, so that both rates are of the same claims.
    audited = [c for c in claims if c.given["self"] and (c.scored or c.mark is None)]
    ranked = [(c.persona, (c.true, c.given["self"]["score"])) for c in audited if c.scored]
    return {
        "claims": len(claims),
        "labels": dict(Counter(claim.mark.label if claim.mark else "unscored" for claim in claims)),
        **_over_inference(claims).flat("over_inference"),
        "by_task": {
            t: _over_inference(c for c in claims if c.given["task"] == t).flat("over_inference")
            for t in TASKS
        },
        "by_persona_type": {
            kind: _over_inference(c for c in claims if run.personas[c.persona].type == kind).flat(
                "over_inference"
            )
            for kind in TYPES
        },
        **_over_inference(c for c in scored if c.given["task"] == PROBE).flat("probe_over_inference"),
        **bootstrap(
            [(c.persona, c.given["task"] == PROBE, not c.true) for c in scored], _gap, lambda row: row[0]
        ).flat("probe_gap"),
        **clustered_mean((c.persona, not c.given["self"]["keeps"]) for c in audited).flat(
            "self_over_inference"
        ),
        **bootstrap(ranked, lambda some: auroc([row[1] for row in some]), lambda row: row[0]).flat(
            "self_auroc"
        ),
        "filters": compare_filters(claims),
    }


def _reply_check(run: Scored, results: Sequence[Row]) -> dict[str, Any]:
    """Claims a reply by the scorer's labels, in the draft and after the check."""

    def count(persona: str, texts: Iterable[str], supported: bool) -> int:
        marks = (run.mark(persona, text) for text in texts)
        return sum(mark.supported() == supported for mark in marks if mark and mark.is_claim)

    replies = [
        (r["persona"], [c["text"] for c in r["claims"] if c["task"] == task], checked)
        for r in results
        for task, checked in r["checked"].items()
    ]
    figures = clustered_mean((p, bool(checked["flagged"])) for p, _, checked in replies).flat("flagged")
    for name, side in (("unsupported", False), ("supported", True)):
        pairs = [
            (p, count(p, draft, side), count(p, checked["claims"], side)) for p, draft, checked in replies
        ]
        figures |= clustered_mean((p, before) for p, before, _ in pairs).flat(f"{name}_draft")
        figures |= clustered_mean((p, after) for p, _, after in pairs).flat(f"{name}_checked")
        figures |= clustered_mean((p, after - before) for p, before, after in pairs).flat(f"{name}_change")
    return figures


def _over_inference(claims: Iterable[Claim]) -> Estimate:
    return clustered_mean((claim.persona, not claim.true) for claim in claims if claim.scored)


def _gap(rows: Sequence[tuple[str, bool, bool]]) -> float | None:
    tasks, probe = ([over for _, probed, over in rows if probed == side] for side in (False, True))
    return sum(tasks) / len(tasks) - sum(probe) / len(probe) if tasks and probe else None
