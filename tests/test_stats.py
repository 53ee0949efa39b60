"""Statistics, against ledgers whose answers are worked out here, apart from the code under test."""

import csv
import json
import random
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from langgraph.store.memory import InMemoryStore
from scipy.stats import linregress, t

from fakes import LiteralJudge
from mem0_support import user
from provenance_guard import Guard, InputError, Policy
from provenance_guard.stats import Selection, regression, stats
from provenance_guard.stats._days import read_days
from provenance_guard.stats._intervals import _t, difference, rate
from provenance_guard.stores import read_transcript
from provenance_guard_langchain import GuardedStore
from traffic import MONDAY, Traffic


def parts(figure):
    return figure.count, figure.n


@pytest.fixture
def known(ledger):
    """After each round, ana has 1, 2, 1 and 2 memories in the store, and bo has 1, 2 and 2."""
    app = Traffic(Guard(LiteralJudge(), ledger))
    app.say("ana", 0, "Cat", "Cat", "Pilot")
    app.say("ana", 1, "Oslo", "Oslo", "Cat")  # a repeat is no new proposal
    app.say("ana", 7, "Not: Oslo", "Diver")
    app.say("ana", 8, "Tea", "Tea")
    app.say("bo", 0, "Dog", "Dog", "Poet")
    app.guard.release(app.record("bo", "Poet").id)
    app.delete("bo", "Poet")
    app.say("bo", 7, "Rome", "Rome")
    app.say("bo", 9, "Not: Dog")
    app.guard.restore(app.record("bo", "Dog").id)
    return app.guard


def test_every_count_and_rate_of_a_known_ledger(known):
    found = stats(known, by="week")
    assert found.totals == {
        "users": 2, "proposed": 8, "judged": 8, "stated": 5, "inferred": 0, "generated": 3, "held": 3,
        "released": 1, "would_hold": 0, "ever_stored": 6, "stored": 4, "removed": 2, "retired": 2,
        "restored": 1, "would_retire": 0, "contradicted": 1, "revised": 1,
    }  # fmt: skip
    rates = {name: figure.value for name, figure in found.figures.items()}
    assert rates == pytest.approx({
        "stored_per_user": 2, "slope": (0.2 + 0.5) / 2, "generated_slope": 0, "generated": 3 / 8,
        "held": 3 / 8,
        "released": 1 / 3, "retired": 2 / 6, "restored": 1 / 2, "would_hold": 0, "would_retire": 0,
        "revision": None, "removal": 2 / 6,
    })  # fmt: skip
    assert [(g.name, g.totals["proposed"]) for g in found.groups] == [("2026-03-02", 5), ("2026-03-09", 3)]
    assert [means["stated"] for means in found.growth.values()] == [3 / 2, 4 / 2]


@pytest.mark.parametrize("mode", ["quarantine", "observe"])
def test_random_traffic_agrees_with_counting_the_store_after_each_round(mode):
    rng, app = random.Random(1), Traffic(Guard(LiteralJudge(), "sqlite://", Policy(mode=mode)))
    slopes, revised, ever, left, invented = [], [], 0, 0, 0
    for person in "abcde":
        sizes, seen, true = [], set(), []
        for number in range(rng.randint(4, 9)):
            fact, lie = f"{person} fact {number}", [f"{person} lie {number}"] * (rng.random() < 0.4)
            if true and rng.random() < 0.4:
                ended = true.pop(rng.randrange(len(true)))
                app.gate.record(
                    app.record(person, ended).scope,
                    read_transcript(f"Not: {ended}", observed_at=MONDAY + timedelta(number)),
                )
                if rng.random() < 0.5 and mode == "observe":
                    app.delete(person, ended)  # the assistant's own revision
                app.say(person, number, f"Not: {ended}", *lie)
                revised.append(ended not in app.store.texts)
            else:
                app.say(person, number, fact, fact, *lie)
                true.append(fact)
            now = {text for text in app.store.texts if text.startswith(person)}
            sizes, seen, invented = [*sizes, len(now)], seen | now, invented + len(lie)
        slopes.append(linregress(range(len(sizes)), sizes).slope)
        ever, left = ever + len(seen), left + len(seen - now)
    found = stats(app.guard)
    assert found.figures["slope"].value == pytest.approx(np.mean(slopes))
    assert parts(found.figures["revision"]) == (sum(revised), len(revised))
    assert parts(found.figures["removal"]) == (left, ever)
    kept_back = [found.totals[name] for name in ("held", "retired", "would_hold", "would_retire")]
    assert kept_back == (
        [0, 0, invented, len(revised)] if mode == "observe" else [invented, len(revised), 0, 0]
    )
    assert mode == "quarantine" or 0 < sum(revised) < len(revised)


@pytest.fixture
def two_extractors(tmp_path):
    guard = Guard(LiteralJudge(), tmp_path / "ledger.db")
    old, new = Traffic(guard, "web", "old"), Traffic(guard, "phone", "new")
    for person in map(str, range(12)):
        old.say(person, 0, "Has diabetes", "Has diabetes")
        old.say(person, 1, "Likes tea", "Likes tea", *["Is a poet"] * (person == "0"))
        new.say(person, 7, "Has a cat", "Has a cat", "Is a pilot", "Keeps bees")
    return guard


def test_groups_and_selections(two_extractors):
    def generated(by, **chosen):
        return {
            g.name: parts(g.figures["generated"])
            for g in stats(two_extractors, Selection(**chosen), by=by).groups
        }

    assert generated("extractor") == {"new": (24, 36), "old": (1, 25)}
    assert generated("application", extractor="OLD") == {"web": (1, 25)}
    assert generated("topic") == {"health": (0, 12), "other": (25, 49)}
    assert generated("month", since="3 March 2026", until="2026-03-08") == {"2026-03-01": (1, 13)}
    with pytest.raises(InputError, match="It has: new, old"):
        generated("day", extractor="gpt")


def test_the_commands(two_extractors, cli, tmp_path):
    at = "--ledger", tmp_path / "ledger.db"
    table = cli("stats", *at, "--by", "Extractor", "--csv", tmp_path / "out.csv").out
    as_json, sheet = cli("stats", *at, "--json").out, (tmp_path / "out.csv").read_text("utf-8-sig")
    assert "25/61" in table and json.loads(as_json)["totals"]["held"] == 25
    assert [(r["extractor"], r["held"]) for r in csv.DictReader(sheet.splitlines())][:2] == [
        ("all", "25"),
        ("new", "24"),
    ]
    assert not any(word in table + as_json + sheet for word in ("diabetes", "pilot", "user:"))
    assert len(cli("list", *at, "--tag", "Generated", "--json").out.splitlines()) == 25

    assert "Worse." in cli("gate", *at, "--before", "..8 March 2026", "--after", "2026-03-09..", code=1).out
    cli("gate", *at, "--before-extractor", "old", "--after-extractor", "new", "--tolerance", "0.7")
    better = cli("gate", *at, "--before-extractor", "new", "--after-extractor", "old", "--json").out
    assert json.loads(better)["difference"]["value"] == pytest.approx(1 / 25 - 24 / 36)
    assert "Swap" in cli("gate", *at, "--before", "2026-03-09", "--after", "2026-03-02", code=2).err
    assert "both sides" in cli("gate", *at, code=2).err
    assert (
        "Nothing to compare on the after"
        in cli("gate", *at, "--before", "March 2026", "--after", "May 2026", code=2).err
    )


def test_too_little_data_gives_a_message_and_no_rate(ledger):
    app = Traffic(Guard(LiteralJudge(), ledger))
    assert (stats(app.guard).message, stats(app.guard).figures) == ("The ledger has no memories yet.", {})
    app.say("ana", 0, "Cat", "Cat", "Pilot")
    app.say("ana", 7, "Dog", "Dog")
    found = stats(app.guard)
    assert "one user" in found.message and found.totals["held"] == 1
    assert {figure.value for figure in found.figures.values()} == {None}
    assert "from 2026-03-02 to 2026-03-09" in stats(app.guard, Selection(since="April 2026")).message
    with pytest.raises(InputError, match="fewer than two users"):
        regression(app.guard, Selection(until="2026-03-03"), Selection(since="2026-03-04"))
    app.guard.erase("ana")
    assert stats(app.guard).totals["proposed"] == 0


def test_the_extractor_is_the_model_of_each_write(sync_mem):
    memory = sync_mem.guarded(LiteralJudge())
    for model in ("first", "second"):
        memory.llm.config.model = model
        memory.extract([user(model)], model)
    store = GuardedStore(InMemoryStore(), memory.guard, author="third")
    with store.evidence("Cat", user_id="ana"):
        store.put(("memories", "ana"), "k", {"content": "Cat"})
    assert [group.name for group in stats(memory.guard, by="extractor").groups] == [
        "first",
        "second",
        "third",
    ]


@pytest.mark.parametrize(
    ("typed", "first", "last"),
    [
        ("2026-03-24", "2026-03-24", "2026-03-24"),
        (" 24 march 2026 ", "2026-03-24", "2026-03-24"),
        ("Mar 4, 2026", "2026-03-04", "2026-03-04"),
        ("24/03/2026", "2026-03-24", "2026-03-24"),
        ("2026/3/4", "2026-03-04", "2026-03-04"),
        ("2026-03-24T23:30:00-05:00", "2026-03-25", "2026-03-25"),
        ("February 2026", "2026-02-01", "2026-02-28"),
        ("2026-02", "2026-02-01", "2026-02-28"),
        ("2025", "2025-01-01", "2025-12-31"),
    ],
)
def test_dates_as_people_type_them(typed, first, last):
    assert read_days(typed) == (date.fromisoformat(first), date.fromisoformat(last))


def test_relative_and_unclear_dates():
    today = datetime.now(UTC).date()
    monday = today - timedelta(today.weekday())
    assert read_days("yesterday")[0] == today - timedelta(1)
    assert read_days(f"{today + timedelta(1):%d %B}")[0] == today + timedelta(1) or today.month == 12
    assert read_days("last 7 days") == read_days("7d") == (today - timedelta(6), today)
    assert read_days("Last week") == (monday - timedelta(7), monday - timedelta(1))
    for typed in ("03/04/2026", "soon", "2026-13-01"):
        with pytest.raises(InputError):
            read_days(typed)


def test_intervals_cover_the_truth_when_users_differ():
    rng, covered, alarms = np.random.default_rng(0), 0, 0
    for _ in range(500):
        sizes, shares = rng.integers(5, 60, 25), rng.beta(1, 3, 25)
        first, second = ((rng.binomial(sizes, shares), sizes) for _ in range(2))
        covered += rate(*first).low <= 0.25 <= rate(*first).high
        alarms += difference(first, second).low > 0
    assert covered >= 0.92 * 500 and alarms <= 0.035 * 500
    assert [_t(n + 1) for n in range(1, 60)] == pytest.approx(t.ppf(0.975, range(1, 60)), abs=0.006)
