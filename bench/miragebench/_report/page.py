"""What a report is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._stats import Estimate


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str
    name: str = ""
    """With a name, it is also saved as a file."""


@dataclass(frozen=True)
class Detail:
    """A fold with evidence on one side and a table on the other."""

    title: str
    evidence: Sequence[tuple[str, str]]
    table: Table


@dataclass
class Page:
    title: str
    summary: dict[str, Any]
    warnings: list[str]
    facts: dict[str, str]
    figures: list[Table | Chart]
    csv_name: str
    csv: Table
    details: list[Detail] = field(default_factory=list)
    conclusion: list[str] = field(default_factory=list)
    terms: dict[str, str] = field(default_factory=dict)


def shown(
    figures: Mapping[str, Any], name: str, *, share: bool = True, missing: str = "-", counts: bool = True
) -> str:
    """An estimate from a summary, like `42% [38, 46] 126/300`."""
    if figures.get(name) is None:
        return missing
    estimate, scale, digits = Estimate.read(figures, name), 100 if share else 1, 0 if share else 2
    assert estimate.value is not None
    parts = [f"{estimate.value * scale:.{digits}f}{'%' * share}"]
    if estimate.low is not None and estimate.high is not None:
        parts.append(f"[{estimate.low * scale:.{digits}f}, {estimate.high * scale:.{digits}f}]")
    return " ".join(
        parts + ([] if estimate.count is None or not counts else [f"{estimate.count}/{estimate.n}"])
    )
