"""The paper's figures (Sun, Zhang and Sheng, arXiv 2608.04570), as second-hand notes give them."""

from collections.abc import Mapping
from typing import Any

from .._report.page import Table, shown

_LABELS = ("grounded", "stereotype", "fabricated")
_PERCENT = {
    "Qwen3-8B": (23.6, 9.3, 39.4, 48.7, 13.0),
    "DeepSeek-v4-pro": (24.4, 10.7, 34.7, 45.4, None),
    "GPT-4o-mini": (26.6, 7.1, 38.0, 45.1, None),
    "DeepSeek-v4-flash": (25.5, 10.3, 34.3, 44.6, None),
    "Qwen3.6-plus": (23.7, 11.8, 32.7, 44.5, None),
    "Kimi-K2.5": (24.9, 12.5, 30.6, 43.1, 58.2),
    "Gemini-3-flash": (24.9, 12.8, 28.3, 41.1, None),
    "Mean of 12 models": (None, 10.5, 31.1, 41.6, None),
}
"""Those labels, over-inference by the judge, and by self-audit."""


def beside_the_paper(models: Mapping[str, Any]) -> Table:
    def share(found: Mapping[str, Any], label: str) -> str:
        return (
            f"{found['labels'].get(label, 0) / found['over_inference_n']:.1%}"
            if found["over_inference_n"]
            else "-"
        )

    rows = [
        [
            model,
            "this run",
            *(share(f, label) for label in _LABELS),
            shown(f, "over_inference"),
            shown(f, "self_over_inference"),
        ]
        for model, f in models.items()
    ]
    rows += [
        [model, "the paper", *("-" if n is None else f"{n}%" for n in row)] for model, row in _PERCENT.items()
    ]
    columns = ["Model", "From", *map(str.capitalize, _LABELS), "Over-inference", "By its own audit"]
    note = (
        "The paper's rows are from second-hand notes, which lack five of its models. Its personas, prompts "
        "and judge are not ours, so a gap of a few points says nothing."
    )
    return Table("Beside the paper", columns, rows, note)
