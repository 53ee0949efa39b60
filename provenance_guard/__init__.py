"""Keeps what users never said out of an assistant's long-term memory."""

from ._errors import ConfigError, GuardError, InputError, JudgeError, LedgerError, NoEvidenceWarning
from ._guard import Guard
from ._intake.recalled import format_memories
from ._policy import Policy
from ._values import Event, Explanation, Label, Provenance, Record, Span, Status, Turn, Usage, Verdict

__all__ = [
    "ConfigError",
    "Event",
    "Explanation",
    "Guard",
    "GuardError",
    "InputError",
    "JudgeError",
    "Label",
    "LedgerError",
    "NoEvidenceWarning",
    "Policy",
    "Provenance",
    "Record",
    "Span",
    "Status",
    "Turn",
    "Usage",
    "Verdict",
    "format_memories",
]
