"""Chat models, through litellm."""

from ._chat import Answer, ChatModel, ContextTooLongError, price, same_model
from ._self_audit import LABELS, after_examples, read_self_audit, self_audit_prompt

__all__ = [
    "LABELS",
    "Answer",
    "ChatModel",
    "ContextTooLongError",
    "after_examples",
    "price",
    "read_self_audit",
    "same_model",
    "self_audit_prompt",
]
