"""Checks memories against the user's later turns."""

from collections.abc import Sequence
from dataclasses import replace

from .._base.errors import describe
from .._base.reasons import Why
from .._base.values import CLOSED, HELD, Conflict, Status
from .._decide.revision import is_revisable, plan
from .._ledger import RecordRow, TurnRow, message_of
from .._ledger.tally import Mark
from .._models.likeness import Likeness
from ..judges import Challenge
from .steps import apply_revision
from .work import Work

_ALL_TURNS = 12
"""Up to so many later turns, the judge gets all of them; beyond, the nearest."""
_NEAREST_TURNS = 5
_RESTATED = 4
_SHORT_REPLY = 120
_SENTENCES_BEFORE = 6


def perhaps_restated(work: Work, turns: Sequence[TurnRow]) -> list[RecordRow]:
    """Held claims that share most of their words with a new turn, or with the question it answers."""
    if not turns:
        return []
    transcript = work.book.turns.excerpt(turns).transcript
    said = []
    for index in transcript.spoken():
        words, prompt = transcript.messages[index].own_words(), transcript.prompt_of(index)
        answers = prompt is not None and len(words) <= _SHORT_REPLY
        said.append(f"{transcript.messages[prompt or 0].own_words()[-300:] if answers else ''} {words}")
    newest, share = max(turn.id for turn in turns), Likeness(work.book.person.key).share
    overlaps = [
        (max((share(row.text, words) for words in said), default=0), row.number, row)
        for row in _related(work, turns, HELD)
        if row.said_turn < newest and not row.to_sync
    ]
    likely = (row for overlap, _, row in sorted(overlaps)[-_RESTATED * len(turns) :] if overlap >= 0.4)
    # Words on the rest of a memory must not bring back the part that someone has taken out of use.
    return [row for row in likely if not any(cut.closure for cut in work.book.records.cuts_of(row))]


def revise(work: Work, turns: Sequence[TurnRow]) -> None:
    """Retires or doubts the active memories that the turns end. Raises when the judge fails."""
    book = work.book
    related = _in_use(work, turns) if turns and work.setting.judge_revises else []
    # What was just admitted has been checked against every later turn already.
    later = {
        row.id: [t.id for t in turns if _came_after(t, row)] for row in related if row.id not in work.admitted
    }
    rows = [row for row in related if later.get(row.id) and is_revisable(row, book.records.verdict(row))]
    try:
        found = conflicts(work, [(row.text, later[row.id]) for row in rows])
    except Exception as error:
        for row in rows:
            book.records.note_failure(row, Why.NOT_REVISED(describe(error)))
        book.commit()
        raise
    for row, conflict in zip(rows, found, strict=True):
        apply_revision(work, row, plan(conflict, work.setting.policy))
    book.turns.revised(turns)
    book.commit()


def conflicts(work: Work, memories: Sequence[tuple[str, Sequence[int]]]) -> list[Conflict | None]:
    """For each memory and the ids of its later turns, the strongest conflict, quoting a turn by id."""
    book = work.book
    chosen = [
        set(ids if len(ids) <= _ALL_TURNS else book.search.turns_near(text, _NEAREST_TURNS, set(ids)))
        for text, ids in memories
    ]
    turns = book.turns.by_id(set().union(*chosen))
    excerpt = book.turns.excerpt([*turns, *book.turns.leading_to(turns)])
    places = {turn.id: place for place, turn in enumerate(excerpt.rows)}
    challenges = [
        Challenge(text, tuple(sorted(places[turn] for turn in ids)))
        for (text, _), ids in zip(memories, chosen, strict=True)
    ]
    found = work.engine.judge.revise(challenges, excerpt.transcript)
    return [conflict and replace(conflict, span=excerpt.in_ledger(conflict.span)) for conflict in found]


def _in_use(work: Work, turns: Sequence[TurnRow]) -> list[RecordRow]:
    if work.setting.revises:
        return _related(work, turns, (Status.ACTIVE,))
    # In observe mode, also what the app has just removed by itself: that is its own rate of revision.
    related, first = _related(work, turns, (Status.ACTIVE, *CLOSED)), min(turn.round for turn in turns)
    unnoted = (row for row in related if Mark.WOULD_RETIRE not in Mark(row.marks))
    return [row for row in unnoted if row.status == Status.ACTIVE or row.left_round >= first]


def _came_after(turn: TurnRow, row: RecordRow) -> bool:
    if row.status == Status.ACTIVE:
        return turn.said > row.said
    return row.entered_round < turn.round <= row.left_round


def _related(work: Work, turns: Sequence[TurnRow], statuses: Sequence[Status]) -> list[RecordRow]:
    texts = [text for turn in turns for text in _sentences(turn)]
    if len(texts) > 200:
        return [row for status in statuses for row in work.book.records.all(status=status)]
    # A short reply bears on what it answers, and "forget that" on the turn before.
    for row in work.book.turns.leading_to([turn for turn in turns if len(turn.content) <= _SHORT_REPLY]):
        said = _sentences(row)
        texts += said[:_SENTENCES_BEFORE] if row.role == "user" else [*said[:1], *said[1:][-1:]]
    return work.book.search.records_near(texts, statuses)


def _sentences(turn: TurnRow) -> list[str]:
    return [turn.content[start:end] for start, end in message_of(turn).sentences()]
