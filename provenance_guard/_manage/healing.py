"""Examines past retirements again, with today's judge, and takes back those that it would not make."""

from collections.abc import Iterable, Iterator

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
            if event.kind == "barred" or not event.evidence or row.closed_by == "forgotten":
                continue  # it only repeated a retired memory, or a conversation behind it is forgotten
            if event.actor not in ("guard", "audit"):
                continue  # a person has retired it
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
    placed = records.all(store_id=row.store_id) if row.addressed else []
    alike = (*records.saying(row.text), *filter(None, earlier_forms(work, row, None)))
    others = [
        *(other for other in alike if other.scope == row.scope or other.closure == Closure.REJECTION),
        *(other for other in placed if not other.cut_from and (other.in_store or other.number > row.number)),
        *(cut for cut in records.cuts_of(row) if cut.closure not in (None, Closure.TURN)),
    ]
    if any(other.closure in (Closure.DELETION, Closure.REJECTION) for other in others):
        return "The same memory has been deleted or rejected."
    replaced = (o.status == Status.ACTIVE or (o.cut_from and o.closure == Closure.OVERWRITE) for o in others)
    if restored & {row.digest, row.store_id} or any(replaced):
        return "A later memory has taken its place."
    return "It has been deleted since." if _deleted_since(work, row, retired) else None


def _deleted_since(work: Work, row: RecordRow, retired: EventRow) -> bool:
    def last(rows: Iterable[RecordRow], *kinds: str) -> int:
        return max((event.id for one in rows for event in records.events(one, *kinds)), default=0)

    records = work.book.records
    if last([row], "disowned") > retired.id:
        return True
    # Before migration 0002, `delete_all` left no mark on a retired record. It shows in that all else went.
    scope = records.all(**row.scope.ids)
    deletions = (e.id for other in scope for e in records.events(other, "deleted") if e.actor == "app")
    wiped, active = max(deletions, default=0), (other for other in scope if other.status == Status.ACTIVE)
    return wiped > retired.id and all(last([other], "proposed", "restated") > wiped for other in active)
