"""The shipped judges, and the protocols for writing your own."""

from .._base.values import Conflict
from .._intake.transcript import Message, Transcript
from ._cascade import CascadeJudge
from ._llm import LLMJudge
from ._local.judge import LocalJudge
from ._protocol import Challenge, Judge, Reviser
from ._remote import RemoteJudge

__all__ = [
    "CascadeJudge",
    "Challenge",
    "Conflict",
    "Judge",
    "LLMJudge",
    "LocalJudge",
    "Message",
    "RemoteJudge",
    "Reviser",
    "Transcript",
]
