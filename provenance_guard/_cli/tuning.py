"""`compare`, `calibrate` and `apply`: from reviews to a policy, and from a policy to the store."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from .. import stats
from .._base.errors import GuardError, InputError
from .._guard import iter_changes
from ..formats import write_policy
from ..formats.terminal import Json, confirm_spending, note, safe, show, show_json, table, tracked
from .opening import App, Ledger, PolicyFile, open_as_deployed, open_guard
from .records import QUEUED, User
from .stats import Application, Extractor, Since, Until

_SHOWN = 20
_USERS = partial(tracked, title="Users")


def compare(
    judge: Annotated[
        list[str] | None, typer.Option(help="Another judge beside the local one. Repeatable.")
    ] = None,
    self_audit: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Its litellm name.", show_default="each memory's extractor"),
    ] = None,
    sample: Annotated[int, typer.Option(min=1, max=100_000, help="Memories to draw.")] = 200,
    since: Since = None,
    until: Until = None,
    application: Application = None,
    extractor: Extractor = None,
    yes: Annotated[bool, typer.Option("--yes", help="Spend without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the cost.")] = False,
    ledger: Ledger = None,
    app: App = None,
    json: Json = False,
) -> None:
    """Set self-audit beside the judges on a sample of your memories, and score each against your reviews."""
    guard, judges = open_guard(ledger, app), ["local", *(judge or ())]
    chosen = stats.Selection(since=since, until=until, application=application, extractor=extractor)
    which: dict[str, Any] = {"self_audit": self_audit, "sample": sample, "selection": chosen}
    due = stats.estimate_cost(guard, judges, **which)
    cost = (
        "at an unknown price"
        if due.cost is None
        else f"about ${due.cost:.2f}"
        if due.cost >= 0.01
        else "under a cent"
    )
    tokens = f"about {due.input_tokens + due.output_tokens:,} tokens"
    paid = f"{due.calls:,} calls to {', '.join(due.models)}, with your users' words: {tokens}, {cost}."
    note(f"{due.memories:,} memories. {paid if due.calls else 'Nothing to pay for.'}")
    if dry_run:
        return show_json(due) if json else None
    confirm_spending(yes=yes or not due.calls)
    found = stats.compare(guard, judges, **which, track=partial(tracked, title="Comparing"))
    show_json(found) if json else _show_comparison(found)
    for message in found.messages:
        note(message)
    for name, error in found.failures.items():
        raise GuardError(f"{name} left {found.unanswered[name]} unanswered. Run it again for those. {error}")
    return None


def calibrate(
    max_true_held: Annotated[str, typer.Option(metavar="RATE", help="Such as 5% or 0.05.")] = "5%",
    confidence: Annotated[str, typer.Option(metavar="RATE")] = "95%",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the policy here.")] = None,
    policy: PolicyFile = None,
    ledger: Ledger = None,
    app: App = None,
    json: Json = False,
) -> None:
    """Propose the threshold that keeps true memories held under a rate, from blind reviews."""
    guard = open_as_deployed(ledger, app, policy)
    found = stats.calibrate(guard, _share(max_true_held), confidence=_share(confidence))
    changes = Counter[str]()
    if found.policy:
        enforced = replace(found.policy, mode="quarantine")
        changes.update(
            c.action for c in iter_changes(guard, None, enforced, rejudge=False, dry_run=True, track=_USERS)
        )
        if out:
            write_policy(out, found.policy)
    if json:
        show_json(vars(found) | {"policy": found.policy and str(found.policy), "changes": changes})
    elif found.reviewed_true + found.reviewed_false:
        sides = {"Now": found.now} | ({"Proposed": found.proposed} if found.proposed else {})
        show(_errors(sides, "Against blind reviews"))
    if not found.policy:
        raise GuardError(found.message)
    note(found.message)
    note(f"Enforced, it would store {changes['store']:,} held and hold {changes['hold']:,} stored ones.")
    if not out:
        note("Write it with --out FILE.")
    elif found.policy.mode == "observe":
        note(f"Wrote {out}, still in observe mode. To enforce it, set its mode to quarantine and apply it.")
    else:
        note(f"Wrote {out}. Next: provenance-guard apply --app MODULE:FACTORY --policy {out} --dry-run")


def apply(
    user: User = None,
    policy: PolicyFile = None,
    judge: Annotated[
        str | None,
        typer.Option(help="Judge again what another judge has read.", show_default="the app's, or none"),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the changes.")] = False,
    ledger: Ledger = None,
    app: App = None,
    json: Json = False,
) -> None:
    """Bring stored and held memories in line with a new judge or policy. People's decisions stand."""
    if not (app or policy or judge):
        raise InputError(
            "Say what to apply: --app for your guard's judge and policy, or --policy or --judge."
        )
    if app and judge:
        raise InputError("With --app, your guard's own judge is used. Leave out --judge.")
    guard, changes = open_as_deployed(ledger, app, policy, judge or "local", or_queue=False), []
    for change in iter_changes(
        guard, user, guard.policy, rejudge=bool(app or judge), dry_run=dry_run, track=_USERS
    ):
        changes.append(change)
        if json:
            show_json(change)
    if changes and not json:
        rows = (
            (c.record.id[:8], c.record.scope.label, c.action, c.record.text, c.reason) for c in changes[:200]
        )
        show(table(("Id", "User", "Action", "Memory", "Reason"), rows))
    counts = _counts(Counter(change.action for change in changes))
    note(f"It would {counts}. Nothing has changed." if dry_run else f"Done. It had to {counts}.")
    if not (app or judge):
        note("Retiring what later turns have ended takes a judge: add --app, or leave it to the next writes.")
    if changes and not (dry_run or app):
        note(QUEUED)


def _show_comparison(found: stats.Comparison) -> None:
    show(
        table(
            ("Filter", "Would hold"), found.held.items(), f"{found.memories:,} memories, with 95% intervals"
        )
    )
    if found.disagree:
        show("", table(("Filters", "Disagree on"), found.disagree.items()))
    for title, scores in (
        ("blind reviews", found.blind),
        ("other decisions, which are no fair sample", found.decided),
    ):
        if scores:
            show("", _errors(scores, f"Against {title}"))
    answer = {True: "true", False: "false", None: ""}
    rows = [
        (d.id[:8], d.text, *("keeps" if keeps else "holds" for keeps in d.keeps.values()), answer[d.reviewed])
        for d in found.disagreements[:_SHOWN]
    ]
    if rows:
        title = f"{len(rows)} of {len(found.disagreements)} disagreements"
        show("", table(("Id", "Memory", *found.held, "Reviewer"), rows, title))
    if left := {name: count for name, count in found.unanswered.items() if count}:
        show(
            safe(
                "Left out, for want of an answer: " + ", ".join(f"{n} by {name}" for name, n in left.items())
            )
        )


def _errors(scores: Mapping[str, stats.Errors], title: str) -> Table:
    rows = ((name, errors.true_held, errors.false_admitted) for name, errors in scores.items())
    return table(("", "True held", "False admitted"), rows, title)


def _counts(changes: Mapping[str, int]) -> str:
    return "store {:,}, hold {:,} and retire {:,}".format(*(changes[a] for a in ("store", "hold", "retire")))


def _share(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        raise InputError(f"{text!r} is not a rate. Write it as 5% or 0.05.") from None
