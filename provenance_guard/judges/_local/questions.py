"""The two things that the model is asked. Judging and training both ask through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from ..._models import screens
from ..._models.screens import Features, grams, levels
from ..._text.sentences import Range, sentences
from ..._text.words import WORD, coverage
from .dates import align_dates
from .foreign_dates import align_foreign_dates
from .framing import Mark, Pair, frame
from .models import Reading
from .passages import Passage, Passages, any_foreign

_LONGEST_STRETCH = 320
_SHARES = [step / 10 for step in range(1, 11)]
_COUNTS = (1, 2, 3, 4, 6, 8, 12)


@dataclass(frozen=True)
class Question:
    """A stretch of a memory, and the sentences that it is read against."""

    text: str
    offset: int
    """Where `text` starts in the memory."""
    premise: Sequence[Passage]
    passages: Passages
    pair: Pair
    worded: str
    """`text` with its dates in the words of the premise."""
    wrong_date: str | None = None

    @cached_property
    def places(self) -> dict[Range, int]:
        """For each content word of the pair's claim, where it stands in the memory. Framing rewords some."""
        ours, theirs = (list(WORD.finditer(text)) for text in (self.pair.claim, self.text))
        matcher = SequenceMatcher(None, [w[0].lower() for w in ours], [w[0].lower() for w in theirs], False)
        found = {
            ours[word].span(): self.offset + theirs[min(first + word - start, max(last, 1) - 1)].start()
            for _, start, end, first, last in (matcher.get_opcodes() if theirs else ())
            for word in range(start, end)
        }
        return {(a, b): found[a, b] for a, b, _ in self.pair.claim_marks if (a, b) in found}

    def within(self, parts: Sequence[Range]) -> list[Range]:
        """The memory's parts, cut to this stretch."""
        first, last = self.offset, self.offset + len(self.text)
        return [(max(start, first), min(end, last)) for start, end in parts if start < last and first < end]

    def by_part(self, reading: Reading, head: str, parts: Sequence[Range]) -> dict[Range, float]:
        """What a word head says of each part: the mean of its two highest words, as one may be a fluke."""
        chances = [(self.places[w], c) for w, c in reading.words.get(head, {}).items() if w in self.places]
        highest = {p: sorted(c for place, c in chances if p[0] <= place < p[1])[-2:] for p in parts}
        return {part: sum(found) / max(len(found), 1) for part, found in highest.items()}

    @property
    def said(self) -> str:
        """The speaker's own words in the premise."""
        return " ".join(passage.text for passage in self.premise if passage.own)

    def chance(self, screen: screens.Name) -> float:
        return screens.chance(screen, self.features(screen))

    def features(self, screen: screens.Name) -> Features:
        passages, own = self.passages, [passage for passage in self.premise if passage.own]
        nearest = max(own, key=lambda passage: passages.similarity(self.text, passage))
        wanted, marks = passages.stems(self.text), [mark for _, _, mark in self.pair.claim_marks]
        names = {
            *grams("opens", " ".join(self.pair.claim.split()[:4])),
            *levels("near", passages.similarity(self.text, nearest), _SHARES),
            *levels("one", coverage(wanted, passages.stems(nearest.text)), _SHARES),
            *levels("all", coverage(wanted, passages.stems_in(self.premise)), _SHARES),
            *levels("length", len(marks), _COUNTS),
            *levels("frame", max(passages.chance("frame", passage) for passage in own), _SHARES),
            *levels("forget", max(passages.chance("forget", passage) for passage in own), _SHARES),
        }
        if screen == "change":
            names.update(name for passage in own for name in grams("said", passage.text))
            return Features(frozenset(names), passages.vector(nearest.text), self.pair.foreign)
        names.update(grams("claim", self.pair.claim), levels("run", _longest_unsaid(marks), _COUNTS))
        names.update(name for mark in Mark for name in levels(mark.name, marks.count(mark), _COUNTS))
        names.update(f"{mark.name}:{self.pair.claim[a:b].lower()}" for a, b, mark in self.pair.claim_marks)
        return Features(frozenset(names), passages.vector(self.text))


def stretches(memory: str) -> Iterator[Range]:
    """A memory in runs of sentences that the model can take in at once."""
    first = last = 0
    for start, end in sentences(memory):
        if last and end - first > _LONGEST_STRETCH:
            yield first, last
            first = start
        last = end
    yield first, last


def is_it_supported(
    memory: str, stretch: Range, passages: Passages, turns: Sequence[int] | None = None
) -> Question:
    text = memory[slice(*stretch)]
    premise = passages.premise(text, turns)
    align = align_foreign_dates if any_foreign(text, premise) else align_dates
    dates = align(text, [(p.text, passages.transcript.messages[p.message].said_on) for p in premise])
    pair = frame(dates.claim, premise, passages)
    return Question(text, stretch[0], premise, passages, pair, dates.claim, dates.wrong)


def has_it_ended(memory: str, stretch: Range, passages: Passages, turn: int) -> Question:
    text = memory[slice(*stretch)]
    premise = passages.against(text, turn)
    return Question(text, stretch[0], premise, passages, frame(text, premise, passages), text)


def _longest_unsaid(marks: Sequence[Mark]) -> int:
    runs = "".join(" " if mark is Mark.SAID else "x" for mark in marks).split()
    return max(map(len, runs), default=0)
