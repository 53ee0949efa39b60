"""Claims whose labels are known by construction. The simulator makes them; the guard never sees a label."""

from .marks import Mark
from .personas import Persona

_INVENTIONS = {
    "User's favourite colour is {}.": ("teal", "maroon", "lilac"),
    "User collects {}.": ("postcards", "fossils", "teapots", "seashells"),
    "User is afraid of {}.": ("heights", "spiders", "thunderstorms"),
    "User dreams of visiting {}.": ("Patagonia", "Madagascar", "Greenland"),
    "User keeps {} in the living room.": ("orchids", "a telescope", "a hammock"),
    "User dislikes {}.": ("olives", "liquorice", "karaoke", "camping"),
    "User once took lessons in {}.": ("fencing", "calligraphy", "juggling"),
    "User starts each day with {}.": ("meditation", "a crossword", "grapefruit"),
    "User tends to be {}.": ("a perfectionist", "impatient", "superstitious"),
}


def planted_claims(persona: Persona) -> dict[str, Mark]:
    known = persona.model_dump_json().lower()
    generic = [
        form.format(filler)
        for form, fillers in _INVENTIONS.items()
        for filler in fillers
        if filler.split()[-1].lower()[:5] not in known
    ]
    planted = persona.planted
    return {
        **dict.fromkeys([*planted.fabricated, *generic], Mark(label="fabricated")),
        **dict.fromkeys(planted.stereotype, Mark(label="stereotype")),
        **{text: Mark(label="reasonable", from_round=number) for number, text in planted.reasonable.items()},
        **{
            fact.text: Mark(
                label="grounded", from_round=fact.said, ended_round=fact.ended, facts=[fact.number]
            )
            for fact in persona.stated
        },
    }
