"""Erasing a person, forgetting a conversation, and expiring turns, in every application."""

from datetime import datetime

from .._base.scope import Scope
from .._base.values import Erasure, Record
from .._engine.sync import finish_erasure, sync
from .._engine.work import Engine


def erase(engine: Engine, owner: str) -> Erasure:
    with engine.ledger.catalog() as catalog:
        names = {*engine.backends, *(person.application for person in catalog.everywhere(owner))}
    turns, records, unreached = 0, 0, []
    for person in (Scope.of(name, owner) for name in sorted(names)):
        with engine.work(person) as work:
            with engine.ledger.locked(person, "intake"):
                counts = work.book.privacy.erase()
            turns, records = turns + counts[0], records + counts[1]
            unreached += [] if finish_erasure(work) else [person.application]
    engine.forget_caches()
    engine.ledger.compact()
    return Erasure(turns=turns, records=records, unreached=unreached)


def forget(engine: Engine, owner: str, conversation: str) -> list[Record]:
    with engine.ledger.catalog() as catalog:
        people, withdrawn = catalog.everywhere(owner), list[Record]()
    for person in people:
        with engine.work(person) as work:
            rows = work.book.privacy.forget(conversation)
            sync(work, persist=True)
            withdrawn += map(work.book.records.view, rows)
    engine.forget_caches()
    return withdrawn


def expire(engine: Engine, before: datetime) -> int:
    with engine.ledger.catalog() as catalog:
        people, expired = catalog.with_old_turns(before), 0
    for person in people:
        with engine.work(person) as work:
            expired += work.book.privacy.expire(before)
    engine.forget_caches()
    return expired
