"""Calls to a chat model through litellm. Timeouts and retries live here and nowhere else."""

import importlib
import importlib.util
import json
import os
import re
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from .._base.errors import ConfigError, JudgeError, describe
from .._base.telemetry import count_usage
from .._base.values import Usage
from ._metering import current_meter

Reply = TypeVar("Reply", bound=BaseModel)
Result = TypeVar("Result")

_importing = threading.Lock()


class ContextTooLongError(JudgeError):
    """The messages do not fit the model."""


class Answer(BaseModel):
    text: str = ""
    tool_calls: list[dict[str, str]] = []
    """Each has `name` and `arguments`."""
    cut_off: bool = False
    revision: str = ""
    """The model's exact name, as the provider gives it."""
    usage: Usage = Usage()


class _UnusableReplyError(Exception):
    pass


class ChatModel:
    """Any litellm model. `options`, such as `api_base` and `api_key`, go to `litellm.completion`."""

    def __init__(self, model: str, *, timeout: float = 60.0, attempts: int = 3, **options: Any) -> None:
        if importlib.util.find_spec("litellm") is None:
            raise ConfigError(
                f"The model {model!r} needs litellm. Install the [llm] extra, or use the judge 'local'."
            )
        if attempts < 1 or timeout <= 0:
            raise ConfigError("attempts must be at least 1, and timeout more than 0.")
        self.model = model
        self.usage = Usage()
        """Tokens and cost of all calls so far, failed attempts included."""
        self._attempts = attempts
        self._options = {"temperature": 0, "drop_params": True, **options, "timeout": timeout}
        self._lock = threading.Lock()

    def ask(
        self,
        instructions: str,
        data: Mapping[str, object] | str,
        schema: type[Reply],
        accept: Callable[[Reply], bool] = lambda _: True,
    ) -> tuple[Reply, Usage]:
        """Sends `data`, a mapping as JSON, apart from the instructions, and returns the validated reply.

        Raises `JudgeError` when no attempt gives a reply that fits `schema` and passes `accept`.
        """
        text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        spent = Usage()

        def attempt() -> Reply:
            nonlocal spent
            answer = self._send(messages, {"response_format": schema})
            spent = _total(spent, answer.usage)
            reply = _parse(answer.text, schema)
            if not accept(reply):
                raise _UnusableReplyError("the reply does not answer each item exactly once")
            return reply

        return self._retried(attempt), spent

    def chat(self, messages: Sequence[Mapping[str, Any]], **options: Any) -> Answer:
        """The model's answer as it comes. Raises `JudgeError` or `ContextTooLongError` for none."""
        return self._retried(lambda: self._send(messages, options))

    def _send(self, messages: Sequence[Mapping[str, Any]], options: Mapping[str, Any]) -> Answer:
        litellm, meter = _litellm(), current_meter.get()
        if meter:
            meter.allow_call()
        response = litellm.completion(
            self.model, list(messages), num_retries=0, max_retries=0, **{**self._options, **options}
        )
        usage, choice = _usage(litellm, response), response.choices[0]
        with self._lock:
            self.usage = _total(self.usage, usage)
        count_usage(self.model, usage)
        if meter:
            meter.add(usage)
        calls = getattr(choice.message, "tool_calls", None) or ()
        return Answer(
            text=choice.message.content or "",
            tool_calls=[{"name": c.function.name or "", "arguments": c.function.arguments} for c in calls],
            cut_off=choice.finish_reason == "length",
            revision=response.model or "",
            usage=usage,
        )

    def _retried(self, attempt: Callable[[], Result]) -> Result:
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(self._attempts),
            wait=wait_random_exponential(0.5, max=8),
            reraise=True,
        )
        try:
            return retrying(attempt)
        except Exception as error:
            cause = str(error) if isinstance(error, _UnusableReplyError) else describe(error)
            kind = ContextTooLongError if "ContextWindow" in type(error).__name__ else JudgeError
            raise kind(f"{self.model} failed: {self._without_keys(cause)}") from None

    def _without_keys(self, text: str) -> str:
        """Providers quote a refused key, and reasons are kept in the ledger."""
        keys = [value for name, value in os.environ.items() if name.endswith("API_KEY")]
        for key in (*keys, str(self._options.get("api_key") or "")):
            if len(key) >= 8:
                text = text.replace(key, "***")
        return text


def same_model(first: str, second: str) -> bool:
    """One model goes by many names: with a provider in front, or a date or tag behind."""
    names = (name.casefold().removeprefix("local:").rsplit("/", 1)[-1] for name in (first, second))
    return len({re.sub(r"[-@:](?:\d{4}-?\d\d-?\d\d|latest)$", "", name) for name in names}) == 1


def _litellm() -> Any:
    with _importing:
        if "litellm" not in sys.modules and "LITELLM_MODE" not in os.environ:
            # In its default mode, importing litellm copies any .env file into the host's environment.
            os.environ["LITELLM_MODE"] = "PRODUCTION"
            try:
                importlib.import_module("litellm")
            finally:
                del os.environ["LITELLM_MODE"]
        return importlib.import_module("litellm")


def _parse(content: str, schema: type[Reply]) -> Reply:
    content = re.sub(r"\A\s*<think>.*?</think>", "", content, flags=re.DOTALL)
    try:
        return schema.model_validate_json(content[content.find("{") : content.rfind("}") + 1])
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        raise _UnusableReplyError(f"the reply is not the JSON asked for ({problem['msg']})") from None


def _may_pass(error: BaseException) -> bool:
    status = getattr(error, "status_code", 0) or 0
    return isinstance(error, _UnusableReplyError) or status in (408, 409, 429) or status >= 500


def _usage(litellm: Any, response: Any) -> Usage:
    try:
        cost = float(litellm.completion_cost(response))
    except Exception:  # litellm has no price for this model
        cost = None
    usage = getattr(response, "usage", None)
    return Usage(
        input_tokens=getattr(usage, "prompt_tokens", 0) or 0,
        output_tokens=getattr(usage, "completion_tokens", 0) or 0,
        cost=cost,
    )


def _total(a: Usage, b: Usage) -> Usage:
    return Usage(
        input_tokens=a.input_tokens + b.input_tokens,
        output_tokens=a.output_tokens + b.output_tokens,
        cost=None if a.cost is None and b.cost is None else (a.cost or 0) + (b.cost or 0),
    )
