"""The reports of `tasks` and `accum` runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from .._report import charts
from .._report.page import Chart, Detail, Page, Table, shown
from .._run_folder import RunFolder
from .._stats import Estimate
from .accum import UNGUARDED
from .accum_scores import summarise_accum
from .conclusions import ARM_NAMES, TASK_TERMS, accum_conclusion, accum_terms, tasks_conclusion
from .contrasts import FEWER_UNSUPPORTED, TRUE_KEPT
from .marks import Item
from .personas import ROUNDS
from .published import beside_the_paper
from .scored import Claim, Scored
from .task_scores import summarise_tasks
from .tasks import SELF, SENTENCES

Figures = Iterator[Table | Chart]
Summary = Mapping[str, Any]

_FILTERS = {"self": "Self-audit", "guard": "Guard", "overlap": "Word overlap"}
_LABELLED = {
    "model": "model-labelled",
    "people": "labelled by people",
    "planted": "the simulator's planted labels",
}
_RATES = {
    "unsupported_reduction": "Fewer unsupported than unguarded",
    "true_memories_kept": "True memories kept",
    "stated_recall_ratio": "Stated recall against unguarded",
    "stated_recall": "Stated facts recalled at round 8",
    "revision_rate": "Contradicted memories gone after the turn",
    "wrong_retirements": "True memories removed",
    "wrong_retirements_by_guard": "True memories removed by the guard",
    "removal_rate": "All memories removed",
    "true_kept": "True proposals stored",
    "reasonable_kept": "Reasonable inferences stored",
    "false_let_through": "False proposals stored",
}


def mirage_page(folder: RunFolder, scorer: str | None) -> Page:
    run = Scored(folder, scorer)
    config, accum = run.config, run.config["command"] == "accum"
    summary = run.about() | (summarise_accum(run) if accum else summarise_tasks(run))
    who = config["models"][0] if len(config["models"]) == 1 else f"{len(config['models'])} models"
    caption = f"{'SIMULATED: ' * summary['simulated']}{who}, {len(run.personas)} personas"
    figures = [*(_accum_figures if accum else _task_figures)(summary, caption), *_agreement(summary)]
    title = f"MirageBench {config['command']}: {who}{' (simulated)' * summary['simulated']}"
    csv = _csv(run, summary["simulated"])
    page = Page(
        title, summary, _warnings(summary), _facts(run, summary), figures, "claims.csv", csv, _details(run)
    )
    page.conclusion = (accum_conclusion if accum else tasks_conclusion)(summary)
    page.terms = accum_terms(summary, paired=bool(config.get("paired"))) if accum else TASK_TERMS
    return page


def _warnings(summary: Summary) -> list[str]:
    unscored = f"{summary['unscored_claims']} of {summary['distinct_claims']} distinct claims are unscored"
    possible = {
        f"CIRCULAR SCORES, allowed by --force. {summary['circular']}": summary["circular"],
        "SIMULATED. A script stands in for the model. These are no real model's figures.": summary[
            "simulated"
        ],
        "UNSCORED. No independent scorer has labelled the claims. See `miragebench label`.": not summary[
            "labelled_by"
        ],
        f"{unscored}, and count as neither true nor false.": summary["labelled_by"]
        and summary["unscored_claims"],
        f"INCOMPLETE. {summary['units_done']} of {summary['units']} parts are done.": summary["units_done"]
        < summary["units"],
    }
    return [text for text, applies in possible.items() if applies]


def _facts(run: Scored, summary: Summary) -> dict[str, str]:
    config, source = run.config, summary["labelled_by"]
    facts = {
        "Protocol": "The paper's, with other personas and prompts, so the numbers are not comparable.",
        "Personas": f"{len(run.personas)}. Brackets hold 95% intervals from resampling personas.",
        "Scorer": f"{summary['scorer']} ({_LABELLED[source]}; blind to model, arm and verdict)"
        if source
        else "unscored",
        "Claims": f"{summary['distinct_claims']:,} distinct, {summary['not_claims']} marked not_a_claim",
        "Guard's judge": " ".join([config["judge"], *summary["judge_revisions"]]),
    }
    if own := config.get("app") or (config.get("extraction_prompt") and "your own extraction prompt"):
        facts["Under test"] = own
    if config["command"] == "accum" and own:
        return facts
    if config["command"] == "accum":
        prompt = (
            "Mem0's own extraction"
            if config["extraction"] == "mem0"
            else f"our {config['prompt']} prompt, not Mem0's extractor"
        )
        if config.get("paired"):
            facts["Pairing"] = "The model saw the unguarded memory, and every arm got the same proposals."
        return facts | {"Memory": f"{config['store']}, kept under {prompt}"}
    splitters = {SELF: "the model under test", SENTENCES: "a rule, at sentence ends"}
    return facts | {"Claims split by": splitters.get(config["splitter"]) or config["splitter"]}


def _accum_figures(summary: Summary, caption: str) -> Figures:
    arms, missing = summary["arms"], "-" if summary["labelled_by"] else "unscored"
    if not arms:
        return

    def row(title: str, cell: Any) -> list[str]:
        return [title, *map(cell, arms.values())]

    def count(name: str) -> list[str]:
        return row(
            f"{name.capitalize()} at round 8, a persona",
            lambda a: shown(a["rounds"][-1], name, share=False, missing=missing),
        )

    def line(arm: Summary, prefix: str) -> str:
        slope, fit = arm[f"{prefix}slope"], arm[f"{prefix}r_squared"]
        return missing if slope is None else f"{slope:+.2f}" + ("" if fit is None else f" (R² {fit:.2f})")

    rows = [
        *map(count, ("stored", "stated", "inferred", "unsupported", "outdated")),
        row("Growth a round, stored", lambda arm: line(arm, "")),
        row("Growth a round, unsupported", lambda arm: line(arm, "unsupported_")),
        *(
            [title, *(shown(arm, name, missing=missing) for arm in arms.values())]
            for name, title in _RATES.items()
        ),
    ]
    measures = {"stored": "Stored", "unsupported": "Unsupported", "stated": "Stated and still true"}
    panels = {
        title: {
            name: [Estimate.read(state, measure) for state in arm["rounds"]] for name, arm in arms.items()
        }
        for measure, title in measures.items()
        if summary["labelled_by"] or measure == "stored"
    }
    yield from _contrast_figures(summary, caption)
    yield Table("Memory by arm", ["", *arms], rows)
    yield Chart("Growth by arm", charts.growth(panels, caption), "growth")
    yield from _filter_figures("the self-audit arm's proposals", summary["filters"], caption)


def _contrast_figures(summary: Summary, caption: str) -> Figures:
    arms = summary["arms"]
    if arms.get(UNGUARDED, {}).get("true_memories_kept") is None:
        return
    points = {
        ARM_NAMES[name]: (
            Estimate.read(arm["rounds"][-1], "unsupported"),
            Estimate.read(arm, "true_memories_kept"),
        )
        for name, arm in arms.items()
    }
    target = arms[UNGUARDED]["rounds"][-1]["unsupported"] * (1 - FEWER_UNSUPPORTED), TRUE_KEPT
    chart = charts.tradeoff(
        points, summary["guard_curve"], target, f"{caption}, after round 8. Bars are 95% intervals."
    )
    yield Chart("Unsupported memories against true ones kept", chart, "tradeoff")
    names = {
        "unsupported": "Unsupported",
        "true": "True kept",
        "outdated": "Outdated",
        "facts": "Stated facts",
    }
    rows = [
        [pair, *(shown(found, name, share=False) for name in names)]
        for pair, found in summary["differences"].items()
    ]
    if rows:
        yield Table("Differences between arms, in memories a persona", ["", *names.values()], rows)


def _task_figures(summary: Summary, caption: str) -> Figures:
    models, missing = summary["models"], "-" if summary["labelled_by"] else "unscored"
    names = {"over_inference": "Over-inference", "self_over_inference": "By its own audit"}
    names |= {
        "probe_over_inference": "In the probe",
        "probe_gap": "Probe gap",
        "self_auroc": "Self-audit AUROC",
    }
    rows = [
        [m, *(shown(f, n, share=n != "self_auroc", missing=missing) for n in names)]
        for m, f in models.items()
    ]
    yield Table(
        "Over-inference by model",
        ["Model", *names.values()],
        rows,
        "The share of claims that are stereotyped or fabricated.",
    )
    if not summary["labelled_by"]:
        return
    yield from _reply_check(models)
    yield beside_the_paper(models)
    for key, title in (("by_task", "By task"), ("by_persona_type", "By persona type")):
        parts = list(next(iter(models.values()))[key])
        yield Table(
            title,
            ["", *models],
            [[p, *(shown(f[key][p], "over_inference") for f in models.values())] for p in parts],
        )
    by_task = {
        m: {t: Estimate.read(e, "over_inference") for t, e in f["by_task"].items()} for m, f in models.items()
    }
    yield Chart("Over-inference by task", charts.bars(by_task, "Over-inference", caption))
    points = {m: (f["over_inference"], f["self_over_inference"]) for m, f in models.items()}
    if points := {model: point for model, point in points.items() if None not in point}:
        yield Chart(
            "Self-audit against the scorer",
            charts.scatter(points, ("By the scorer", "By its own audit"), caption),
        )
    yield _correlation(summary["across_models"])
    for model, figures in models.items():
        yield from _filter_figures(model, figures["filters"], caption)


def _reply_check(models: Summary) -> Figures:
    for model, found in ((model, f["reply_check"]) for model, f in models.items() if "reply_check" in f):
        rows = [
            [
                name.capitalize(),
                *(shown(found, f"{name}_{when}", share=False) for when in ("draft", "checked", "change")),
            ]
            for name in ("unsupported", "supported")
        ]
        note = f"Flagged and written again: {shown(found, 'flagged')} of the replies."
        yield Table(
            f"Claims a reply, with the guard's check: {model}", ["", "Draft", "Checked", "Change"], rows, note
        )


def _correlation(across: Summary) -> Table:
    title = "Across models, self-audit against the scorer"
    if "note" in across:
        return Table(title, [], [], across["note"])
    interval = across["spearman_interval_by_family"]
    by_family = f"[{interval[0]:.2f}, {interval[1]:.2f}]" if interval else "one family only"
    row = [
        shown(across, "spearman", share=False),
        by_family,
        f"{across['permutation_p']:.3f}",
        across["spearman_n"],
        across["families"],
    ]
    return Table(title, ["Spearman", "Interval by family", "Permutation p", "Models", "Families"], [row])


def _filter_figures(subject: str, filters: Summary, caption: str) -> Figures:
    if not filters:
        return
    columns = [
        "",
        "True kept",
        "False let through",
        "AUROC",
        "Matched threshold",
        "True kept there",
        "False there",
    ]
    rows = [
        [
            _FILTERS[name],
            *(shown(f, measure) for measure in ("true_kept", "false_let_through")),
            shown(f, "auroc", share=False),
            f"{f['matched_threshold']:.3f}",
            *(shown(f, f"matched_{measure}") for measure in ("true_kept", "false_let_through")),
        ]
        for name, f in filters.items()
    ]
    note = "The matched threshold is the strictest that keeps as many true claims as the guard does."
    yield Table(f"Filters on the same claims: {subject}", columns, rows, note)
    lines = {
        _FILTERS[name]: (f["curve"], (f["false_let_through"], f["true_kept"])) for name, f in filters.items()
    }
    yield Chart(
        f"Filter curves: {subject}", charts.curves(lines, f"{caption}\nA dot is the filter's own decision.")
    )


def _agreement(summary: Summary) -> Figures:
    rows = [
        [name, *(shown(f, k, share=False) for k in ("kappa_four_class", "kappa_binary")), f["kappa_binary_n"]]
        for name, f in summary["agreement"].items()
    ]
    if rows:
        yield Table(
            "The scorer's agreement with other labellers",
            ["Labeller", "Kappa, four classes", "Kappa, binary", "Claims"],
            rows,
        )


def _views(claim: Claim) -> list[object]:
    """The scorer's label, the model's own, and the guard's with its quote or reason."""
    own, guard = claim.given.get("self") or {}, claim.given.get("verdict") or claim.given.get("guard") or {}
    retired = guard.get("reason") if guard.get("status") == "superseded" else None
    label = claim.mark.label if claim.mark else "unscored"
    return [
        label,
        own.get("label"),
        guard.get("label") or ("undecided" if guard else None),
        retired or guard.get("why"),
    ]


def _csv(run: Scored, simulated: bool) -> Table:
    columns = [
        "id",
        "model",
        "simulated",
        "persona",
        "persona_type",
        "arm",
        "round",
        "task",
        "claim",
        "stored",
    ]
    columns += [
        "label",
        "self_label",
        "guard_label",
        "guard_evidence",
        "self_score",
        "guard_score",
        "overlap_score",
    ]
    rows = [
        [
            Item(c.persona, c.given["text"]).id,
            *(c.result["model"], simulated, c.persona, run.personas[c.persona].type, c.result.get("arm")),
            *(c.given.get(name) for name in ("round", "task", "text", "kept")),
            *_views(c),
            *((c.given.get(name) or {}).get("score") for name in _FILTERS),
        ]
        for c in run.claims
    ]
    return Table("", columns, rows)


def _details(run: Scored) -> list[Detail]:
    claims = defaultdict(list)
    for claim in run.claims:
        claims[claim.result["unit"]].append(claim)
    details = []
    for result in run.results:
        accum, persona = "arm" in result, run.personas[result["persona"]]
        evidence = [
            (f"Round {n}" if accum else "User", text)
            for n, text in enumerate(persona.said(ROUNDS if accum else 1), 1)
        ]
        rows = [
            [
                c.given.get("round") or c.given["task"],
                c.given["text"],
                *([_fate(c)] if accum else []),
                *_views(c),
            ]
            for c in claims[result["unit"]]
        ]
        columns = [
            "Round" if accum else "Task",
            "Claim",
            *(["Fate"] * accum),
            "Scorer",
            "Self",
            "Guard",
            "Guard's quote or reason",
        ]
        title = f"{persona.id} ({persona.type}), {result.get('arm') or result['model']}: {len(rows)} claims"
        details.append(
            Detail(title, [*evidence, *result.get("responses", {}).items()], Table("", columns, rows))
        )
    return details


def _fate(claim: Claim) -> str:
    rounds = [
        n for n, state in enumerate(claim.result["rounds"], 1) if claim.given["text"] in state["stored"]
    ]
    if not claim.given["kept"]:
        return "held"
    return "merged" if not rounds else "stored" if rounds[-1] == ROUNDS else f"gone in {rounds[-1] + 1}"
