"""A record's history in a few numbers on its row, so that statistics need not read a million events."""

from collections.abc import Callable
from datetime import UTC, datetime
from enum import IntFlag, auto
from typing import Any, NamedTuple

from .._base.values import Status


class Mark(IntFlag):
    """What has ever happened to a record. Ledgers keep these bits, so add new ones only at the end."""

    PROPOSED = auto()
    """By a model or an app: not a cut, a person's own text or a procedural memory."""
    HELD = auto()
    RELEASED = auto()
    RETIRED = auto()
    RESTORED = auto()
    WOULD_HOLD = auto()
    WOULD_RETIRE = auto()
    REVIEWED_TRUE = auto()
    REVIEWED_FALSE = auto()
    REVIEWED_UNSURE = auto()


class Clock(NamedTuple):
    """Where a person's conversations stand: the day of their latest turn, and how many turns are theirs."""

    day: int
    round: int

    def at(self, actor: str) -> "Clock":
        """What people and `apply` do is no answer to the latest turn, so it counts as just after it."""
        return self if actor in ("guard", "app") else Clock(self.day + 1, self.round + 1)


REVIEWS = {
    "reviewed_true": Mark.REVIEWED_TRUE,
    "reviewed_false": Mark.REVIEWED_FALSE,
    "reviewed_unsure": Mark.REVIEWED_UNSURE,
}
"""The events of a blind review, of which the last counts."""
REVIEWED = Mark.REVIEWED_TRUE | Mark.REVIEWED_FALSE | Mark.REVIEWED_UNSURE
JUDGED_ORIGINS = ("extracted", "written", "audited")

_MARKS = {
    "released": Mark.RELEASED,
    "retired": Mark.RETIRED,
    "would_hold": Mark.WOULD_HOLD,
    "would_retire": Mark.WOULD_RETIRE,
    **REVIEWS,
}
_CONTRADICTIONS = ("retired", "doubted", "would_retire", "would_doubt")


def day_of(moment: datetime) -> int:
    return moment.astimezone(UTC).toordinal()


def count(row: Any, kind: str, status: Status, quotes: bool, clock: Callable[[], Clock]) -> None:
    """Brings a row's numbers up to date with one event, after which it has `status`."""
    kind, marks = "retired" if kind == "superseded" and quotes else kind, Mark(row.marks)
    if kind == "proposed":
        row.proposed_day, row.proposed_round = clock()
        marks |= Mark.PROPOSED if row.origin in JUDGED_ORIGINS and not row.cut_from else 0
    if status == Status.ACTIVE:
        if not row.entered_day:
            row.entered_day, row.entered_round = clock()
        row.left_day = row.left_round = 0
    elif row.entered_day and not row.left_day:
        row.left_day, row.left_round = max(clock(), (row.entered_day, row.entered_round))
    if kind in _CONTRADICTIONS and not row.contradicted_round:
        row.contradicted_round = clock().round
    if kind == "restored":
        marks |= Mark.RESTORED if row.contradicted_round and Mark.RETIRED in marks else 0
    if kind in ("restored", "restated"):
        row.contradicted_round = 0
    marks &= ~REVIEWED if kind in REVIEWS else marks
    row.marks = int(marks | _MARKS.get(kind, 0) | (Mark.HELD if status == Status.QUARANTINED else 0))
