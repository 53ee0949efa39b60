"""Keeps what is left of a memory that is partly invented or has partly ended.

The cut is a record of its own, and is judged like any other. The original stays whole in the ledger.
"""

from collections.abc import Collection

from .._backend import Candidate, Structured
from .._clauses import cut
from .._ledger import records
from .._ledger.tables import Closure, RecordRow
from .._sentences import Range
from .._values import Status
from .proposal import new_record, propose, scope_of
from .work import Work


def rest_of(work: Work, row: RecordRow, failed: Collection[Range]) -> Candidate | None:
    """The memory without those ranges, if the store can hold that."""
    text = cut(row.text, failed) if row.origin in ("extracted", "written") else None
    if text is None:
        return None
    origin = "extracted" if row.origin == "extracted" else "written"
    if isinstance(work.backend, Structured):
        return (
            Candidate(text, origin, row.payload, row.store_id)
            if work.backend.takes(text, row.payload)
            else None
        )
    # A held overwrite leaves the old text. And without the store, there is no telling what it can hold.
    if row.addressed and (row.status in records.HELD or work.backend is None):
        return None
    return Candidate(text, origin, row.payload)


def propose_rest(work: Work, row: RecordRow, failed: Collection[Range]) -> None:
    """Queues the cut for the judge."""
    if (candidate := rest_of(work, row, failed)) is None:
        return
    work.session.commit()
    with work.database.locked(row.store, row.owner, "intake"):
        new = new_record(work.turns, scope_of(row), candidate, work.turns.last_id())
        new.cut_from = row.id
        rest = propose(work, new, resent=False, id_is_known=False)
        work.session.commit()
    work.cuts.append(rest)


def kept(work: Work, rest: RecordRow) -> None:
    for whole in work.records(RecordRow.id == rest.cut_from):
        records.note(work.session, whole, "cut", f'The rest is kept as {rest.id[:8]}: "{rest.text}"')


def discard(work: Work, rest: RecordRow) -> None:
    """Nobody proposed a cut, so one that the judge refuses leaves only a note on its original."""
    for whole in work.records(RecordRow.id == rest.cut_from):
        records.note(work.session, whole, "cut_refused", f'The rest did not pass either: "{rest.text}"')
    records.delete_history(work.session, [rest.id])
    work.session.delete(rest)


def give_way_to(work: Work, whole: RecordRow) -> None:
    """Closes the cuts of a memory that is back in use."""
    cuts = work.records(RecordRow.cut_from == whole.id) if whole.status == Status.ACTIVE else []
    for rest in cuts:
        cuts += work.records(RecordRow.cut_from == rest.id)
        if rest.status not in records.CLOSED:
            reason = f"Replaced by the whole memory, {whole.id[:8]}."
            records.close(work.session, rest, Closure.OVERWRITE, reason, last_turn=work.turns.last_id())
