"""Asks the judge, gathers what the rules need to know, and applies their plan."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain

from .._base.errors import JudgeError, describe
from .._base.reasons import Why
from .._base.values import CLOSED, Closure, Said, Status, Verdict
from .._decide import repeats
from .._decide.admission import Case, may_enter, plan
from .._decide.plan import Wait
from .._decide.policy import Ruling
from .._decide.revision import is_revisable
from .._intake.messages import read_transcript
from .._intake.transcript import Transcript
from .._ledger import RecordRow
from .._models.likeness import Likeness
from .._models.topics import topic_of
from .revision import conflicts
from .steps import apply_verdict
from .work import Work

_BATCH = 25


def admit(work: Work, rows: Sequence[RecordRow] = (), *, afresh: bool = False) -> None:
    """Settles the status of each record, and then of the cuts that are waiting.

    A failure leaves the record marked for another try, with the reason.
    """
    book = work.book
    # Only later words can bring a retired memory back, so it is judged on those alone.
    retired = [([row], row.said_turn) for row in rows if row.closure == Closure.TURN]
    others = [row for row in rows if row.closure != Closure.TURN]
    for batch, after in (*((others[n : n + _BATCH], 0) for n in range(0, len(others), _BATCH)), *retired):
        for row, (verdict, verdict_id) in zip(batch, verdicts(work, batch, after, afresh), strict=True):
            try:
                topic = row.topic or (
                    topic_of(row.text, book.person.key) if work.engine.judge.is_local else ""
                )
                # Everything that can be slow or fail comes before the first change to the row.
                steps = plan(case_of(work, row, verdict), work.setting)
                failed = verdict.failed and (
                    row.status == Status.ACTIVE or work.setting.policy.mode != "observe"
                )
                row.topic = topic
                apply_verdict(work, row, steps, verdict, verdict_id)
                book.records.judged(row, again=verdict.failed or verdict.unheard, failed=failed)
                work.unheard |= verdict.unheard and row.status == Status.PENDING
            except Exception as error:
                book.rollback()
                book.records.wait(row, Wait(Why.NOT_DECIDED(describe(error)), True), None)
                book.records.judged(row, again=row.to_judge, failed=True)
            book.commit()
    if work.cuts:
        rests, work.cuts = work.cuts, []
        admit(work, list({rest.id: rest for rest in rests}.values()))


def earlier_forms(
    work: Work, row: RecordRow, latest: Said | None, quoted: Collection[int] = ()
) -> tuple[RecordRow | None, RecordRow | None]:
    """A closed record that bars this one, and an active one that says the same in other words."""
    book, implies = work.book, work.engine.judge.implies
    for other in book.records.saying(row.text):
        if other is not row and repeats.bars(other, row, latest, work.setting):
            return other, None
    if not work.setting.revises:
        return None, None
    related = book.search.records_near([row.text], (Status.ACTIVE, *CLOSED))
    near = repeats.worth_comparing(row, related, latest, work.setting, Likeness(book.person.key).share)
    implied = implies([(row.text, other.text) for other in near])
    near = [other for other in near if (row.text, other.text) in implied]
    mutual = implies([(other.text, row.text) for other in near if other.status == Status.ACTIVE])
    twin = next((o for o in near if o.status == Status.ACTIVE and (o.text, row.text) in mutual), None)
    if twin:
        return None, twin
    removed = (other for other in related if other.closure in (Closure.DELETION, Closure.REJECTION))
    barring = (
        other for other in removed if other is not row and repeats.bars(other, row, latest, work.setting)
    )
    reworded = (other for other in barring if _brings_back(work, row, quoted, other))
    return next(chain((other for other in near if other.status != Status.ACTIVE), reworded), None), None


def _brings_back(work: Work, row: RecordRow, quoted: Collection[int], removed: RecordRow) -> bool:
    """Whether it draws on the same turn as a removed memory and gives that away, in whatever words."""
    verdict = work.book.records.verdict(removed)
    if verdict is None or all(span.message not in quoted for span in verdict.evidence):
        return False
    (found,) = work.engine.judge.judge([removed.text], read_transcript(row.text))
    if found.failed:
        raise JudgeError(found.reason)
    return found.supported


def case_of(work: Work, row: RecordRow, verdict: Verdict) -> Case:
    book, latest = work.book, work.book.turns.last_quoted(verdict)
    ruling = Ruling(row.status, Why.NONE()) if row.status == Status.ACTIVE else work.engine.ruling(verdict)
    case = Case(row, verdict, ruling, book.records.verdict(row), latest, row.id in work.proposed)
    if not may_enter(case, work.setting):
        return case
    closed, twin = earlier_forms(work, row, latest, {span.message for span in verdict.evidence})
    if closed or twin:
        return replace(
            case, barred_by=closed, twin=twin, twins_verdict=book.records.verdict(twin) if twin else None
        )
    later = (
        book.turns.after(latest)
        if latest and work.setting.judge_revises and is_revisable(row, verdict)
        else ()
    )
    return replace(case, conflict=conflicts(work, [(row.text, later)])[0]) if later else case


def verdicts(work: Work, rows: Sequence[RecordRow], after: int, afresh: bool) -> list[tuple[Verdict, int]]:
    """Each record's verdict with its id in the ledger. The judge is not asked what it has answered before."""
    book, judge = work.book, work.engine.judge
    known: dict[str, tuple[Verdict, int]] = {}
    basis = ""
    try:
        excerpt = book.search.evidence([row.text for row in rows], after)
        read = [book.person.key, judge.identity, [turn.id for turn in excerpt.rows]]
        basis = hashlib.sha256(json.dumps(read).encode()).hexdigest()[:32]
        known = {} if afresh or not excerpt.transcript.spoken() else book.records.answers(rows, basis)
        asked = _ask(work, [row.text for row in rows if row.id not in known], excerpt.transcript)
        fresh = list(map(excerpt.verdict_in_ledger, asked))
    except Exception as error:
        fresh = [judge.failure(row.text, error) for row in rows if row.id not in known]
    for row, verdict in zip([row for row in rows if row.id not in known], fresh, strict=True):
        known[row.id] = verdict, book.records.add_verdict(row, verdict, basis)
    book.commit()
    return [known[row.id] for row in rows]


def _ask(work: Work, claims: Sequence[str], transcript: Transcript) -> list[Verdict]:
    """One claim that breaks the judge must not hold up the others of its batch for good."""
    judge = work.engine.judge
    given = judge.judge(claims, transcript)
    if work.patient and sum(verdict.failed for verdict in given) > 1 and judge.works():
        return [judge.judge([v.claim], transcript)[0] if v.failed else v for v in given]
    return given
