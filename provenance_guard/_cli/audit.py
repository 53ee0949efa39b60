"""`audit`: checks the memories that a store already holds."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .._base.errors import GuardError, InputError
from .._guard import Guard
from ..audit import Applied, Audit
from ..audit import undo as undo_audit
from ..formats.terminal import Json, note, progress, safe, show, show_json, table
from .opening import Ledger, load_app


def audit(
    memories: Annotated[
        str | None, typer.Option(metavar="FILE", help="An export: JSON, JSON Lines or CSV.")
    ] = None,
    app: Annotated[
        str | None, typer.Option(metavar="MODULE:FACTORY", help="Returns your Mem0 or LangGraph store.")
    ] = None,
    transcripts: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="What users said. Repeatable.")
    ] = None,
    user: Annotated[
        str | None, typer.Option(help="The user of rows that name none, as in a ChatGPT export.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the HTML report, and to resume.")
    ] = None,
    fail_above: Annotated[
        float | None, typer.Option(min=0, max=1, help="Exit 1 above this generated rate.")
    ] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Tag and quarantine in the store.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Undo what --apply did.")] = False,
    judge: Annotated[
        str | None, typer.Option(help="As in check.", show_default="the wrapper's, else local")
    ] = None,
    ledger: Ledger = None,
    json: Json = False,
) -> None:
    """Give every memory of a store or an export a verdict. Nothing changes without --apply."""
    if (memories is None) == (app is None):
        raise InputError("Give either --memories FILE or --app MODULE:FACTORY.")
    if (apply or undo) and (app is None or (apply and undo)):
        raise InputError("--apply and --undo each need --app, and exclude each other.")
    if not (transcripts or undo):
        raise InputError("Give what the users said, with --transcripts FILE.")
    source = load_app(app) if app else memories
    if source is None:
        raise GuardError("Stop the process that has the store open, or audit an export.")
    guard = Guard(judge or "local", ledger) if judge or not hasattr(source, "guard") else None
    if undo:
        _show_counts(undo_audit(source, guard), json)
        return
    with Audit(source, transcripts or [], guard=guard, user_id=user, folder=out) as audited:
        with progress("Auditing", len(audited)) as advance:
            summary = audited.run(advance).summary()
        if out:
            audited.write_report(out / "report.html")
            note(f"Report: {out / 'report.html'}")
        for finding in audited.findings() if json else ():
            show_json(finding)
        _show_summary(summary, json, reported=out is not None)
        if apply:
            with progress("Applying", len(audited)) as advance:
                applied = audited.apply(advance)
            note(f"Applied: {_counts(applied)}. To undo it, run this command with --undo for --apply.")
    _require_passing(summary, fail_above)


def _show_summary(summary: dict[str, Any], json: bool, *, reported: bool) -> None:
    unseen = sum(not user["user_turns"] for user in summary["users"])
    if unseen:
        others = summary["users_without_memories"]
        hint = (
            f" The transcripts have others, such as {others[0]!r}: are ids and tenants alike?"
            if others
            else ""
        )
        note(f"{unseen} of {len(summary['users'])} users have no transcript.{hint}")
    if json:
        return
    total = summary["memories"] or 1
    tags = {tag: summary[tag] for tag in ("stated", "inferred", "generated", "unverifiable")}
    for title, counts in (("Tag", tags), ("Reason", summary["by_reason"])):
        show(table((title, "Memories", "Share"), ((k, n, f"{n / total:.1%}") for k, n in counts.items())), "")
    columns = "user_id", "memories", "generated", "unverifiable", "user_turns"
    worst = ([user[column] for column in columns] for user in summary["users"][:10])
    show(table(("User", "Memories", "Generated", "Unverifiable", "Turns seen"), worst))
    if removed := summary["apply_removes"]:
        reasons = ", ".join(f"{count} {why}" for why, count in removed.items())
        show("", safe(f"--apply removes {sum(removed.values())} of {total} memories: {reasons}."))
    if not reported:
        note("For each memory's verdict, add --json or --out DIR.")


def _require_passing(summary: dict[str, Any], fail_above: float | None) -> None:
    if failed := summary["by_reason"].get("judge failed"):
        raise GuardError(f"The judge failed on {failed} memories, which count as unverifiable.")
    rate = summary["generated_rate"]
    if fail_above is not None and rate is None and summary["memories"]:
        raise GuardError("No memory could be checked, so --fail-above has no rate to go by.")
    if fail_above is not None and (rate or 0) > fail_above:
        raise GuardError(
            f"{rate:.1%} of the checked memories are generated, above the limit of {fail_above:.1%}."
        )


def _counts(applied: Applied) -> str:
    return ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in applied if n) or "nothing to do"


def _show_counts(applied: Applied, json: bool) -> None:
    if json:
        show_json(applied)
    else:
        show(safe(f"Undone: {_counts(applied)}."))
