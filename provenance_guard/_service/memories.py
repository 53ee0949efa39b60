"""The routes by which an application keeps its users' memories. Each sees that application's alone."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi import Query as Parameter

from .._base.backend import Candidate, Outcome
from .._base.errors import InputError
from .._base.scope import Scope
from .._base.values import Erasure, Explanation, Provenance, Record, Status, Verdict
from .._decide.replies import rewrite_request
from .._engine.gate import Gate
from .._guard import Guard, engine_of
from .._intake.messages import read_claims
from .._intake.recalled import format_memories
from .._manage import privacy
from .._manage.recalling import recall
from ..stats import Selection, Stats
from ..stats._summary import By, stats_within
from . import bodies
from .bodies import Name

router = APIRouter(prefix="/v1")


async def _guard(request: Request) -> Guard:
    guard: Guard = request.app.state.guard
    return guard


async def _gate(request: Request) -> Gate:
    gate: Gate = request.app.state.gates[request.state.caller]
    return gate


TheGuard = Annotated[Guard, Depends(_guard)]
TheGate = Annotated[Gate, Depends(_gate)]


@router.post("/conversations")
def record_conversation(body: bodies.Conversation, gate: TheGate) -> Outcome:
    """Records the turns as evidence, and retires the memories that they contradict."""
    return gate.submit(body.scope(), (), body.transcript(), conversation_id=body.conversation_id)


@router.post("/memories")
def judge_candidates(body: bodies.Proposal, gate: TheGate) -> Outcome:
    """Records the turns, and stores the candidates that the user's words support. Repeats add no copies."""
    candidates = [Candidate(text, "extracted") for text in read_claims(body.candidates)]
    return gate.submit(body.scope(), candidates, body.transcript(), conversation_id=body.conversation_id)


@router.post("/check")
def check_claims(body: bodies.Claims, guard: TheGuard) -> list[Verdict]:
    """One verdict a claim, on these messages alone. Nothing is stored."""
    return guard.check(body.claims, body.listed(), body.user_name, body.observed_at)


@router.post("/replies/check")
def check_reply(body: bodies.Draft, guard: TheGuard, gate: TheGate) -> bodies.CheckedReply:
    """What a draft claims about the user, against their turns and memories. Only counts are stored."""
    options = body.model_dump(include={"user_name", "observed_at", "reply_id"})
    claims = guard.check_reply(body.reply, body.scope(), body.listed(), store=gate.name, **options)
    request = rewrite_request(claims)
    return bodies.CheckedReply(flagged=bool(request), claims=claims, rewrite_request=request)


@router.post("/recall")
def recall_memories(body: bodies.Query, guard: TheGuard, gate: TheGate) -> bodies.Recalled:
    """The stored memories nearest a query, and the same as a block for a prompt."""
    person = replace(body.scope(), application=gate.name)
    query = read_claims(body.query)[0] if body.query else None
    found = [entry.recalled for entry in recall(engine_of(guard), person, query, body.provenance, body.limit)]
    return bodies.Recalled(results=found, prompt=format_memories(found))


@router.get("/memories")
def list_memories(
    guard: TheGuard,
    gate: TheGate,
    user_id: Name | None = None,
    tenant: Name | None = None,
    status: Status | None = None,
    tag: Provenance | None = None,
    after: Annotated[int, Parameter(ge=0, le=1 << 62)] = 0,
) -> bodies.Page:
    """Records of every status, oldest first, up to 500 a page. Only the active ones may reach a prompt."""
    owners = [Scope(user_id, tenant=tenant).owner] if user_id or tenant else None
    with engine_of(guard).ledger.catalog() as catalog:
        page = catalog.records(owners, after, store=gate.name, status=status, tag=tag and tag.value)
    return bodies.Page(records=list(page.values()), next=max(page) if len(page) == catalog.PAGE else None)


@router.get("/memories/{id}")
def explain(id: Name, guard: TheGuard, gate: TheGate) -> Explanation:
    """A record with every verdict and event, and the turns that they quote."""
    try:
        found = guard.explain(id)
    except InputError:
        found = None
    if found is None or found.record.store != gate.name:
        raise HTTPException(404, "This application has no record with that id.")
    return found


@router.post("/memories/{id}/review")
def review(id: Name, body: bodies.Review, guard: TheGuard, gate: TheGate) -> Record:
    """A person's decision on a record."""
    record: Record = getattr(guard, body.action)(explain(id, guard, gate).record.id, by=body.by)
    return record


@router.post("/erase")
def erase(body: bodies.Person, guard: TheGuard, gate: TheGate) -> Erasure:
    """Removes for good all that is held on a user. With no `tenant`, on that id in every tenant."""
    return privacy.erase(engine_of(guard), body.scope(), gate.name)


@router.get("/stats")
def stats(
    guard: TheGuard, gate: TheGate, since: Name | None = None, until: Name | None = None, by: By | None = None
) -> Stats:
    """Rates of invention, accumulation, revision and flagged replies."""
    return stats_within(guard, gate.name, Selection(since=since, until=until), by)
