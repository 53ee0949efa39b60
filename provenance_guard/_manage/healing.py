"""Examines past retirements again, with today's judge, and takes back those that it would not make."""

from collections.abc import Iterator

from .._base.scope import Scope
from .._base.values import Closure, Healing, Span, Status
from .._decide.plan import Cut, Retire
from .._decide.revision import plan
from .._engine.admission import admit, earlier_forms
from .._engine.revision import conflicts
from .._engine.steps import apply_revision, rest_of
from .._engine.sync import sync
from .._engine.work import Engine, Work
from .._ledger import EventRow, RecordRow
from .overrule import restore

ACTOR = "heal"


def heal(engine: Engine, person: Scope, *, apply: bool) -> Iterator[Healing]:
    with engine.work(person) as work:
        records, restored = work.book.records, set[str | None]()
        # Newest first: of two records with one text or one place in the store, the later one comes back.
        for row in reversed(records.all(closure=Closure.TURN)):
            event = records.events(row, "superseded", "barred")[-1]
            if event.kind == "barred" or not event.evidence:
                continue  # it only repeated a retired memory, or the words that retired it are forgotten
            obstacle = _obstacle(work, row, event, restored)
            action, reason = (
                ("leave", obstacle) if obstacle else _examine(work, row, Span(**event.evidence[0]), apply)
            )
            restored |= {row.digest, row.store_id} - {None} if action == "restore" else set()
            if apply:
                admit(work)
                sync(work, persist=True)
            yield Healing.model_validate({"record": records.view(row), "action": action, "reason": reason})


def _examine(work: Work, row: RecordRow, quote: Span, apply: bool) -> tuple[str, str]:
    # What the user has said since may have ended it for good.
    found = conflicts(work, [(row.text, [quote.message]), (row.text, work.book.turns.after(row.said))])
    steps = plan(
        max(filter(None, found), key=lambda conflict: conflict.score, default=None), work.setting.policy
    )
    if not steps or not isinstance(steps[0], Retire):
        if apply:
            restore(work, row, ACTOR)
            apply_revision(work, row, steps)
        return "restore", f'Not ended by: "{quote.quote[:300]}"'
    untried = not work.book.records.events(row, "cut", "cut_refused")
    if untried and isinstance(cut := steps[-1], Cut) and (rest := rest_of(work, row, cut.failed)):
        apply_revision(work, row, (cut,) if apply else ())
        return "cut", f'The rest goes to the judge: "{rest.text}"'
    return "leave", str(steps[0].reason)


def _obstacle(work: Work, row: RecordRow, retired: EventRow, restored: set[str | None]) -> str | None:
    """Why the memory must not come back, even if it was wrongly retired."""
    records = work.book.records
    if not work.book.turns.by_id([retired.evidence[0]["message"]]):
        return "The turn that retired it is no longer evidence."
    overwrites = (
        [o for o in records.all(store_id=row.store_id) if o.number > row.number] if row.addressed else []
    )
    alike = (*records.saying(row.text), *overwrites, *filter(None, earlier_forms(work, row, None)))
    others = [other for other in alike if other is not row and other.scope == row.scope]
    if restored & {row.digest, row.store_id} or any(other.status == Status.ACTIVE for other in others):
        return "A later memory has taken its place."
    if any(other.closure in (Closure.DELETION, Closure.REJECTION) for other in others):
        return "The same memory has been deleted or rejected."
    # `delete_all` passes over retired records, so it shows only in that no memory of its time is left.
    deleted = (
        e
        for o in records.all(**row.scope.ids, closure=Closure.DELETION)
        for e in records.events(o, "deleted")
    )
    last = max(
        (event.at for event in deleted if event.actor == "app" and event.id > retired.id), default=None
    )
    if last and all(other.created_at > last for other in records.all(**row.scope.ids, status=Status.ACTIVE)):
        return "The user's memories have been deleted since."
    return None
