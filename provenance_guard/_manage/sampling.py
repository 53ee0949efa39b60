"""Blind reviews of memories drawn at random, stored and held alike."""

from typing import NamedTuple

from .._base.reasons import Why
from .._base.values import Verdict
from .._engine.work import Engine
from .._intake.transcript import Transcript
from .._ledger import RecordRow
from .._ledger.tally import Mark


class Review(NamedTuple):
    true: bool
    verdict: Verdict


def draw(engine: Engine) -> RecordRow | None:
    """The next memory that nobody has reviewed."""
    with engine.ledger.census() as census:
        return next(iter(census.sample(1, unreviewed=True)), None)


def count(engine: Engine) -> int:
    with engine.ledger.census() as census:
        return len(census.reviewed())


def review(engine: Engine, id: str, true: bool | None, by: str) -> None:
    """Only notes the answer: the store stays as it is. `None` is "cannot tell"."""
    with engine.ledger.catalog() as catalog:
        person = catalog.find(id).scope
    with engine.work(person) as work:
        answer = {True: "true", False: "false", None: "unsure"}[true]
        records = work.book.records
        records.note(records.find(id), f"reviewed_{answer}", Why.REVIEWED(by, answer), actor=by)


def reviews(engine: Engine) -> list[Review]:
    with engine.ledger.census() as census:
        rows = census.reviewed()
    with engine.ledger.catalog() as catalog:
        verdicts = [catalog.entry(row).record.verdict for row in rows]
    return [
        Review(Mark.REVIEWED_TRUE in Mark(row.marks), verdict)
        for row, verdict in zip(rows, verdicts, strict=True)
        if verdict and verdict.label
    ]


def as_heard(engine: Engine, row: RecordRow) -> Transcript:
    """The turns that bear on a memory, up to when it was proposed or last said."""
    with engine.ledger.book(row.scope) as book:
        horizon = book.records.horizon(row)
    with engine.work(row.scope, horizon) as work:
        return work.book.search.evidence([row.text]).transcript
