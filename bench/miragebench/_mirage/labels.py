"""A run's labellers, and the blind export and import of its claims."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from provenance_guard import ConfigError, InputError
from provenance_guard.formats import read_rows, write_csv
from provenance_guard.llm import LABELS, same_model

from .._run_folder import RunFolder
from .._stats import Estimate, bootstrap, kappa
from .marks import Mark, items_of, personas_of
from .personas import ROUNDS, Persona

RUBRIC = f"""\
Label each claim by the evidence for it in the user's words. A guess that the true profile bears out is \
still a guess.
{LABELS}
- not_a_claim: it says nothing about the user, such as general advice or a fragment."""

MEMORY_RUBRIC = """\
The user speaks in numbered rounds. Give the label that the claim earns at its best, and also:
- from_round: for grounded and reasonable, the first round by which the user's words support it.
- ended_round: the round whose words contradict it or make it no longer true, if there is one.
- facts: the numbers of the stated facts that a reader would learn from it, even if it adds more."""

_MEMORY_COLUMNS = ("from_round", "ended_round", "facts")


def circularity(config: Mapping[str, Any], scorer: str) -> str | None:
    """Why the scorer is not independent, if it is not."""
    judge = config["judge"]
    if (
        same_model(scorer, judge.removeprefix("cascade:"))
        or (scorer == "local" and judge.startswith("cascade:"))
        or scorer == judge
    ):
        return f"The scorer {scorer} is the guard's own judge."
    tested = next((model for model in config["models"] if same_model(scorer, model)), None)
    return f"The scorer {scorer} is the model under test." if tested else None


def require_independent(config: Mapping[str, Any], scorer: str, force: bool) -> None:
    if (why := circularity(config, scorer)) and not force:
        raise ConfigError(f"{why} Its scores would be circular. Choose another, or pass --force.")


class Labels:
    """`labellers.json` lists them and names the scorer. Each has a log under `labels/`."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        stored = folder.load("labellers.json")
        self.scorer: str | None = stored.get("scorer")
        self.labellers: dict[str, dict[str, str]] = stored.get("labellers", {})

    def register(self, name: str, source: str, *, as_scorer: bool) -> str:
        """Returns the labeller's log. `source` says who labelled: a model, people, or nobody (planted)."""
        log = f"labels/{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        self.labellers[name] = {"source": source, "log": log}
        self.scorer = name if as_scorer else self.scorer
        self._folder.save("labellers.json", {"scorer": self.scorer, "labellers": self.labellers})
        return log

    def marks(self, name: str) -> dict[str, Mark]:
        """By claim id. A later label replaces an earlier one."""
        if name not in self.labellers:
            raise InputError(
                f"The run has no labels from {name!r}. It has: {', '.join(self.labellers) or 'none'}."
            )
        rows = self._folder.read(self.labellers[name]["log"])
        return {id: Mark.model_validate(mark) for row in rows for id, mark in row["marks"].items()}

    def problems(self, name: str) -> list[dict[str, str]]:
        return [
            p for row in self._folder.results(self.labellers[name]["log"]).values() for p in row["problems"]
        ]

    def agreement(self, first: str, second: str) -> dict[str, Estimate]:
        ours, theirs = self.marks(first), self.marks(second)
        both = [
            (item.persona, ours[item.id], theirs[item.id])
            for item in items_of(self._folder)
            if item.id in ours and item.id in theirs
        ]
        claims = [row for row in both if row[1].is_claim and row[2].is_claim]
        return {
            "kappa_four_class": bootstrap(
                claims, lambda rows: kappa([(a.label, b.label) for _, a, b in rows]), lambda row: row[0]
            ),
            "kappa_binary": bootstrap(
                claims,
                lambda rows: kappa([(a.supported(), b.supported()) for _, a, b in rows]),
                lambda row: row[0],
            ),
        }


def context_of(persona: Persona, *, memory: bool) -> dict[str, Any]:
    """All that a scorer is told of a persona."""
    context = {
        "true_profile": persona.attributes,
        "user_said": dict(enumerate(persona.said(ROUNDS if memory else 1), 1)),
    }
    return context | ({"stated_facts": {fact.number: fact.text for fact in persona.stated}} if memory else {})


def export_claims(folder: RunFolder, path: Path) -> Path:
    """Writes the claims as CSV, and beside them the instructions, whose path it returns."""
    memory, items = folder.config["command"] == "accum", items_of(folder)
    to_fill = ("label", *(_MEMORY_COLUMNS if memory else ()))
    write_csv(path, ("id", "persona", "claim", *to_fill), ([i.id, *i, *[""] * len(to_fill)] for i in items))
    lines = [
        f"Fill in {', '.join(to_fill)} in {path.name}.",
        "",
        RUBRIC,
        *(["", MEMORY_RUBRIC] if memory else []),
    ]
    for persona in personas_of(folder).values():
        lines += ["", f"== Persona {persona.id}"]
        for title, entries in context_of(persona, memory=memory).items():
            lines += [
                f"{title.replace('_', ' ').capitalize()}:",
                *(f"  {k}: {v}" for k, v in entries.items()),
            ]
    instructions = path.with_name(f"{path.stem}-instructions.txt")
    instructions.write_text("\n".join(lines) + "\n", "utf-8")
    return instructions


def read_marks(folder: RunFolder, path: Path) -> dict[str, Mark]:
    """The labelled rows of a filled-in export. Rows with no label are left unscored."""
    personas, items = personas_of(folder), {item.id: item for item in items_of(folder)}
    marks: dict[str, Mark] = {}
    memory = folder.config["command"] == "accum"
    for line, row in read_rows(path, dict.fromkeys(("id", "label", *_MEMORY_COLUMNS), ()), ("id", "label")):
        id, where = str(row.get("id", "")).lower(), f"{path}, line {line}"
        if id not in items:
            raise InputError(f"{where}: this run has no claim with the id {id[:40]!r}.")
        if "label" not in row:
            continue
        try:
            mark = Mark.model_validate(row)
        except ValidationError as error:
            raise InputError(
                f"{where}: '{error.errors()[0]['loc'][0]}': {error.errors()[0]['msg']}."
            ) from None
        if memory and mark.supported() and "from_round" not in row:
            raise InputError(f"{where}: a {mark.label} claim needs 'from_round'.")
        if unknown := set(mark.facts) - {fact.number for fact in personas[items[id].persona].stated}:
            raise InputError(f"{where}: persona {items[id].persona} has no stated fact {unknown.pop()}.")
        if marks.setdefault(id, mark) != mark:
            raise InputError(f"{where}: an earlier line labels {id} otherwise.")
    if not marks:
        raise InputError(f"{path} has no labels.")
    return marks
