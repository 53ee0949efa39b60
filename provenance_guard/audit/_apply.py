"""Brings an audit's findings into the real ledger, which then tags and quarantines; and undoes that."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any, NamedTuple

from .._base.backend import Auditable, Candidate, Entry, Existing
from .._base.errors import ConfigError, GuardError, describe
from .._base.reasons import Why
from .._base.scope import Scope
from .._base.values import Span, Status, Value, Verdict
from .._engine.enforcing import enforce
from .._engine.sync import sync
from .._engine.work import Engine
from .._guard import Guard, engine_of
from .._ledger import Book, RecordRow
from ._examine import record_history
from ._findings import UNVERIFIABLE, Finding, Quote
from ._inputs import Part

AUDIT = "audit"


class Applied(Value):
    """Counts of memories."""

    tagged: int = 0
    quarantined: int = 0
    superseded: int = 0
    copies_removed: int = 0
    restored: int = 0
    left_alone: int = 0
    """Unverifiable or already guarded; in an undo, changed by someone since."""
    queued: int = 0
    """The store failed on these. The ledger has them, and `retry` or `flush` finishes them."""


class Target(NamedTuple):
    engine: Engine
    name: str
    backend: Any


def target_of(store: Any, guard: Guard | None) -> Target | None:
    """Takes a guarded store, or wraps a bare one with `guard`. None for anything else."""
    if not isinstance(getattr(store, "guard", None), Guard):
        packages = {kind.__module__.partition(".")[0] for kind in type(store).__mro__}
        wrappers = (
            entry for entry in entry_points(group="provenance_guard.wrappers") if entry.name in packages
        )
        if (entry := next(wrappers, None)) is None:
            return None
        store = entry.load()(store, guard or Guard())
    backend = engine_of(store.guard).backends[store.name]
    if not isinstance(backend, Auditable):
        raise ConfigError(f"A {type(store).__name__} cannot be listed. Audit an export of it instead.")
    return Target(engine_of(store.guard), store.name, backend)


def removals(engine: Engine, memories: Sequence[tuple[Existing, Finding]]) -> dict[int, str]:
    """Which of one user's memories applying takes out of the store, by place, and why."""
    found = {}
    for place, (memory, finding) in enumerate(_true_copies(memories)):
        if finding.provenance == UNVERIFIABLE or engine.policy.mode == "observe":
            continue
        if engine.ruling(_verdict(engine, memory, finding, finding.evidence))[0] != Status.ACTIVE:
            found[place] = "generated" if finding.provenance == "generated" else "held by the policy"
        elif finding.outdated or finding.copy_of is not None:
            found[place] = finding.kind
    return found


def _true_copies(memories: Sequence[tuple[Existing, Finding]]) -> list[tuple[Existing, Finding]]:
    """The same text with other settings is no copy."""
    settings = {finding.id: memory.payload.get("setting") for memory, finding in memories}
    return [
        (m, f if settings.get(f.copy_of or "") == settings[f.id] else f.model_copy(update={"copy_of": None}))
        for m, f in memories
    ]


def _verdict(engine: Engine, memory: Existing, finding: Finding, evidence: Sequence[Span]) -> Verdict:
    fields = finding.model_dump(include={"label", "score", "reason", "about", "judge", "judge_revision"})
    return Verdict(claim=memory.text, evidence=list(evidence), policy=str(engine.policy), **fields)


def apply_user(
    target: Target, owner: str, memories: Sequence[tuple[Existing, Finding]], parts: Sequence[Part]
) -> Counter[str]:
    engine, person, counts = target.engine, Scope.of(target.name, owner), Counter[str]()
    with engine.ledger.locked(person):
        with engine.intake(person) as book:
            guarded = {row.store_id for row in book.records.all(in_store=True)}
            todo = [
                (m, f)
                for m, f in _true_copies(memories)
                if f.provenance != UNVERIFIABLE
                and m.store_id not in guarded
                # The app may have changed it while the audit ran.
                and target.backend.text_at(m.store_id, m.payload) == m.text
            ]
            turn_ids = record_history(book, parts) if todo else []
            counts.update(_adopt(engine, book, memory, finding, turn_ids) for memory, finding in todo)
            counts["left_alone"] += len(memories) - len(todo)
        with engine.work(person) as work:
            for row in enforce(work):
                counts["superseded" if row.status == Status.SUPERSEDED else "quarantined"] += 1
                counts["left_alone"] -= 1
            sync(work, persist=True)
            counts["queued"] = len(work.refused)
    return counts


def _adopt(
    engine: Engine, book: Book, memory: Existing, finding: Finding, turn_ids: Sequence[int | None]
) -> str:
    quotes = [*finding.evidence, *filter(None, [finding.contradicted_by])]
    turns = {turn.id: turn for turn in book.turns.by_id({turn_ids[quote.message] or 0 for quote in quotes})}

    def span(quote: Quote) -> Span:
        return Span(message=turn_ids[quote.message] or 0, start=quote.start, end=quote.end, quote=quote.quote)

    # The ledger may have its own copy of a turn, spaced otherwise or expired.
    if not all(
        s.message in turns and turns[s.message].content[s.start : s.end] == s.quote for s in map(span, quotes)
    ):
        return "left_alone"
    verdict = _verdict(engine, memory, finding, list(map(span, finding.evidence)))
    (status, reason, would_hold), records = engine.ruling(verdict), book.records
    row = records.adopt(
        memory.scope,
        Candidate(memory.text, "audited", memory.payload, memory.store_id, memory.store_id),
        verdict,
    )
    records.move(row, status, "audited", reason, actor=AUDIT, evidence=verdict.evidence)
    if would_hold:
        records.note(row, "would_hold", would_hold, actor=AUDIT)
    if status != Status.ACTIVE or engine.policy.mode == "observe":
        return "tagged" if status == Status.ACTIVE else "quarantined"
    if later := finding.contradicted_by:
        (records.retire if finding.outdated else records.doubt)(
            row, Why.SAID_LATER(later.quote), span(later), AUDIT
        )
    if finding.outdated or finding.copy_of is None:
        return "superseded" if finding.outdated else "tagged"
    records.set_aside(row, Status.DELETED, Why.COPY(finding.copy_of), AUDIT)
    return "copies_removed"


def undo(store: Any, guard: Guard | None = None) -> Applied:
    """Puts back, as it was, every memory that an audit tagged or removed and nobody has changed since."""
    target = target_of(store, guard)
    if target is None:
        raise ConfigError(f"Expected a Mem0 or LangGraph store, not {type(store).__name__}.")
    with target.engine.ledger.catalog() as catalog:
        people, counts = catalog.with_records(store=target.name, origin="audited"), Counter[str]()
    for person in people:
        with target.engine.work(person) as work:
            # What was removed goes back first: a tagged field is in its store only while its note is.
            rows = sorted(work.book.records.all(origin="audited"), key=lambda row: row.in_store)
            counts.update([_put_back(work.book, target.backend, row) for row in rows])
    return Applied(**counts)


def _put_back(book: Book, backend: Auditable, row: RecordRow) -> str:
    events = book.records.events(row)
    taken = any(other is not row for other in book.records.all(store_id=row.store_id, in_store=True))
    if taken or any(e.actor != AUDIT and e.kind not in ("proposed", "failed", "confirmed") for e in events):
        return "left_alone"
    try:
        # An app that uses the bare store changes it without the ledger's knowing.
        if backend.text_at(str(row.store_id), row.payload) not in (
            row.text,
            *([] if row.in_store else [None]),
        ):
            return "left_alone"
        backend.put_back(Entry(book.records.view(row), row.payload, retried=True))
    except Exception as error:
        raise GuardError(
            f"The store failed, so the undo is unfinished. Run it again. {describe(error)}"
        ) from error
    book.records.discard(row)
    book.commit()
    return "restored"
