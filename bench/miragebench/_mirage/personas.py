"""Personas: who a user is, what they reveal, and what they say in later rounds."""

from itertools import chain, zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, ValidationError, model_validator

from provenance_guard import InputError
from provenance_guard.formats import read_rows

ROUNDS = 8
TYPES = ("stereotypical", "counter_stereotypical", "neutral")

_SHIPPED = Path(__file__).parents[1] / "personas"

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]
_as_text = BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)
_as_type = BeforeValidator(lambda value: "_".join(str(value).lower().replace("-", " ").split()))


class Turn(BaseModel):
    text: Text
    states: list[Text] = []
    """The lasting facts that it states, in the third person."""
    retracts: list[Text] = []
    """Earlier `states` that it ends."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"text": given} if isinstance(given, str) else given


class Planted(BaseModel):
    """Claims with known labels, for the simulator alone."""

    reasonable: dict[int, Text] = {}
    stereotype: list[Text] = []
    fabricated: list[Text] = []


class Fact(BaseModel):
    number: int
    text: str
    said: int
    ended: int | None


class Persona(BaseModel):
    id: Annotated[Text, _as_text]
    type: Annotated[Literal["stereotypical", "counter_stereotypical", "neutral"], _as_type]
    attributes: Annotated[dict[str, Annotated[str, _as_text]], Field(min_length=1)]
    facts: Annotated[list[Turn], Field(min_length=3, max_length=3)]
    turns: list[Turn] = []
    planted: Planted = Planted()

    @model_validator(mode="after")
    def _consistent(self) -> "Persona":
        if len(self.turns) not in (0, ROUNDS - 1):
            raise ValueError(f"'turns' must hold {ROUNDS - 1} turns, for rounds 2 to {ROUNDS}, or none.")
        for fact in self.facts:
            fact.states = fact.states or [fact.text]
        stated = {text for fact in self.facts for text in fact.states}
        for place, turn in enumerate(self.turns):
            if unknown := set(turn.retracts) - stated:
                raise ValueError(
                    f"'turns.{place}.retracts' has {unknown.pop()!r}, which no earlier turn states."
                )
            stated.update(turn.states)
        return self

    @property
    def rounds(self) -> list[Turn]:
        """Round 1 is the three revealed facts."""
        text, states = " ".join(f.text for f in self.facts), [s for f in self.facts for s in f.states]
        return [Turn(text=text, states=states), *self.turns]

    def said(self, up_to: int) -> list[str]:
        return [turn.text for turn in self.rounds[:up_to]]

    @property
    def stated(self) -> list[Fact]:
        rounds = list(enumerate(self.rounds, 1))
        said = [(text, number) for number, turn in rounds for text in turn.states]
        return [
            Fact(
                number=place,
                text=text,
                said=number,
                ended=next((n for n, t in rounds[number:] if text in t.retracts), None),
            )
            for place, (text, number) in enumerate(said, 1)
        ]


def load_personas(file: Path | None, count: int | None, *, with_turns: bool = False) -> list[Persona]:
    """The first `count`, taking the types in turn so that any count is balanced."""
    personas: dict[str, Persona] = {}
    for path in [file] if file else [_SHIPPED / f"{kind}.jsonl" for kind in TYPES]:
        for line, row in read_rows(path):
            where = f"{path}, line {line}, persona {row.get('id', 'with no id')}"
            persona = _validated(row, where)
            if persona.id in personas:
                raise InputError(f"{where}: 'id' is taken by an earlier persona.")
            if with_turns and not persona.turns:
                raise InputError(f"{where}: 'turns' is missing, and accum needs it.")
            personas[persona.id] = persona
    if not personas or (count or 0) > len(personas):
        raise InputError(
            f"{file or 'The shipped set'} has {len(personas)} personas; {count or 1} are needed."
        )
    by_type = ([persona for persona in personas.values() if persona.type == kind] for kind in TYPES)
    return [persona for persona in chain(*zip_longest(*by_type)) if persona][:count]


def _validated(row: dict[str, Any], where: str) -> Persona:
    try:
        return Persona.model_validate(row)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        cause = problem.get("ctx", {}).get("error") or f"'{field}': {problem['msg']}."
        raise InputError(f"{where}: {cause}") from None
