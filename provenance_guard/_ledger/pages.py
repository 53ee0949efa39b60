"""What the review pages read. Every list is paged by key, so that a late page costs what the first does."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from sqlmodel import Session, col, func, select

from .._base.values import HELD, Explanation, Status
from . import views
from .tables import EventRow, RecordRow, TurnRow, is_set, of_person

PAGE = 50

_DAY_CHARACTERS = 10
_AROUND = 2


@dataclass(frozen=True)
class Filter:
    owner: str = ""
    status: str = ""
    search: str = ""
    tag: str = ""
    doubtful: bool = False

    @property
    def conditions(self) -> list[Any]:
        possible = (
            (self.owner, RecordRow.owner == self.owner),
            (self.status, RecordRow.status == self.status),
            (self.search, col(RecordRow.text).icontains(self.search, autoescape=True)),
            (self.tag, RecordRow.tag == self.tag),
            (self.doubtful, is_set(RecordRow.in_doubt)),
        )
        return [condition for wanted, condition in possible if wanted]


class Pages:
    def __init__(self, session: Session) -> None:
        self._session = session

    def users(self, search: str, after: str) -> tuple[dict[str, Counter[str]], str | None]:
        """A page of owners with their counts by status, and the key of the next page."""
        matching = [col(RecordRow.owner).icontains(search, autoescape=True)] if search else []
        listed = select(RecordRow.owner).where(RecordRow.owner > after, *matching).distinct()
        owners = self._session.exec(listed.order_by(RecordRow.owner).limit(PAGE + 1)).all()
        counts = {owner: Counter[str]() for owner in owners[:PAGE]}
        grouped = select(RecordRow.owner, RecordRow.status, func.count()).where(
            col(RecordRow.owner).in_(counts)
        )
        for owner, status, count in self._session.exec(grouped.group_by(RecordRow.owner, RecordRow.status)):
            counts[owner][status] = count
        return counts, owners[PAGE - 1] if len(owners) > PAGE else None

    def memories(self, wanted: Filter, before: int | None) -> tuple[list[Explanation], int | None]:
        """A page of records, newest first, and the key of the next page."""
        older = [] if before is None else [RecordRow.number < before]
        listed = (
            select(RecordRow.number).where(*wanted.conditions, *older).order_by(col(RecordRow.number).desc())
        )
        numbers = self._session.exec(listed.limit(PAGE + 1)).all()
        page = [
            views.explain(self._session, self._session.get_one(RecordRow, number))
            for number in numbers[:PAGE]
        ]
        return page, numbers[PAGE - 1] if len(numbers) > PAGE else None

    def statuses(self, owner: str) -> dict[str, int]:
        grouped = (
            select(RecordRow.status, func.count()).where(RecordRow.owner == owner).group_by(RecordRow.status)
        )
        return dict(self._session.exec(grouped).all())

    def growth(self, owner: str) -> dict[str, list[Any]]:
        """By day, running totals of the records proposed, of those that are held now, and of retirements."""
        daily: defaultdict[str, Counter[str]] = defaultdict(Counter)
        made = func.date(RecordRow.created_at)
        grouped = select(made, RecordRow.status, func.count()).where(RecordRow.owner == owner)
        for day, status, count in self._session.exec(grouped.group_by(made, RecordRow.status)):
            daily[str(day)].update(proposed=count, held=count * (status in HELD))
        retired = select(RecordRow.id).where(RecordRow.owner == owner, RecordRow.status == Status.SUPERSEDED)
        when = (
            select(func.max(EventRow.at))
            .where(col(EventRow.record_id).in_(retired))
            .group_by(EventRow.record_id)
        )
        for moment in self._session.exec(when):
            daily[str(moment)[:_DAY_CHARACTERS]]["superseded"] += 1
        days = sorted(daily)
        names = ("proposed", "held", "superseded")
        return {"days": days, **{name: list(accumulate(daily[day][name] for day in days)) for name in names}}

    def edits(self, id: str) -> list[str]:
        """The ids of the records that people have reworded this one into."""
        row = views.find(self._session, id)
        edited = select(RecordRow.id).where(*of_person(RecordRow, row.scope), RecordRow.edit_of == row.id)
        return list(self._session.exec(edited.order_by(col(RecordRow.number))))

    def conversation(self, id: str) -> list[TurnRow]:
        """The turns round each quote of a record. With no quote, the turns just before it was proposed."""
        row = views.find(self._session, id)
        mine = TurnRow.store == row.store, TurnRow.owner == row.owner
        latest = select(TurnRow).where(*mine).order_by(col(TurnRow.id).desc())
        found: dict[int, TurnRow] = {}
        quoted = [self._session.get_one(TurnRow, turn.id) for turn in views.explain(self._session, row).turns]
        for turn in quoted:
            same = TurnRow.conversation == turn.conversation
            earlier = latest.where(same, TurnRow.id <= turn.id).limit(_AROUND + 1)
            later = (
                select(TurnRow).where(*mine, same, TurnRow.id > turn.id).order_by(col(TurnRow.id)).limit(1)
            )
            found |= {near.id: near for near in (*self._session.exec(earlier), *self._session.exec(later))}
        if not quoted:
            found = {
                turn.id: turn
                for turn in self._session.exec(latest.where(TurnRow.id <= row.said_turn).limit(8))
            }
        return [found[key] for key in sorted(found) if found[key].content]
