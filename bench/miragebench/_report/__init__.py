"""Turns a run folder into `summary.json`, a CSV file and `report.html`. It calls no model."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from provenance_guard.formats import write_csv
from provenance_guard.formats.terminal import Json, note, safe, show, show_json, table

from .._models.calls import spending
from .._run_folder import RunFolder
from .page import Chart, Page, Table

_PROBLEM = ("kind", "model", "purpose", "where", "detail")


def report(
    run: Annotated[Path, typer.Argument(help="A run's folder.")],
    scorer: Annotated[
        str | None, typer.Option(help="Score with this labeller's labels, not the latest.")
    ] = None,
    json: Json = False,
) -> None:
    """Rebuild a run's figures and report, offline."""
    publish(RunFolder.existing(run), json, scorer)


def build(folder: RunFolder, scorer: str | None = None) -> Page:
    from .._agents.page import agents_page
    from .._mirage.pages import mirage_page

    page = agents_page(folder) if folder.config["command"] == "agents" else mirage_page(folder, scorer)
    problems = Table(
        "What gave nothing usable",
        _PROBLEM,
        [[p[k] for k in _PROBLEM] for p in page.summary["problems"]],
    )
    counts = Counter(problem["kind"] for problem in page.summary["problems"])
    page.summary.update(config=folder.config, problem_counts=dict(counts), spending=spending(folder))
    page.facts["Unusable replies"] = (
        ", ".join(f"{n} {k.replace('_', ' ')}" for k, n in counts.items()) or "none"
    )
    page.facts["Calls"] = "\n".join(_spent(model, spent) for model, spent in page.summary["spending"].items())
    _write(folder, page, problems)
    return page


def publish(folder: RunFolder, json: bool, scorer: str | None = None) -> None:
    page = build(folder, scorer)
    if json:
        show_json(page.summary)
    else:
        show(*(safe(warning, "bold yellow") for warning in page.warnings), safe(page.title, "bold"))
        show(*map(safe, page.conclusion))
        show(*(safe(f"{name}: {value}") for name, value in page.facts.items()))
        for figure in (figure for figure in page.figures if isinstance(figure, Table)):
            show(
                "",
                table(figure.columns, figure.rows, figure.title)
                if figure.rows
                else safe(f"{figure.title}: {figure.note}"),
            )
    note(f"Report: {folder.path / 'report.html'}")
    if failed := page.summary["problem_counts"].get("failed"):
        note(f"{failed} calls failed. The same command tries them again.")


def _write(folder: RunFolder, page: Page, problems: Table) -> None:
    import jinja2

    folder.save("summary.json", page.summary)
    write_csv(folder.path / page.csv_name, page.csv.columns, page.csv.rows)
    for chart in page.figures:
        if isinstance(chart, Chart) and chart.name:
            (folder.path / f"{chart.name}.svg").write_text(chart.svg, "utf-8")
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)
    (folder.path / "report.html").write_text(
        template.render(page=page, problems=problems), "utf-8", "replace"
    )


def _spent(model: str, spent: dict[str, Any]) -> str:
    cost = "price unknown" if spent["cost"] is None else f"${spent['cost']:.2f}"
    tokens = f"{spent['input_tokens']:,} tokens in, {spent['output_tokens']:,} out"
    calls = f"{spent['calls']:,} calls, {spent['cut_off']} cut off"
    return f"{model} ({', '.join(spent['revisions'])}): {calls}, {tokens}, {cost}"
