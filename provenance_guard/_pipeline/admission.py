"""Judges records and applies the policy."""

import hashlib
import json
from collections.abc import Sequence

from sqlmodel import col, select

from .._intake.transcript import Transcript
from .._judging import NO_EVIDENCE
from .._ledger import records
from .._ledger.tables import Closure, RecordRow, VerdictRow
from .._policy import decide
from .._values import Status, Verdict
from . import cuts, repeats, revision
from .work import Work

_BATCH = 25


def admit(work: Work, rows: Sequence[RecordRow], *, afresh: bool = False) -> None:
    """Settles the status of each record, and then of the cuts that are waiting.

    A failure leaves the record marked for another try, with the reason.
    """
    # Only later words can bring a retired memory back, so it is judged on those alone.
    retired = [([row], row.said_turn) for row in rows if row.closure == Closure.TURN]
    others = [row for row in rows if row.closure != Closure.TURN]
    for batch, after in (*((others[n : n + _BATCH], 0) for n in range(0, len(others), _BATCH)), *retired):
        for row, (verdict, verdict_id) in zip(batch, _verdicts(work, batch, after, afresh), strict=True):
            try:
                _settle(work, row, verdict, verdict_id)
            except Exception as error:
                work.session.rollback()
                _hold(work, row, work.judge.failure(row.text, error).reason, failed=True)
            work.session.commit()
    if work.cuts:
        rests, work.cuts = work.cuts, []
        admit(work, list({rest.id: rest for rest in rests}.values()))


def _verdicts(work: Work, rows: Sequence[RecordRow], after: int, afresh: bool) -> list[tuple[Verdict, int]]:
    """Each record's verdict with its id in the ledger. The judge is not asked what it has answered before."""
    known: dict[str, tuple[Verdict, int]] = {}
    basis = ""
    try:
        excerpt = work.retrieval.evidence([row.text for row in rows], after)
        read = [work.judge.inner.name, work.judge.policy, [turn.id for turn in excerpt.rows]]
        basis = hashlib.sha256(json.dumps(read).encode()).hexdigest()[:32]
        known = {} if afresh else _answered(work, rows, basis)
        asked = _ask(work, [row.text for row in rows if row.id not in known], excerpt.transcript)
        fresh = list(map(excerpt.verdict_in_ledger, asked))
    except Exception as error:
        fresh = [work.judge.failure(row.text, error) for row in rows if row.id not in known]
    for row, verdict in zip([row for row in rows if row.id not in known], fresh, strict=True):
        known[row.id] = verdict, records.add_verdict(work.session, row, verdict, basis)
    work.session.commit()
    return [known[row.id] for row in rows]


def _ask(work: Work, claims: Sequence[str], transcript: Transcript) -> list[Verdict]:
    """One claim that breaks the judge must not hold up the others of its batch for good."""
    verdicts = work.judge.judge(claims, transcript)
    if work.patient and sum(verdict.failed for verdict in verdicts) > 1 and work.judge.works():
        return [work.judge.judge([v.claim], transcript)[0] if v.failed else v for v in verdicts]
    return verdicts


def _answered(work: Work, rows: Sequence[RecordRow], basis: str) -> dict[str, tuple[Verdict, int]]:
    texts = {row.id: row.text for row in rows}
    same = col(VerdictRow.record_id).in_(texts), VerdictRow.basis == basis, ~col(VerdictRow.failed)
    found = work.session.exec(select(VerdictRow).where(*same).order_by(col(VerdictRow.id)))
    return {v.record_id: (records.as_verdict(v, texts[v.record_id]), v.id) for v in found}


def _settle(work: Work, row: RecordRow, verdict: Verdict, verdict_id: int) -> None:
    """Everything that can be slow or fail comes before the first change to the row."""
    retry = verdict.failed or verdict.reason == NO_EVIDENCE
    if row.status == Status.ACTIVE:
        repeats.confirm(work, row, verdict, verdict_id)
        row.to_judge, row.failures = retry, row.failures + verdict.failed
        return
    status, reason = decide(work.policy, verdict)
    if status == Status.ACTIVE:
        _accept(work, row, verdict, verdict_id, reason)
        row.to_judge = retry
    elif status == Status.PENDING:
        if row.status == Status.PENDING:
            row.verdict_id = verdict_id
        _hold(work, row, reason, failed=verdict.failed)
        row.to_judge = retry
    elif row.cut_from and row.status == Status.PENDING:
        cuts.discard(work, row)
    else:
        _quarantine(work, row, verdict, verdict_id, reason)


def _quarantine(work: Work, row: RecordRow, verdict: Verdict, verdict_id: int, reason: str) -> None:
    row.to_judge, proposed = False, row.status == Status.PENDING or row.id in work.proposed
    if row.status in records.HELD:
        row.verdict_id, row.said_turn, row.reason = verdict_id, work.turns.last_id(), reason
        if row.status == Status.PENDING:
            records.move(work.session, row, Status.QUARANTINED, "judged", reason)
        if proposed:
            cuts.propose_rest(work, row, [(p.start, p.end) for p in verdict.parts if not p.supported])


def _accept(work: Work, row: RecordRow, verdict: Verdict, verdict_id: int, reason: str) -> None:
    latest = repeats.latest_evidence(work, verdict)
    if _only_a_second_opinion(work, row, verdict) or repeats.stays_closed(work, row, latest):
        return
    closed, twin = repeats.earlier_forms(work, row, latest)
    if twin and row.status not in records.CLOSED:
        repeats.merge(work, row, twin, verdict, verdict_id)
        return
    if (closed or twin) and row.status in records.CLOSED:
        return
    conflict = None if closed or not latest else revision.later_conflict(work, row, verdict, latest)

    row.verdict_id, row.overruled_by = verdict_id, None
    if closed:
        repeats.close_like(work, row, closed)
        return
    if latest:
        row.said_at, row.said_turn = latest.said_at, latest.id
    kind = "judged" if row.status == Status.PENDING else "restated"
    records.move(work.session, row, Status.ACTIVE, kind, reason, evidence=verdict.evidence)
    work.admitted.add(row.id)
    if row.cut_from:
        cuts.kept(work, row)
    if conflict:
        revision.apply(work, row, conflict)
    if kind == "restated":
        cuts.give_way_to(work, row)


def _only_a_second_opinion(work: Work, row: RecordRow, verdict: Verdict) -> bool:
    """Whether the same judge now accepts, on the same words, what it quarantined.

    Otherwise a claim that is proposed on every turn would get in on its one lucky day.
    """
    before = records.verdict_of(work.session, row) if row.status == Status.QUARANTINED else None
    if before is None or before.supported or (before.judge, before.policy) != (verdict.judge, verdict.policy):
        return False
    same_model = before.judge_revision == verdict.judge_revision
    return same_model and all(span.message <= row.said_turn for span in verdict.evidence)


def _hold(work: Work, row: RecordRow, reason: str, *, failed: bool) -> None:
    row.failures += failed
    if row.status == Status.PENDING and row.reason != reason:
        row.reason = reason
        records.note(work.session, row, "failed" if failed else "undecided", reason)
