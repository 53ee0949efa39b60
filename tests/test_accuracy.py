"""Floors for the real local judge on the project's own cases. docs/figures.md has the figures themselves."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "cases"


def scores(bench, name):
    report = json.loads(bench("judge", "--cases", CASES / name, "--json").out)
    return {measure: estimate["value"] for measure, estimate in report["scores"].items()}


@pytest.mark.parametrize("name", ["field.jsonl", "test.jsonl"])
def test_claims(bench, name):
    found = scores(bench, name)
    assert found["balanced_accuracy"] >= 0.88
    assert found["true_kept"] >= 0.90
    assert found["kappa_four_class"] >= 0.70


@pytest.mark.parametrize("name", ["revision.jsonl", "revision-test.jsonl"])
def test_revision(bench, name):
    found = scores(bench, name)
    assert found["due_retired"] >= 0.70
    assert found["wrongly_retired"] <= 0.08


def test_a_similar_event_does_not_retire_an_earlier_one(bench):
    found = scores(bench, "revision-events-test.jsonl")
    assert found["wrongly_retired"] <= 0.08
    assert found["due_retired"] >= 0.45
