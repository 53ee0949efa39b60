"""From blind reviews to a policy, and from a policy to the store. Judges and chat models are scripted."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta

from fakes import LiteralJudge
from provenance_guard import ConfigError, Guard, JudgeError, Policy
from provenance_guard._guard import engine_of
from provenance_guard._manage import sampling
from provenance_guard.formats import read_policy, write_policy
from provenance_guard.stats import calibrate, compare, estimate_cost, stats
from provenance_guard.stats._calibration import highest_threshold
from provenance_guard.testing import ScriptedJudge
from traffic import Scoring, Traffic


def review_all(guard, is_true, most=1000):
    for _ in range(most):
        if row := sampling.draw(engine_of(guard)):
            sampling.review(engine_of(guard), row.id, is_true(row.text), "rita")


@pytest.mark.parametrize(("n", "rate"), [(59, 0.05), (200, 0.05), (1500, 0.02)])
def test_the_guarantee_holds_in_simulation(n, rate):
    rng, scores = np.random.default_rng(0), beta(4, 1)
    held = scores.cdf([highest_threshold(rng.beta(4, 1, n).tolist(), rate, 0.95) for _ in range(1000)])
    assert 0.01 < np.mean(held > rate) <= 0.06
    assert highest_threshold([0.9] * 58, 0.05, 0.95) is None


@pytest.fixture
def scored(tmp_path):
    """Thirty true memories that score from 0.30 up, of which five are held, and six false ones under 0.2."""
    app = Traffic(Guard(Scoring(), tmp_path / "ledger.db"))
    for n in range(6):
        true = [f"true {n}{k} {score}" for k, score in enumerate((0.3 + n / 20, 0.7, 0.8, 0.9, 0.95))]
        app.say(f"u{n}", 0, "Hello", *true, f"false {n} 0.1{n}")
    return app


def test_from_reviews_to_a_policy_file_to_the_store(scored, cli, tmp_path, monkeypatch):
    at, file = ("--ledger", tmp_path / "ledger.db"), tmp_path / "policy.json"
    assert calibrate(scored.guard, 0.1).more_reviews == 29
    assert "needs 29 more true" in cli("calibrate", *at, "--max-true-held", "10%", "--out", file, code=1).err
    review_all(scored.guard, lambda text: text.startswith("true"))
    assert not file.exists() and len(scored.store.texts) == 26

    found = json.loads(cli("calibrate", *at, "--max-true-held", "10%", "--out", file, "--json").out)
    assert (found["threshold"], found["changes"]) == (0.3, {"store": 4})
    assert (found["now"]["true_held"]["count"], found["proposed"]["true_held"]["count"]) == (4, 0)
    assert found["proposed"]["false_admitted"]["count"] == 0

    assert "would store 4, hold 0" in cli("apply", *at, "--policy", file, "--dry-run").err
    assert len(scored.guard.records(status="active")) == 26
    assert "Queued" in cli("apply", *at, "--policy", file).err
    scored.gate.flush()
    assert sorted(text[:4] for text in scored.store.texts) == ["true"] * 30
    assert "store 0, hold 0" in cli("apply", *at, "--policy", file).err

    monkeypatch.setenv("PROVENANCE_GUARD_POLICY", str(file))
    assert Guard().policy == Guard(policy=file).policy != Policy() == Guard(policy=Policy()).policy


def test_a_policy_file_as_people_save_it(tmp_path):
    policy, file = (
        Policy(store="stated", hold_sensitive=["health"], min_generated_score=0.4),
        tmp_path / "p.json",
    )
    write_policy(file, policy)
    file.write_text("\n" + file.read_text().replace("health", "Health"), "utf-8-sig", newline="\r\n")
    assert read_policy(file) == policy
    for text, cause in (
        ("{", "line 1"),
        ("[]", "object"),
        ('{"mod": 1}', "mod"),
        ('{"retire_score": 7}', "0 and 1"),
    ):
        file.write_text(text)
        with pytest.raises(ConfigError, match=cause):
            Guard(policy=file)


class Stricter(LiteralJudge):
    """Another judge, for which only what starts with "Sure" is stated. It breaks after so many claims."""

    name = "scripted-stricter"

    def __init__(self, lasts=1000):
        self.lasts, self.asked = lasts, []

    def judge(self, claims, transcript):
        if len(self.asked) >= self.lasts:
            raise RuntimeError("down")
        self.asked += claims
        labels = {claim: "grounded" if claim.startswith("Sure") else "fabricated" for claim in claims}
        return ScriptedJudge(labels).judge(claims, transcript)


def test_a_new_judge_is_applied_in_steps_and_overrides_nobody(ledger):
    old = Traffic(Guard(LiteralJudge(), ledger))
    for text in ("Cat", "Approved", "Sure kept", "Sure rejected"):
        old.say("ana", 0, text, text)
    old.say("ana", 1, "Hello", "Sure held", "Released", "Sure reviewed")
    for decide, text in (("approve", "Approved"), ("release", "Released"), ("reject", "Sure rejected")):
        getattr(old.guard, decide)(old.record("ana", text).id)
    sampling.review(engine_of(old.guard), old.record("ana", "Sure reviewed").id, False, "rita")

    def guard_with(judge):
        (guard := Guard(judge, ledger)).attach("app", old.store)
        return guard

    before = old.guard.export("ana")
    planned = guard_with(Stricter()).apply(dry_run=True)
    assert [(change.record.text, change.action) for change in planned] == [
        ("Cat", "hold"),
        ("Sure held", "store"),
    ]
    assert old.guard.export("ana") == before

    with pytest.raises(JudgeError, match="again"):
        guard_with(first := Stricter(lasts=2)).apply()
    guard_with(second := Stricter()).apply()
    assert len(first.asked + second.asked) == len({*first.asked, *second.asked}) == 6
    assert sorted(old.store.texts) == ["Approved", "Released", "Sure held", "Sure kept"]
    assert guard_with(Stricter(lasts=0)).apply() == []


def test_a_policy_file_does_not_undo_the_apps_callback(tmp_path):
    app = Traffic(Guard(LiteralJudge(), tmp_path / "ledger.db", Policy(on_verdict=lambda _: False)))
    app.say("ana", 0, "Secret", "Secret")
    assert Guard(LiteralJudge(), tmp_path / "ledger.db").apply() == app.guard.apply() == []


def test_what_observe_mode_noted_is_what_apply_does(ledger):
    app = Traffic(Guard(LiteralJudge(), ledger, Policy(mode="observe")))
    app.say("ana", 0, "Oslo", "Oslo", "Pilot")
    app.say("ana", 1, "Not: Oslo")
    assert [app.guard.explain(r.id).events[-1].kind for r in app.guard.records()] == [
        "would_retire",
        "would_hold",
    ]
    with pytest.raises(ConfigError, match="observe"):
        app.guard.apply()
    (guard := Guard(LiteralJudge(), ledger)).attach("app", app.store)
    assert [change.action for change in guard.apply()] == ["retire", "hold"]
    assert app.store.texts == [] and stats(guard).totals["retired"] == 1


def test_apply_leaves_past_slopes_as_they_were_and_calibrate_keeps_the_deployed_policy(tmp_path, cli):
    deployed, file = Policy(mode="observe", hold_sensitive=["health"]), tmp_path / "policy.json"
    app = Traffic(Guard(LiteralJudge(), tmp_path / "ledger.db", deployed))
    for person, day in itertools.product("ab", range(3)):
        app.say(person, day, f"Fact {day}", f"Fact {day}", f"Lie {day}")
    review_all(app.guard, lambda text: "Fact" in text)
    said = cli("calibrate", "--ledger", tmp_path / "ledger.db", "--max-true-held", "50%", "--out", file).err
    assert read_policy(file) == replace(
        deployed, min_stated_score=0.5, min_inferred_score=0.5, min_generated_score=0.5
    )
    assert "still in observe mode" in said and "hold 6 stored" in said
    assert len(Guard(LiteralJudge(), tmp_path / "ledger.db").apply()) == 6
    found = stats(app.guard)
    assert (found.figures["slope"].value, found.totals["stored"]) == (2, 6)


@pytest.fixture
def audited(tmp_path, chat, monkeypatch):
    """Its extractor's audit keeps everything. The user's words support half."""
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("OPENAI_BASE_URL", chat.url)
    chat.default = {"1": {"label": "Grounded", "support": 90}}
    app = Traffic(Guard(LiteralJudge(), tmp_path / "ledger.db"), author="openai/gpt-4o-mini")
    for n in range(3):
        app.say(f"u{n}", 0, "I have a cat", "I have a cat", "Is a pilot")
        app.say(f"u{n}", 1, "This was said later")
    return app.guard


def test_compare_shows_the_cost_first_and_scores_each_filter(audited, chat, cli, tmp_path):
    at = "--ledger", tmp_path / "ledger.db"
    assert "6 calls to openai/gpt-4o-mini" in cli("compare", *at, code=2).err
    assert json.loads(cli("compare", *at, "--dry-run", "--json").out)["cost"] > 0 and chat.requests == []
    review_all(audited, lambda text: "cat" in text)
    found = json.loads(cli("compare", *at, "--yes", "--json").out)
    mistakes = {
        name: (e["true_held"]["count"], e["false_admitted"]["count"]) for name, e in found["blind"].items()
    }
    assert mistakes == {"self-audit": (0, 3), "local:default": (0, 0)}
    assert [d["text"] for d in found["disagreements"]] == ["Is a pilot"] * 3
    assert "said later" not in json.dumps(chat.requests)
    assert "Is a pilot" in cli("compare", *at).out and len(chat.requests) == 6
    assert "that match" in cli("compare", *at, "--since", "April 2026", code=2).err
    chat.default = "No."
    assert "JSON" in cli("compare", *at, "--self-audit", "openai/other", "--sample", 1, "--yes", code=1).err


def test_compare_goes_on_after_an_outage_and_pays_once(audited, chat):
    chat.replies += [chat.default] * 2 + [401] * 3
    with pytest.raises(JudgeError, match="run it again"):
        compare(audited, [LiteralJudge()])
    assert estimate_cost(audited, [LiteralJudge()]).calls == 4
    assert compare(audited, [LiteralJudge()]).memories == 6 and len(chat.requests) == 9
    audited.erase("u0")
    with engine_of(audited).ledger._dialect.engine.connect() as database:
        assert database.exec_driver_sql("SELECT count(*) FROM guard_opinion").scalar() == 8
