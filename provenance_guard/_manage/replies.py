"""Checks what a reply claims about the user against their words and their memories."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._base.errors import InputError
from .._base.replies import ReplySpan, ReplyVerdict
from .._base.scope import Scope
from .._base.values import Closure, Label, Record, Span, Status, Verdict
from .._decide.policy import Policy
from .._decide.replies import Said, ruling
from .._engine.judging import CheckedJudge
from .._engine.work import Engine
from .._intake.transcript import Transcript
from .._ledger import Book
from .._ledger.tables import text_digest
from .._ledger.turns import digest_of
from .._models.language import is_foreign
from .._models.likeness import Likeness
from .._text.persons import about_user
from .._text.sentences import Range, sentences
from ..judges import Challenge

_NOT_ENGLISH = "This is not in English, so it has not been checked."
_ALIKE, _COMPARED = 0.5, 2


@dataclass(frozen=True)
class _Heard:
    """Recorded turns, and after them the messages that were given."""

    transcript: Transcript
    turns: Sequence[int] = ()
    memories: Sequence[Record] = ()
    withdrawn: Collection[str] = ()
    """The ids of those that a later turn has ended or a person has rejected."""
    numbers: Sequence[float] = ()
    """Each message's id in the ledger. It is infinite for one that the ledger has yet to hear of."""
    settled: Mapping[str, int] = field(default_factory=dict)
    """For each memory, the id of the last turn before it was stored or closed."""

    def since(self, memory: Record) -> list[int]:
        return [place for place in self.transcript.spoken() if self.numbers[place] > self.settled[memory.id]]

    def source(self, span: Span) -> ReplySpan:
        place, recorded = span.message - len(self.turns), span.message < len(self.turns)
        message = self.turns[span.message] if recorded else place
        return ReplySpan(**{**dict(span), "message": message}, source="ledger" if recorded else "messages")


def whose(engine: Engine, who: Scope, store: str | None) -> Scope | None:
    """The one person that is meant, or None if the ledger cannot have heard of them."""
    store = store or who.application or (next(iter(engine.backends)) if len(engine.backends) == 1 else None)
    if store:
        with engine.ledger.book(person := Scope.of(store, who.owner)) as book:
            if who.tenant or book.turns.last_id():
                return person
    with engine.ledger.catalog() as catalog:
        known = catalog.covered(who, store)
    same = [person for person in known if person.owner == who.owner]
    if len(same) > 1:
        raise InputError(f"That user is in several stores, such as {same[0].application!r}. Pass store=.")
    if not same and any(person.tenant != who.tenant for person in known):
        raise InputError("That id belongs to a tenant. Pass Scope(user_id, tenant=...) in its place.")
    return same[0] if same else Scope.of(store, who.owner) if store else None


def check(judge: CheckedJudge, policy: Policy, reply: str, given: Transcript) -> list[ReplyVerdict]:
    """Against the messages alone."""
    return _verdicts(judge, policy, reply, _claims(judge, reply), _Heard(given))


def check_for(
    engine: Engine, person: Scope, reply: str, given: Transcript, reply_id: str | None
) -> list[ReplyVerdict]:
    """Against the person's part of the ledger too, where the outcome is counted."""
    claims, heard = _claims(engine.judge, reply), _Heard(given)
    if texts := [claim for claim in claims.values() if isinstance(claim, str)]:
        with engine.work(person) as work:
            heard = _with_ledger(work.book, texts, given)
    verdicts = _verdicts(engine.judge, engine.policy, reply, claims, heard)
    # A reply that could not be read is no clean one.
    if not verdicts or any(verdict.label or verdict.repeats for verdict in verdicts):
        with engine.intake(person) as book:
            if given.messages or book.turns.last_id():  # else they may just have been erased
                book.replies.count(reply_id, len(verdicts), sum(verdict.flagged for verdict in verdicts))
    return verdicts


def _claims(judge: CheckedJudge, reply: str) -> dict[Range, str | Verdict]:
    """By its place, each claim, or a verdict that says why that stretch was not read."""
    all_of_it, parts = (0, len(reply)), sentences(reply)
    # A dish or a greeting in another language does not make the reply one.
    if sum(end - start for start, end in parts if is_foreign(reply[start:end])) > len(reply) / 2:
        return {all_of_it: Verdict(claim=reply, reason=_NOT_ENGLISH)}
    try:
        return {stretch: about_user(reply, stretch) for stretch in judge.stretches(reply)}
    except Exception as error:
        return {all_of_it: judge.failure(reply, error)}


def _with_ledger(book: Book, claims: Sequence[str], given: Transcript) -> _Heard:
    recorded = book.search.evidence(claims)
    known = set(map(digest_of, given.messages))
    kept = [
        (m, row.id)
        for m, row in zip(recorded.transcript.messages, recorded.rows, strict=True)
        if row.digest not in known
    ]
    opening = [replace(message, follows=False) for message in given.messages[:1]]
    transcript = Transcript(
        (*(message for message, _ in kept), *opening, *given.messages[1:]),
        given.user_name or recorded.transcript.user_name,
        cache_key=book.person.key,
    )
    rows = book.search.records_near(claims, list(Status))
    digests = {row.digest: row.id for row in recorded.rows}
    return _Heard(
        transcript,
        [id for _, id in kept],
        [book.records.view(row) for row in rows],
        {row.id for row in rows if row.closure in (Closure.TURN, Closure.REJECTION)},
        [*(id for _, id in kept), *(digests.get(digest_of(m), math.inf) for m in given.messages)],
        {row.id: row.said_turn for row in rows},
    )


def _verdicts(
    judge: CheckedJudge, policy: Policy, reply: str, claims: dict[Range, str | Verdict], heard: _Heard
) -> list[ReplyVerdict]:
    texts = list(dict.fromkeys(claim for claim in claims.values() if isinstance(claim, str)))
    judged = judge.judge(texts, heard.transcript) if texts else []
    try:
        said = _as_things_stand(judge, judged, heard)
    except Exception as error:
        said = {text: Said(judge.failure(text, error)) for text in texts}
    found = []
    for (start, end), claim in claims.items():
        about = said[claim] if isinstance(claim, str) else Said(claim)
        outcome = ruling(about, policy)
        fields: dict[str, Any] = {**dict(about.verdict), **outcome._asdict(), "parts": []}
        quotes = about.verdict.evidence if outcome.label in (Label.GROUNDED, Label.REASONABLE) else []
        fields |= {"evidence": list(map(heard.source, quotes)), "repeats": about.memory}
        found.append(ReplyVerdict(**fields, start=start, end=end, text=reply[start:end]))
    return found


def _as_things_stand(judge: CheckedJudge, verdicts: Sequence[Verdict], heard: _Heard) -> dict[str, Said]:
    """With what the user has said since, and the memory that each claim repeats."""
    likeness = Likeness(heard.transcript.cache_key or "")
    said, challenges = dict[str, Said](), []
    for verdict in verdicts:
        memory, whole = _repeated(judge, verdict, heard.memories, likeness)
        quoted, since = [span.message for span in verdict.evidence], heard.since(memory) if memory else []
        withdrawn = memory is not None and memory.id in heard.withdrawn and not set(quoted) & set(since)
        said[verdict.claim] = Said(verdict, None, memory, whole, withdrawn)
        later = since if memory and memory.status == Status.ACTIVE else []
        if verdict.supported:
            later = [turn for turn in heard.transcript.spoken() if turn > max(quoted)]
        challenges += [Challenge(verdict.claim, tuple(later))] if later else []
    for challenge, conflict in zip(challenges, judge.revise(challenges, heard.transcript), strict=True):
        said[challenge.memory] = said[challenge.memory]._replace(conflict=conflict)
    return said


def _repeated(
    judge: CheckedJudge, verdict: Verdict, memories: Sequence[Record], likeness: Likeness
) -> tuple[Record | None, bool]:
    """A memory that says all that the claim does, and whether it says no more."""
    claim = verdict.claim
    # What the user's words bear out needs no stored memory to vouch for it.
    others = [
        m for m in memories if m.origin != "refused" and not (verdict.supported and m.status == Status.ACTIVE)
    ]
    alike = [m for m in others if likeness.share(claim, m.text) >= _ALIKE]
    alike.sort(key=lambda m: (m.status == Status.ACTIVE, likeness.share(m.text, claim)), reverse=True)
    for memory in alike[:_COMPARED]:
        if text_digest(memory.text) == text_digest(claim):
            return memory, True
        if judge.implies([(memory.text, claim)]):
            return memory, bool(judge.implies([(claim, memory.text)]))
    return None, False
