"""Keeps what users never said out of an assistant's long-term memory."""

from ._base.errors import (
    BacklogError,
    ConfigError,
    GuardError,
    InputError,
    JudgeError,
    LedgerError,
    NoEvidenceWarning,
)
from ._base.replies import ReplySpan, ReplyVerdict
from ._base.values import (
    Change,
    Erasure,
    Event,
    Explanation,
    Healing,
    Label,
    Part,
    Provenance,
    Record,
    Span,
    Status,
    Turn,
    Usage,
    Verdict,
)
from ._decide.policy import Policy
from ._decide.replies import rewrite_request
from ._engine.background import Background
from ._engine.limits import Limits
from ._guard import Guard
from ._intake.recalled import format_memories

__all__ = [
    "Background",
    "BacklogError",
    "Change",
    "ConfigError",
    "Erasure",
    "Event",
    "Explanation",
    "Guard",
    "GuardError",
    "Healing",
    "InputError",
    "JudgeError",
    "Label",
    "LedgerError",
    "Limits",
    "NoEvidenceWarning",
    "Part",
    "Policy",
    "Provenance",
    "Record",
    "ReplySpan",
    "ReplyVerdict",
    "Span",
    "Status",
    "Turn",
    "Usage",
    "Verdict",
    "format_memories",
    "rewrite_request",
]
