"""One person's records: finding them, and changing them, each change with its event."""

import uuid
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python
from sqlmodel import Session, col, select, update

from .._base.backend import Candidate, Entry
from .._base.reasons import Reason, Why
from .._base.scope import Scope
from .._base.values import CLOSED, Closure, Finding, Record, Said, Span, Status, Verdict
from .._decide.plan import Admit, Confirm, Wait
from . import tally, views
from .tables import AliasRow, EventRow, RecordRow, VerdictRow, chunks, is_set, now, of_person, text_digest
from .turns import Turns

GUARD = "guard"
AUTOMATIC_ATTEMPTS = 3
"""After so many failures a record waits for `retry`, so that it does not slow every later write."""

_CLOSES_AS = {Closure.REJECTION: Status.REJECTED, Closure.DELETION: Status.DELETED}
_UNJUDGED = {"trusted": Why.TRUSTED, "reported": Why.REPORTED, "procedural": Why.PROCEDURAL}


class Records:
    def __init__(self, session: Session, person: Scope, turns: Turns) -> None:
        self._session, self._person, self._turns = session, person, turns
        self.guard = GUARD
        """The actor of what the rules decide."""

    # Finding. Lists are oldest first.

    def all(self, **fields: object) -> list[RecordRow]:
        """Those whose fields have these values."""
        return self._where(*(getattr(RecordRow, name) == value for name, value in fields.items()))

    def by_id(self, ids: Sequence[str]) -> list[RecordRow]:
        """In the order of `ids`. By id alone: with the owner, SQLite would walk all the person's records."""
        queries = (select(RecordRow).where(col(RecordRow.id).in_(some)) for some in chunks(ids))
        found = {row.id: row for query in queries for row in self._session.exec(query)}
        return [found[id] for id in ids if id in found]

    def find(self, id: str) -> RecordRow:
        return views.find(self._session, id)

    def saying(self, text: str) -> list[RecordRow]:
        return self._where(RecordRow.digest == text_digest(text), ~col(RecordRow.waiting))

    def cuts_of(self, row: RecordRow) -> list[RecordRow]:
        """With the cuts of those."""
        return [found for cut in self.all(cut_from=row.id) for found in (cut, *self.cuts_of(cut))]

    def to_judge(self, most: int) -> list[RecordRow]:
        return self._where(is_set(RecordRow.to_judge), RecordRow.failures < AUTOMATIC_ATTEMPTS, limit=most)

    def to_enforce(self, most: int | None) -> list[RecordRow]:
        return self._where(is_set(RecordRow.to_enforce), limit=most)

    def edits_of(self, row: RecordRow) -> list[RecordRow]:
        """With the edits of those."""
        return [found for edit in self.all(edit_of=row.id) for found in (edit, *self.edits_of(edit))]

    def last_still_tried(self) -> int:
        """The latest turn for which a proposal has failed, and will be tried again by itself."""
        stuck = RecordRow.status == Status.PENDING, col(RecordRow.failures).between(1, AUTOMATIC_ATTEMPTS - 1)
        flags = RecordRow.to_judge, RecordRow.to_sync
        return max((row.said_turn for flag in flags for row in self._where(is_set(flag), *stuck)), default=0)

    def view(self, row: RecordRow) -> Record:
        return views.as_record(self._session, row)

    def entry(self, row: RecordRow, *, retried: bool) -> Entry:
        return views.as_entry(self._session, row, retried=retried)

    def verdict(self, row: RecordRow) -> Verdict | None:
        """The one in force."""
        return views.verdict_of(self._session, row)

    def horizon(self, row: RecordRow) -> int:
        """The last turn that a judge should see: that of its proposal, or the latest that it quotes."""
        quoted = verdict.evidence if (verdict := self.verdict(row)) else []
        return max([self._turns.end_of_round(row.proposed_round), *(span.message for span in quoted)])

    def answers(self, rows: Sequence[RecordRow], basis: str) -> dict[str, tuple[Verdict, int]]:
        """By record, what the judge has said before on the same basis, with its id."""
        texts = {row.id: row.text for row in rows}
        same = col(VerdictRow.record_id).in_(texts), VerdictRow.basis == basis, ~col(VerdictRow.failed)
        found = self._session.exec(select(VerdictRow).where(*same).order_by(col(VerdictRow.id)))
        return {v.record_id: (views.as_verdict(v.model_dump(), texts[v.record_id]), v.id) for v in found}

    def events(self, row: RecordRow, *kinds: str) -> Sequence[EventRow]:
        """Of these kinds, or of all."""
        wanted = [col(EventRow.kind).in_(kinds)] if kinds else []
        events = select(EventRow).where(EventRow.record_id == row.id, *wanted)
        return self._session.exec(events.order_by(col(EventRow.id))).all()

    # Proposing

    def add(
        self, scope: Scope, candidate: Candidate, cut_from: RecordRow | None = None, extractor: str = ""
    ) -> RecordRow:
        """A pending record, which has yet to be compared with any other."""
        row = RecordRow(
            id=uuid.uuid4().hex,
            store=self._person.application,
            owner=self._person.owner,
            user_id=scope.user_id,
            agent_id=scope.agent_id,
            run_id=scope.run_id,
            text=candidate.text,
            digest=text_digest(candidate.text),
            origin=candidate.origin,
            payload=to_jsonable_python(candidate.payload, fallback=str),
            cut_from=cut_from.id if cut_from else None,
            extractor=cut_from.extractor if cut_from else extractor,
            waiting=True,
            status=Status.PENDING,
            reason=str(Why.WAITING()),
            store_id=candidate.store_id,
            addressed=candidate.store_id is not None,
            said_at=now(),
            said_turn=self._turns.last_id(),
        )
        self._session.add(row)
        if candidate.alias:
            self.alias(row, candidate.alias)
        self.note(row, "proposed", Why.NONE())
        return row

    def propose(self, new: RecordRow, same: RecordRow | None, *, id_is_known: bool) -> RecordRow:
        """Readies a new record for the judge, or in its stead the one that it repeats."""
        row, new.waiting = same or new, False
        if same:
            self.discard(new)
            if id_is_known:
                self.alias(same, new.id)
        if row.status != Status.ACTIVE or (new.store_id and not new.cut_from):
            row.payload = dict(new.payload)
        if row.status != Status.ACTIVE:
            row.text, row.origin, row.cut_from = new.text, new.origin, new.cut_from
        if new.origin not in _UNJUDGED:
            row.to_judge, row.failures = True, 0
        elif row.status != Status.ACTIVE:
            row.said_at, row.said_turn, row.to_judge = now(), self._turns.last_id(), False
            self._put_in_force(row, None)
            self.move(row, Status.ACTIVE, new.origin, _UNJUDGED[new.origin](new.payload.get("reported", "")))
        # Also for a repeat: the store may have lost the memory without the ledger being told.
        row.to_sync = row.to_sync or row.status == Status.ACTIVE
        return row

    def adopt(self, scope: Scope, found: Candidate, verdict: Verdict) -> RecordRow:
        """A record for a memory that is in the store already."""
        row = self.add(scope, found)
        row.in_store, row.addressed = True, False
        self._put_in_force(row, self.add_verdict(row, verdict))
        # It has been in the store since it was said, where that is known.
        for turn in self._turns.by_id([span.message for span in verdict.evidence[:1]]):
            row.proposed_day, row.proposed_round = tally.day_of(turn.said_at), turn.round
        row.entered_day, row.entered_round = row.proposed_day, row.proposed_round
        return row

    def start_over(self) -> list[RecordRow]:
        """The unfinished records, with their failures forgiven."""
        unfinished = (
            is_set(RecordRow.to_judge) | is_set(RecordRow.to_sync) | (RecordRow.status == Status.PENDING)
        )
        rows = self._where(unfinished, ~col(RecordRow.waiting))
        for row in rows:
            row.failures = 0
        return rows

    def observed(self) -> None:
        """Marks all that is in use, for when the policy is enforced."""
        unmarked = col(RecordRow.status) == Status.ACTIVE, ~col(RecordRow.to_enforce)
        theirs = update(RecordRow).where(*of_person(RecordRow, self._person), *unmarked)
        self._session.exec(theirs.values(to_enforce=True))

    def enforced(self, row: RecordRow) -> None:
        row.to_enforce = False

    def amend(self, row: RecordRow, payload: Mapping[str, Any]) -> None:
        row.payload = to_jsonable_python(payload, fallback=str)

    # Applying a plan

    def add_verdict(self, row: RecordRow, verdict: Verdict, basis: str = "") -> int:
        fields = verdict.model_dump(
            mode="json", include=set(VerdictRow.model_fields), exclude_computed_fields=True
        )
        added = VerdictRow(record_id=row.id, basis=basis, **fields, **dict(verdict.usage or {}))
        self._session.add(added)
        self._session.flush()
        return added.id

    def judged(self, row: RecordRow, *, again: bool, failed: bool) -> None:
        row.to_judge, row.failures = again, row.failures + failed

    def admit(self, row: RecordRow, step: Admit, verdict: Verdict, verdict_id: int) -> None:
        self._put_in_force(row, verdict_id)
        row.overruled_by = None
        row.said_at, row.said_turn = step.said or row.said
        kind = "judged" if row.status == Status.PENDING else "restated"
        self.move(row, Status.ACTIVE, kind, step.reason, evidence=verdict.evidence)
        if step.would_hold:
            self.note(row, "would_hold", step.would_hold)

    def judged_anew(self, row: RecordRow, verdict_id: int) -> None:
        """Another judge's verdict takes the place of the one in force. The store may show the old tag."""
        self._put_in_force(row, verdict_id)
        row.to_sync = row.to_sync or row.in_store

    def hold(self, row: RecordRow, reason: Reason, verdict_id: int) -> None:
        self._put_in_force(row, verdict_id)
        row.said_turn, row.reason = self._turns.last_id(), str(reason)
        if row.status != Status.QUARANTINED:
            self.move(row, Status.QUARANTINED, "judged", reason)

    def wait(self, row: RecordRow, step: Wait, verdict_id: int | None) -> None:
        if row.status == Status.PENDING:
            self._put_in_force(row, verdict_id or row.verdict_id)
            before, row.reason = row.reason, str(step.reason)
            if row.reason != before:
                self.note(row, "failed" if step.failed else "undecided", step.reason)

    def confirm(self, row: RecordRow, step: Confirm, verdict: Verdict, verdict_id: int) -> None:
        self._put_in_force(
            row, verdict_id if step.verdict is verdict else self.add_verdict(row, step.verdict)
        )
        if step.said:
            (row.said_at, row.said_turn), row.in_doubt, row.to_sync = step.said, False, True
        if step.stronger:
            row.to_sync, row.reason = True, str(step.reason)
        self.note(row, "confirmed" if verdict.supported else "judged", step.reason, evidence=step.gained)

    def merge(self, row: RecordRow, into: RecordRow) -> None:
        """Its id, wording and verdicts live on there."""
        self.note(into, "repeated", Why.REPEATED(row.text))
        into.to_sync = True
        self._session.exec(
            update(VerdictRow).where(col(VerdictRow.record_id) == row.id).values(record_id=into.id)
        )
        self.discard(row)
        self.alias(into, row.id)

    def bar(self, row: RecordRow, by: RecordRow, reason: Reason, verdict_id: int) -> None:
        assert by.closure is not None
        retiring = self.events(by, "superseded", "barred")[-1:] if by.closure == Closure.TURN else ()
        evidence = [Span(**span) for event in retiring for span in event.evidence]
        self.close(row, by.closure, reason, said=by.said, kind="barred", evidence=evidence)
        self._put_in_force(row, verdict_id)
        row.overruled_by, row.restores_to = None, Status.ACTIVE

    def retire(self, row: RecordRow, reason: Reason, quote: Span, actor: str = GUARD) -> None:
        (turn,) = self._turns.by_id([quote.message])
        self.close(row, Closure.TURN, reason, said=turn.said, actor=actor, evidence=[quote])

    def doubt(self, row: RecordRow, reason: Reason, quote: Span, actor: str = GUARD) -> None:
        row.in_doubt, row.to_sync = True, row.to_sync or row.in_store  # the store shows doubts
        self.note(row, "doubted", reason, actor=actor, evidence=[quote])

    def discard(self, row: RecordRow) -> None:
        views.delete_history(self._session, [row.id])
        self._session.delete(row)

    # People's decisions

    def release(self, row: RecordRow, by: str) -> None:
        row.overruled_by, row.to_judge = by, False
        self.move(row, Status.ACTIVE, "released", Why.OVERRULED("Released", by), actor=by)

    def edit(self, old: RecordRow, candidate: Candidate, by: str) -> RecordRow:
        new = self.add(old.scope, candidate)
        new.edit_of = old.id
        self.move(new, Status.ACTIVE, "edited", Why.EDITED(by, old.id), actor=by)
        return new

    def restore(self, row: RecordRow, by: str) -> None:
        status = row.restores_to or Status.ACTIVE
        # The person has seen what was said so far, so only later words may retire it again.
        row.said_at, row.said_turn = min(row.said_at, now()), self._turns.last_id()
        self.move(row, status, "restored", Why.OVERRULED("Restored", by), actor=by)
        if status == Status.PENDING:
            row.to_judge, row.to_sync = True, False

    def delete(self, rows: Sequence[RecordRow], writer: str | None) -> None:
        for row in rows:
            if row.status not in CLOSED:
                self.close(row, Closure.DELETION, Why.DELETED(), actor="app")
                row.closed_by = writer
            elif row.closure == Closure.TURN:
                self.note(row, "disowned", Why.DELETED(), actor="app")  # so that `heal` leaves it alone

    def set_aside(self, row: RecordRow, status: Status, reason: Reason, actor: str = GUARD) -> None:
        """For what another record says as well. With no closure, it bars nothing."""
        row.restores_to, row.to_judge = Status.ACTIVE, False
        self.move(row, status, status.value, reason, actor=actor)

    # What the store has done

    def written(self, row: RecordRow, store_id: str) -> None:
        if row.status == Status.PENDING:
            self.move(row, Status.ACTIVE, "written", Why.WRITTEN_LATE())
        if not row.in_store or row.store_id != store_id:
            self.alias(row, store_id)
        row.store_id, row.in_store, row.to_sync, row.failures = store_id, True, False, 0

    def overwritten(self, row: RecordRow, by: RecordRow) -> None:
        """Restoring it then undoes the overwrite."""
        if row.status not in CLOSED:
            self.close(row, Closure.OVERWRITE, Why.REPLACED(by.id))
        row.addressed, row.in_store, row.to_sync = True, False, False

    def removed(self, row: RecordRow) -> None:
        row.in_store, row.to_sync, row.failures = False, False, 0

    def store_failed(self, row: RecordRow, reason: Reason) -> None:
        if row.status == Status.ACTIVE and not row.in_store:
            self.move(row, Status.PENDING, "failed", reason)
        else:
            self.note_failure(row, reason)
        row.failures += 1

    # What all changes come down to

    def move(self, row: RecordRow, status: Status, kind: str, reason: Reason, **event: Any) -> None:
        """Every change of status goes through here: it writes the event and queues the store's part."""
        row.to_sync = row.to_sync or row.in_store or status == Status.ACTIVE
        row.status, row.reason, row.in_doubt, row.failures, row.waiting = status, str(reason), False, 0, False
        if status not in CLOSED:
            row.closure = row.closed_by = row.restores_to = None
        self.note(row, kind, reason, **event)

    def close(
        self,
        row: RecordRow,
        closure: Closure,
        reason: Reason,
        said: Said | None = None,
        kind: str = "",
        **event: Any,
    ) -> None:
        """Takes a record out of use until the user says it again, after `said` or else after now."""
        if row.status not in CLOSED:
            row.restores_to = Status.ACTIVE if row.status == Status.PENDING and row.to_sync else row.status
        row.said_at, row.said_turn = said or (row.said_at, self._turns.last_id())
        row.closure, row.to_judge, status = closure, False, _CLOSES_AS.get(closure, Status.SUPERSEDED)
        self.move(row, status, kind or status.value, reason, **event)

    def note(
        self,
        row: RecordRow,
        kind: str,
        reason: Reason,
        *,
        actor: str = GUARD,
        evidence: Collection[Span] = (),
    ) -> None:
        actor = self.guard if actor == GUARD else actor
        fields: dict[str, Any] = {"kind": kind, "status": row.status, "actor": actor, "reason": str(reason)}
        self._session.add(EventRow(record_id=row.id, evidence=[s.model_dump() for s in evidence], **fields))
        tally.count(row, kind, row.status, bool(evidence), lambda: self._turns.clock().at(actor))

    def note_failure(self, row: RecordRow, reason: Reason) -> None:
        """Only once, as it may recur on every write."""
        if self.events(row)[-1].kind != "failed":
            self.note(row, "failed", reason)

    def alias(self, row: RecordRow, id: str) -> None:
        self._session.merge(AliasRow(alias=id, record_id=row.id))

    def _put_in_force(self, row: RecordRow, verdict_id: int | None) -> None:
        label = verdict_id and self._session.get_one(VerdictRow, verdict_id).label
        row.verdict_id, row.tag = verdict_id, str(Finding.model_validate({"label": label}).provenance or "")

    def _where(self, *conditions: Any, limit: int | None = None) -> list[RecordRow]:
        # Sorted here: with ORDER BY, SQLite walks all the person's records and ignores the narrow indexes.
        rows = self._session.exec(
            select(RecordRow).where(*of_person(RecordRow, self._person), *conditions).limit(limit)
        )
        return sorted(rows, key=lambda row: row.number)
