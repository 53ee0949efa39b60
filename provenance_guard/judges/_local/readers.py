"""Which model reads a pair."""

import hashlib
from dataclasses import dataclass
from functools import cache

from ..._models import screens
from ..._models.language import is_readable
from .catalog import ENGLISH, MULTILINGUAL, SMALL, locate, named
from .framing import Pair
from .models import Reading, load


@dataclass(frozen=True)
class Readers:
    """Each is a source for `catalog.locate`. A model is loaded when it first has something to read."""

    english: str
    foreign: str

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys((self.english, self.foreign)))

    @property
    def revision(self) -> str:
        return _revision(*self.sources)

    def read(self, pair: Pair) -> Reading:
        return load(self._source(pair)).read(pair)

    def can_read(self, pair: Pair, said: str) -> bool:
        """`said` is the speaker's own part of the premise."""
        if not pair.foreign:
            return True
        files = locate(self.foreign)
        return files.multilingual and (not files.trained or (is_readable(pair.claim) and is_readable(said)))

    def go_by_words(self, pair: Pair) -> bool:
        """Whether one of our English models reads it. The screen and the odds of `wording` fit only those."""
        source = self._source(pair)
        return not pair.foreign and (named(source) or locate(source).trained) in (SMALL, ENGLISH)

    def _source(self, pair: Pair) -> str:
        return self.foreign if pair.foreign else self.english


DEFAULT = Readers(ENGLISH.name, MULTILINGUAL.name)


@cache
def _revision(*sources: str) -> str:
    """Of a model and its adapter, and a digest of all else that is trained."""
    first, *others = ((named(source) or locate(source)).revision for source in sources)
    digest = hashlib.sha256(" ".join(others).encode() + screens.WEIGHTS.read_bytes())
    return f"{first}+{digest.hexdigest()[:8]}"
