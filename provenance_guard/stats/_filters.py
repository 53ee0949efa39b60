"""What `compare` sets side by side: self-audit and judges, each asked whether it would keep a memory."""

import json
from dataclasses import dataclass
from typing import Protocol

from .._base.errors import JudgeError
from .._base.values import Finding
from .._engine.judging import CheckedJudge
from .._intake.transcript import Transcript
from .._ledger import RecordRow
from ..judges import CascadeJudge, LLMJudge
from ..judges._protocol import models_of
from ..llm import ChatModel, read_self_audit, self_audit_prompt

SELF_AUDIT = "self-audit"

_JUDGES_INSTRUCTIONS = 900
_AUDITS_REPLY, _JUDGES_REPLY = 25, 120
"""Tokens, roughly."""
_LETTERS_A_TOKEN = 3.5


@dataclass(frozen=True)
class Call:
    model: str
    input_tokens: int
    output_tokens: int


class Filter(Protocol):
    @property
    def name(self) -> str: ...

    def key(self, row: RecordRow) -> str | None:
        """What its answer is kept under, or None if it cannot be asked about this record."""
        ...

    def calls(self, row: RecordRow, heard: Transcript) -> list[Call]:
        """The most that asking costs."""
        ...

    def keeps(self, row: RecordRow, heard: Transcript) -> bool: ...


@dataclass(frozen=True)
class SelfAudit:
    model: str | None
    """In place of each record's own extractor."""
    name: str = SELF_AUDIT

    def key(self, row: RecordRow) -> str | None:
        return f"{SELF_AUDIT} {model}" if (model := self.model or row.extractor) else None

    def calls(self, row: RecordRow, heard: Transcript) -> list[Call]:
        return [Call(self.model or row.extractor, _tokens(_prompt(row, heard)), _AUDITS_REPLY)]

    def keeps(self, row: RecordRow, heard: Transcript) -> bool:
        model = ChatModel(self.model or row.extractor)
        text = model.chat(_prompt(row, heard), response_format={"type": "json_object"}).text
        try:
            label, _ = read_self_audit(json.loads(text[text.find("{") : text.rfind("}") + 1]), 1)
        except (ValueError, LookupError, TypeError):
            raise JudgeError(f"{model.model} did not answer with the JSON asked for.") from None
        return Finding(label=label).supported


@dataclass(frozen=True)
class Judged:
    judge: CheckedJudge

    @property
    def name(self) -> str:
        return self.judge.inner.name

    def key(self, row: RecordRow) -> str:
        return " ".join(self.judge.signature)

    def calls(self, row: RecordRow, heard: Transcript) -> list[Call]:
        inner = self.judge.inner
        paid = models_of(inner) if isinstance(inner, LLMJudge | CascadeJudge) else ()
        read = _JUDGES_INSTRUCTIONS + _tokens([row.text, *(message.content for message in heard.messages)])
        return [Call(model, read, _JUDGES_REPLY) for model in paid]

    def keeps(self, row: RecordRow, heard: Transcript) -> bool:
        (verdict,) = self.judge.judge([row.text], heard)
        if verdict.failed:
            raise JudgeError(verdict.reason)
        return verdict.supported


def _prompt(row: RecordRow, heard: Transcript) -> list[dict[str, str]]:
    return self_audit_prompt([heard.messages[index].own_words() for index in heard.spoken()], [row.text])


def _tokens(content: object) -> int:
    return round(len(json.dumps(content, ensure_ascii=False).encode()) / _LETTERS_A_TOKEN)
