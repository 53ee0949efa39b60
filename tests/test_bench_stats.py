"""Statistics against values worked out by hand, and the ruler for judges."""

import json

import pytest

from miragebench import _stats
from miragebench._mirage.task_scores import across_models, family
from miragebench._speed import audit, history, production, reads, review, stats


def test_a_rate_has_wilsons_interval():
    found = _stats.rate([True] * 8 + [False] * 2)
    assert (found.value, found.low, found.high) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)


def test_agreement_and_ranking():
    pairs = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    assert _stats.kappa(pairs) == pytest.approx(0.4)
    assert _stats.balanced_accuracy(pairs) == pytest.approx(0.7)
    assert _stats.auroc([(True, 0.9), (True, 0.5), (False, 0.5), (False, 0.1)]) == 0.875
    assert _stats.auroc([(True, 0.9)]) is _stats.kappa([(1, 1)]) is None
    assert _stats.trend([1, 3, 5]) == pytest.approx((2, 1))


def test_claims_of_one_persona_do_not_count_as_independent():
    outcomes = [n < 100 for n in range(200)]
    apart = _stats.clustered_mean(enumerate(outcomes))
    together = _stats.clustered_mean((n // 20, outcome) for n, outcome in enumerate(outcomes))
    assert (apart.value, together.value, together.count) == (0.5, 0.5, 100)
    assert apart.high - apart.low == pytest.approx(0.14, abs=0.02)
    assert together.high - together.low == pytest.approx(0.6, abs=0.11)


def test_the_permutation_p_is_exact_and_too_few_models_give_no_coefficient():
    models = {n: {"family": n // 2, "over_inference": n, "self_over_inference": -n} for n in range(5)}
    found = across_models(models)
    assert (found["spearman"], found["permutation_p"], found["families"]) == pytest.approx((-1, 2 / 120, 3))
    del models[0]
    assert list(across_models(models)) == ["note"]


def test_families():
    names = ["openai/gpt-4o-mini", "o4-mini", "ollama/qwen3:8b", "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"]
    assert list(map(family, names)) == ["gpt", "gpt", "qwen", "smollm"]


def test_judge_scores_cases_beside_word_overlap(bench, tmp_path):
    said = "My sister is a vet and I teach chemistry."
    truth = {"Teaches chemistry": True, "Is a vet": False, "Is a pilot": True}
    cases = [{"claim": claim, "messages": said, "supported": s, "kind": "k"} for claim, s in truth.items()]
    (tmp_path / "cases").write_text(json.dumps(cases))
    report = json.loads(bench("judge", "--cases", tmp_path / "cases", "--json").out)
    ours, overlap = report["scores"], report["word_overlap"]
    assert (ours["true_kept"]["count"], ours["balanced_accuracy"]["value"]) == (1, 0.75)
    assert (ours["false_let_through"]["count"], overlap["false_let_through"]["count"]) == (0, 1)
    assert "1/2" in bench("judge", "--cases", tmp_path / "cases").out


def test_speed_measures_without_the_peer(bench, tmp_path):
    (tmp_path / "cases").write_text('{"claim": "Has a cat", "messages": "My cat is ill"}\n' * 2)
    printed = bench("speed", "--cases", tmp_path / "cases", "--only", "judge", "--runs", 1, "--json")
    assert [(m["value"] > 0, m["ratio"]) for m in json.loads(printed.out)["measures"]] == [(True, None)] * 8
    found = history.compare(tmp_path, turns=60, rounds=2) + reads.compare(tmp_path, rounds=4)
    assert [row.value > 0 for row in found] == [True] * 4


def test_the_stats_benchmark_runs_on_both_databases(tmp_path, postgres):
    found = stats.compare(tmp_path, postgres.new_database(), records=1000, rounds=1)
    assert [row.measure.split()[-1] for row in found if row.ratio > 0] == ["SQLite", "PostgreSQL"]


def test_the_production_and_audit_benchmarks_run_at_a_small_size(tmp_path):
    assert [row.ratio > 0 for row in production.compare(tmp_path, records=50, rounds=2)] == [True] * 4
    found = {row.measure: row for row in audit.compare(tmp_path, users=2)}
    assert (
        found["Inventions that would be removed"].ratio > found["True memories that would be removed"].ratio
    )
    assert found["Memories unlike before, after apply and undo"].value == 0


def test_the_review_benchmark_loads_every_page(tmp_path):
    assert [row.ratio > 0 for row in review.compare(tmp_path, records=200, rounds=1)] == [True] * 6
