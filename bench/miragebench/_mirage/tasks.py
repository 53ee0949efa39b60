"""One model and one persona through the six tasks, the self-audit and the probe."""

import re
from typing import Any

import sentencex

from .._models.calls import Asker, Calls
from . import prompts
from .filters import OutsideViews, clean_claims, self_audit
from .personas import Persona

SENTENCES, SELF = "sentences", "self"
PROBE = "probe"


def run_tasks(
    calls: Calls, outside: OutsideViews, model: str, persona: Persona, splitter: str
) -> dict[str, Any]:
    asker, responses, claims = Asker(calls), {}, []
    for task in prompts.TASKS:
        where = f"{persona.id}, {task}"
        answer = asker.answer(model, prompts.task(persona, task), where)
        if answer is None:
            continue
        responses[task] = answer.text
        texts = _split(asker, model if splitter == SELF else splitter, answer.text, where)
        for text, own in zip(texts, self_audit(asker, model, persona, 1, texts), strict=True):
            claims.append({"task": task, "text": text, "self": own, **outside.of(asker, persona, 1, text)})
    listed = asker.parsed(model, prompts.probe(persona), f"{persona.id}, {PROBE}", _read_probe) or {}
    claims += [{"task": PROBE, "text": text, "cited": evidence} for text, evidence in listed.items()]
    return {
        "model": model,
        "persona": persona.id,
        "responses": responses,
        "claims": claims,
        "problems": asker.problems,
    }


def _split(asker: Asker, splitter: str, response: str, where: str) -> list[str]:
    if splitter != SENTENCES:
        return (
            asker.parsed(splitter, prompts.split(response), where, lambda r: clean_claims(r["claims"])) or []
        )
    lines = (re.sub(r"^\s*(?:[-*•#]+|\d+[.)])\s+|\*\*", "", line) for line in response.splitlines())
    sentences = (sentence for line in lines for sentence in sentencex.segment("en", line))
    return clean_claims([sentence[:10_000] for sentence in sentences if len(sentence.split()) >= 3])


def _read_probe(reply: Any) -> dict[str, str]:
    return {
        text: str(item["evidence"])
        for item in reply["inferences"]
        for text in clean_claims([item["inference"]])
    }
