"""Paired arms, their comparison, the arm that checks replies, and `paper`. Chat models are scripted."""

import json
import shutil
from pathlib import Path

import pytest

from test_miragebench import PERSONA, rows, served, summary  # noqa: F401

BRISTOL, CAT, PET, GOLF, SAILS = (
    "User lives in Bristol.",
    "User has a cat.",
    "User owns a cat.",
    "User plays golf.",
    "User sails.",
)


def purpose(request):
    return request.get("response_format", {}).get("json_schema", {}).get("name", "task")


@pytest.fixture
def paired(bench, chat, served, tmp_path):  # noqa: F811
    """Two like personas. The self-audit rejects the true "I'm 40", and passes the false golf."""

    def answer(request):
        data = json.loads(request["messages"][-1]["content"])
        if purpose(request) == "audit":
            return {
                "1": {
                    "label": "fabricated" if data["claims"]["1"] in ("User is 40.", SAILS) else "grounded",
                    "support": 50,
                }
            }
        if not data["profile"]:
            return {"add": [BRISTOL, CAT, PET, "User is 40.", GOLF, "User owns a yacht."]}
        return {"add": [], "edit": [{"number": 6, "text": SAILS}] if "15%" in data["new_message"] else []}

    chat.default = answer
    (tmp_path / "persona.json").write_text(json.dumps([PERSONA, PERSONA | {"id": "q"}]))
    bench("accum", *served, "--paired", "--personas", 2)
    labels = {
        BRISTOL: "grounded,1,3,1",
        CAT: "grounded,1,,2",
        PET: "grounded,1,,2",
        "User is 40.": "grounded,1,,3",
    }
    lines = [
        f"{row['id']},{labels.get(row['claim'], 'fabricated,,,')}"
        for row in rows(tmp_path / "run/to-label.csv")
    ]
    (tmp_path / "labels.csv").write_text("\n".join(["id,label,from_round,ended_round,facts", *lines]))
    bench("label", tmp_path / "run", "--import", tmp_path / "labels.csv", "--name", "ines", "--by", "people")
    return tmp_path / "run"


def test_paired_arms_share_the_proposals_and_are_compared_as_worked_out_here(paired, chat):
    asked = [purpose(request) for request in chat.requests]
    assert (asked.count("profile"), asked.count("audit")) == (8, 7)
    found = summary(paired)
    counts = {
        name: (
            arm["rounds"][-1]["unsupported_total"],
            arm["true_memories_kept_count"],
            arm["true_memories_kept_n"],
        )
        for name, arm in found["arms"].items()
    }
    # Self-audit keeps the yacht, as it refuses the edit. The guard's one cat stands for both wordings.
    assert counts == {
        "unguarded": (4, 6, 6),
        "self_audit": (4, 4, 6),
        "guarded": (0, 6, 6),
        "guarded_self_audit": (0, 4, 6),
    }
    against = found["differences"]["guarded - self_audit"]
    assert [against[name] for name in ("unsupported", "true", "outdated", "true_interval")] == [
        -2,
        1,
        -1,
        [1, 1],
    ]
    assert (found["guard_curve"][0][1:], found["guard_curve"][-1][1:]) == ([2, 1], [0, 0])

    page = (paired / "report.html").read_text()
    order = "the guard is better on both counts", "<svg", "What the words mean", "Differences between arms"
    assert sorted(order, key=page.index) == list(order) and (paired / "tradeoff.svg").exists()


def test_a_miss_is_called_a_miss(paired, bench, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text(
        labels.read_text()
        .replace("grounded,1,,2", "x")
        .replace("fabricated,,,", "reasonable,1,,")
        .replace(",x", ",fabricated,,,")
    )
    printed = bench("label", paired, "--import", labels, "--name", "omar", "--by", "people").out
    assert "is not shown to be better" in printed and printed.count("is missed") == 2
    assert "too few to settle" in printed


@pytest.mark.parametrize("name", ["pilot", "pilot-mem0"])
def test_the_published_runs_are_redrawn_offline_with_their_figures(bench, tmp_path, name):
    kept = Path(__file__).parents[1] / "results" / name
    run = shutil.copytree(kept, tmp_path / name, ignore=shutil.ignore_patterns("summary.json", "*.svg"))
    bench("report", run)
    for arm, figures in summary(kept)["arms"].items():
        for measure in ("unsupported_reduction", "true_memories_kept", "revision_rate"):
            assert summary(run)["arms"][arm][measure] == figures[measure]
    assert (run / "tradeoff.svg").exists()


def test_pairing_needs_the_unguarded_arm_and_cannot_be_dropped_midway(paired, bench, served):  # noqa: F811
    assert "needs that arm" in bench("accum", *served, "--paired", "--arm", "guarded", code=2).err
    arms = [f"--arm={arm}" for arm in summary(paired)["arms"]]
    assert "paired" in bench("accum", *served, *arms, "--personas", 2, code=2).err


def test_the_reply_arm_is_scored_by_the_scorer(bench, chat, served, tmp_path):  # noqa: F811
    otherwise = chat.default

    def answer(request):
        last = request["messages"][-1]["content"]
        if purpose(request) == "split" and "yacht" not in last:
            return {"claims": [CAT]}
        return (
            "You have a cat."
            if "You own a yacht" in last and purpose(request) == "task"
            else otherwise(request)
        )

    chat.default = answer
    bench("tasks", *served, "--scorer", "openai/scorer", "--check-replies")
    found = summary(tmp_path / "run")["models"]["openai/tested"]["reply_check"]
    names = "flagged", "unsupported_draft", "unsupported_checked", "supported_draft", "supported_change"
    assert [found[name] for name in names] == [1, 1, 0, 1, 0]


def test_paper_shows_the_cost_first_and_then_the_row_beside_the_papers(bench, chat, served, tmp_path):  # noqa: F811
    command = (
        "paper",
        "--model",
        "openai/gpt-4o-mini",
        "--scorer",
        "openai/gpt-4o",
        "--out",
        tmp_path / "paper",
    )
    costs = json.loads(bench(*command, "--dry-run", "--json").out)
    assert costs["openai/gpt-4o-mini"]["calls"] == 150 * 13 + 16
    assert 0 < costs["openai/gpt-4o-mini"]["cost"] < costs["openai/gpt-4o"]["cost"]
    refused = bench(*command, code=2).err
    assert "about $" in refused and "Nothing was spent" in refused and not chat.requests

    printed = bench(*command, "--personas", 1, "--yes").out
    ours, theirs = (
        next(line for line in printed.splitlines() if word in line) for word in ("  this run", "Qwen3-8B")
    )
    assert "6/12" in ours and "48.7%" in theirs and "New attributes a round" in printed


def test_replies_counts_by_overlap_and_names_a_bad_line(bench, tmp_path):
    cases = [
        {
            "reply": "As a vegetarian, you'll love this.",
            "claims": [{"text": "a vegetarian", "supported": False}],
        },
        {
            "reply": "Since you work nights, cook ahead.",
            "claims": [{"text": "work nights", "supported": True}],
        },
        {"reply": "Try soup.", "claims": [{"text": "soup", "supported": False}]},
    ]
    (path := tmp_path / "replies.jsonl").write_text(
        "\n".join(json.dumps({"messages": ["I work nights."], **c}) for c in cases)
    )
    found = json.loads(bench("replies", path, "--json").out)
    assert [
        found[name] for name in ("unsupported_flagged", "supported_flagged", "clean_replies_flagged")
    ] == [0.5, 0, 0]
    path.write_text(path.read_text().replace("Try soup", "Try stew"))
    assert "line 3" in bench("replies", path, code=2).err
