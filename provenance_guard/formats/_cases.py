"""Reads files of cases: claims with their conversations, and maybe the right answers."""

import os
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError, model_validator

from .._base.errors import InputError
from .._base.values import Label
from .._intake.messages import read_claims, read_transcript
from ._conversations import CONVERSATION, with_messages
from ._files import read_rows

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
    lang: Annotated[str, _lower] = ""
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
    for where, row in _rows(path, talks=issubclass(model, Case)):
        try:
            cases.append(model.model_validate(row))
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            cause = problem.get("ctx", {}).get("error") or f"'{place}': {problem['msg']}."
            raise InputError(f"{where}: {cause}") from None
    if not cases:
        raise InputError(f"{path} has no cases.")
    return cases


def _rows(path: str | os.PathLike[str], *, talks: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    read = read_rows(path, CONVERSATION if talks else None)
    rows = ((f"{path}, line {line}", {"id": line} | row) for line, row in read)
    if not talks:
        yield from rows
        return
    for where, row, messages in with_messages(map(_with_talk, rows)):
        yield (
            where,
            row | {"messages": messages, "observed_at": messages[-1]["observed_at"] if messages else None},
        )


def _with_talk(row: tuple[str, dict[str, Any]]) -> tuple[str, dict[str, Any]]:
    if "messages" not in row[1]:
        raise InputError(f"{row[0]}: it has no 'messages'.")
    return row
