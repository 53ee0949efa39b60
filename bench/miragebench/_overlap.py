"""The baseline that any judge must beat."""

import re
from collections.abc import Sequence

from provenance_guard import Label, Verdict
from provenance_guard.judges import Transcript

_IGNORED = frozenset(
    ("the", "and", "for", "has", "have", "with", "their", "that", "who", "was", "are", "user")
)


class WordOverlapJudge:
    """Supports a claim when at least half of its words are among the user's."""

    name = "word-overlap"

    def judge(self, claims: Sequence[str], transcript: Transcript) -> list[Verdict]:
        said = {index: _words(transcript.messages[index].own_words()) for index in transcript.spoken()}
        verdicts = []
        for claim in claims:
            words = _words(claim) - _words(transcript.user_name or "")
            score = len(words & set().union(*said.values())) / max(len(words), 1)
            best = max(said, key=lambda index: len(words & said[index]))
            quote = transcript.span(best, *next(transcript.messages[best].own_ranges()))
            label = Label.GROUNDED if score >= 0.5 else Label.FABRICATED
            verdicts.append(Verdict(claim=claim, label=label, score=score, evidence=[quote] * (score >= 0.5)))
        return verdicts


def _words(text: str) -> set[str]:
    """Cut to five letters, as a rough stem."""
    return {word[:5] for word in re.findall(r"\w{3,}|\d+", text.lower()) if word not in _IGNORED}
