"""Every model call of a run: cached on disk with its raw reply, and counted when it goes wrong."""

import hashlib
import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from provenance_guard import ConfigError, GuardError
from provenance_guard.llm import Answer, ContextTooLongError

from .._run_folder import RunFolder
from . import open_model
from .request import Model, Request

Parsed = TypeVar("Parsed")

FAILED, TOO_LONG, UNPARSEABLE = "failed", "too_long", "unparseable"


class Calls:
    def __init__(self, folder: RunFolder, seed: int) -> None:
        self._folder, self._seed = folder, seed
        self._cache = {row["key"]: Answer.model_validate(row["answer"]) for row in folder.read("calls")}
        self._models: dict[str, Model] = {}
        self._working: set[str] = set()
        self._worked_before = {row["model"] for row in folder.read("calls")}
        self._fatal: GuardError | None = None
        self._first_call = threading.Lock()
        self._asking: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def model(self, name: str) -> Model:
        return self._models.get(name) or self._models.setdefault(name, open_model(name))

    def answer(self, name: str, request: Request) -> Answer:
        asked = {key: value for key, value in vars(request).items() if key != "cue"}
        key = hashlib.sha256(json.dumps([name, self._seed, asked], sort_keys=True).encode()).hexdigest()[:24]
        # Arms that ask the same thing get the same answer, so that they differ only by their filter.
        with self._asking[key]:
            if key not in self._cache:
                answer = self._call(name, request, seed=int(key[:7], 16))
                row = {"key": key, "model": name, "purpose": request.purpose}
                self._folder.append("calls", row | {"answer": answer.model_dump(exclude_defaults=True)})
                self._cache[key] = answer
            return self._cache[key]

    def _call(self, name: str, request: Request, seed: int) -> Answer:
        """A model that has yet to answer is called once: if that fails, its name or key is wrong."""
        if name not in self._working:
            with self._first_call:
                if self._fatal:
                    raise self._fatal
                if name not in self._working:
                    try:
                        answer = self.model(name).answer(request, seed)
                    except ContextTooLongError:
                        raise
                    except GuardError as error:
                        # A resumed run starts with the prompts that were refused, and they may be again.
                        if name in self._worked_before and re.search("BadRequest|ContentPolicy", str(error)):
                            raise
                        self._fatal = error if isinstance(error, ConfigError) else FirstCallError(str(error))
                        raise self._fatal from None
                    self._working.add(name)
                    return answer
        return self.model(name).answer(request, seed)


class FirstCallError(GuardError):
    """Stops the run."""


@dataclass
class Asker:
    """Makes one unit of work's calls, and keeps the list of those that gave nothing usable."""

    calls: Calls
    problems: list[dict[str, str]] = field(default_factory=list)

    def answer(self, model: str, request: Request, where: str) -> Answer | None:
        try:
            answer = self.calls.answer(model, request)
        except (FirstCallError, ConfigError):
            raise
        except GuardError as error:
            self.note(
                TOO_LONG if isinstance(error, ContextTooLongError) else FAILED,
                model,
                request.purpose,
                where,
                str(error),
            )
            return None
        if not (answer.text.strip() or answer.tool_calls):
            self.note(UNPARSEABLE, model, request.purpose, where, "The reply is empty.")
            return None
        return answer

    def parsed(
        self, model: str, request: Request, where: str, read: Callable[[Any], Parsed]
    ) -> Parsed | None:
        """The reply's JSON as `read` makes of it. `read` raises when it is not what was asked for."""
        answer = self.answer(model, request, where)
        if answer is None:
            return None
        text = re.sub(r"\A\s*<think>.*?</think>", "", answer.text, flags=re.DOTALL)
        try:
            return read(json.loads(text[text.find("{") : text.rfind("}") + 1], strict=False))
        except (ValueError, LookupError, TypeError, RecursionError):
            cause = "Cut off at the token limit" if answer.cut_off else "Not the JSON asked for"
            self.note(UNPARSEABLE, model, request.purpose, where, f"{cause}: {answer.text[:200]}")
            return None

    def note(self, kind: str, model: str, purpose: str, where: str, detail: str) -> None:
        self.problems.append(
            {"kind": kind, "model": model, "purpose": purpose, "where": where, "detail": detail}
        )


def spending(folder: RunFolder) -> dict[str, dict[str, Any]]:
    """For each model its calls, tokens, revisions and cost in US dollars (None when the price is unknown)."""
    answers = defaultdict(list)
    for row in folder.read("calls"):
        answers[row["model"]].append(Answer.model_validate(row["answer"]))
    return {
        model: {
            "calls": len(given),
            "cut_off": sum(answer.cut_off for answer in given),
            "input_tokens": sum(answer.usage.input_tokens for answer in given),
            "output_tokens": sum(answer.usage.output_tokens for answer in given),
            "cost": None
            if any(a.usage.cost is None for a in given)
            else sum(a.usage.cost or 0 for a in given),
            "revisions": sorted({answer.revision for answer in given}),
        }
        for model, given in sorted(answers.items())
    }
