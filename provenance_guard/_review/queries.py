"""What the pages read. Every list is paged by key, so that a late page costs what the first does."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from sqlmodel import Session, col, func, select

from .._ledger import records
from .._ledger.tables import EventRow, RecordRow, TurnRow
from .._pipeline.work import is_set
from .._values import Explanation, Status

PAGE = 50

_DAY_CHARACTERS = 10
_AROUND = 2


@dataclass(frozen=True)
class Filter:
    owner: str = ""
    status: str = ""
    search: str = ""
    doubtful: bool = False

    @property
    def conditions(self) -> list[Any]:
        possible = (
            (self.owner, RecordRow.owner == self.owner),
            (self.status, RecordRow.status == self.status),
            (self.search, col(RecordRow.text).icontains(self.search, autoescape=True)),
            (self.doubtful, is_set(RecordRow.in_doubt)),
        )
        return [condition for wanted, condition in possible if wanted]


def users(session: Session, search: str, after: str) -> tuple[dict[str, Counter[str]], str | None]:
    """A page of owners with their counts by status, and the key of the next page."""
    matching = [col(RecordRow.owner).icontains(search, autoescape=True)] if search else []
    listed = select(RecordRow.owner).where(RecordRow.owner > after, *matching).distinct()
    owners = session.exec(listed.order_by(RecordRow.owner).limit(PAGE + 1)).all()
    counts = {owner: Counter[str]() for owner in owners[:PAGE]}
    grouped = select(RecordRow.owner, RecordRow.status, func.count()).where(col(RecordRow.owner).in_(counts))
    for owner, status, count in session.exec(grouped.group_by(RecordRow.owner, RecordRow.status)):
        counts[owner][status] = count
    return counts, owners[PAGE - 1] if len(owners) > PAGE else None


def memories(session: Session, wanted: Filter, before: int | None) -> tuple[list[Explanation], int | None]:
    """A page of records, newest first, and the key of the next page."""
    older = [] if before is None else [RecordRow.number < before]
    listed = select(RecordRow.number).where(*wanted.conditions, *older).order_by(col(RecordRow.number).desc())
    numbers = session.exec(listed.limit(PAGE + 1)).all()
    page = [records.explain(session, session.get_one(RecordRow, number)) for number in numbers[:PAGE]]
    return page, numbers[PAGE - 1] if len(numbers) > PAGE else None


def statuses(session: Session, owner: str) -> dict[str, int]:
    grouped = (
        select(RecordRow.status, func.count()).where(RecordRow.owner == owner).group_by(RecordRow.status)
    )
    return dict(session.exec(grouped).all())


def growth(session: Session, owner: str) -> dict[str, list[Any]]:
    """By day, running totals of the records proposed, of those that are held now, and of retirements."""
    daily: defaultdict[str, Counter[str]] = defaultdict(Counter)
    made = func.date(RecordRow.created_at)
    grouped = select(made, RecordRow.status, func.count()).where(RecordRow.owner == owner)
    for day, status, count in session.exec(grouped.group_by(made, RecordRow.status)):
        daily[str(day)].update(proposed=count, held=count * (status in records.HELD))
    retired = select(RecordRow.id).where(RecordRow.owner == owner, RecordRow.status == Status.SUPERSEDED)
    when = (
        select(func.max(EventRow.at)).where(col(EventRow.record_id).in_(retired)).group_by(EventRow.record_id)
    )
    for moment in session.exec(when):
        daily[str(moment)[:_DAY_CHARACTERS]]["superseded"] += 1
    days = sorted(daily)
    names = ("proposed", "held", "superseded")
    return {"days": days, **{name: list(accumulate(daily[day][name] for day in days)) for name in names}}


def conversation(session: Session, id: str) -> list[TurnRow]:
    """The turns round each quote of a record. With no quote, the turns just before it was proposed."""
    row = records.find(session, id)
    mine = TurnRow.store == row.store, TurnRow.owner == row.owner
    latest = select(TurnRow).where(*mine).order_by(col(TurnRow.id).desc())
    found: dict[int, TurnRow] = {}
    quoted = [session.get_one(TurnRow, turn.id) for turn in records.explain(session, row).turns]
    for turn in quoted:
        same = TurnRow.conversation == turn.conversation
        earlier = latest.where(same, TurnRow.id <= turn.id).limit(_AROUND + 1)
        later = select(TurnRow).where(*mine, same, TurnRow.id > turn.id).order_by(col(TurnRow.id)).limit(1)
        found |= {near.id: near for near in (*session.exec(earlier), *session.exec(later))}
    if not quoted:
        found = {turn.id: turn for turn in session.exec(latest.where(TurnRow.id <= row.said_turn).limit(8))}
    return [found[key] for key in sorted(found) if found[key].content]
