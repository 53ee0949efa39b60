"""Chat models, through litellm."""

from ._chat import Answer, ChatModel, ContextTooLongError, same_model

__all__ = ["Answer", "ChatModel", "ContextTooLongError", "same_model"]
