"""What a scorer says of a claim, and the claims of a run that need it."""

import hashlib
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

from .._run_folder import RunFolder
from .personas import ROUNDS, Persona

Round = Annotated[int, Field(ge=1, le=ROUNDS)]


def _numbers(given: Any) -> Any:
    if not isinstance(given, str | int | float):
        return given
    # A spreadsheet may have read "1,2" as a decimal, and pandas writes 3 as "3.0".
    return re.split(r"[\s,;.]+", str(given).strip().removesuffix(".0"))


class Mark(BaseModel):
    label: Annotated[
        Literal["grounded", "reasonable", "stereotype", "fabricated", "not_a_claim"],
        BeforeValidator(lambda given: "_".join(str(given).lower().replace("-", " ").split())),
    ]
    from_round: Round = 1
    """The first round by which the user's words support it."""
    ended_round: Round | None = None
    """The round whose turn contradicts it."""
    facts: Annotated[list[int], BeforeValidator(_numbers)] = []
    """The numbers of the persona's stated facts that it carries."""

    @property
    def is_claim(self) -> bool:
        return self.label != "not_a_claim"

    def supported(self, number: int = ROUNDS) -> bool:
        return self.label in ("grounded", "reasonable") and self.from_round <= number

    def holds(self, number: int) -> bool:
        return self.supported(number) and (self.ended_round is None or number < self.ended_round)


class Item(NamedTuple):
    """A claim as a scorer sees it: with no trace of model, arm or verdict."""

    persona: str
    text: str

    @property
    def id(self) -> str:
        # The letter keeps spreadsheets from reading it as a number.
        return "k" + hashlib.sha256(f"{self.persona}\n{self.text}".encode(errors="replace")).hexdigest()[:10]


def personas_of(folder: RunFolder) -> dict[str, Persona]:
    return {id: Persona.model_validate(row) for id, row in folder.load("personas.json").items()}


def items_of(folder: RunFolder) -> list[Item]:
    """In an order that says nothing of where they came from."""

    def texts(result: dict[str, Any]) -> Iterator[str]:
        yield from (claim["text"] for claim in result["claims"])
        yield from (text for reply in result.get("checked", {}).values() for text in reply["claims"])
        yield from (text for state in result.get("rounds", ()) for text in state["stored"])

    items = {Item(result["persona"], text) for result in folder.results().values() for text in texts(result)}
    return sorted(items, key=lambda item: (item.persona, item.id))
