"""A scripted chat model, so that the examples run with no key. Put any LangChain chat model in its place."""

from typing import Any

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> "ScriptedModel":
        return self


def calling(tool: str, *arguments: dict[str, Any]) -> ScriptedModel:
    """A model that calls the tool once with each set of arguments, and then says "Noted."."""
    print("The chat model is scripted. The store and the judge are real.")
    calls = [{"name": tool, "args": given, "id": f"call-{n}"} for n, given in enumerate(arguments)]
    return ScriptedModel(messages=iter([AIMessage("", tool_calls=calls), "Noted."]))
