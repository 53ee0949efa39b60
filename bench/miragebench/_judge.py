"""`miragebench judge`: how good a judge is on labelled cases."""

from typing import Annotated, Any

import typer

from provenance_guard import Guard, InputError, JudgeError
from provenance_guard.formats import Case, RevisionCase, read_cases, read_rows
from provenance_guard.formats.terminal import Json, JudgeName, safe, show, show_json, table, tracked
from provenance_guard.judges import CascadeJudge

from ._judge_scores import Judged, conflict_score, score_claims, score_kinds, score_languages, score_revision
from ._overlap import WordOverlapJudge


def judge(
    cases: Annotated[str, typer.Option(metavar="FILE", help="Labelled claim cases or revision cases.")],
    judge: JudgeName = "local",
    json: Json = False,
) -> None:
    """Score a judge on labelled cases, beside a word-overlap baseline."""
    guard = Guard(judge)
    if cases == "-":
        raise InputError("--cases takes a file.")
    revising = "later" in next(read_rows(cases), (0, {}))[1]
    report = {"cases": cases, "judge": guard.judge.name, **(_revision if revising else _claims)(guard, cases)}
    if json:
        show_json(report)
    else:
        _print(report)


def _claims(guard: Guard, path: str) -> dict[str, Any]:
    cases = read_cases(path, Case)
    if unlabelled := [case.id for case in cases if case.supported is None]:
        raise InputError(f"{path}: case {unlabelled[0]} has neither 'supported' nor 'label'.")
    judged = []
    for case in tracked(cases, "Judging"):
        judged.append(_ask(guard, case))
        if len(judged) == min(3, len(cases)) and all(j.verdict.failed for j in judged):
            raise JudgeError(judged[-1].verdict.reason)
    baseline = Guard(WordOverlapJudge())
    report = {
        "judge_revision": next((j.verdict.judge_revision for j in judged if j.verdict.judge_revision), ""),
        "scored": len(judged),
        "failed": sum(j.verdict.failed for j in judged),
        "scores": score_claims(judged),
        "word_overlap": score_claims([_ask(baseline, j.case) for j in judged]),
        "by_kind": score_kinds(judged),
        "by_language": score_languages(judged),
    }
    return report | (
        {"share_sent_on": guard.judge.share_sent_on} if isinstance(guard.judge, CascadeJudge) else {}
    )


def _ask(guard: Guard, case: Case) -> Judged:
    return Judged(case, guard.check(case.claim, case.messages, case.user_name, case.observed_at)[0])


def _revision(guard: Guard, path: str) -> dict[str, Any]:
    scored = [
        (case, conflict_score(guard, case)) for case in tracked(read_cases(path, RevisionCase), "Revising")
    ]
    kinds = sorted({case.kind for case, _ in scored})
    return {
        "scored": len(scored),
        "scores": score_revision(guard, scored),
        "by_kind": {kind: score_revision(guard, [s for s in scored if s[0].kind == kind]) for kind in kinds},
    }


def _print(report: dict[str, Any]) -> None:
    columns = {"Judge": report["scores"]} | (
        {"Word overlap": report["word_overlap"]} if "word_overlap" in report else {}
    )
    rows = (
        (name.replace("_", " "), *(scores[name] for scores in columns.values())) for name in report["scores"]
    )
    measures = [name.replace("_", " ").capitalize() for name in next(iter(report["by_kind"].values()))]
    kinds = (
        (kind or "-", *(f"{e.count}/{e.n}" if e.n else "" for e in rates.values()))
        for kind, rates in report["by_kind"].items()
    )
    show(
        safe(
            f"{report['judge']} on {report['scored']} cases of {report['cases']}, with 95% intervals\n",
            "bold",
        ),
        table(("Measure", *columns), rows),
        "",
        table(("Kind", *measures), kinds),
    )
    if languages := report.get("by_language"):
        rows = ((language, *scores.values()) for language, scores in languages.items())
        show("", table(("Language", *measures, "Balanced accuracy"), rows))
    if report.get("failed"):
        show(safe(f"The judge failed on {report['failed']} cases, which count as undecided."))
    if "share_sent_on" in report:
        show(safe(f"Sent on to the second judge: {report['share_sent_on']:.0%}."))
