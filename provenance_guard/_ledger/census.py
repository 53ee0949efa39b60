"""The tallies of all records, as arrays. No text is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
import sqlalchemy
from numpy.typing import NDArray
from sqlalchemy import BigInteger, String, case, cast, func
from sqlmodel import Session, col, select

from .._base.values import TOPICS, Provenance
from .tables import OpinionRow, RecordRow, ReplyRow, TurnRow, VerdictRow
from .tally import REVIEWED, Mark

Numbers = NDArray[np.int64]

TAGS = ("unjudged", *(tag.value for tag in Provenance))
TOPIC_NAMES = ("unclassified", *TOPICS, "other")

# A row at a time, a million take seconds to reach Python. So the database packs each row into three numbers
# of these fields, each with so many bits, and joins a whole user's into one string.
_PACKED = (
    {"proposed_day": 21, "entered_day": 21, "left_day": 21},
    {"proposed_round": 21, "entered_round": 21, "left_round": 21},
    {"marks": 16, "tag": 3, "topic": 4, "contradicted_round": 21},
)


@dataclass(frozen=True)
class Tallies:
    """One element a record. `tally.py` says what each means; a day or round of 0 is "not so far"."""

    user: Numbers
    application: Numbers
    extractor: Numbers
    last_round: Numbers
    proposed_day: Numbers
    entered_day: Numbers
    left_day: Numbers
    proposed_round: Numbers
    entered_round: Numbers
    left_round: Numbers
    contradicted_round: Numbers
    marks: Numbers
    tag: Numbers
    topic: Numbers

    def __len__(self) -> int:
        return len(self.user)

    def where(self, chosen: Any) -> "Tallies":
        return Tallies(**{name: values[chosen] for name, values in vars(self).items()})

    def marked(self, mark: Mark) -> NDArray[np.bool_]:
        return np.asarray(self.marks & int(mark) != 0)


@dataclass(frozen=True)
class Among:
    """The records proposed in these days, with these values of `store`, `topic` and `extractor`."""

    first: date = date.min
    last: date = date.max
    fields: Mapping[str, str] = field(default_factory=dict)

    @property
    def conditions(self) -> list[Any]:
        days = col(RecordRow.proposed_day).between(self.first.toordinal(), self.last.toordinal())
        return [days, *(getattr(RecordRow, name) == value for name, value in self.fields.items())]


ALL = Among()


class Census:
    def __init__(self, session: Session) -> None:
        self._session = session

    def tallies(self, store: str | None = None) -> tuple[Tallies, dict[str, Sequence[str]]]:
        """With the names that the numbers of `application`, `extractor`, `topic` and `tag` stand for."""
        keys = col(RecordRow.store), col(RecordRow.owner), col(RecordRow.extractor)
        theirs = TurnRow.store == RecordRow.store, TurnRow.owner == RecordRow.owner
        last = select(TurnRow.round).where(*theirs).order_by(col(TurnRow.id).desc()).limit(1)
        joined = (func.aggregate_strings(cast(_packed(fields), String), " ") for fields in _PACKED)
        query = sqlalchemy.select(*keys, func.coalesce(last.scalar_subquery(), 0), func.count(), *joined)
        mine = [] if store is None else [col(RecordRow.store) == store]
        rows = self._session.connection().execute(query.where(*mine).group_by(*keys)).all()
        stores, owners, extractors, rounds, sizes, *strings = zip(*rows, strict=True) if rows else [()] * 8
        names: dict[str, Sequence[Any]] = {"tag": TAGS, "topic": TOPIC_NAMES}
        arrays = {"last_round": np.repeat(np.array(rounds, np.int64), sizes)}
        groups = {
            "user": list(zip(stores, owners, strict=True)),
            "application": stores,
            "extractor": extractors,
        }
        for name, values in groups.items():
            names[name] = sorted(set(values))
            places = {value: place for place, value in enumerate(names[name])}
            arrays[name] = np.repeat(np.array([places[value] for value in values], np.int64), sizes)
        for fields, pieces in zip(_PACKED, strings, strict=True):
            numbers = np.fromstring(" ".join(pieces), np.int64, sep=" ")
            for name, bits in fields.items():
                arrays[name], numbers = numbers & (1 << bits) - 1, numbers >> bits
        del names["user"]
        return Tallies(**arrays), names

    def replies(self, first: date, last: date, store: str | None) -> Numbers:
        """For each user a row: replies checked, those flagged, their claims, and those flagged."""
        flagged = col(ReplyRow.flagged)
        sums = func.count(), *map(func.sum, (case((flagged > 0, 1), else_=0), col(ReplyRow.claims), flagged))
        chosen = [col(ReplyRow.day).between(first.toordinal(), last.toordinal())]
        chosen += [] if store is None else [col(ReplyRow.store).in_([store])]
        query = sqlalchemy.select(*sums).where(*chosen).group_by(col(ReplyRow.store), col(ReplyRow.owner))
        return np.array(self._session.connection().execute(query).all(), np.int64).reshape(-1, len(sums))

    def unclassified(self, most: int) -> Sequence[RecordRow]:
        """Records that have no topic yet. Setting it is committed with the session."""
        return self._session.exec(select(RecordRow).where(RecordRow.topic == "").limit(most)).all()

    def sample(self, most: int, among: Among = ALL, *, unreviewed: bool = False) -> Sequence[RecordRow]:
        """Judged proposals, drawn uniformly: ids are random, so their order is a fair shuffle."""
        marks = col(RecordRow.marks).bitwise_and
        chosen: list[Any] = [marks(int(Mark.PROPOSED)) != 0, RecordRow.tag != ""]
        chosen += [*among.conditions, *([marks(int(REVIEWED)) == 0] if unreviewed else [])]
        return self._session.exec(select(RecordRow).where(*chosen).order_by(RecordRow.id).limit(most)).all()

    def reviewed(self, among: Among = ALL) -> Sequence[RecordRow]:
        """Those that a blind review has found true or false."""
        decided = col(RecordRow.marks).bitwise_and(int(Mark.REVIEWED_TRUE | Mark.REVIEWED_FALSE)) != 0
        return self._session.exec(select(RecordRow).where(decided, *among.conditions)).all()

    def has(self, row: RecordRow, among: Among) -> bool:
        return bool(
            self._session.exec(select(RecordRow.id).where(RecordRow.id == row.id, *among.conditions)).first()
        )

    def last_policy(self) -> str:
        """As the latest verdict records it."""
        return (
            self._session.exec(select(VerdictRow.policy).order_by(col(VerdictRow.id).desc()).limit(1)).first()
            or ""
        )

    def opinion(self, row: RecordRow, judge: str) -> OpinionRow | None:
        return self._session.get(OpinionRow, (row.id, judge))

    def add_opinion(self, row: RecordRow, judge: str, keeps: bool) -> None:
        """Unless the record has been erased meanwhile."""
        if self._session.get(RecordRow, row.number):
            self._session.merge(OpinionRow(record_id=row.id, judge=judge, keeps=keeps))


def _packed(fields: dict[str, int]) -> Any:
    coded = {
        name: case({value: n for n, value in enumerate(values) if n}, value=getattr(RecordRow, name), else_=0)
        for name, values in (("tag", TAGS), ("topic", TOPIC_NAMES))
    }
    total, shift = None, 0
    for name, bits in fields.items():
        value = coded[name] if name in coded else getattr(RecordRow, name)
        term = value * sqlalchemy.literal(1 << shift, BigInteger) if shift else value
        total, shift = term if total is None else total + term, shift + bits
    return total
