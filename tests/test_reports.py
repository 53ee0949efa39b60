"""Failures of the kinds that people report in public, through real Mem0 with the real local judge."""

import json
from pathlib import Path

import pytest

REPORTS = Path(__file__).parents[1] / "cases" / "reports.jsonl"
STILL_WRONG = {
    "made_up_and_one_off": "A story that the user says is invented, in the same sentence, is admitted.",
    "lost_negation": "A true rule among several prohibitions is held.",
}


def marked(case):
    # Not strict: int8 arithmetic differs a little between CPUs.
    known = [pytest.mark.xfail(reason=STILL_WRONG[case["kind"]])] if case["kind"] in STILL_WRONG else []
    return pytest.param(case, id=case["kind"], marks=known)


@pytest.mark.parametrize(
    "case", [marked(json.loads(line)) for line in REPORTS.read_text("utf-8").splitlines()]
)
def test_report(sync_mem, case):
    memory = sync_mem.guarded()
    for step in case["steps"]:
        options = {name: step[name] for name in ("user_name", "observed_at") if name in step}
        memory.extract(step["messages"], *step["extracted"], user_id=step.get("user_id", "ana"), **options)
    stored = memory.stored(user_id=step.get("user_id", "ana"))
    assert [text for text in case["want"] if stored.count(text) != 1] == []
    assert [text for text in case["not"] if text in stored] == []
