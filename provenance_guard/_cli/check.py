"""`check`: verdicts on a file of cases."""

from typing import Annotated

import typer

from .._base.errors import JudgeError
from .._guard import Guard
from ..formats import Case, read_cases
from ..formats.terminal import Json, JudgeName, note, show, show_json, table, tracked
from ..judges import CascadeJudge
from . import render

_FAILURES_IN_A_ROW = 3


def check(
    file: Annotated[str, typer.Argument(help="JSON Lines with claim and messages; - is standard input.")],
    judge: JudgeName = "local",
    json: Json = False,
) -> None:
    """Judge claims against their conversations. Nothing is stored."""
    guard, cases = Guard(judge), read_cases(file, Case)
    verdicts = []
    for case in tracked(cases, "Judging"):
        verdicts += guard.check(case.claim, case.messages, case.user_name, case.observed_at)
        if json:
            show_json({"id": case.id, **verdicts[-1].model_dump(mode="json")})
        if sum(verdict.failed for verdict in verdicts[-_FAILURES_IN_A_ROW:]) == _FAILURES_IN_A_ROW:
            break
    if not json:
        judged = zip(cases, verdicts, strict=False)
        rows = (
            (c.id, render.tag(v), v.label, f"{v.score:.2f}", v.claim, render.grounds(v)) for c, v in judged
        )
        show(table(("Case", "Tag", "Label", "Score", "Claim", "Evidence or reason"), rows))
    if isinstance(guard.judge, CascadeJudge):
        note(f"Sent on to the second judge: {guard.judge.share_sent_on:.0%} of {len(verdicts)} claims.")
    if failed := [verdict for verdict in verdicts if verdict.failed]:
        unjudged = len(failed) + len(cases) - len(verdicts)
        raise JudgeError(f"{unjudged} of {len(cases)} cases were not judged. {failed[-1].reason}")
