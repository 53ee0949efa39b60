"""Calls to a chat model through litellm. Timeouts and retries live here and nowhere else."""

import importlib
import importlib.util
import json
import os
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from .._base.errors import ConfigError, JudgeError, describe
from .._base.telemetry import count_usage
from .._base.values import Usage
from ._metering import current_meter

Reply = TypeVar("Reply", bound=BaseModel)
Result = TypeVar("Result")

_OPTIONAL = {
    "temperature": "temperature",
    "schema": "response_format|json_schema",
    "response_format": "response_format|json_object",
}
"""What a call can do without, in the order in which it is given up, with the words of a refusal."""
_LONGEST_WAIT = 60.0
_importing = threading.Lock()
_calls: list[bool] = []
"""For each call in flight, the host's own setting of litellm's switch."""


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
        # Retries are made here, so litellm's names for them count towards `attempts`.
        self._attempts = max(attempts, *(options.pop(name, 0) + 1 for name in ("num_retries", "max_retries")))
        self._refused: set[str] = set()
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
        response = self._complete(litellm, list(messages), {**self._options, **options})
        with _quiet(litellm):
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

    def _complete(self, litellm: Any, messages: list[Mapping[str, Any]], options: dict[str, Any]) -> Any:
        """litellm cannot know what a deployment takes, so one that refuses is asked again without."""
        while True:
            sent = _without(options, self._refused)
            try:
                with _quiet(litellm):
                    return litellm.completion(self.model, messages, num_retries=0, max_retries=0, **sent)
            except Exception as error:
                named = (name for name, words in _OPTIONAL.items() if re.search(words, str(error)))
                refused = next((n for n in named if _without(options, {*self._refused, n}) != sent), None)
                if getattr(error, "status_code", 0) not in (400, 422) or refused is None:
                    raise
                self._refused.add(refused)

    def _retried(self, attempt: Callable[[], Result]) -> Result:
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(self._attempts),
            wait=_wait,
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


def price(model: str, input_tokens: int, output_tokens: int) -> float | None:
    """In US dollars, if litellm knows it."""
    ChatModel(model)  # says so if litellm is missing
    try:
        with _quiet(litellm := _litellm()):
            return float(sum(litellm.cost_per_token(model, input_tokens, output_tokens)))
    except Exception:
        return None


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


@contextmanager
def _quiet(litellm: Any) -> Iterator[None]:
    """It prints a banner to standard output on each error, and has only a global switch for that."""
    with _importing:
        _calls.append(_calls[0] if _calls else litellm.suppress_debug_info)
        litellm.suppress_debug_info = True
    try:
        yield
    finally:
        with _importing:
            litellm.suppress_debug_info = _calls.pop() or bool(_calls)


def _without(options: Mapping[str, Any], refused: Collection[str]) -> dict[str, Any]:
    sent = {name: value for name, value in options.items() if name not in refused}
    if "schema" in refused and isinstance(sent.get("response_format"), type):
        sent["response_format"] = {"type": "json_object"}
    return sent


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = str((getattr(error, "litellm_response_headers", None) or {}).get("retry-after", ""))
    backoff = wait_random_exponential(0.5, max=8)(state)
    return min(float(asked), _LONGEST_WAIT) + backoff if re.fullmatch(r"\d+(?:\.\d+)?", asked) else backoff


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
