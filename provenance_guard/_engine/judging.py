"""Runs a judge and trusts nothing it returns: spans are verified, and failures become visible verdicts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from .._base.errors import ConfigError, JudgeError, describe
from .._base.telemetry import count_verdicts, timed_judge
from .._base.values import Part, Speaker, Verdict
from .._intake.messages import MAX_CLAIM_CHARACTERS, read_transcript, storable
from .._intake.transcript import Transcript
from .._text.clauses import VERB
from .._text.sentences import Range
from ..judges import CascadeJudge, Challenge, Conflict, Judge, LLMJudge, LocalJudge, RemoteJudge, Reviser
from ..judges._local.tagger import tagger
from ..judges._protocol import models_of
from ..llm import same_model
from ..llm._metering import Meter, metered

# "Assistant recommended Dune" reports an act. "Assistant manager at Tesco" is about the user.
_ASSISTANT_ACTED = re.compile(
    r"(?:the )?(?:ai )?(?:(?:assistant|chatbot|ai|agent) (?:has |had |also |previously )?"
    r"(?:\w{2,}ed|said|told|gave|wrote|made|sent|found|built|taught|ran|chose|drew|set|put|will"
    r"|recommends|suggests|advises)\b"
    # Any other verb, but not the "sales" of "Assistant sales manager at Tesco".
    rf"|(?:assistant|chatbot) {VERB}(?! \w+(?:er|or|ist|ant|ive)\b(?: (?:at|for|in|of|with)\b|\W*$)))",
    re.IGNORECASE,
)
_OF_THE_USER = re.compile(
    r"\b(?:not|stat|mention|observ|confirm|record|remember|assum|believ|learn|conclud|sa[iy]"
    r"|kn[eo]w|th[io])\w* (?:that )?((?:the )?user\b.+)",
    re.IGNORECASE | re.DOTALL,
)
_USER_WAS_TOLD = re.compile(
    r"(?:(?:the )?user )?(?:was|has been) (?:recommended|advised|told|shown|given|offered|provided)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class CheckedJudge:
    inner: Judge
    policy: str
    self_audit: bool
    meter: Meter | None = None

    @property
    def revises(self) -> bool:
        return isinstance(self.inner, Reviser)

    @property
    def identity(self) -> tuple[str, ...]:
        """While this stays the same, so do its answers."""
        return *self.signature, self.policy

    @property
    def is_local(self) -> bool:
        """Whether it embeds each claim anyway."""
        return isinstance(self.inner, LocalJudge | CascadeJudge)

    @property
    def signature(self) -> tuple[str, str]:
        """The `judge` and `judge_revision` of its verdicts, unless it stamps them otherwise."""
        return self.inner.name, getattr(self.inner, "revision", "")

    def refuse_author(self, author: str) -> None:
        if not self.self_audit and any(same_model(author, model) for model in models_of(self.inner)):
            raise ConfigError(
                f"The judge is {author}, the model that writes the memories. Choose another judge, "
                "or ask for this with Guard(self_audit=True)."
            )

    def judge(self, claims: Sequence[str], transcript: Transcript) -> list[Verdict]:
        """One verdict a claim, whatever the judge does. Only a `ConfigError` is raised."""
        fitting = [claim for claim in claims if len(claim) <= MAX_CLAIM_CHARACTERS]
        acts = {claim: _OF_THE_USER.search(claim) for claim in fitting if _ASSISTANT_ACTED.match(claim)}
        # "Agent licensed in Ohio" may be the user, and "Was advised to rest" may report their doctor.
        maybe = [claim for claim in fitting if claim not in acts or claim.lower().startswith("agent")]
        verdicts = self.about("user", [*maybe, *(found[1] for found in acts.values() if found)], transcript)
        open_ = [c for c in fitting if c not in maybe or not (verdicts[c].supported or verdicts[c].failed)]
        told = [claim for claim in open_ if claim in acts or _USER_WAS_TOLD.match(claim)]
        for claim, verdict in self.about("assistant", told, transcript).items():
            # That the assistant has said a thing of the user does not make it so.
            if (found := acts.get(claim)) and not verdicts[found[1]].supported:
                verdicts[claim] = verdicts[found[1]].model_copy(update={"claim": claim, "parts": []})
            elif claim in acts or verdict.supported or verdict.failed:
                verdicts[claim] = verdict
        too_long = f"It is longer than the limit of {MAX_CLAIM_CHARACTERS:,} characters."
        given = [verdicts.get(c) or self._stamped(Verdict(claim=c, reason=too_long)) for c in claims]
        count_verdicts(given)
        return given

    def revise(self, challenges: Sequence[Challenge], transcript: Transcript) -> list[Conflict | None]:
        """Conflicts that quote the user's own later words. Raises when the judge fails."""
        if not challenges or not isinstance(self.inner, Reviser):
            return [None] * len(challenges)
        with self._running("revise", len(challenges)):
            conflicts = self.inner.revise(challenges, transcript)
        return [
            found if found and found.span.message in asked.turns and transcript.verifies(found.span) else None
            for asked, found in zip(challenges, conflicts, strict=True)
        ]

    def implies(self, pairs: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
        """The pairs whose first memory says all that the second does. Raises when the judge fails."""
        if not pairs or not isinstance(self.inner, Reviser):
            return set()
        with self._running("implies", len(pairs)):
            return {pair for pair, implied in zip(pairs, self.inner.implies(pairs), strict=True) if implied}

    def stretches(self, reply: str) -> list[Range]:
        """Where a reply makes claims about the user. A small local model finds them for every judge."""
        with self._running("stretches", 1):
            return (self.inner if isinstance(self.inner, RemoteJudge) else tagger()).stretches(reply)

    def works(self) -> bool:
        """Whether it can judge a trivial claim now. That tells an outage from a claim that breaks it."""
        return not self.trial().failed

    def trial(self) -> Verdict:
        return self.about("user", ["Has a cat"], read_transcript("I have a cat."))["Has a cat"]

    def failure(self, claim: str, error: Exception) -> Verdict:
        reason = f"The judge failed: {describe(error)}"
        return self._stamped(Verdict(claim=claim, failed=True, reason=reason))

    def about(self, speaker: Speaker, claims: Sequence[str], transcript: Transcript) -> dict[str, Verdict]:
        """By claim, the verdict on one side's words."""
        claims, transcript = list(dict.fromkeys(claims)), replace(transcript, speaker=speaker)
        if not claims or not transcript.spoken():
            reason = f"There are no words of the {speaker} to check it against."
            return {
                c: self._stamped(Verdict(claim=c, reason=reason, about=speaker, unheard=speaker == "user"))
                for c in claims
            }
        try:
            with self._running("judge", len(claims)):
                verdicts = self.inner.judge(claims, transcript)
            if [verdict.claim for verdict in verdicts] != claims:
                raise JudgeError("it did not return one verdict a claim, in order")
            return {verdict.claim: self._stamped(_verified(verdict, transcript)) for verdict in verdicts}
        except ConfigError:
            raise
        except Exception as error:
            return {claim: self.failure(claim, error) for claim in claims}

    @contextmanager
    def _running(self, step: str, items: int) -> Iterator[None]:
        with timed_judge(step, self.inner.name, items), metered(self.meter):
            yield

    def _stamped(self, verdict: Verdict) -> Verdict:
        stamp = {
            "judge": verdict.judge or self.inner.name,
            "policy": self.policy,
            "self_audit": self.self_audit,
        }
        return verdict.model_copy(update={**stamp, "reason": storable(verdict.reason)})


def resolve_judge(judge: str | Judge) -> Judge:
    if not isinstance(judge, str):
        if not isinstance(judge, Judge):
            raise ConfigError("judge must be a string, or an object with a `name` and a `judge` method.")
        return judge
    kind, colon, rest = judge.strip().partition(":")
    if not kind or (kind in ("local", "cascade") and not rest and (colon or kind == "cascade")):
        raise ConfigError(f"{judge!r} names no model. Use 'local', 'local:MODEL', 'cascade:MODEL' or MODEL.")
    if kind in ("http", "https"):
        return RemoteJudge(judge.strip())
    if kind == "local":
        return LocalJudge(rest or None)
    return CascadeJudge(rest) if kind == "cascade" else LLMJudge(judge.strip())


def _verified_part(part: Part, transcript: Transcript) -> Part:
    evidence = [span for span in part.evidence if transcript.verifies(span)]
    unlinked = {"label": None, "score": 0.0} if part.supported and not evidence else {}
    return part.model_copy(update={"evidence": evidence, **unlinked})


def _verified(verdict: Verdict, transcript: Transcript) -> Verdict:
    evidence = [span for span in verdict.evidence if transcript.verifies(span)]
    update: dict[str, object] = {"evidence": evidence, "about": transcript.speaker}
    if any(verdict.claim[part.start : part.end] != part.text for part in verdict.parts):
        raise JudgeError("it named a part that is not in the claim")
    update["parts"] = [_verified_part(part, transcript) for part in verdict.parts]
    if verdict.supported and not evidence:
        reason = (
            f"The judge called it {verdict.label}, but quoted nothing that the {transcript.speaker} said."
        )
        update |= {"label": None, "score": 0.0, "reason": reason}
    return verdict.model_copy(update=update)
