"""The default judge."""

from collections.abc import Sequence
from pathlib import Path

from ..._base.errors import ConfigError
from ..._base.values import Conflict, Verdict
from ..._intake.transcript import Transcript
from .._protocol import Challenge
from .catalog import locate, named
from .endings import conflicts
from .framing import frame_memories
from .passages import Passages
from .readers import DEFAULT, Readers
from .support import Support


class LocalJudge:
    """Entailment models on the CPU. It needs no key, and no network once they are downloaded.

    `model` has one model read everything: `"small"`, `"english"`, `"multilingual"`, a folder, or a hub name,
    optionally `name@revision`. Claims that score at least `threshold` are supported.
    """

    models: tuple[str, ...] = ()

    def __init__(self, model: str | Path | None = None, *, threshold: float = 0.5) -> None:
        if not 0 < threshold < 1:
            raise ConfigError(f"threshold must be between 0 and 1, not {threshold}.")
        self._threshold = threshold
        self._readers = DEFAULT if model in (None, "default") else Readers(str(model), str(model))
        self.name = f"local:{model or 'default'}"
        if model is not None and not named(str(model)) and Path(model).expanduser().is_dir():
            self.name = f"local:{locate(str(model)).folder.resolve().name}"

    @property
    def revision(self) -> str:
        return self._readers.revision + ("" if self._threshold == 0.5 else f" from {self._threshold:g}")

    @property
    def sources(self) -> list[str]:
        """The entailment models that it may load."""
        return self._readers.sources

    def judge(self, claims: Sequence[str], transcript: Transcript) -> list[Verdict]:
        support = Support(self._readers, Passages(transcript), self._threshold)
        stamp = {"judge": self.name, "judge_revision": self.revision}
        return [support.verdict(claim).model_copy(update=stamp) for claim in claims]

    def revise(self, challenges: Sequence[Challenge], transcript: Transcript) -> list[Conflict | None]:
        return conflicts(self._readers, challenges, Passages(transcript))

    def implies(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        return [self._implies(*pair) for pair in pairs]

    def _implies(self, premise: str, claim: str) -> bool:
        pair = frame_memories(premise, claim)
        if not self._readers.can_read(pair, premise):
            return False
        reading = self._readers.read(pair)
        if pair.foreign:  # a translation looks more like an inference than a rewording does
            return reading.support > 0.8 and (reading.inferred or 0) < 0.4
        return reading.support * (1 - (reading.inferred or 0)) > 0.8
