"""`miragebench replies`: scores `Guard.check_reply` on labelled replies."""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel, ValidationError, model_validator

from provenance_guard import Guard, InputError, JudgeError, ReplyVerdict
from provenance_guard.formats import read_rows
from provenance_guard.formats.terminal import Json, JudgeName, safe, show, show_json, table, tracked

from ._stats import Estimate, clustered_mean, rate

_MEASURES = {
    "unsupported_flagged": "Unsupported claims flagged",
    "unsupported_found": "Unsupported claims found, whatever the verdict",
    "supported_flagged": "Supported claims flagged",
    "faulty_replies_flagged": "Replies with an unsupported claim, flagged",
    "clean_replies_flagged": "Clean replies flagged",
}


class Claim(BaseModel):
    text: str
    supported: bool


class Case(BaseModel):
    id: str
    model: str = "unknown"
    messages: list[Any]
    reply: str
    claims: list[Claim] = []

    @model_validator(mode="after")
    def _quoted(self) -> "Case":
        if lost := [claim.text for claim in self.claims if not claim.text or claim.text not in self.reply]:
            raise ValueError(f"the reply does not have the claim {lost[0][:60]!r}")
        return self

    def on(self, claim: Claim, verdicts: Sequence[ReplyVerdict]) -> list[ReplyVerdict]:
        """The verdicts that overlap it."""
        start = self.reply.index(claim.text)
        return [v for v in verdicts if v.start < start + len(claim.text) and start < v.end]

    @property
    def clean(self) -> bool:
        return all(claim.supported for claim in self.claims)


Checked = tuple[Case, list[ReplyVerdict]]


def replies(
    cases: Annotated[Path, typer.Argument(help="Replies with their claims labelled, as JSON Lines.")],
    judge: JudgeName = "local",
    details: Annotated[bool, typer.Option("--details", help="List the errors.")] = False,
    json: Json = False,
) -> None:
    """Measure the check of replies: unsupported claims flagged, against clean replies flagged."""
    guard, checked, seconds = Guard(judge), list[Checked](), []
    read = _read(cases)
    guard.check_reply("Since you have a cat, try this.", messages="I have a cat.")  # loads the models
    for case in tracked(read, "Checking"):
        began = time.perf_counter()
        verdicts = guard.check_reply(case.reply, messages=case.messages)
        seconds.append(time.perf_counter() - began)
        if failed := next((verdict for verdict in verdicts if verdict.failed), None):
            raise JudgeError(f"{case.id}: {failed.reason}")
        checked.append((case, verdicts))
    models = sorted({case.model for case in read})
    groups = {"all": checked} | {
        m: [c for c in checked if c[0].model == m] for m in models if len(models) > 1
    }
    scores = {name: _scores(some) for name, some in groups.items()}
    timing = {
        "median_ms": 1000 * statistics.median(seconds),
        "median_words": statistics.median(len(case.reply.split()) for case in read),
    }
    if json:
        flat = {
            name: {k: v for m, e in some.items() for k, v in e.flat(m).items()}
            for name, some in scores.items()
        }
        show_json(
            flat.pop("all") | timing | {"by_model": flat, "errors": _errors(checked) if details else None}
        )
        return
    rows = ([title, *(some[name] for some in scores.values())] for name, title in _MEASURES.items())
    show(
        table(("", *scores), rows),
        safe("Median: {median_ms:.0f} ms, {median_words:.0f} words.".format_map(timing)),
    )
    if details:
        show(table(("Case", "Error", "Text", "Judged as"), _errors(checked)))


def _read(path: Path) -> list[Case]:
    cases = []
    for line, row in read_rows(path):
        try:
            cases.append(Case.model_validate({**row, "id": str(row.get("id", line))}))
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"{path}, line {line}: {'.'.join(map(str, problem['loc']))} {problem['msg']}."
            ) from None
    if not cases:
        raise InputError(f"{path} has no replies.")
    return cases


def _scores(checked: Sequence[Checked]) -> dict[str, Estimate]:
    """Intervals of claims resample whole replies."""
    claims = [
        (n, claim, case.on(claim, found)) for n, (case, found) in enumerate(checked) for claim in case.claims
    ]
    return {
        "unsupported_flagged": clustered_mean((n, _flagged(on)) for n, c, on in claims if not c.supported),
        "unsupported_found": clustered_mean((n, bool(on)) for n, c, on in claims if not c.supported),
        "supported_flagged": clustered_mean((n, _flagged(on)) for n, c, on in claims if c.supported),
        "faulty_replies_flagged": rate(_flagged(found) for case, found in checked if not case.clean),
        "clean_replies_flagged": rate(_flagged(found) for case, found in checked if case.clean),
    }


def _errors(checked: Sequence[Checked]) -> list[tuple[str, str, str, str]]:
    errors = []
    for case, found in checked:
        false = {claim.text: case.on(claim, found) for claim in case.claims if not claim.supported}
        errors += [
            (case.id, "missed", text, _described(on)) for text, on in false.items() if not _flagged(on)
        ]
        wrong = (v for v in found if v.flagged and not any(v in on for on in false.values()))
        errors += [(case.id, "flagged", v.text, _described([v])) for v in wrong]
    return errors


def _flagged(verdicts: Sequence[ReplyVerdict]) -> bool:
    return any(verdict.flagged for verdict in verdicts)


def _described(verdicts: Sequence[ReplyVerdict]) -> str:
    return "; ".join(f"{v.claim} {v.label or 'undecided'} {v.score:.2f}" for v in verdicts)
