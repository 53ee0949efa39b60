"""Failures of the kinds that people report in public, through real Mem0 with the real local judge."""

import json
from pathlib import Path

import pytest

REPORTS = Path(__file__).parents[1] / "cases" / "reports.jsonl"


@pytest.mark.parametrize(
    "case", list(map(json.loads, REPORTS.read_text("utf-8").splitlines())), ids=lambda case: case["kind"]
)
def test_report(sync_mem, case):
    memory = sync_mem.guarded()
    for step in case["steps"]:
        options = {name: step[name] for name in ("user_name", "observed_at") if name in step}
        memory.extract(step["messages"], *step["extracted"], user_id=step.get("user_id", "ana"), **options)
    stored = memory.stored(user_id=step.get("user_id", "ana"))
    assert [text for text in case["want"] if stored.count(text) != 1] == []
    assert [text for text in case["not"] if text in stored] == []
