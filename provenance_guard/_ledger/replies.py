"""Counts of checked replies. None of their text is kept."""

import hashlib
import uuid

from sqlmodel import Session

from .._base.scope import Scope
from .tables import ReplyRow, now
from .tally import day_of


class Replies:
    def __init__(self, session: Session, person: Scope) -> None:
        self._session, self._person = session, person

    def count(self, reply_id: str | None, claims: int, flagged: int) -> None:
        """A reply with an id is counted once, however often it is checked."""
        id = hashlib.sha256((reply_id or uuid.uuid4().hex).encode(errors="replace")).hexdigest()[:32]
        store, owner = self._person.application, self._person.owner
        self._session.merge(
            ReplyRow(store=store, owner=owner, id=id, day=day_of(now()), claims=claims, flagged=flagged)
        )
