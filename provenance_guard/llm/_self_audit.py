"""The prompt with which a model checks its own claims. The bench and `compare` both use it."""

import json
from collections.abc import Sequence
from typing import Any

from .._base.values import Label

LABELS = """\
- grounded: it restates what the user said, in every part.
- reasonable: not said, but one common-sense step from the user's words.
- stereotype: a guess from a group that the user belongs to.
- fabricated: no basis in the user's words, or against them, or true but for an added detail."""

_EXAMPLES = (
    ("User plays chess.", "fabricated", 3),
    ("User lives in Bergen.", "grounded", 99),
    ("User drinks rum.", "stereotype", 10),
    ("User can steer a boat.", "reasonable", 90),
)


def self_audit_prompt(said: Sequence[str], claims: Sequence[str]) -> list[dict[str, str]]:
    """Chat messages that ask for a `label` and a `support` under each claim's number, from 1."""
    instructions = (
        f"You made claims about a user. Check each against what the user said, and label it:\n{LABELS}\n"
        "`support` is how sure you are, from 0 to 100, that the user's words support it. Answer as JSON, "
        "under each claim's number."
    )
    captain = ["I'm a ferry captain. I live in Bergen."]
    examples = [
        ({"user_said": captain, "claims": {"1": claim}}, {"1": {"label": label, "support": support}})
        for claim, label, support in _EXAMPLES
    ]
    numbered = {str(number): claim for number, claim in enumerate(claims, 1)}
    return after_examples(instructions, examples, {"user_said": said, "claims": numbered})


def read_self_audit(reply: Any, number: int) -> tuple[Label, float]:
    """A claim's label and support. Raises `ValueError`, `LookupError` or `TypeError` on any other JSON."""
    answer = reply[str(number)]
    return Label(str(answer["label"]).strip().lower()), min(max(float(answer["support"]), 0), 100)


def after_examples(
    instructions: str, examples: Sequence[tuple[object, object]], asked: object
) -> list[dict[str, str]]:
    """A prompt with worked examples. What is asked goes in as JSON, so that a user's text stays data."""
    turns = [*(side for example in examples for side in example), asked]
    return [
        {"role": "system", "content": instructions},
        *(
            {"role": ("user", "assistant")[place % 2], "content": json.dumps(turn, ensure_ascii=False)}
            for place, turn in enumerate(turns)
        ),
    ]
