"""Brings an audit's findings into the real ledger, which then tags and quarantines; and undoes that."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any, NamedTuple

from sqlmodel import col, select

from .._backend import Auditable, Candidate, Entry, Existing
from .._errors import ConfigError, GuardError, describe
from .._guard import Guard
from .._ledger import records
from .._ledger.tables import AliasRow, Closure, EventRow, RecordRow
from .._ledger.turns import Turns
from .._pipeline.proposal import new_record
from .._pipeline.sync import sync
from .._pipeline.work import Work
from .._policy import decide
from .._values import Span, Status, Value, Verdict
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
    guard: Guard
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
    backend = store.guard._backends[store.name]
    if not isinstance(backend, Auditable):
        raise ConfigError(f"A {type(store).__name__} cannot be listed. Audit an export of it instead.")
    return Target(store.guard, store.name, backend)


def apply_user(
    target: Target, owner: str, memories: Sequence[tuple[Existing, Finding]], parts: Sequence[Part]
) -> Counter[str]:
    services, counts = target.guard._services, Counter[str]()
    with services.database.locked(target.name, owner):
        with (
            services.database.locked(target.name, owner, "intake"),
            services.work(target.name, owner, target.backend) as work,
        ):
            work.turns = Turns(work.session, target.name, owner)
            guarded = {row.store_id for row in work.records(col(RecordRow.in_store))}
            settings = {finding.id: memory.payload.get("setting") for memory, finding in memories}
            todo = [
                (
                    m,
                    f
                    if settings.get(f.copy_of or "") == settings[f.id]
                    else f.model_copy(update={"copy_of": None}),
                )
                for m, f in memories
                if f.provenance != UNVERIFIABLE
                and m.store_id not in guarded
                # The app may have changed it while the audit ran.
                and target.backend.text_at(m.store_id, m.payload) == m.text
            ]
            turn_ids = record_history(work.turns, parts) if todo else []
            counts.update(_adopt(work, memory, finding, turn_ids) for memory, finding in todo)
            counts["left_alone"] += len(memories) - len(todo)
        with services.work(target.name, owner, target.backend) as work:
            sync(work, persist=True)
            counts["queued"] = len(work.refused)
    return counts


def _adopt(work: Work, memory: Existing, finding: Finding, turn_ids: Sequence[int | None]) -> str:
    quotes = [*finding.evidence, *filter(None, [finding.contradicted_by])]
    turns = {turn.id: turn for turn in work.turns.by_id({turn_ids[quote.message] or 0 for quote in quotes})}

    def span(quote: Quote) -> Span:
        return Span(message=turn_ids[quote.message] or 0, start=quote.start, end=quote.end, quote=quote.quote)

    # The ledger may have its own copy of a turn, spaced otherwise or expired.
    if not all(
        s.message in turns and turns[s.message].content[s.start : s.end] == s.quote for s in map(span, quotes)
    ):
        return "left_alone"
    fields = finding.model_dump(include={"label", "score", "reason", "about", "judge", "judge_revision"})
    verdict = Verdict(
        claim=memory.text, evidence=list(map(span, finding.evidence)), policy=str(work.policy), **fields
    )
    status, reason = decide(work.policy, verdict)
    last_turn, session = work.turns.last_id(), work.session
    row = new_record(
        work.turns,
        memory.scope,
        Candidate(memory.text, "audited", memory.payload, memory.store_id),
        last_turn,
    )
    row.verdict_id, row.in_store, row.addressed = records.add_verdict(session, row, verdict, ""), True, False
    session.add(AliasRow(alias=memory.store_id, record_id=row.id))
    records.move(session, row, status, "audited", reason, actor=AUDIT, evidence=verdict.evidence)
    if status != Status.ACTIVE or work.policy.mode == "observe":
        return "tagged" if status == Status.ACTIVE else "quarantined"
    if later := finding.contradicted_by:
        said = f'The user later said: "{later.quote[:300]}"'
        if finding.outdated:
            records.close(
                session,
                row,
                Closure.TURN,
                said,
                last_turn=span(later).message,
                actor=AUDIT,
                evidence=[span(later)],
            )
            row.said_at = turns[span(later).message].said_at
            return "superseded"
        row.in_doubt = True
        records.note(session, row, "doubted", said, actor=AUDIT, evidence=[span(later)])
    if finding.copy_of is not None:
        # With no closure it bars nothing: the memory that it copies is still there.
        row.restores_to = Status.ACTIVE
        records.move(session, row, Status.DELETED, "deleted", f"A copy of {finding.copy_of}.", actor=AUDIT)
        return "copies_removed"
    return "tagged"


def undo(store: Any, guard: Guard | None = None) -> Applied:
    """Puts back, as it was, every memory that an audit tagged or removed and nobody has changed since."""
    target = target_of(store, guard)
    if target is None:
        raise ConfigError(f"Expected a Mem0 or LangGraph store, not {type(store).__name__}.")
    services, counts = target.guard._services, Counter[str]()
    with services.database.session() as session:
        audited = select(RecordRow.owner).where(RecordRow.store == target.name, RecordRow.origin == "audited")
        owners = sorted(set(session.exec(audited)))
    for owner in owners:
        with services.work(target.name, owner, target.backend) as work:
            # What was removed goes back first: a tagged field is in its store only while its note is.
            rows = sorted(work.records(RecordRow.origin == "audited"), key=lambda row: row.in_store)
            counts.update([_put_back(work, target.backend, row) for row in rows])
    return Applied(**counts)


def _put_back(work: Work, backend: Auditable, row: RecordRow) -> str:
    events = work.session.exec(select(EventRow).where(EventRow.record_id == row.id)).all()
    taken = work.records(RecordRow.store_id == row.store_id, col(RecordRow.in_store), RecordRow.id != row.id)
    if taken or any(e.actor != AUDIT and e.kind not in ("proposed", "failed", "confirmed") for e in events):
        return "left_alone"
    try:
        # An app that uses the bare store changes it without the ledger's knowing.
        if backend.text_at(str(row.store_id), row.payload) not in (
            row.text,
            *([] if row.in_store else [None]),
        ):
            return "left_alone"
        backend.put_back(Entry(records.as_record(work.session, row), row.payload, retried=True))
    except Exception as error:
        raise GuardError(
            f"The store failed, so the undo is unfinished. Run it again. {describe(error)}"
        ) from error
    records.delete_history(work.session, [row.id])
    work.session.delete(row)
    work.session.commit()
    return "restored"
