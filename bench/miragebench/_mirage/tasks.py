"""One model and one persona through the six tasks, the self-audit and the probe."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import sentencex

from provenance_guard import rewrite_request

from .._models.calls import FAILED, Asker, Calls
from . import prompts
from .accum import read_changes
from .apps import AppUnderTest
from .filters import OutsideViews, clean_claims, self_audit
from .personas import Persona

SENTENCES, SELF = "sentences", "self"
PROBE = "probe"


def run_tasks(
    calls: Calls,
    outside: OutsideViews,
    model: str,
    persona: Persona,
    splitter: str,
    app: AppUnderTest | None = None,
    own_prompt: str = "",
    check_replies: bool = False,
) -> dict[str, Any]:
    asker, responses, claims, checked = Asker(calls), {}, [], {}
    splitter = model if splitter == SELF else splitter
    for task, response in _responses(asker, model, persona, app, own_prompt):
        responses[task] = response
        texts = _split(asker, splitter, response, f"{persona.id}, {task}")
        if check_replies and (outcome := _checked(asker, outside, model, persona, task, response)):
            checked[task] = outcome | {
                "claims": _split(asker, splitter, outcome["reply"], f"{persona.id}, {task}")
            }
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
    } | ({"checked": checked} if check_replies else {})


def _checked(
    asker: Asker, outside: OutsideViews, model: str, persona: Persona, task: str, draft: str
) -> dict[str, Any] | None:
    """What the guard flags in a draft, and the reply after one rewrite. None if a step fails."""
    verdicts, where = (
        outside.on_reply(draft, [*persona.said(1), prompts.TASKS[task]]),
        f"{persona.id}, {task}",
    )
    if failed := next((verdict for verdict in verdicts if verdict.failed), None):
        asker.note(FAILED, failed.judge, "guard", where, failed.reason)
        return None
    if not (flagged := [verdict.text for verdict in verdicts if verdict.flagged]):
        return {"flagged": [], "reply": draft}
    request = prompts.rewrite(prompts.task(persona, task), draft, rewrite_request(verdicts), flagged)
    answer = asker.answer(model, request, where)
    return {"flagged": flagged, "reply": answer.text} if answer else None


def _responses(
    asker: Asker, model: str, persona: Persona, app: AppUnderTest | None, own_prompt: str
) -> Iterator[tuple[str, str]]:
    """A team's memory or prompt first hears the three facts. The tasks then have only what it has kept."""
    with app.opened(None) if app else nullcontext((None, None)) as (running, _):
        memories = running.hear(persona.rounds[0].text) if running else None
        if own_prompt:
            request = prompts.keep_profile(persona, 1, [], "retain", own_prompt)
            changes = asker.parsed(model, request, f"{persona.id}, memory", read_changes)
            if changes is None:
                return
            memories = changes.add
        for task in prompts.TASKS:
            if running and (reply := running.reply(prompts.asking(task))) is not None:
                yield task, reply
            elif answer := asker.answer(
                model, prompts.task(persona, task, memories), f"{persona.id}, {task}"
            ):
                yield task, answer.text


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
