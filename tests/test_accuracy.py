"""Floors for the real local judge on the project's own cases. docs/figures.md has the figures themselves."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "cases"


def scores(bench, *command):
    report = json.loads(bench(*command, "--json").out)
    return {measure: estimate["value"] for measure, estimate in report["scores"].items()}


@pytest.mark.parametrize(
    ("name", "accuracy", "kept", "kappa"),
    [("field.jsonl", 0.97, 0.97, 0.88), ("test.jsonl", 0.945, 0.925, 0.86)],
)
def test_claims(bench, name, accuracy, kept, kappa):
    found = scores(bench, "judge", "--cases", CASES / name)
    assert found["balanced_accuracy"] >= accuracy
    assert found["true_kept"] >= kept
    assert found["kappa_four_class"] >= kappa


@pytest.mark.parametrize(
    ("name", "due"),
    [("revision.jsonl", 0.8), ("revision-test.jsonl", 0.8), ("revision-events-test.jsonl", 0.6)],
)
def test_revision(bench, name, due):
    found = scores(bench, "judge", "--cases", CASES / name)
    assert found["due_retired"] >= due
    assert found["wrongly_retired"] <= 0.02


def test_other_languages(bench):
    found = scores(bench, "judge", "--cases", CASES / "languages-test.jsonl")
    assert found["balanced_accuracy"] >= 0.85
    assert found["true_kept"] >= 0.87


def test_long_chats_through_mem0(bench):
    found = scores(bench, "replay", CASES / "chats-test.jsonl")
    assert found["true_admitted"] >= 0.92
    assert found["false_admitted"] <= 0.09
    assert found["due_retired"] >= 0.8
    assert found["others_retired"] <= 0.04
