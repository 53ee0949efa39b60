"""Finds the turns and records that bear on a text, at a cost that hardly grows with the history."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from cachetools import LRUCache
from sqlmodel import Session, col, select

from .._base.values import Status
from .._models.embedder import DIMENSIONS, Vectors, embedder
from .tables import RecordRow, TurnRow, chunks, of_person
from .turns import Excerpt, Turns, message_of

_FEW = 40
"""Up to so many turns or records, all are used and nothing is embedded."""
_RECENT_TURNS = 12
_SAME_CONVERSATION = 48
"""A role-play or a proofreading job may have been announced so many turns ago."""
_TURNS_A_CLAIM = 5
_RECORDS_A_TEXT = 8
_CACHED_VECTORS = 150_000


class Index:
    """Vectors of one user's rows, several to a row, in the order of the rows' numbers."""

    def __init__(self) -> None:
        self.size = self.last = 0
        self._numbers = np.zeros(0, np.int64)
        self._vectors = np.zeros((0, DIMENSIONS), np.float32)

    def add(self, number: int, packed: bytes) -> None:
        vectors = np.frombuffer(packed, "<f2").reshape(-1, DIMENSIONS)
        end = self.size + len(vectors)
        if end > len(self._numbers):
            self._numbers = np.resize(self._numbers, end * 3 // 2)
            self._vectors = np.resize(self._vectors, (end * 3 // 2, DIMENSIONS))
        self._numbers[self.size : end], self._vectors[self.size : end] = number, vectors
        self.size, self.last = end, number

    def nearest(self, vector: Vectors) -> Iterator[int]:
        """Row numbers, nearest first, and the latest first among equals."""
        # Not BLAS: its threads keep spinning afterwards, on the cores that the judge needs.
        scores = np.einsum("ij,j->i", self._vectors[: self.size], vector)
        scores += np.linspace(0, 1e-3, self.size, dtype=np.float32)
        seen = set()
        for place in np.argsort(-scores):
            if (number := int(self._numbers[place])) not in seen:
                seen.add(number)
                yield number


class VectorCache:
    """The indexes of recently active users. The ledger has the vectors, so any index may be dropped."""

    def __init__(self) -> None:
        self._indexes = LRUCache[tuple[str, str], Index](
            _CACHED_VECTORS, lambda index: min(index.size + 1, _CACHED_VECTORS)
        )
        self._lock = threading.Lock()

    def index(self, table: str, key: str) -> Index:
        with self._lock:
            # Put in afresh, so that it counts at the size that it has grown to.
            index = self._indexes[table, key] = self._indexes.pop((table, key), Index())
            return index

    def forget(self) -> None:
        with self._lock:
            self._indexes.clear()


class Search:
    def __init__(self, session: Session, turns: Turns, cache: VectorCache) -> None:
        self._turns, self._session, self._cache = turns, session, cache

    def evidence(self, claims: Sequence[str], after: int = 0) -> Excerpt:
        """The latest turns, and from further back those nearest each claim, with what came next.

        If the user has spoken since the turn `after`, only the turns since.
        """
        rows = self._turns.latest(_SAME_CONVERSATION)
        if len(rows) > _FEW:
            found = {turn for claim in claims for turn in self.turns_near(claim, _TURNS_A_CLAIM)}
            replies = self._turns.replies_to(found)
            follow_ups = self._turns.replies_to([row.id for row in replies if row.role == "assistant"])
            ongoing = [row for row in rows if row.conversation == rows[0].conversation]
            rows = [*rows[:_RECENT_TURNS], *ongoing, *self._turns.by_id(found), *replies, *follow_ups]
        since = [row for row in rows if row.id > after]
        return self._turns.excerpt(since if any(row.role == "user" for row in since) else rows)

    def turns_near(self, text: str, count: int, among: Collection[int] | None = None) -> list[int]:
        """Ids of the user's turns nearest a text."""
        mine = (*self._turns.mine, TurnRow.role == "user")
        index = self._index(TurnRow, col(TurnRow.id), mine, self._passages)
        nearest = (turn for turn in index.nearest(self._vector(text)) if among is None or turn in among)
        found: list[int] = []
        # The index may outlive a reset, so each hit is looked up.
        while len(found) < count and (some := list(islice(nearest, count))):
            living = {row.id for row in self._turns.by_id(some)}
            found += [turn for turn in some if turn in living]
        return found[:count]

    def records_near(self, texts: Sequence[str], statuses: Collection[Status]) -> list[RecordRow]:
        """The records of these statuses that may bear on any of the texts."""
        mine = of_person(RecordRow, self._turns.person)
        few = self._session.exec(select(RecordRow.number).where(*mine).limit(_FEW + 1)).all()
        rankings, limit = [list(few)], _FEW
        if len(few) > _FEW:
            index = self._index(RecordRow, col(RecordRow.number), mine, lambda row: [row.text])
            rankings = [
                list(islice(index.nearest(self._vector(text)), 8 * _RECORDS_A_TEXT)) for text in texts
            ]
            limit = _RECORDS_A_TEXT
        states = select(RecordRow.number, RecordRow.status).where(~col(RecordRow.waiting))
        eligible = {
            number
            for some in chunks(list(set().union(*rankings)))
            for number, status in self._session.exec(states.where(col(RecordRow.number).in_(some)))
            if status in statuses
        }
        wanted = {
            number for ranking in rankings for number in islice(filter(eligible.__contains__, ranking), limit)
        }
        listed = (select(RecordRow).where(col(RecordRow.number).in_(some)) for some in chunks(sorted(wanted)))
        return [row for query in listed for row in self._session.exec(query)]

    def active(self, near: str | None) -> Iterator[RecordRow]:
        """Nearest a text first, or with none the latest first."""
        mine, number = of_person(RecordRow, self._turns.person), col(RecordRow.number)
        active = set(self._session.exec(select(number).where(*mine, RecordRow.status == Status.ACTIVE)))
        order: Iterable[int] = sorted(active, reverse=True)
        if near:
            order = self._index(RecordRow, number, mine, lambda row: [row.text]).nearest(self._vector(near))
        return (self._session.get_one(RecordRow, found) for found in order if found in active)

    def _index(
        self, table: Any, number: Any, mine: Sequence[Any], texts: Callable[[Any], list[str]]
    ) -> Index:
        """The cached index, caught up with the ledger. Rows are embedded when first searched."""
        index = self._cache.index(table.__name__, self._turns.person.key)
        news = select(number, table.vectors).where(*mine, number > index.last).order_by(number)
        for some in chunks(self._session.exec(news).all()):
            packed = dict(some)
            if missing := [key for key, vectors in some if vectors is None]:
                rows = dict(self._session.exec(select(number, table).where(number.in_(missing))).all())
                for key, row in rows.items():
                    packed[key] = embedder.embed(texts(row), self._turns.person.key).astype("<f2").tobytes()
                for key, row in rows.items():
                    row.vectors = packed[key]
                self._session.commit()
            for key, vectors in packed.items():
                index.add(key, vectors)
        return index

    def _passages(self, row: TurnRow) -> list[str]:
        texts = [row.content[start:end] for start, end in message_of(row).sentences()]
        # "Two" can only be found together with "How many children do you have?".
        if texts and len(row.content) <= 120 and row.parent_id:
            prompt = self._session.get(TurnRow, row.parent_id)
            if prompt and prompt.role == "assistant":
                texts.append(f"{prompt.content[-200:]} {texts[0]}")
        return texts

    def _vector(self, text: str) -> Vectors:
        vector: Vectors = embedder.embed([text], self._turns.person.key)[0]
        return vector
