"""Prints docs/api.md, from the docstrings of the public names. `make docs` runs it."""

import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

ROOT = Path(__file__).parents[1]
CORE = ("", ".judges", ".stores", ".audit", ".stats", ".testing", ".llm", ".formats")
MODULES = (
    *(f"provenance_guard{name}" for name in CORE),
    "provenance_guard_mem0",
    "provenance_guard_langchain",
    "miragebench",
)


def reference() -> str:
    loader = griffe.GriffeLoader(search_paths=[ROOT, ROOT / "integrations", ROOT / "bench"])
    lines = ["# API reference", "", "Made from the docstrings by `make docs`."]
    for name in MODULES:
        module = loader.load(name)
        lines += ["", f"## `{name}`", "", _docstring(module)]
        for public in importlib.import_module(name).__all__:
            lines += ["", f"### `{public}`", "", *_described(module[public])]
    return "\n".join(lines) + "\n"


def _described(thing: Any) -> Iterator[str]:
    made_by = thing.members.get("__init__") if thing.is_class else thing
    if made_by is not None and made_by.is_function:
        yield from ("```python", f"{thing.name}{_signature(made_by)}", "```", "")
    yield _docstring(thing)
    members = {**thing.inherited_members, **thing.members} if thing.is_class else {}
    shown = [
        member
        for name, member in members.items()
        if not name.startswith(("_", "model_config", "test_"))
        and (member.is_function or member.annotation or member.name.isupper())
    ]
    yield from [""] * bool(shown)
    for member in shown:
        shape = (
            _signature(member)
            if member.is_function
            else f": {member.annotation}"
            if member.annotation
            else ""
        )
        yield f"- `{member.name}{shape}` {' '.join(_docstring(member).split())}".rstrip()


def _signature(function: Any) -> str:
    shown, starred = [], False
    for parameter in function.parameters:
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(parameter.kind.value, "")
        if parameter.kind.value == "keyword-only" and not starred:
            shown.append("*")
        starred |= stars == "*" or parameter.kind.value == "keyword-only"
        default = "" if stars or parameter.default is None else f"={parameter.default}"
        shown += [] if parameter.name in ("self", "cls") else [f"{stars}{parameter.name}{default}"]
    returns = f" -> {function.returns}" if str(function.returns) != "None" else ""
    return f"({', '.join(shown)}){returns}"


def _docstring(thing: Any) -> str:
    return str(thing.docstring.value) if thing.docstring else ""


if __name__ == "__main__":
    print(reference(), end="")
