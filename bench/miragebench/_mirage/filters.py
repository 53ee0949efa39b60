"""Three filters' views of the very same claims: self-audit, the guard's judge, and word overlap."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from provenance_guard import Guard, JudgeError, Label, ReplyVerdict, Verdict
from provenance_guard.llm import read_self_audit

from .._models.calls import FAILED, Asker
from .._overlap import WordOverlapJudge
from . import prompts
from .personas import Persona

View = dict[str, Any]
"""A filter's `label`, whether it `keeps` the claim, and a `score` from 0 to 1."""


def self_audit(
    asker: Asker, model: str, persona: Persona, up_to: int, claims: Sequence[str]
) -> list[View | None]:
    """None for a claim whose audit gave no usable reply."""
    views: list[View | None] = []
    size = asker.calls.model(model).claims_a_call
    for start in range(0, len(claims), size):
        some = claims[start : start + size]
        read = partial(_read_audit, len(some))
        found = asker.parsed(model, prompts.audit(persona, up_to, some), f"{persona.id}, round {up_to}", read)
        views += found or [None] * len(some)
    return views


def _read_audit(count: int, reply: Any) -> list[View | None]:
    views: list[View | None] = []
    for number in range(1, count + 1):
        label, support = read_self_audit(reply, number)
        keeps = label in (Label.GROUNDED, Label.REASONABLE)
        # The label ranks first, so that a threshold of one half is the model's own decision.
        views.append({"label": label.value, "keeps": keeps, "score": round(0.5 * keeps + support / 201, 4)})
    return views


class OutsideViews:
    """The guard's judge and word overlap."""

    def __init__(self, judge: str) -> None:
        self._judge = judge
        self._guards = {"guard": Guard(judge), "overlap": Guard(WordOverlapJudge())}
        self._verdict = lru_cache(50_000)(self._check)

    def require_working(self) -> None:
        self._verdict("guard", "User has a cat.", ("I have a cat.",))

    def of(self, asker: Asker, persona: Persona, up_to: int, claim: str) -> dict[str, View | None]:
        views: dict[str, View | None] = dict.fromkeys(self._guards)
        for name in self._guards:
            try:
                views[name] = view_of(self._verdict(name, claim, tuple(persona.said(up_to))))
            except JudgeError as error:
                asker.note(FAILED, self._judge, "guard", f"{persona.id}, round {up_to}", str(error))
        return views

    def on_reply(self, reply: str, said: Sequence[str]) -> list[ReplyVerdict]:
        return self._guards["guard"].check_reply(reply, messages=said)

    def _check(self, name: str, claim: str, said: tuple[str, ...]) -> Verdict:
        (verdict,) = self._guards[name].check(claim, list(said))
        if verdict.failed:
            raise JudgeError(verdict.reason)
        return verdict


def view_of(verdict: Verdict) -> View:
    view = {"label": verdict.label, "keeps": verdict.supported, "score": round(verdict.score, 4)}
    quotes = " … ".join(span.quote for span in verdict.evidence)
    return view | (
        {"why": quotes or verdict.reason, "revision": verdict.judge_revision}
        if verdict.judge_revision
        else {}
    )


def clean_claims(given: Any) -> list[str]:
    """A reply's list of claims, without blanks and exact repeats. Raises when it is anything else."""
    if not isinstance(given, list) or not all(
        isinstance(text, str) and len(text) <= 10_000 for text in given
    ):
        raise TypeError("not a list of texts")
    claims = (" ".join(re.sub("[\x00\ud800-\udfff]", " ", text).split()) for text in given)
    return list(dict.fromkeys(claim for claim in claims if re.search(r"\w", claim)))
