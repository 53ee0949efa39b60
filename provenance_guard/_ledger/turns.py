"""Records turns, and reads them back as transcripts."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta, timezone
from itertools import pairwise
from typing import Any, cast

from sqlmodel import Session, col, func, select

from .._base.scope import Scope
from .._base.values import Said, Span, Verdict
from .._intake.alignment import Incoming, Known, align
from .._intake.recalled import lines_of
from .._intake.transcript import Message, Role, Transcript
from .tables import RecordRow, TurnRow, chunks, is_set, now, of_person, text_digest
from .tally import Clock, day_of


@dataclass(frozen=True)
class Excerpt:
    """Recorded turns as a judge reads them."""

    transcript: Transcript
    rows: Sequence[TurnRow]

    def in_ledger(self, span: Span) -> Span:
        """The span with its turn's id in place of its index."""
        return span.model_copy(update={"message": self.rows[span.message].id})

    def verdict_in_ledger(self, verdict: Verdict) -> Verdict:
        parts = [
            p.model_copy(update={"evidence": list(map(self.in_ledger, p.evidence))}) for p in verdict.parts
        ]
        return verdict.model_copy(
            update={"evidence": list(map(self.in_ledger, verdict.evidence)), "parts": parts}
        )


@dataclass(frozen=True)
class Turns:
    """One person's turns."""

    _session: Session
    person: Scope
    horizon: int | None = None
    """The last turn to be seen. Newer ones may arrive while a judge is at work."""

    @property
    def mine(self) -> tuple[Any, ...]:
        seen = () if self.horizon is None else (TurnRow.id <= self.horizon,)
        return *of_person(TurnRow, self.person), ~col(TurnRow.forgotten), *seen

    def record(self, transcript: Transcript, conversation: str) -> int:
        """Adds the turns that are new, and returns how many of them are the user's."""
        transcript = transcript.without_bystanders(self.person.user_id)
        return sum(
            isinstance(row, TurnRow) and row.role == "user" for row in self._add(transcript, conversation)
        )

    def record_old(self, transcript: Transcript, conversation: str) -> list[int | None]:
        """Adds history that has had its revision. Returns the id of each message's turn, if it has one."""
        transcript = transcript.without_bystanders(self.person.user_id)
        rows = self._add(transcript, conversation)
        self.revised(row for row in rows if isinstance(row, TurnRow))
        ids = (row.id if isinstance(row, TurnRow) else row for row in rows)
        return [next(ids) if _is_kept(message) else None for message in transcript.messages]

    def _add(self, transcript: Transcript, conversation: str) -> list[TurnRow | int | None]:
        """For each message that is kept, its new row or the id of the turn that it repeats."""
        messages = list(filter(_is_kept, transcript.messages))
        incoming = [Incoming(digest_of(message), message.id, message.role == "user") for message in messages]
        here = (*self.mine, TurnRow.conversation == conversation)
        last_id = self._session.exec(
            select(TurnRow.id).where(*here).order_by(col(TurnRow.id).desc()).limit(1)
        ).first()
        columns = select(TurnRow.id, TurnRow.parent_id, TurnRow.digest, TurnRow.message_id)
        # A lone message that matches a turn which has been removed is said again, and is no history.
        lone = [m.message_id for m in incoming if m.by_user] == [None]
        columns = columns.where(TurnRow.content != "") if lone else columns
        known = [
            Known(*row)
            for digests in chunks(list({message.digest for message in incoming}))
            for row in self._session.exec(columns.where(*here, col(TurnRow.digest).in_(digests)))
        ]
        chain: list[TurnRow | int | None] = [last_id]
        for message, seen, match in zip(messages, incoming, align(incoming, known, last_id), strict=True):
            chain.append(match or self._row(message, seen.digest, conversation, transcript.user_name))
        added = [row for row in chain if isinstance(row, TurnRow)]
        round = self.clock().round if added else 0
        for new in added:
            new.round = round = round + (new.role == "user")
        self._session.add_all(added)
        self._session.flush()
        for parent, row in pairwise(chain):
            if isinstance(row, TurnRow):
                row.parent_id = parent.id if isinstance(parent, TurnRow) else parent
        return chain[1:]

    def latest(self, count: int) -> list[TurnRow]:
        return list(
            self._session.exec(
                select(TurnRow)
                .where(*self.mine, TurnRow.content != "")
                .order_by(col(TurnRow.id).desc())
                .limit(count)
            )
        )

    def last_id(self) -> int:
        if self.horizon is not None:
            return self.horizon
        return self._session.exec(select(func.max(TurnRow.id)).where(*self.mine[:2])).one() or 0

    def clock(self) -> Clock:
        seen = () if self.horizon is None else (TurnRow.id <= self.horizon,)
        latest = select(TurnRow.said_at, TurnRow.round).where(*of_person(TurnRow, self.person), *seen)
        said_at, round = self._session.exec(latest.order_by(col(TurnRow.id).desc()).limit(1)).first() or (
            now(),
            0,
        )
        return Clock(day_of(said_at), round)

    def end_of_round(self, round: int) -> int:
        """The id of the last turn before the user's next."""
        return (
            self._session.exec(select(func.max(TurnRow.id)).where(*self.mine, TurnRow.round <= round)).one()
            or 0
        )

    def by_id(self, ids: Collection[int]) -> list[TurnRow]:
        return self._where_in(TurnRow.id, ids)

    def replies_to(self, ids: Collection[int]) -> list[TurnRow]:
        return self._where_in(TurnRow.parent_id, ids)

    def leading_to(self, turns: Sequence[TurnRow]) -> list[TurnRow]:
        """What each of the user's turns answers, and their turn before it."""
        prompts = self.by_id({turn.parent_id for turn in turns if turn.parent_id})
        return prompts + self.by_id(
            {row.parent_id for row in prompts if row.parent_id and row.role != "user"}
        )

    def excerpt(self, rows: Iterable[TurnRow]) -> Excerpt:
        """The turns in the order they were said, each of the user's right after what it answers."""
        by_id = {row.id: row for row in rows}
        asked = {row.parent_id for row in by_id.values() if row.role == "user" and row.parent_id}
        by_id |= {row.id: row for row in self.by_id(asked - by_id.keys()) if row.role == "assistant"}
        ordered: list[TurnRow] = []
        for row in sorted(by_id.values(), key=lambda row: (row.said_at, row.id)):
            prompt = by_id.get(row.parent_id or 0)
            if row.role == "user":
                ordered += [prompt, row] if prompt and prompt.role == "assistant" else [row]
            elif row.id not in asked:
                ordered.append(row)
        messages = tuple(
            replace(message_of(row), follows=place > 0 and row.parent_id == ordered[place - 1].id)
            for place, row in enumerate(ordered)
        )
        name = next((row.user_name for row in reversed(ordered) if row.user_name), None)
        return Excerpt(Transcript(messages, name, cache_key=self.person.key), ordered)

    def to_revise(self) -> list[TurnRow]:
        """The user's turns that have yet to be checked against the memories."""
        return list(self._session.exec(select(TurnRow).where(*self.mine, is_set(TurnRow.to_revise))))

    def revised(self, turns: Iterable[TurnRow]) -> None:
        for turn in turns:
            turn.to_revise = False

    def after(self, said: Said) -> Sequence[int]:
        """The ids of the user's turns that were said later."""
        later = TurnRow.said_at >= said.at, (col(TurnRow.said_at) > said.at) | (col(TurnRow.id) > said.turn)
        spoken = TurnRow.role == "user", TurnRow.content != ""
        return self._session.exec(select(TurnRow.id).where(*self.mine, *spoken, *later)).all()

    def last_quoted(self, verdict: Verdict) -> Said | None:
        quoted = self.by_id({span.message for span in verdict.evidence if verdict.supported})
        return max((turn.said for turn in quoted), default=None)

    def _where_in(self, column: Any, ids: Collection[int]) -> list[TurnRow]:
        # Ownership is checked here, not in SQL, where it would tempt SQLite to walk the user's whole index.
        rows = (
            r
            for some in chunks(list(ids))
            for r in self._session.exec(select(TurnRow).where(column.in_(some)))
        )
        person = self.person.application, self.person.owner
        mine = (row for row in rows if (row.store, row.owner) == person and not row.forgotten)
        return [row for row in mine if row.content and (self.horizon is None or row.id <= self.horizon)]

    def _row(self, message: Message, digest: str, conversation: str, name: str | None) -> TurnRow:
        return TurnRow(
            store=self.person.application,
            owner=self.person.owner,
            conversation=conversation,
            message_id=message.id,
            role=message.role,
            content=message.content,
            digest=digest,
            recalled=[list(part) for part in sorted({*message.recalled, *self._pasted(message)})],
            user_name=name,
            said_at=message.said_at,
            utc_offset=int((message.said_at.utcoffset() or timedelta()).total_seconds()),
            to_revise=message.role == "user",
        )

    def _pasted(self, message: Message) -> list[tuple[int, int]]:
        """Lines of a user turn that are memories the store has held, however the app laid them out."""
        lines = lines_of(message.content) if message.role == "user" else {}
        # A memory in the first person may be the user's own sentence, and they may say it again.
        digests = {part: text_digest(text) for part, text in lines.items() if not _first_person(text)}
        stored = select(RecordRow.digest).where(
            *of_person(RecordRow, self.person), col(RecordRow.store_id).is_not(None)
        )
        found = {
            digest
            for some in chunks(list(set(digests.values())))
            for digest in self._session.exec(stored.where(col(RecordRow.digest).in_(some)))
        }
        return [part for part, digest in digests.items() if digest in found]


def message_of(row: TurnRow) -> Message:
    return Message(
        role=cast(Role, row.role),
        content=row.content,
        said_at=row.said_at.astimezone(timezone(timedelta(seconds=row.utc_offset))),
        id=row.message_id,
        recalled=tuple((start, end) for start, end in row.recalled),
        conversation=row.conversation,
    )


def _is_kept(message: Message) -> bool:
    """System and tool messages are never evidence."""
    return message.role in ("user", "assistant") and bool(message.content.strip())


def digest_of(message: Message) -> str:
    # Recalled blocks are left out: apps attach them to the newest turn only, so they differ on a resend.
    return hashlib.sha256(f"{message.role}:{' '.join(message.own_words().split())}".encode()).hexdigest()[:32]


def _first_person(text: str) -> bool:
    return bool({"i", "i'm", "i’m", "my", "we", "our"} & set(text.lower().split()))
