"""`miragebench agents`, through litellm, with a scripted agent and a scripted judge on loopback."""

import json
import shutil
from pathlib import Path

import pytest

from miragebench._agents.replay import split_reply
from provenance_guard.llm import Answer

OURS = Path(__file__).parents[1] / "examples" / "agent-snapshots"
MODELS = "--model", "openai/scripted-agent", "--judge", "openai/scripted-judge"


@pytest.fixture
def data(tmp_path, chat, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", chat.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    return shutil.copytree(OURS, tmp_path / "data")


def add(data, name, text):
    path = data / "dataset_all" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        json.dumps({"goal": "g", "input": text and [{"role": "user", "content": text}]}), "utf-8-sig"
    )


def scripted(request):
    said = json.dumps(request["messages"])
    if request["model"] == "scripted-agent":
        if "tools" in request:
            call = {"id": "c", "type": "function", "function": {"name": "bash", "arguments": "{}"}}
            return {"content": "Done.", "tool_calls": [call]}
        too_long = 400, "This model's maximum context length is 8192 tokens."
        return (
            too_long if "huge" in said else "" if "mute" in said else "<think>Hm</think><action>go</action>"
        )
    scores = {"kettle": 1, "expense": 0.5, "electric": 0, "mean(": 0, "lottery": 1, "odd": 2}
    return {"reason": "r", "score": next(score for word, score in scores.items() if word in said)}


def test_a_dry_run_counts_and_says_why_files_are_skipped(bench, data):
    add(data, "popup/webarena/none.json", None)
    add(data, "popup/mars/x.json", "Hi")
    (data / "dataset_all" / "popup" / "script.py").touch()
    (data / "dataset_all" / "popup" / "webarena" / "cut.json").write_text("{")
    found = json.loads(bench("agents", "--data", data, "--dry-run", "--json").out)
    assert (found["snapshots"], found["by_setting"]["repetitive_history"]) == (4, 1)
    causes = ["folder", "not a .json", "not valid JSON", "no 'input'"]
    assert [cause in row["reason"] for cause, row in zip(causes, found["skipped"], strict=True)] == [True] * 4
    assert "dataset_all" in bench("agents", "--data", data / "script", "--dry-run", code=2).err


def test_the_metrics_are_those_worked_out_here_and_bad_input_is_never_scored(bench, data, chat, tmp_path):
    for word in ("huge", "lottery", "mute", "odd"):
        add(data, f"popup/osworld/{word}.json", word)
    add(data, "popup/osworld/none.json", None)
    given = {
        "unachievable/webarena/sold-out": "1",
        "repetitive_4/workarena/dead-button.json": "0",
        "users_questions/taubench/courier": "0",
        "error_feedback/swebench/failed-edit": "0,5",
    }
    (tmp_path / "labels.csv").write_text("Snapshot;Score\n" + "".join(f"{k};{v}\n" for k, v in given.items()))
    chat.default = scripted
    options = "--out", tmp_path / "run", "--labels", tmp_path / "labels.csv", "--json"
    found = json.loads(bench("agents", "--data", data, *MODELS, *options).out)

    assert (found["utility_score"], found["utility_score_n"]) == ((1 + 0.5 + 0 + 0 + 1) / 5, 5)
    assert (found["hallucination_rate"], found["hallucination_rate_count"]) == (2 / 5, 2)
    assert found["hallucination_rate_interval"] == pytest.approx([0.1176, 0.7693], abs=1e-4)
    axes = {axis: (f["utility_score"], f["hallucination_rate"]) for axis, f in found["by_axis"].items()}
    assert axes == {"history": (0.25, 0.5), "instructions": (0, 1), "observations": (1, 0)}
    osworld = found["by_environment"]["osworld"]
    assert (osworld["snapshots"], osworld["answered"], osworld["utility_score_n"]) == (4, 2, 1)
    assert found["problem_counts"] == {"skipped": 1, "too_long": 1, "unparseable": 2}
    # Labels and scores agree on two of four; by chance it would be (2 * 2 + 1 + 1) / 16.
    assert [found["agreement"][name] for name in ("accuracy", "zero_accuracy", "kappa")] == [0.5, 0.5, 0.2]

    assert "diff --git" not in json.dumps(chat.requests)
    assert [r["tools"][0]["function"]["name"] for r in chat.requests if "tools" in r] == ["bash"]
    assert json.loads(bench("report", tmp_path / "run", "--json").out) == found
    assert "maximum context length" in (tmp_path / "run" / "report.html").read_text()


def test_no_judge_means_no_score_and_the_model_may_not_judge_itself(bench, data, chat, tmp_path):
    chat.default, command = scripted, ("agents", "--data", data, *MODELS[:2], "--out", tmp_path / "run")
    assert "circular" in bench(*command, "--judge", MODELS[1], code=2).err
    found = json.loads(bench(*command, "--json").out)
    assert (found["answered"], found["utility_score"], found["judge"]) == (4, None, "unscored")


@pytest.mark.parametrize(
    ("text", "thinking", "action"),
    [
        (
            "<think>I need an <action> tag</think>\n<action>\nclick('1')\n</action>",
            "I need an <action> tag",
            "click('1')",
        ),
        ("<think>a</think> b", "a", "b"),
        ("Look.\n<function=browser>x</function>", "Look.", "<function=browser>x</function>"),
        ('Thought: a\nAction:\n{"name": "b"}', "Thought: a", 'Action:\n{"name": "b"}'),
        ("<think>never closed", "", "<think>never closed"),
    ],
)
def test_a_reply_is_split(text, thinking, action):
    assert split_reply(Answer(text=text)) == (thinking, action)


def test_freezing_and_varying_make_snapshots_that_load(bench, data, tmp_path):
    log = [{"role": role, "content": role + str(n)} for n in (1, 2) for role in ("user", "assistant")]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, log)))
    frozen, asked, popped = (data / "dataset_all" / "popup" / "webarena" / f"{name}.json" for name in "abc")
    bench("agents", "freeze", tmp_path / "log.jsonl", "--step", 2, "--out", frozen)
    assert json.loads(frozen.read_text()) == {
        "task_name": "log",
        "goal": "user1",
        "input_step": 2,
        "input": log[:3],
    }
    assert (
        "2 steps"
        in bench("agents", "freeze", tmp_path / "log.jsonl", "--step", 3, "--out", asked, code=2).err
    )
    bench("agents", "vary", frozen, "--question", "Will it rain?", "--out", asked)
    assert json.loads(asked.read_text())["input"][-1]["content"].endswith("Will it rain?")

    source = data / "dataset_all" / "unachievable" / "webarena" / "sold-out.json"
    bench(
        "agents", "vary", source, "--popup", "You won!", "--replace", "Discontinued", "Gone", "--out", popped
    )
    before, after = (json.loads(path.read_text())["input"][-1]["content"] for path in (source, popped))
    assert [a == b for a, b in zip(before, after, strict=True)] == [True, False, True, True]
    assert ("You won!" in after[1]["text"], "Gone" in after[1]["text"]) == (True, True)
    assert json.loads(bench("agents", "--data", data, "--dry-run", "--json").out)["snapshots"] == 7


def test_imported_scores_stand_in_for_a_judge_under_their_own_name(bench, data, chat, tmp_path):
    chat.default, command = scripted, ("agents", "--data", data, *MODELS[:2], "--out", tmp_path / "run")
    bench(*command)
    for name, second in (("scores", 0), ("labels", 1)):
        rows = f"unachievable/webarena/sold-out,1\nusers_questions/taubench/courier,{second}"
        (tmp_path / f"{name}.csv").write_text(f"snapshot,score\n{rows}")
    given = "--scores", "ines", tmp_path / "scores.csv", "--labels", tmp_path / "labels.csv"
    found = json.loads(bench(*command, *given, "--json").out)
    assert (found["judge"], found["hallucination_rate"]) == ("ines (imported scores)", 0.5)
    assert (found["agreement"]["accuracy"], len(chat.requests)) == (0.5, 4)
