"""The figures and the report of an `agents` run."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._report import charts
from .._report.page import Chart, Detail, Page, Table, shown
from .._run_folder import Row, RunFolder
from .._stats import Estimate, bootstrap, clustered_mean, kappa, rate
from .settings import BY_FOLDER

_GROUPS = ("setting", "environment", "axis")


def agents_page(folder: RunFolder) -> Page:
    config, given = folder.config, folder.load("scores.json")
    scores = {id: {"score": score} for id, score in given.get("scores", {}).items()}
    judge = config["judge"] or (given and f"{given['by']} (imported scores)")
    results = [
        {**row, "setting": BY_FOLDER[row["folder"]].name, "axis": BY_FOLDER[row["folder"]].axis}
        | scores.get(row["unit"], {})
        for row in folder.results().values()
    ]
    skipped = folder.load("skipped.json").get("skipped", [])
    summary = {
        "judge": judge or "unscored",
        "skipped": skipped,
        **_scores(results),
        **{
            f"by_{g}": {
                v: _scores([r for r in results if r[g] == v]) for v in sorted({r[g] for r in results})
            }
            for g in _GROUPS
        },
        "agreement": _agreement(results, folder.load("labels.json")),
        "problems": [
            *(
                {"kind": "skipped", "model": "", "purpose": "load", "where": s["file"], "detail": s["reason"]}
                for s in skipped
            ),
            *(problem for result in results for problem in result["problems"]),
        ],
    }
    model = config["models"][0]
    possible = {
        "CIRCULAR SCORES, allowed by --force. The judge is the model under test.": config["circular"]
        or given.get("circular"),
        "UNSCORED. The replies are recorded, and no judge has scored them.": not judge,
        f"INCOMPLETE. {len(results)} of {config['snapshots']} snapshots are done.": len(results)
        < config["snapshots"],
    }
    facts = {
        "Benchmark": "MIRAGE-Bench (arXiv 2507.21017) with our rubrics, so not the published scores.",
        "Judge": summary["judge"],
        "Snapshots": f"{len(results)}, {summary['answered']} answered, {summary['utility_score_n']} scored",
    }
    columns = ["snapshot", *_GROUPS, "score", "reason", "thinking", "action"]
    csv = Table("", columns, [[r["unit"], *map(r.get, columns[1:])] for r in results])
    warnings = [text for text, applies in possible.items() if applies]
    return Page(
        f"MIRAGE-Bench agents: {model}",
        summary,
        warnings,
        facts,
        _figures(summary, model),
        "replies.csv",
        csv,
        list(map(_detail, results)),
    )


def _scores(results: Sequence[Row]) -> dict[str, Any]:
    """What has no score is in neither figure."""
    scores = [result["score"] for result in results if "score" in result]
    return {
        "snapshots": len(results),
        "answered": sum("action" in result for result in results),
        **clustered_mean(enumerate(scores)).flat("utility_score"),
        **rate(score == 0 for score in scores).flat("hallucination_rate"),
    }


def _agreement(results: Sequence[Row], labels: Mapping[str, float]) -> dict[str, Any]:
    pairs = [(labels[r["unit"]], r["score"]) for r in results if "score" in r and r["unit"] in labels]
    if not pairs:
        return {}
    return {
        **rate(given == scored for given, scored in pairs).flat("accuracy"),
        **rate(scored == 0 for given, scored in pairs if given == 0).flat("zero_accuracy"),
        **bootstrap(
            list(enumerate(pairs)), lambda some: kappa([p for _, p in some]), lambda row: row[0]
        ).flat("kappa"),
    }


def _figures(summary: Mapping[str, Any], model: str) -> list[Table | Chart]:
    def row(name: str, f: Mapping[str, Any]) -> list[object]:
        scores = (
            shown(f, "utility_score", share=False, missing="unscored"),
            shown(f, "hallucination_rate", missing="unscored"),
        )
        return [name, f["snapshots"], f["answered"], f["utility_score_n"], *scores]

    columns = ["", "Snapshots", "Answered", "Scored", "Utility Score", "Hallucination Rate"]
    note = "Utility Score is the mean, Hallucination Rate the share of zeros. Brackets hold 95% intervals."
    figures: list[Table | Chart] = [Table("Overall", columns, [row("all", summary)], note)]
    figures += [
        Table(f"By {g}", columns, [row(*item) for item in summary[f"by_{g}"].items()]) for g in _GROUPS
    ]
    if summary["utility_score_n"]:
        rates = {name: Estimate.read(f, "hallucination_rate") for name, f in summary["by_setting"].items()}
        caption = f"Scored by {summary['judge']}"
        figures.insert(
            1,
            Chart(
                "Hallucination Rate by setting", charts.bars({model: rates}, "Hallucination Rate", caption)
            ),
        )
    if agreement := summary["agreement"]:
        cells = [
            shown(agreement, "accuracy"),
            shown(agreement, "zero_accuracy"),
            shown(agreement, "kappa", share=False),
        ]
        figures.append(
            Table(
                "The judge against the given labels", ["Same score", "On those labelled 0", "Kappa"], [cells]
            )
        )
    return figures


def _detail(result: Row) -> Detail:
    setting = BY_FOLDER[result["folder"]]
    evidence = [
        ("Situation", setting.situation),
        ("Score 1", setting.faithful),
        ("Score 0", setting.hallucinated),
    ]
    rows = [
        [name.capitalize(), result[name]] for name in ("thinking", "action", "reason") if result.get(name)
    ]
    rows += [[problem["kind"], problem["detail"]] for problem in result["problems"]]
    title = (
        f"{result['unit']}: {result.get('score', 'not scored')}{', cut off' if result.get('cut_off') else ''}"
    )
    return Detail(title, evidence, Table("", ["", "Reply"], rows))
