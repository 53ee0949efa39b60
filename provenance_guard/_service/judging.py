"""The routes behind `RemoteJudge`. They store nothing."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from .._base.errors import InputError
from .._base.values import Conflict, Verdict
from .._guard import judge_of
from .._intake.messages import MAX_MESSAGES, read_claims, storable
from .._intake.transcript import Transcript
from ..judges import Challenge
from ..judges._protocol import models_of
from .bodies import Body, Reply
from .memories import TheGate, TheGuard

router = APIRouter(prefix="/v1/judge", tags=["judge"])

_AT_MOST = Field(max_length=1000)


class About(BaseModel):
    name: str
    revision: str
    models: list[str]


class _Heard(Body):
    transcript: Transcript

    def heard_by(self, store: str) -> Transcript:
        """Whatever key a caller gives, it shares no cached work with another application."""
        given = self.transcript
        if len(given.messages) > MAX_MESSAGES:
            raise InputError(f"The limit is {MAX_MESSAGES:,} messages.")
        if any(not 0 <= start <= end <= len(m.content) for m in given.messages for start, end in m.recalled):
            raise InputError("A recalled range is not within its message.")
        return replace(
            given,
            messages=tuple(replace(m, content=storable(m.content)) for m in given.messages),
            user_name=storable(given.user_name or "").strip() or None,
            cache_key=given.cache_key and f"{store}\n\n{given.cache_key}",
        )


class Support(_Heard):
    claims: Annotated[list[str], _AT_MOST]


class Revise(_Heard):
    challenges: Annotated[list[Challenge], _AT_MOST]


class Implies(Body):
    pairs: Annotated[list[tuple[str, str]], _AT_MOST]


class Stretches(Body):
    reply: Reply


@router.get("")
def about_judge(guard: TheGuard) -> About:
    name, revision = judge_of(guard).signature
    return About(name=name, revision=f"{name} {revision}", models=list(models_of(guard.judge)))


@router.post("/support")
def support(body: Support, guard: TheGuard, gate: TheGate) -> list[Verdict]:
    transcript, claims = body.heard_by(gate.name), read_claims(body.claims)
    verdicts = judge_of(guard).about(transcript.speaker, claims, transcript)
    return [verdicts[claim] for claim in claims]


@router.post("/revise")
def revise(body: Revise, guard: TheGuard, gate: TheGate) -> list[Conflict | None]:
    transcript = body.heard_by(gate.name)
    spoken = set(transcript.spoken())
    asked = [
        Challenge(read_claims(given.memory)[0], tuple(turn for turn in given.turns if turn in spoken))
        for given in body.challenges
    ]
    return judge_of(guard).revise(asked, transcript)


@router.post("/implies")
def implies(body: Implies, guard: TheGuard) -> list[bool]:
    pairs = [(first, second) for first, second in map(read_claims, body.pairs)]
    implied = judge_of(guard).implies(pairs)
    return [pair in implied for pair in pairs]


@router.post("/stretches")
def stretches(body: Stretches, guard: TheGuard) -> list[list[int]]:
    return list(map(list, judge_of(guard).stretches(storable(body.reply))))
