"""A cheap judge for the clear cases, and a dearer one for the rest."""

import threading
from collections.abc import Sequence

from .._base.errors import ConfigError, describe
from .._base.values import Conflict, Verdict
from .._intake.transcript import Transcript
from ._llm import LLMJudge
from ._local.judge import LocalJudge
from ._protocol import Challenge, Judge, Reviser, models_of


class CascadeJudge:
    """Sends on to `second` what `first` leaves undecided or scores inside `unsure`.

    `second` is a litellm model string or a judge; `first` is the local judge unless given.
    """

    def __init__(
        self, second: str | Judge, *, first: Judge | None = None, unsure: tuple[float, float] = (0.1, 0.9)
    ) -> None:
        if not 0 <= unsure[0] <= unsure[1] <= 1:
            raise ConfigError(f"unsure must be (low, high) between 0 and 1, not {unsure}.")
        self._first = first or LocalJudge()
        self._second = LLMJudge(second) if isinstance(second, str) else second
        self._low, self._high = unsure
        self.name = f"cascade:{self._second.name}"
        self.models = models_of(self._first) + models_of(self._second)
        self._lock = threading.Lock()
        self._claims = self._sent_on = 0

    @property
    def revision(self) -> str:
        return " ".join(getattr(judge, "revision", "") for judge in (self._first, self._second))

    @property
    def share_sent_on(self) -> float:
        """Of all claims so far, the share that went to the second judge."""
        return self._sent_on / self._claims if self._claims else 0.0

    def judge(self, claims: Sequence[str], transcript: Transcript) -> list[Verdict]:
        verdicts = [_signed(verdict, self._first) for verdict in self._first.judge(claims, transcript)]
        unsure = [n for n, v in enumerate(verdicts) if v.label is None or self._low < v.score < self._high]
        with self._lock:
            self._claims += len(claims)
            self._sent_on += len(unsure)
        if not unsure:
            return verdicts
        try:
            answers = self._second.judge([claims[n] for n in unsure], transcript)
        except Exception as error:
            # The clear cases need not wait for the second judge to come back.
            answers = [Verdict(claim=claims[n], failed=True, reason=describe(error)) for n in unsure]
        for number, answer in zip(unsure, answers, strict=True):
            verdicts[number] = _signed(answer, self._second)
        return verdicts

    def revise(self, challenges: Sequence[Challenge], transcript: Transcript) -> list[Conflict | None]:
        first, second = self._first, self._second
        if not isinstance(first, Reviser):
            return list(
                second.revise(challenges, transcript)
                if isinstance(second, Reviser)
                else [None] * len(challenges)
            )
        conflicts = list(first.revise(challenges, transcript))
        unsure = [n for n, found in enumerate(conflicts) if found and self._low < found.score < self._high]
        if unsure and isinstance(second, Reviser):
            answers = second.revise([challenges[n] for n in unsure], transcript)
            for number, answer in zip(unsure, answers, strict=True):
                conflicts[number] = answer
        return conflicts

    def implies(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        reviser = next((j for j in (self._first, self._second) if isinstance(j, Reviser)), None)
        return list(reviser.implies(pairs)) if reviser else [False] * len(pairs)


def _signed(verdict: Verdict, judge: Judge) -> Verdict:
    return verdict if verdict.judge else verdict.model_copy(update={"judge": judge.name})
