"""A chat model as the judge."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from .._base.values import Conflict, Label, Part, Span, Usage, Verdict
from .._intake.transcript import Transcript
from .._text import clauses
from ..llm import ChatModel
from . import _prompts
from ._local.passages import Passages
from ._protocol import Challenge

Item = TypeVar("Item")

_BATCH = 25
_SUPPORTED = (Label.GROUNDED, Label.REASONABLE)
_WHOLE_TRANSCRIPT = 40_000
_CONFLICT_SCORES = {"retire": 0.95, "doubt": 0.5}
_PROMPT_REVISION = "prompt." + hashlib.sha256(_prompts.JUDGE.encode()).hexdigest()[:8]


class LLMJudge:
    """Any litellm model, asked about a batch of claims in one call.

    Each call gets `timeout` seconds and up to `attempts` tries. `options` go to `litellm.completion`.
    """

    revision = _PROMPT_REVISION

    def __init__(self, model: str, *, timeout: float = 60.0, attempts: int = 3, **options: Any) -> None:
        self.name = model
        self._chat = ChatModel(model, timeout=timeout, attempts=attempts, **options)

    @property
    def usage(self) -> Usage:
        """Tokens and cost of all calls so far, revision included."""
        return self._chat.usage

    def judge(self, claims: Sequence[str], transcript: Transcript) -> list[Verdict]:
        return [verdict for batch in _batches(claims) for verdict in self._judge(batch, transcript)]

    def revise(self, challenges: Sequence[Challenge], transcript: Transcript) -> list[Conflict | None]:
        return [conflict for batch in _batches(challenges) for conflict in self._revise(batch, transcript)]

    def implies(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        return [implied for batch in _batches(pairs) for implied in self._implies(batch)]

    def _judge(self, claims: Sequence[str], transcript: Transcript) -> Iterator[Verdict]:
        data = {
            "subject": transcript.speaker,
            "user_name": transcript.user_name,
            "messages": _messages(transcript, [(claim, None) for claim in claims]),
            "claims": [{"id": number, **_with_parts(claim)} for number, claim in enumerate(claims)],
        }
        reply, usage = self._chat.ask(
            _prompts.JUDGE, data, _prompts.Findings, lambda reply: _complete(reply.verdicts, claims)
        )
        for finding in sorted(reply.verdicts, key=lambda finding: finding.id):
            supported = finding.label in _SUPPORTED
            score = min(max(0.0, finding.support), 1.0)
            quotes = finding.quotes if supported else []
            # Models often give their confidence in the label instead. The label is the decision.
            score = score if (score >= 0.5) == supported else 1 - score
            yield Verdict(
                claim=claims[finding.id],
                label=Label(finding.label),
                score=score,
                evidence=_located(quotes, transcript, transcript.spoken()),
                parts=_parts(claims[finding.id], finding, score, transcript),
                reason=finding.reason,
                judge=self.name,
                judge_revision=_PROMPT_REVISION,
                usage=_share(usage, finding.id, len(claims)),
            )

    def _revise(self, challenges: Sequence[Challenge], transcript: Transcript) -> Iterator[Conflict | None]:
        data = {
            "user_name": transcript.user_name,
            "messages": _messages(transcript, [(c.memory, c.turns) for c in challenges]),
            "memories": [
                {"id": n, **_with_parts(c.memory), "later_messages": c.turns}
                for n, c in enumerate(challenges)
            ],
        }
        reply, _ = self._chat.ask(
            _prompts.REVISE, data, _prompts.Decisions, lambda reply: _complete(reply.memories, challenges)
        )
        for answer in sorted(reply.memories, key=lambda answer: answer.id):
            spans = _located(answer.quotes, transcript, challenges[answer.id].turns)
            found = spans and answer.decision != "keep"
            ended = tuple(
                p for n, p in enumerate(clauses.parts(challenges[answer.id].memory)) if n in answer.ended
            )
            yield (
                Conflict(spans[0], _CONFLICT_SCORES[answer.decision], answer.reason, ended) if found else None
            )

    def _implies(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        data = {"pairs": [{"id": n, "first": a, "second": b} for n, (a, b) in enumerate(pairs)]}
        reply, _ = self._chat.ask(
            _prompts.IMPLIES, data, _prompts.Implications, lambda reply: _complete(reply.pairs, pairs)
        )
        return [answer.implied for answer in sorted(reply.pairs, key=lambda answer: answer.id)]


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))


def _with_parts(text: str) -> dict[str, object]:
    parts = [text[start:end] for start, end in clauses.parts(text)]
    return {"text": text, "parts": parts} if len(parts) > 1 else {"text": text}


def _parts(claim: str, finding: _prompts.Finding, score: float, transcript: Transcript) -> list[Part]:
    """None, unless the model answered for each of them, and in keeping with its label for the whole."""
    ranges = clauses.parts(claim)
    holds = [answer.label in _SUPPORTED for answer in finding.parts]
    if not 1 < len(ranges) == len(holds) or all(holds) != (finding.label in _SUPPORTED):
        return []
    return [
        Part(
            start=start,
            end=end,
            text=claim[start:end],
            label=Label(answer.label),
            score=score if held == all(holds) else 1 - score,
            evidence=_located(answer.quotes if held else [], transcript, transcript.spoken()),
        )
        for (start, end), answer, held in zip(ranges, finding.parts, holds, strict=True)
    ]


def _complete(answers: Sequence[_prompts.Answer], asked: Sequence[object]) -> bool:
    return sorted(answer.id for answer in answers) == list(range(len(asked)))


def _messages(
    transcript: Transcript, questions: Sequence[tuple[str, Sequence[int] | None]]
) -> list[dict[str, object]]:
    """The speaker's turns and what they answer. Of a long history, the passages that matter."""
    spoken = transcript.spoken()
    shown = {*spoken, *(prompt for index in spoken if (prompt := transcript.prompt_of(index)) is not None)}
    texts = {index: transcript.messages[index].own_words() for index in sorted(shown)}
    if sum(map(len, texts.values())) > _WHOLE_TRANSCRIPT:
        passages, texts = Passages(transcript), {}
        for passage in sorted({p for text, turns in questions for p in passages.premise(text, turns)}):
            texts[passage.message] = f"{texts.get(passage.message, '')} {passage.text}".strip()
    return [
        {
            "message": index,
            "speaker": transcript.messages[index].role,
            "sent_on": transcript.messages[index].said_on.isoformat(),
            "text": text,
        }
        for index, text in texts.items()
    ]


def _located(quotes: Sequence[_prompts.Quote], transcript: Transcript, allowed: Sequence[int]) -> list[Span]:
    """Where the quotes really are. Models get offsets wrong, and tidy case, spacing and quote marks."""
    spans = []
    for quote in quotes:
        pattern = _loose(quote.text)
        order = sorted(allowed, key=lambda index: (index == quote.message, index), reverse=True)
        found = (
            transcript.span(index, *match.span())
            for index in (order if pattern else [])
            for start, end in transcript.messages[index].own_ranges()
            if pattern and (match := pattern.search(transcript.messages[index].content, start, end))
        )
        if (span := next(found, None)) and span not in spans:
            spans.append(span)
    return spans


def _loose(quote: str) -> re.Pattern[str] | None:
    words = [re.sub("['’‘\"“”]", "['’‘\"“”]", re.escape(word)) for word in quote.split()]
    if not words:
        return None
    # "no" must not be found inside "know".
    before, after = ("(?<![a-z])", "(?![a-z])") if quote.isascii() else ("", "")
    return re.compile(before + r"\s+".join(words) + after, re.IGNORECASE)


def _share(usage: Usage, number: int, count: int) -> Usage:
    """One verdict's part of a call, so that the parts add up to the whole."""
    return Usage(
        input_tokens=(usage.input_tokens + number) // count,
        output_tokens=(usage.output_tokens + number) // count,
        cost=None if usage.cost is None else usage.cost / count,
    )
