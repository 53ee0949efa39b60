"""`stats` and `gate`: the figures of a team's own traffic."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import stats as figures
from ..formats import write_csv
from ..formats.terminal import Json, note, safe, show, show_json, table
from ..stats._wording import group_columns, headlines
from .opening import App, Ledger, open_guard

Application = Annotated[str | None, typer.Option("--application", "--store", help="A store's name.")]
Topic = Annotated[str | None, typer.Option(help="A sensitive topic, or other.")]
Since = Annotated[str | None, typer.Option(help="Such as 2026-03-24, March 2026, last week or 30d.")]
Until = Annotated[str | None, typer.Option(help="Likewise. That day is included.")]
Extractor = Annotated[str | None, typer.Option(help="The model that wrote the memories.")]
_WINDOW = "A day, a month, last week, or FIRST..LAST with either end left open."


class By(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    YEAR = "year"
    APPLICATION = "application"
    TOPIC = "topic"
    EXTRACTOR = "extractor"


def stats(
    since: Since = None,
    until: Until = None,
    application: Application = None,
    topic: Topic = None,
    extractor: Extractor = None,
    by: Annotated[By | None, typer.Option(case_sensitive=False, show_default="a period that suits")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a spreadsheet.")] = None,
    ledger: Ledger = None,
    app: App = None,
    json: Json = False,
) -> None:
    """Show how memories accumulate, and how many are invented, held and revised."""
    chosen = figures.Selection(
        since=since, until=until, application=application, topic=topic, extractor=extractor
    )
    grouping: Any = by and by.value
    found = figures.stats(open_guard(ledger, app), chosen, by=grouping)
    if csv:
        write_csv(csv, *found.table())
    if json:
        show_json(found)
    elif found.groups:
        title = "{proposed:,} memories of {users:,} users".format_map(found.totals)
        title += f", {found.first} to {found.last}, with 95% intervals"
        rows = (
            (
                g.name,
                g.totals["users"],
                g.totals["proposed"],
                *(g.figures[name] for name in group_columns(found)),
            )
            for g in found.groups
        )
        columns = found.by.capitalize(), "Users", "Proposed", *group_columns(found).values()
        show(table(("Figure", "Value", "Of"), headlines(found), title), "", table(columns, rows))
    elif found.replies:
        show(table(("Figure", "Value", "Of"), headlines(found)))
    if found.message:
        note(found.message) if json else show(safe(found.message))


def gate(
    before: Annotated[str, typer.Option(metavar="WINDOW", help=_WINDOW)] = "",
    after: Annotated[str, typer.Option(metavar="WINDOW", help="Likewise.")] = "",
    before_extractor: Annotated[str | None, typer.Option(metavar="MODEL")] = None,
    after_extractor: Annotated[str | None, typer.Option(metavar="MODEL")] = None,
    measure: Annotated[
        str, typer.Option(help="Any rate of `stats`, such as held or revision.")
    ] = "generated",
    tolerance: Annotated[float, typer.Option(help="A worsening that passes: 0.02 is two points.")] = 0.0,
    application: Application = None,
    topic: Topic = None,
    ledger: Ledger = None,
    app: App = None,
    json: Json = False,
) -> None:
    """Compare two windows or two extractors. Exit 1 if the second is worse, and 2 with too little data."""

    def side(window: str, extractor: str | None) -> figures.Selection:
        first, dots, last = (part.strip() for part in window.partition(".."))
        until = last if dots else first
        return figures.Selection(
            since=first, until=until, application=application, topic=topic, extractor=extractor
        )

    sides = side(before, before_extractor), side(after, after_extractor)
    found = figures.regression(open_guard(ledger, app), *sides, measure=measure.lower(), tolerance=tolerance)
    if json:
        show_json(found)
    else:
        change = found.difference
        points = "{:+.1f} points [{:+.1f}, {:+.1f}]".format(
            *(100 * (x or 0) for x in (change.value, change.low, change.high))
        )
        rows = ("Before", found.before), ("After", found.after), ("Difference", points)
        verdict = "Worse." if found.worse else "Not shown to be worse."
        show(
            table(("", f"{found.measure.capitalize()} rate, with 95% intervals"), rows), safe(verdict, "bold")
        )
    raise typer.Exit(int(found.worse))
