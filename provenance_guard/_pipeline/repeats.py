"""A repeated fact gains evidence, not a copy; a closed one returns only on a new user turn."""

from sqlmodel import col, delete, update

from .._ledger import records
from .._ledger.tables import AliasRow, Closure, EventRow, RecordRow, TurnRow, VerdictRow
from .._values import Label, Status, Verdict
from .._words import coverage, stems
from .proposal import scope_of
from .work import Work

_QUOTES_KEPT = 8
_COMPARED = 3
_STRENGTH = {Label.GROUNDED: 3, Label.REASONABLE: 2, Label.STEREOTYPE: 1, Label.FABRICATED: 1, None: 0}


def latest_evidence(work: Work, verdict: Verdict) -> TurnRow | None:
    quoted = work.turns.by_id({span.message for span in verdict.evidence if verdict.supported})
    return max(quoted, key=lambda turn: (turn.said_at, turn.id), default=None)


def stays_closed(work: Work, row: RecordRow, latest: TurnRow | None) -> bool:
    return _bars(work, row, row, latest)


def earlier_forms(
    work: Work, row: RecordRow, latest: TurnRow | None
) -> tuple[RecordRow | None, RecordRow | None]:
    """A closed record that bars this one, and an active one that says the same in other words."""
    for other in work.records(RecordRow.digest == row.digest):
        if other is not row and _bars(work, other, row, latest):
            return other, None
    if not work.revises:
        return None, None
    words = stems(row.text)

    def overlap(other: RecordRow) -> float:
        theirs = stems(other.text)
        return coverage(theirs, words) * (coverage(words, theirs) if other.status == Status.ACTIVE else 1)

    def comparable(other: RecordRow) -> bool:
        if other.status == Status.ACTIVE:
            return not row.addressed and other.origin != "procedural" and scope_of(other) == scope_of(row)
        return other is not row and other.closure != Closure.OVERWRITE and _bars(work, other, row, latest)

    near = work.retrieval.records_near([row.text], (Status.ACTIVE, *records.CLOSED))
    near = sorted((o for o in near if overlap(o) >= 0.25 and comparable(o)), key=overlap, reverse=True)[
        :_COMPARED
    ]
    implied = work.judge.implies([(row.text, other.text) for other in near])
    near = [other for other in near if (row.text, other.text) in implied]
    mutual = work.judge.implies([(other.text, row.text) for other in near if other.status == Status.ACTIVE])
    twin = next((o for o in near if o.status == Status.ACTIVE and (o.text, row.text) in mutual), None)
    return None if twin else next((other for other in near if other.status != Status.ACTIVE), None), twin


def _bars(work: Work, closed: RecordRow, row: RecordRow, latest: TurnRow | None) -> bool:
    """Whether `closed` keeps out `row`, whose latest evidence is `latest`."""
    if closed.closure is None or (work.policy.mode == "observe" and closed.closure != Closure.REJECTION):
        return False
    if closed.closure == Closure.OVERWRITE and row.addressed:
        return False
    if closed.closure == Closure.DELETION:
        # Deleting and writing again in one go is how memory managers tidy up. And where nothing is
        # revised, a keyed store behaves as it would unguarded.
        rewritten = row.addressed and (closed.closed_by == work.writer or not work.revises)
        if rewritten or scope_of(closed) != scope_of(row):
            return False
    if latest is None:
        return True
    if closed.closure == Closure.TURN:
        return (latest.said_at, latest.id) < (closed.said_at, closed.said_turn + 1)
    return latest.id <= closed.said_turn


def close_like(work: Work, row: RecordRow, closed: RecordRow) -> None:
    assert closed.closure is not None
    reason = f"It repeats the {closed.status} memory {closed.id[:8]}, and the user has not said it since."
    records.close(work.session, row, closed.closure, reason, last_turn=closed.said_turn)
    row.said_at, row.restores_to = closed.said_at, Status.ACTIVE


def confirm(work: Work, row: RecordRow, verdict: Verdict, verdict_id: int) -> None:
    """Gives an active record what a new verdict adds. It never loses its tag: only revision retires."""
    before = records.verdict_of(work.session, row)
    if before is None and row.origin in ("trusted", "edited", "procedural"):
        return
    stronger = before is None or _STRENGTH[verdict.label] > _STRENGTH[before.label]
    known = before.evidence if before and before.supported else []
    quoted = {span.message for span in known}
    gained = [span for span in verdict.evidence if verdict.supported and span.message not in quoted]
    if not (stronger or gained):
        return
    if before is None or not known:
        row.verdict_id = verdict_id
    else:
        evidence = [*verdict.evidence, *known] if stronger else [known[0], *gained, *known[1:]]
        fields = {"evidence": list(dict.fromkeys(evidence))[:_QUOTES_KEPT], "usage": None}
        row.verdict_id = records.add_verdict(
            work.session, row, (verdict if stronger else before).model_copy(update=fields), ""
        )
    latest = latest_evidence(work, verdict)
    if latest and (not known or (latest.said_at, latest.id) > (row.said_at, row.said_turn)):
        row.said_at, row.said_turn, row.in_doubt = latest.said_at, latest.id, False
    if stronger:
        row.to_sync, row.reason = True, verdict.reason
    records.note(
        work.session, row, "confirmed" if verdict.supported else "judged", verdict.reason, evidence=gained
    )


def merge(work: Work, row: RecordRow, twin: RecordRow, verdict: Verdict, verdict_id: int) -> None:
    """Folds a record into the active one that says the same. Its id, wording and verdicts live on there."""
    confirm(work, twin, verdict, verdict_id)
    records.note(work.session, twin, "repeated", f"Proposed again as: {row.text}")
    twin.to_sync = True
    work.session.exec(update(VerdictRow).where(col(VerdictRow.record_id) == row.id).values(record_id=twin.id))
    work.session.exec(delete(EventRow).where(col(EventRow.record_id) == row.id))
    work.session.add(AliasRow(alias=row.id, record_id=twin.id))
    work.session.delete(row)
    work.merged[row.id] = twin
