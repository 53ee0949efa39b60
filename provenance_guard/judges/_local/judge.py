"""The default judge."""

from collections.abc import Sequence
from pathlib import Path

from ..._base.errors import ConfigError
from ..._base.values import Conflict, Verdict
from ..._intake.transcript import Transcript
from .._protocol import Challenge
from . import models
from .endings import conflicts
from .framing import frame_memories
from .passages import Passages
from .support import Support


class LocalJudge:
    """An entailment model on the CPU. It needs no key, and no network once the model is downloaded.

    `model` is a folder or a hub name, optionally `name@revision`. Claims that score at least
    `threshold` are supported.
    """

    models: tuple[str, ...] = ()

    def __init__(self, model: str | Path | None = None, *, threshold: float = 0.5) -> None:
        if not 0 < threshold < 1:
            raise ConfigError(f"threshold must be between 0 and 1, not {threshold}.")
        self._source = None if model is None else str(model)
        self._threshold = threshold
        self.name = f"local:{self._source or models.DEFAULT_MODEL}"
        if self._source is not None and Path(self._source).expanduser().is_dir():
            self.name = f"local:{models.locate(self._source).folder.resolve().name}"

    @property
    def revision(self) -> str:
        return f"{models.locate(self._source).revision} {self._threshold}"

    def judge(self, claims: Sequence[str], transcript: Transcript) -> list[Verdict]:
        support = Support(models.load(self._source), Passages(transcript), self._threshold)
        stamp = {"judge": self.name, "judge_revision": models.locate(self._source).revision}
        return [support.verdict(claim).model_copy(update=stamp) for claim in claims]

    def revise(self, challenges: Sequence[Challenge], transcript: Transcript) -> list[Conflict | None]:
        return conflicts(models.load(self._source), challenges, Passages(transcript))

    def implies(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        model = models.load(self._source)
        readings = (model.read(frame_memories(*pair)) for pair in pairs)
        return [reading.support * (1 - (reading.inferred or 0)) > 0.8 for reading in readings]
