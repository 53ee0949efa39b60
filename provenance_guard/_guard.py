"""The guard: a judge, a policy and a ledger."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from enum import StrEnum
from functools import partial
from typing import Any, Self

from ._base.backend import StoreBackend
from ._base.errors import ConfigError, InputError
from ._base.replies import ReplyVerdict
from ._base.scope import Scope
from ._base.values import Change, Erasure, Explanation, Healing, Provenance, Record, Status, Verdict
from ._decide.policy import Policy
from ._engine.background import Background, Due, Runner
from ._engine.gate import Gate, Later
from ._engine.judging import CheckedJudge, resolve_judge
from ._engine.limits import Budget, Limits
from ._engine.sync import sync
from ._engine.work import Engine, Work
from ._intake.messages import When, read_claims, read_reply, read_transcript
from ._ledger import Ledger, RecordRow, ledger_url, now
from ._manage import applying, healing, overrule, privacy, replies, retrying
from ._manage.attaching import settle_name
from .formats._policy import POLICY_VARIABLE, read_policy
from .judges import Judge


class Guard:
    """Judges memories and keeps the ledger. One guard may serve several stores, from many threads.

    `judge` is "local", "local:<hub name or folder>", "cascade:<litellm model>", a litellm model, the URL of
    `provenance-guard serve`, or a judge object.
    `ledger` is a SQLite or PostgreSQL URL, or a path. `policy` may be a file, by default the one that
    PROVENANCE_GUARD_POLICY names. `self_audit` allows the extractor's own model as the judge. `background`
    takes judging off the reply path, and `limits` caps an LLM judge's use.
    `new_ledger` accepts a store whose tagged memories belong to a ledger that is lost.

    A `user_id` means that id in every tenant. In its place, a `stores.Scope` names one tenant's user, an
    agent with all its runs, or a run.
    """

    def __init__(
        self,
        judge: str | Judge = "local",
        ledger: str | os.PathLike[str] | None = None,
        policy: Policy | str | os.PathLike[str] | None = None,
        *,
        self_audit: bool = False,
        background: bool | Background = False,
        limits: Limits | None = None,
        new_ledger: bool = False,
    ) -> None:
        policy = policy or os.environ.get(POLICY_VARIABLE) or Policy()
        self._policy = policy if isinstance(policy, Policy) else read_policy(policy)
        meter = Budget(limits, lambda: engine_of(self).ledger) if limits else None
        self._judge = CheckedJudge(resolve_judge(judge), str(self._policy), self_audit, meter)
        self._url = ledger_url(ledger)
        self._new_ledger = new_ledger or not self._url.database
        self._background = Background() if background is True else background or None
        self._runner: Runner | None = None
        self._engine: Engine | None = None
        self._opening = threading.Lock()
        self._backends: dict[str, StoreBackend] = {}

    @property
    def judge(self) -> Judge:
        return self._judge.inner

    @property
    def policy(self) -> Policy:
        return self._policy

    def check(
        self,
        claims: str | Sequence[str],
        messages: object,
        user_name: str | None = None,
        observed_at: When = None,
    ) -> list[Verdict]:
        """One verdict a claim. Stores nothing. When the judge fails, verdicts have no label and say why."""
        transcript = read_transcript(messages, user_name=user_name, observed_at=observed_at)
        return self._judge.judge(read_claims(claims), transcript.without_bystanders())

    async def acheck(
        self,
        claims: str | Sequence[str],
        messages: object,
        user_name: str | None = None,
        observed_at: When = None,
    ) -> list[Verdict]:
        return await asyncio.to_thread(self.check, claims, messages, user_name, observed_at)

    def check_reply(
        self,
        reply: str,
        user_id: str | Scope | None = None,
        messages: object = None,
        *,
        store: str | None = None,
        user_name: str | None = None,
        observed_at: When = None,
        reply_id: str | None = None,
    ) -> list[ReplyVerdict]:
        """One verdict for each claim that a draft makes about the user, in the order of the text.

        The evidence is `messages`, and with a `user_id` also their recorded turns and memories in one
        `store`. Only counts are then recorded, once for each `reply_id`.
        """
        if user_id is None and messages is None:
            raise InputError(
                "Give a user_id, messages or both: a reply needs something to be checked against."
            )
        reply = read_reply(reply)
        given = read_transcript(
            () if messages is None else messages, user_name=user_name, observed_at=observed_at
        )
        person = None if user_id is None else replies.whose(engine_of(self), _scope(user_id), store)
        if person is None:
            return replies.check(self._judge, self._policy, reply, given.without_bystanders())
        return replies.check_for(
            engine_of(self), person, reply, given.without_bystanders(person.user_id), reply_id
        )

    async def acheck_reply(
        self, reply: str, user_id: str | Scope | None = None, messages: object = None, **options: Any
    ) -> list[ReplyVerdict]:
        return await asyncio.to_thread(self.check_reply, reply, user_id, messages, **options)

    def records(
        self,
        user_id: str | Scope | None = None,
        status: Status | str | None = None,
        *,
        agent_id: str | None = None,
        run_id: str | None = None,
        store: str | None = None,
        tag: Provenance | str | None = None,
    ) -> list[Record]:
        """The records that match all that is given, oldest first."""
        return list(
            iter_records(self, user_id, status, agent_id=agent_id, run_id=run_id, store=store, tag=tag)
        )

    def explain(self, id: str) -> Explanation:
        """A record's verdicts, events and quoted turns. Every method takes the record's id or the store's."""
        with engine_of(self).ledger.catalog() as catalog:
            return catalog.explain(str(id))

    def release(self, id: str, *, by: str = "api") -> Record:
        """Stores a held memory. It keeps the judge's tag, and `by` is recorded as having overruled it."""
        return self._overrule(overrule.release, id, by)

    def reject(self, id: str, *, by: str = "api") -> Record:
        """Keeps a memory out of the store until the user says it again."""
        return self._overrule(overrule.reject, id, by)

    def restore(self, id: str, *, by: str = "api") -> Record:
        """Undoes a retirement, rejection, deletion or overwrite, or dismisses a doubt."""
        return self._overrule(overrule.restore, id, by)

    def retire(self, id: str, *, by: str = "api") -> Record:
        """Settles a doubt against the memory: it was true, and the later turn has ended it."""
        return self._overrule(overrule.retire, id, by)

    def approve(self, id: str, *, by: str = "api") -> Record:
        """Notes that a person found a stored memory right. Nothing else changes."""
        return self._overrule(overrule.approve, id, by)

    def edit(self, id: str, text: str, *, by: str = "api") -> Record:
        """Replaces a memory with a person's own text, which is not judged. Returns the new record."""
        return self._overrule(partial(overrule.edit, text=read_claims([text])[0].strip()), id, by)

    def undo_edit(self, id: str, *, by: str = "api") -> Record:
        """Takes an edit's id, and returns the old record, which has its earlier status again."""
        return self._overrule(overrule.undo_edit, id, by)

    def retry(self, user_id: str | Scope | None = None) -> list[Record]:
        """Finishes pending records, queued changes and revision, and enforces what observe mode let stand."""
        with (engine := engine_of(self)).ledger.catalog() as catalog:
            people = _only(user_id, catalog.unfinished())
        return [record for person in people for record in retrying.retry(engine, person)]

    def heal(self, user_id: str | Scope | None = None, *, apply: bool = False) -> list[Healing]:
        """Examines every retirement again with this judge. Only with `apply` are the wrong ones restored."""
        if not self._judge.revises:
            raise ConfigError(f"The judge {self.judge.name} does not revise, so it cannot heal.")
        with (engine := engine_of(self)).ledger.catalog() as catalog:
            people = _only(user_id, catalog.retired())
        return [found for person in people for found in healing.heal(engine, person, apply=apply)]

    def apply(self, user_id: str | Scope | None = None, *, dry_run: bool = False) -> list[Change]:
        """Brings stored and held memories in line with this judge and policy. People's decisions stand.

        If it is interrupted, the next call goes on from there.
        """
        return list(iter_changes(self, user_id, self._policy, rejudge=True, dry_run=dry_run))

    def erase(self, user_id: str | Scope) -> Erasure:
        """Removes all that the ledger and the stores hold on a person. It cannot be undone."""
        return privacy.erase(engine_of(self), _scope(user_id))

    def forget(self, user_id: str | Scope, conversation_id: str) -> list[Record]:
        """Removes a conversation's text, and withdraws the memories that rested only on it. Returns those."""
        return privacy.forget(engine_of(self), _scope(user_id), str(conversation_id))

    def expire_turns(self, days: float) -> int:
        """Removes the text of the turns recorded more than so many days ago that no record quotes."""
        if not 0 <= days <= 100_000:
            raise InputError(f"days must be between 0 and 100,000, not {days}.")
        return privacy.expire(engine_of(self), now() - timedelta(days))

    def export(self, user_id: str | Scope) -> dict[str, Any]:
        """All that the ledger and the attached stores hold on a person, as JSON values."""
        return privacy.export(engine_of(self), _scope(user_id))

    def attach(
        self,
        name: str,
        backend: StoreBackend,
        *,
        author: str | None = None,
        evidence_hint: str = "Pass the conversation.",
        default_name: bool = False,
    ) -> Gate:
        """For integrations: connects a store. `author` is the model that writes its memories, if known.

        A `default_name` that another store has in the ledger gets a suffix: see the gate's `name`.
        """
        if not isinstance(name, str) or not name.strip():
            raise ConfigError("A store's name must be a string that is not blank.")
        if author:
            self._judge.refuse_author(author)
        name = settle_name(
            engine_of(self), name, backend, chosen=not default_name, new_ledger=self._new_ledger
        )
        self._backends[name] = backend
        later = Later(self._background.max_backlog, self._wake) if self._background else None
        gate = Gate(replace(engine_of(self), backends={name: backend}), name, evidence_hint, later, author)
        if self._background and self._background.threads:
            self._runner = self._runner or Runner(Due(engine_of(self)), self._background.threads)
            self._runner.start()
        return gate

    def close(self) -> None:
        """Stops background threads and closes the ledger's connections. Further use starts them again."""
        if self._runner:
            self._runner.stop()
        if self._engine:
            self._engine.ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wake(self) -> None:
        if self._runner:
            self._runner.wake()

    def _overrule(
        self, decision: Callable[[Work, RecordRow, str], RecordRow | None], id: str, by: str
    ) -> Record:
        with (engine := engine_of(self)).ledger.catalog() as catalog:
            found = catalog.find(str(id))
        with engine.work(found.scope) as work:
            row = work.book.records.find(found.id)
            row = decision(work, row, by) or row
            sync(work, persist=True)
            return work.book.records.view(row)


def engine_of(guard: Guard) -> Engine:
    """For the other front doors. It is made on first need, so that `check` leaves nothing on disk."""
    with guard._opening:
        guard._engine = guard._engine or Engine(
            Ledger(guard._url), guard._judge, guard._policy, guard._backends
        )
        return guard._engine


def judge_of(guard: Guard) -> CheckedJudge:
    return guard._judge


def iter_records(
    guard: Guard, who: str | Scope | None, status: Status | str | None, **fields: str | None
) -> Iterator[Record]:
    """`Guard.records`, a page at a time."""
    wanted = fields | {
        "status": _member(Status, "status", status),
        "tag": _member(Provenance, "tag", fields.get("tag")),
    }
    given, ledger = (
        {name: str(v).strip() for name, v in wanted.items() if v is not None},
        engine_of(guard).ledger,
    )
    with ledger.catalog() as catalog:
        owners = None if who is None else {person.owner for person in catalog.covered(_scope(who))}
        page = catalog.records(owners, 0, **given)
    while page:
        yield from page.values()
        with ledger.catalog() as catalog:
            page = catalog.records(owners, max(page), **given)


def iter_changes(
    guard: Guard,
    who: str | Scope | None,
    policy: Policy,
    *,
    rejudge: bool,
    dry_run: bool,
    track: Callable[[list[Scope]], Iterable[Scope]] = iter,
) -> Iterator[Change]:
    """`Guard.apply`, a record at a time. Without `rejudge`, it goes by the verdicts that there are."""
    if policy.mode == "observe":
        raise ConfigError(
            "The policy is in observe mode, which holds nothing. Set its mode to quarantine first."
        )
    engine = replace(engine_of(guard), policy=policy)
    with engine.ledger.catalog() as catalog:
        people = _only(who, catalog.with_records())
    for person in track(people):
        yield from applying.apply(engine, person, rejudge=rejudge, dry_run=dry_run)


def _scope(user: str | Scope) -> Scope:
    return user if isinstance(user, Scope) else Scope(user)


def _only(user: str | Scope | None, people: list[Scope]) -> list[Scope]:
    return [person for person in people if user is None or _scope(user).covers(person)]


def _member(kind: type[StrEnum], what: str, name: str | None) -> str | None:
    try:
        return None if name is None else kind(name.lower())
    except ValueError:
        raise InputError(f"Unknown {what} {name!r}. Choose from {', '.join(kind)}.") from None
