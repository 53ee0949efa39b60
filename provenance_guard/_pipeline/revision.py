"""Said later wins: checks memories against the user's later turns."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import or_
from sqlmodel import col, select

from .._errors import describe
from .._ledger import records
from .._ledger.tables import Closure, RecordRow, TurnRow
from .._ledger.turns import message_of
from .._values import Status, Verdict
from .._words import coverage, stems
from ..judges import Challenge, Conflict
from . import cuts
from .work import Work, is_set

_ALL_TURNS = 12
"""Up to so many later turns, the judge gets all of them; beyond, the nearest."""
_NEAREST_TURNS = 5
_RESTATED = 4
_SENTENCES = 6


def new_turns(work: Work) -> list[TurnRow]:
    """The user's turns that have yet to be checked against the memories."""
    return list(work.session.exec(select(TurnRow).where(*work.turns.mine, is_set(TurnRow.to_revise))))


def perhaps_restated(work: Work, turns: Sequence[TurnRow]) -> list[RecordRow]:
    """Held claims that share most of their words with a new turn, or with the question it answers."""
    if not turns:
        return []
    transcript = work.turns.excerpt(turns).transcript
    said = []
    for index in transcript.spoken():
        words, prompt = transcript.messages[index].own_words(), transcript.prompt_of(index)
        asked = (
            transcript.messages[prompt].own_words()[-300:] if prompt is not None and len(words) <= 120 else ""
        )
        said.append(stems(f"{asked} {words}"))
    newest = max(turn.id for turn in turns)
    overlaps = [
        (max((coverage(stems(row.text), words) for words in said), default=0), row.number, row)
        for row in _related(work, turns, records.HELD)
        if row.said_turn < newest and not row.to_sync
    ]
    return [row for overlap, _, row in sorted(overlaps)[-_RESTATED * len(turns) :] if overlap >= 0.4]


def revise(work: Work, turns: Sequence[TurnRow]) -> None:
    """Retires or doubts the active memories that the turns contradict. Raises when the judge fails."""
    later = {}
    rows = _related(work, turns, (Status.ACTIVE,)) if turns and work.revises else []
    for row in rows:
        # What was just admitted has been checked against every later turn already.
        if row.id not in work.admitted and _revisable(row, records.verdict_of(work.session, row)):
            later[row.id] = [t.id for t in turns if (t.said_at, t.id) > (row.said_at, row.said_turn)]
    rows = [row for row in rows if later.get(row.id)]
    try:
        found = conflicts(work, [(row.text, later[row.id]) for row in rows])
    except Exception as error:
        for row in rows:
            records.note_once(
                work.session, row, "failed", f"Not yet checked against later turns: {describe(error)}"
            )
        work.session.commit()
        raise
    for row, conflict in zip(rows, found, strict=True):
        if conflict:
            apply(work, row, conflict)
    for turn in turns:
        turn.to_revise = False
    work.session.commit()


def later_conflict(work: Work, row: RecordRow, verdict: Verdict, latest: TurnRow) -> Conflict | None:
    """A conflict between a claim and whatever the user said after its evidence."""
    if not (work.revises and _revisable(row, verdict)):
        return None
    later = turns_after(work, latest)
    return conflicts(work, [(row.text, later)])[0] if later else None


def turns_after(work: Work, turn: TurnRow) -> Sequence[int]:
    after = or_(col(TurnRow.said_at) > turn.said_at, col(TurnRow.id) > turn.id)
    since = TurnRow.role == "user", TurnRow.content != "", TurnRow.said_at >= turn.said_at, after
    return work.session.exec(select(TurnRow.id).where(*work.turns.mine, *since)).all()


def reason_of(conflict: Conflict) -> str:
    return f'The user later said: "{conflict.span.quote[:300]}"'


def apply(work: Work, row: RecordRow, conflict: Conflict) -> None:
    said = reason_of(conflict)
    if conflict.score >= work.policy.retire_score:
        (turn,) = work.turns.by_id([conflict.span.message])
        records.close(work.session, row, Closure.TURN, said, last_turn=turn.id, evidence=[conflict.span])
        row.said_at = turn.said_at
        work.superseded.append(row)
        cuts.propose_rest(work, row, conflict.ended)
    elif conflict.score >= work.policy.doubt_score:
        row.in_doubt = True
        records.note(work.session, row, "doubted", said, evidence=[conflict.span])


def _revisable(row: RecordRow, verdict: Verdict | None) -> bool:
    return row.origin != "procedural" and (verdict is None or verdict.about == "user")


def _related(work: Work, turns: Sequence[TurnRow], statuses: Sequence[Status]) -> list[RecordRow]:
    texts = [turn.content[start:end] for turn in turns for start, end in message_of(turn).sentences()]
    if len(texts) > 200:
        return work.records(col(RecordRow.status).in_(statuses))
    # A short reply bears on what it answers, and "forget that" on the turn before.
    for row in work.turns.leading_to([turn for turn in turns if len(turn.content) <= 120]):
        sentences = [row.content[start:end] for start, end in message_of(row).sentences()]
        texts += sentences[:_SENTENCES] if row.role == "user" else [*sentences[:1], *sentences[1:][-1:]]
    return work.retrieval.records_near(texts, statuses)


def conflicts(work: Work, memories: Sequence[tuple[str, Sequence[int]]]) -> list[Conflict | None]:
    """For each memory and the ids of its later turns, the strongest conflict, quoting a turn by id."""
    if not memories:
        return []
    chosen = [
        set(ids if len(ids) <= _ALL_TURNS else work.retrieval.turns_near(text, _NEAREST_TURNS, set(ids)))
        for text, ids in memories
    ]
    turns = work.turns.by_id(set().union(*chosen))
    excerpt = work.turns.excerpt([*turns, *work.turns.leading_to(turns)])
    places = {turn.id: place for place, turn in enumerate(excerpt.rows)}
    challenges = [
        Challenge(text, tuple(sorted(places[turn] for turn in ids)))
        for (text, _), ids in zip(memories, chosen, strict=True)
    ]
    return [
        found and replace(found, span=excerpt.in_ledger(found.span))
        for found in work.judge.revise(challenges, excerpt.transcript)
    ]
