"""`compare`: self-audit and judges on the same sample of a team's memories."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Literal

from .._base.errors import InputError, JudgeError
from .._base.values import Value
from .._engine.judging import CheckedJudge, resolve_judge
from .._engine.work import Engine
from .._guard import Guard, engine_of
from .._intake.transcript import Transcript
from .._ledger import RecordRow
from .._ledger.census import ALL
from .._ledger.tally import Mark
from .._manage.decisions import standing
from .._manage.sampling import as_heard
from ..judges import Judge
from ..llm._chat import price
from ._calibration import Errors, errors
from ._filters import Filter, Judged, SelfAudit
from ._intervals import Figure, rate_of
from ._summary import Selection

Source = Literal["blind", "decided"]

_FAILURES_IN_A_ROW = 3


class Estimate(Value):
    """What is left to pay for. `cost` is in US dollars, and None when a model's price is unknown."""

    memories: int
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    models: list[str]


class Disagreement(Value):
    id: str
    text: str
    keeps: dict[str, bool]
    """By filter."""
    reviewed: bool | None
    """Whether a reviewer found it true."""


class Comparison(Value):
    memories: int
    held: dict[str, Figure]
    """By filter, the share of the random sample that it would hold."""
    disagree: dict[str, Figure]
    """Likewise for each pair of filters."""
    blind: dict[str, Errors]
    """By filter, against blind reviews."""
    decided: dict[str, Errors]
    """Against releases, approvals and rejections. People choose which to make, so these are biased."""
    disagreements: list[Disagreement]
    unanswered: dict[str, int]
    """By filter. A memory counts in the figures only if every filter has answered."""
    failures: dict[str, str]
    """By filter, the last error of this run."""
    messages: list[str]


@dataclass(frozen=True)
class _Item:
    row: RecordRow
    drawn: bool
    truth: tuple[Source, bool] | None


def estimate_cost(
    guard: Guard,
    judges: Sequence[str | Judge] = ("local",),
    *,
    self_audit: str | None = None,
    sample: int = 200,
    selection: Selection | None = None,
) -> Estimate:
    """What `compare` would spend with these arguments. It calls no model."""
    engine, items = engine_of(guard), _sample(engine_of(guard), sample, selection)
    calls = [
        call
        for item, heard, open_ in _unasked(engine, items, _filters(judges, self_audit, items))
        for one in open_
        for call in one.calls(item.row, heard)
    ]
    costs = [price(call.model, call.input_tokens, call.output_tokens) for call in calls]
    return Estimate(
        memories=len(items),
        calls=len(calls),
        input_tokens=sum(call.input_tokens for call in calls),
        output_tokens=sum(call.output_tokens for call in calls),
        cost=None if None in costs else sum(cost or 0 for cost in costs),
        models=sorted({call.model for call in calls}),
    )


def compare(
    guard: Guard,
    judges: Sequence[str | Judge] = ("local",),
    *,
    self_audit: str | None = None,
    sample: int = 200,
    selection: Selection | None = None,
    track: Callable[[Sequence[_Item]], Iterable[_Item]] = iter,
) -> Comparison:
    """Self-audit asks each memory's own extractor, or the litellm model `self_audit`.

    It takes `sample` memories at random, and up to as many of each kind of reviewed ones. Every answer is
    kept in the ledger, so none is paid for twice.
    """
    engine, items = engine_of(guard), _sample(engine_of(guard), sample, selection)
    filters = _filters(judges, self_audit, items)
    failures, in_a_row = dict[str, str](), dict.fromkeys((one.name for one in filters), 0)
    for item, heard, open_ in _unasked(engine, track(items), filters):
        for one in open_:
            try:
                keeps, in_a_row[one.name] = one.keeps(item.row, heard), 0
            except JudgeError as error:
                failures[one.name], in_a_row[one.name] = str(error), in_a_row[one.name] + 1
                if in_a_row[one.name] == _FAILURES_IN_A_ROW:
                    raise JudgeError(f"{error} The answers so far are kept: run it again to go on.") from None
                continue
            with engine.ledger.census() as census:
                census.add_opinion(item.row, str(one.key(item.row)), keeps)
    return _comparison(engine, items, filters, failures)


def _comparison(
    engine: Engine, items: list[_Item], filters: list[Filter], failures: dict[str, str]
) -> Comparison:
    messages = []
    names, answers = [one.name for one in filters], [_answers(engine, item.row, filters) for item in items]
    answered = [(item, keeps) for item, keeps in zip(items, answers, strict=True) if len(keeps) == len(names)]
    drawn = [keeps for item, keeps in answered if item.drawn]

    def against(source: Source) -> dict[str, Errors]:
        known = [(i.truth[1], keeps) for i, keeps in answered if i.truth and i.truth[0] == source]
        return {name: errors((true, keeps[name]) for true, keeps in known) for name in names if known}

    if not isinstance(filters[0], SelfAudit):
        messages.append("The ledger does not name these memories' extractor. For self-audit, name the model.")
    if answered and not against("blind"):
        messages.append("To see which filter is right, run `provenance-guard review --page sample`.")
    return Comparison(
        memories=len(answered),
        held={name: rate_of(not keeps[name] for keeps in drawn) for name in names},
        disagree={
            f"{a} / {b}": rate_of(keeps[a] != keeps[b] for keeps in drawn) for a, b in combinations(names, 2)
        },
        blind=against("blind"),
        decided=against("decided"),
        disagreements=[
            Disagreement(id=i.row.id, text=i.row.text, keeps=keeps, reviewed=i.truth[1] if i.truth else None)
            for i, keeps in answered
            if len(set(keeps.values())) > 1
        ],
        unanswered={name: sum(name not in keeps for keeps in answers) for name in names},
        failures=failures,
        messages=messages,
    )


def _sample(engine: Engine, size: int, selection: Selection | None) -> list[_Item]:
    if size < 1:
        raise InputError(f"The sample must have at least one memory, not {size}.")
    among, decisions = (selection or Selection()).among(), sorted(standing(engine), key=lambda d: d[0].id)
    with engine.ledger.census() as census:
        drawn, blind = (
            census.sample(size, among),
            sorted(census.reviewed(among), key=lambda row: row.id)[:size],
        )
        decided = list(islice((found for found in decisions if census.has(found[0], among)), size))
    truths: dict[str, tuple[Source, bool]] = {row.id: ("decided", true) for row, _, true in decided}
    truths |= {row.id: ("blind", Mark.REVIEWED_TRUE in Mark(row.marks)) for row in blind}
    rows, random = (
        {row.id: row for row in (*drawn, *blind, *(d[0] for d in decided))},
        {row.id for row in drawn},
    )
    if not rows:
        raise InputError("The ledger has no judged memories" + (" that match." if among != ALL else " yet."))
    return [_Item(row, id in random, truths.get(id)) for id, row in rows.items()]


def _filters(judges: Sequence[str | Judge], self_audit: str | None, items: list[_Item]) -> list[Filter]:
    audit, given = SelfAudit(self_audit), [judges] if isinstance(judges, str) else judges
    others = (Judged(CheckedJudge(resolve_judge(judge), "", False)) for judge in given)
    filters: list[Filter] = [audit] if any(audit.key(item.row) for item in items) else []
    if not (filters := filters + list({one.name: one for one in others}.values())):
        raise InputError("There is nothing to compare. Name a judge, or a model for self-audit.")
    return filters


def _answers(engine: Engine, row: RecordRow, filters: list[Filter]) -> dict[str, bool]:
    with engine.ledger.census() as census:
        found = {one.name: census.opinion(row, one.key(row) or "") for one in filters}
    return {name: opinion.keeps for name, opinion in found.items() if opinion}


def _unasked(
    engine: Engine, items: Iterable[_Item], filters: list[Filter]
) -> Iterator[tuple[_Item, Transcript, list[Filter]]]:
    """Not a memory whose turns have expired, or for which there is no extractor to ask."""
    for item in items:
        answered = _answers(engine, item.row, filters)
        open_ = [one for one in filters if one.name not in answered]
        if (
            open_
            and all(one.key(item.row) for one in filters)
            and (heard := as_heard(engine, item.row)).spoken()
        ):
            yield item, heard, open_
