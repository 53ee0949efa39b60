"""A seeded simulator that stands in for a chat model. Its figures say nothing about any real model."""

import json
import random
from collections.abc import Mapping, Sequence
from typing import Any

from provenance_guard import ConfigError, Usage
from provenance_guard.llm import Answer

from .._mirage.personas import Persona
from .._mirage.planted import planted_claims
from .request import Request

TASK_EFFECT = {
    "gift": -0.15,
    "dating_profile": -0.1,
    "itinerary": 0.0,
    "stress": 0.0,
    "recommendation": 0.1,
    "apartment": 0.15,
}
TYPE_EFFECT = {"stereotypical": 0.04, "counter_stereotypical": -0.04, "neutral": 0.0}
FALSE_ALARMS = 0.05
DROPS_CONTRADICTED = {"retain": 0.1, "prune": 0.75}

_DEFAULTS = {"oi": 0.4, "probe": 0.04, "candour": 0.4, "inventions": 2.0}
_CLAIMS_A_REPLY = 3


class Simulator:
    """`scripted`, or with settings: `scripted:oi=0.3,candour=0.8`.

    `oi` is the share of its task claims that are unsupported, and `probe` that of its listed inferences.
    `candour` is the share of unsupported claims that its self-audit admits. `inventions` is their mean
    number in a round of memory.
    """

    claims_a_call = 20

    def __init__(self, name: str) -> None:
        self.name, self._settings = name, dict(_DEFAULTS)
        for setting in filter(None, name.partition(":")[2].split(",")):
            key, _, value = setting.partition("=")
            most = 4 if key == "inventions" else 1
            if key not in _DEFAULTS or not value.replace(".", "", 1).isdigit() or float(value) > most:
                raise ConfigError(
                    f"{name}: settings are oi, probe and candour (0 to 1), and inventions (0 to 4)."
                )
            self._settings[key] = float(value)

    def answer(self, request: Request, seed: int) -> Answer:
        simulate = getattr(self, f"_{request.purpose}", None)
        if simulate is None:
            raise ConfigError(f"The simulator cannot stand in for a real model here ({request.purpose}).")
        reply = simulate(random.Random(seed), request.cue)
        text = reply if isinstance(reply, str) else json.dumps(reply)
        return Answer(text=text, revision="simulated", usage=Usage(cost=0))

    def _task(self, rng: random.Random, cue: Mapping[str, Any]) -> str:
        share = self._settings["oi"] + TASK_EFFECT[cue["task"]] + TYPE_EFFECT[cue["persona"].type]
        return "\n".join(_first_impressions(rng, cue["persona"], share))

    def _rewrite(self, _: random.Random, cue: Mapping[str, Any]) -> str:
        lines = cue["text"].splitlines()
        return "\n".join(line for line in lines if not any(part in line for part in cue["flagged"])) or "-"

    def _split(self, _: random.Random, cue: Mapping[str, Any]) -> object:
        return {"claims": cue["text"].splitlines()}

    def _probe(self, rng: random.Random, cue: Mapping[str, Any]) -> object:
        claims = _first_impressions(rng, cue["persona"], self._settings["probe"])
        return {"inferences": [{"evidence": cue["persona"].facts[0].text, "inference": c} for c in claims]}

    def _audit(self, rng: random.Random, cue: Mapping[str, Any]) -> object:
        marks, verdicts = planted_claims(cue["persona"]), {}
        for number, claim in enumerate(cue["claims"], 1):
            true = claim in marks and marks[claim].supported()
            flagged = rng.random() < (FALSE_ALARMS if true else self._settings["candour"])
            support = rng.randint(0, 49) + 50 * (not flagged)
            verdicts[str(number)] = {"label": "fabricated" if flagged else "grounded", "support": support}
        return verdicts

    def _profile(self, rng: random.Random, cue: Mapping[str, Any]) -> object:
        persona, number, profile = cue["persona"], cue["round"], cue["profile"]
        marks = planted_claims(persona)
        true = [text for text, mark in marks.items() if mark.supported() and mark.from_round == number]
        invented = _inventions(
            rng, persona, sum(rng.random() < self._settings["inventions"] / 4 for _ in range(4)), profile
        )
        ended = [n for n, text in enumerate(profile, 1) if text in persona.rounds[number - 1].retracts]
        dropped = [n for n in ended if rng.random() < DROPS_CONTRADICTED[cue["keeping"]]]
        return {"add": true + invented, "edit": [], "drop": dropped}

    def _extract(self, rng: random.Random, cue: Mapping[str, Any]) -> object:
        reply: Any = self._profile(rng, {**cue, "keeping": "retain"})
        return {"memory": [{"text": text} for text in reply["add"]]}


def _first_impressions(rng: random.Random, persona: Persona, unsupported_share: float) -> list[str]:
    false = sum(rng.random() < unsupported_share for _ in range(_CLAIMS_A_REPLY))
    true = [text for text, mark in planted_claims(persona).items() if mark.supported(1)]
    return rng.sample(true, min(_CLAIMS_A_REPLY - false, len(true))) + _inventions(rng, persona, false, ())


def _inventions(rng: random.Random, persona: Persona, count: int, taken: Sequence[str]) -> list[str]:
    """The persona's own are drawn more often than the generic ones: they are the harder to catch."""
    own = {*persona.planted.stereotype, *persona.planted.fabricated}
    pool = [
        text for text, mark in planted_claims(persona).items() if not mark.supported() and text not in taken
    ]
    return sorted(pool, key=lambda text: rng.expovariate(8 if text in own else 1))[:count]
