"""Reads files of cases: claims with their conversations, and maybe the right answers."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError, model_validator

from ._errors import InputError
from ._intake.messages import read_claims, read_transcript
from ._values import Label

__all__ = ["Case", "RevisionCase", "read_cases", "read_rows"]

Row = TypeVar("Row", bound=BaseModel)

_lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Case(BaseModel):
    """Only `claim`, `messages`, `user_name` and `observed_at` may reach a judge."""

    id: str | int
    claim: str
    messages: Any
    user_name: str | None = None
    observed_at: str | None = None
    supported: bool | None = None
    label: Annotated[Label | None, _lower] = None
    kind: Annotated[str, _lower] = ""
    evidence: list[int] = []
    group: str | int | None = None
    """Cases of one group share a conversation, so they are not independent."""

    @model_validator(mode="after")
    def _readable(self) -> "Case":
        read_claims(self.claim)
        read_transcript(self.messages, observed_at=self.observed_at)
        if self.supported is None and self.label:
            self.supported = self.label in (Label.GROUNDED, Label.REASONABLE)
        return self


class RevisionCase(BaseModel):
    """`memory` came from the user's `earlier` turn. `retire` says whether the `later` one ends it."""

    id: str | int
    earlier: str
    memory: str
    later: str
    retire: bool
    kind: Annotated[str, _lower] = ""


def read_cases(path: str | os.PathLike[str], model: type[Row]) -> list[Row]:
    """Every case of a file, or an error that names the first bad line. A missing `id` is the line number."""
    cases = []
    for line, row in read_rows(path):
        try:
            cases.append(model.model_validate({"id": line} | row))
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem.get("ctx", {}).get("error") or f"'{problem['loc'][0]}': {problem['msg']}."
            raise InputError(f"{path}, line {line}: {cause}") from None
    if not cases:
        raise InputError(f"{path} has no cases.")
    return cases


def read_rows(path: str | os.PathLike[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a JSON Lines or JSON file ("-" is standard input), each with its line number.

    Keys are made lower case, and null or empty values are left out.
    """
    text, decoder = _text(path), json.JSONDecoder(object_hook=_lower_keys, strict=False)
    position, line, in_list = 0, 1, text.lstrip().startswith("[")
    while True:
        start = position
        while position < len(text) and (
            text[position].isspace() or text[position] in ",\ufeff\x1a" + "[]" * in_list
        ):
            position += 1
        line += text.count("\n", start, position)
        if position == len(text):
            return
        try:
            row, end = decoder.raw_decode(text, position)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = getattr(error, "msg", "nested too deeply")
            raise InputError(f"{path}, line {line}: not valid JSON ({cause}).") from None
        if not isinstance(row, dict):
            raise InputError(f"{path}, line {line}: expected a JSON object.")
        yield line, {key: value for key, value in row.items() if value not in (None, "")}
        line += text.count("\n", position, end)
        position = end


def _lower_keys(row: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in row.items()}


def _text(path: str | os.PathLike[str]) -> str:
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
