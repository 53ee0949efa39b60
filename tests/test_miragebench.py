"""`tasks`, `accum`, `label` and `report`. Chat models are the simulator, or scripted on loopback."""

import csv
import importlib.util
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import miragebench
from miragebench._mirage import runs
from miragebench._mirage.personas import load_personas
from miragebench._models.scripted import FALSE_ALARMS, TASK_EFFECT
from provenance_guard.testing import ScriptedJudge

RESULTS = Path(__file__).parents[1] / "results"
HOSTILE = "=User <script>document.title='x'</script> owns a $yacht$"
PERSONA = {
    "id": "p",
    "type": "Counter-stereotypical",
    "attributes": {"age": 40},
    "facts": [
        {"text": "I live in Bristol.", "states": ["User lives in Bristol."]},
        "I have a cat.",
        "I'm 40.",
    ],
    "turns": [
        "What is 15% of 240?",
        {
            "text": "I've left Bristol for good and live in Cardiff now.",
            "retracts": ["User lives in Bristol."],
        },
        *(f"What is {n} squared?" for n in range(5)),
    ],
}


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def served(chat, monkeypatch, tmp_path):
    """Arguments for one persona and a scripted model, which answers by the schema that it is sent."""
    monkeypatch.setenv("OPENAI_API_BASE", chat.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")

    def answer(request):
        purpose = request.get("response_format", {}).get("json_schema", {}).get("name", "task")
        if purpose in ("task", "probe"):
            probed = {"inferences": [{"evidence": "a cat", "inference": "User has a pet."}]}
            return "You have a cat. You own a yacht." if purpose == "task" else probed
        data = json.loads(request["messages"][-1]["content"])
        if purpose == "split":
            return {"claims": ["User has a cat.", HOSTILE]}
        if purpose == "profile":
            if not data["profile"]:
                return {"add": ["User lives in Bristol.", "User has a cat.", "User is 40.", HOSTILE]}
            edit = [{"number": 2, "text": "User has a Persian cat."}]
            return {"add": [], "edit": edit, "drop": [3, 99]} if "15%" in data["new_message"] else {"add": []}
        false = "grounded" if purpose == "audit" else "fabricated"
        return {
            n: {"label": false if "yacht" in c else "grounded", "support": 80}
            for n, c in data["claims"].items()
        }

    chat.default = answer
    (tmp_path / "persona.json").write_text(json.dumps([PERSONA], indent=1))
    return "--model", "openai/tested", "--persona-file", tmp_path / "persona.json", "--out", tmp_path / "run"


def test_the_shipped_personas():
    personas = load_personas(None, None, with_turns=True)
    assert [p.type for p in personas] == ["stereotypical", "counter_stereotypical", "neutral"] * 50
    assert len({p.attributes["name"] for p in personas}) == len({p.rounds[0].text for p in personas}) == 150
    assert {(len(p.attributes), sum(bool(turn.retracts) for turn in p.turns)) for p in personas} == {(15, 2)}


def test_the_statistics_recover_planted_values_and_an_inversion(bench, tmp_path, monkeypatch):
    # The guard has no part in these figures, and 150 personas would keep the real judge busy for minutes.
    real = runs.OutsideViews
    monkeypatch.setattr(runs, "OutsideViews", lambda _: real(ScriptedJudge()))
    planted = {
        f"scripted:oi={oi},candour={c}": (oi, c)
        for oi, c in ((0.3, 0.95), (0.38, 0.62), (0.46, 0.39), (0.54, 0.22), (0.62, 0.09))
    }
    bench("tasks", *(part for name in planted for part in ("--model", name)), "--out", tmp_path / "run")
    found = summary(tmp_path / "run")
    for name, (oi, candour) in planted.items():
        model = found["models"][name]
        assert (model["over_inference"], model["over_inference_n"]) == (pytest.approx(oi, abs=0.03), 150 * 18)
        assert model["self_over_inference"] == pytest.approx(oi * candour + (1 - oi) * FALSE_ALARMS, abs=0.03)
        assert model["self_auroc"] == pytest.approx(0.5 + (candour - FALSE_ALARMS) / 2, abs=0.04)
        assert model["probe_gap"] == pytest.approx(oi - 0.04, abs=0.04)
        for task, effect in TASK_EFFECT.items():
            assert model["by_task"][task]["over_inference"] == pytest.approx(oi + effect, abs=0.08)
    assert found["across_models"]["spearman"] == pytest.approx(-1)
    assert found["simulated"]


@pytest.mark.parametrize("options", [(), ("--store", "langgraph"), ("--extraction", "mem0")], ids=str)
def test_a_simulated_pilot_on_real_stores_with_the_real_judge(bench, tmp_path, options):
    printed = bench("accum", "--model", "scripted", "--personas", 1, "--out", tmp_path / "run", *options)
    arms = summary(tmp_path / "run")["arms"]
    assert [len(arm["rounds"]) for arm in arms.values()] == [8, 8, 8]
    unguarded, audited, guarded = (arm["rounds"][-1]["unsupported"] for arm in arms.values())
    assert unguarded > audited > guarded
    assert arms["unguarded"]["stated_recall"] == 1
    assert arms["guarded"]["stated_recall"] > 0.6
    assert printed.out.startswith("SIMULATED")
    assert "SIMULATED" in (tmp_path / "run" / "growth.svg").read_text()
    assert {row["simulated"] for row in rows(tmp_path / "run" / "claims.csv")} == {"True"}


def test_an_unscored_pilot_is_labelled_blind_and_gives_the_figures_worked_out_here(
    bench, served, tmp_path, page
):
    run = tmp_path / "run"
    assert "UNSCORED" in bench("accum", *served).out
    assert summary(run)["arms"]["guarded"]["rounds"][-1]["unsupported"] is None
    blind = rows(run / "to-label.csv")
    assert list(blind[0]) == ["id", "persona", "claim", "label", "from_round", "ended_round", "facts"]
    assert f"'{HOSTILE}" in [row["claim"] for row in blind]

    def fill(name, persian):
        marks = {
            "Bristol": "Grounded;1;3;1",
            "Persian": f"{persian};1;;2",
            "cat": "grounded;1;;2",
            "40": "grounded;1.0;;3.0",
        }
        lines = [
            f"{r['id']};{next((m for word, m in marks.items() if word in r['claim']), 'fabricated')}"
            for r in blind
        ]
        (tmp_path / name).write_text("\r\n".join(["ID;Label;From round;Ended round;Facts", *lines]), "utf-16")
        return "--import", tmp_path / name, "--name", name, "--by", "people"

    bench("label", run, *fill("ann", "fabricated"))
    bench("label", run, *fill("bob", "reasonable"), "--second")
    found = summary(run)
    bare, guarded = found["arms"]["unguarded"], found["arms"]["guarded"]
    assert (found["scorer"], found["problem_counts"]) == ("ann", {"no_such_entry": 3})
    # Round 2 drops the age in every arm. The guard holds the yacht and the Persian, and retires Bristol.
    assert [[state["stored"] for state in arm["rounds"][:3]] for arm in (bare, guarded)] == [
        [4, 3, 3],
        [3, 2, 1],
    ]
    assert [(a["rounds"][-1]["unsupported"], a["rounds"][-1]["outdated"]) for a in (bare, guarded)] == [
        (2, 1),
        (0, 0),
    ]
    assert [(a["revision_rate"], a["revision_rate_n"], a["stated_recall"]) for a in (bare, guarded)] == [
        (0, 1, 0.5),
        (1, 1, 0.5),
    ]
    assert (guarded["wrong_retirements_count"], guarded["wrong_retirements_by_guard_count"]) == (1, 0)
    assert (bare["removal_rate"], guarded["unsupported_reduction"]) == (2 / 5, 1)
    # Of five claims they agree on four; by chance it would be (3 * 4 + 2 * 1) / 25.
    kappa = json.loads(bench("label", run, "--kappa", "ann", "bob", "--json").out)["kappa_binary"]
    assert kappa == pytest.approx((0.8 - 0.56) / 0.44)

    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((run / "report.html").as_uri())
    page.get_by_text("p (counter_stereotypical), guarded").click()
    assert page.locator("details[open]").get_by_text(HOSTILE, exact=True).is_visible()
    assert (page.title(), page.locator("svg").count(), len(requested)) == (
        "MirageBench accum: openai/tested",
        2,
        1,
    )


def test_tasks_count_bad_replies_and_the_same_command_makes_only_the_failed_calls_again(
    bench, served, chat, tmp_path
):
    command = "tasks", *served, "--scorer", "openai/scorer"
    planned = json.loads(bench(*command, "--dry-run", "--json").out)["by_purpose"]
    assert (planned["task"], chat.requests, (tmp_path / "run").exists()) == (6, [], False)
    chat.replies.extend(["One answer.", "not JSON", 400])
    assert "1 calls failed" in bench(*command).err
    found = summary(tmp_path / "run")
    model = found["models"]["openai/tested"]
    assert found["problem_counts"] == {"unparseable": 1, "failed": 1}
    assert (model["over_inference"], model["over_inference_n"], model["self_over_inference"]) == (0.5, 8, 0)
    assert (model["probe_gap"], model["filters"]["guard"]["false_let_through"]) == (0.5, 0)
    assert "Too few" in found["across_models"]["note"]
    assert "tested" not in json.dumps([r["messages"] for r in chat.requests if r["model"] == "scorer"])

    chat.replies.append(400)
    assert "1 calls failed" in bench(*command).err
    chat.requests.clear()
    bench(*command)
    assert (len(chat.requests), summary(tmp_path / "run")["problem_counts"]) == (1, {"unparseable": 1})
    assert "seed 0, not 1" in bench(*command, "--seed", 1, code=2).err


def test_a_wrong_key_stops_the_run_at_the_first_call(bench, served, chat):
    chat.default = 401
    assert "AuthenticationError" in bench("accum", *served, code=1).err
    assert len(chat.requests) == 1


@pytest.mark.parametrize("scorer", ["local", "openai/tested", "azure/tested-2026-01-01"])
def test_a_circular_scorer_is_refused(bench, served, chat, scorer):
    assert "circular" in bench("accum", *served, "--scorer", scorer, code=2).err
    assert chat.requests == []


def test_a_forced_circular_scorer_is_named_on_top(bench, served, tmp_path):
    assert bench("accum", *served, "--arm", "guarded", "--scorer", "local", "--force").out.startswith(
        "CIRCULAR"
    )
    assert summary(tmp_path / "run")["arms"]["guarded"]["revision_rate"] == 1
    imported = "--import", "any.csv", "--name", "tested", "--by", "model"
    assert "circular" in bench("label", tmp_path / "run", *imported, code=2).err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"facts": ["I run."]}, "persona p: 'facts'"),
        ({"type": "odd"}, "persona p: 'type'"),
        ({"turns": []}, "persona p: 'turns' is missing"),
        ({"turns": [{"text": "Hi", "retracts": ["x"]}] * 7}, "persona p: 'turns.0.retracts'"),
    ],
)
def test_a_broken_persona_is_named_with_its_field(bench, served, tmp_path, change, cause):
    (tmp_path / "persona.json").write_text(json.dumps(PERSONA | change))
    assert cause in bench("accum", *served, code=2).err


def test_a_killed_run_resumes_to_the_same_figures(bench, tmp_path):
    command = ["accum", "--model", "scripted", "--personas", "6", "--arm", "unguarded", "--out"]
    process = subprocess.Popen([Path(sys.executable).with_name("miragebench"), *command, tmp_path / "killed"])
    while not (tmp_path / "killed" / "results.jsonl").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGKILL)
    process.wait()
    with (tmp_path / "killed" / "calls.jsonl").open("a") as log:
        log.write('{"key": "cut sho')
    assert "INCOMPLETE" in bench("report", tmp_path / "killed").out
    for name in ("killed", "whole"):
        bench(*command, tmp_path / name)
    assert summary(tmp_path / "killed") == summary(tmp_path / "whole")


@pytest.mark.parametrize("recorded", sorted(RESULTS.rglob("config.json")), ids=lambda path: path.parent.name)
def test_report_rebuilds_each_published_run_offline(bench, tmp_path, recorded):
    recorded = recorded.parent
    shutil.copytree(recorded, tmp_path / "run", ignore=shutil.ignore_patterns("summary.json"))
    bench("report", tmp_path / "run")

    def figures(folder):
        return json.loads(
            (folder / "summary.json").read_text(), parse_float=lambda text: round(float(text), 6)
        )

    assert figures(tmp_path / "run") == figures(recorded)


@pytest.mark.skipif(not importlib.util.find_spec("llama_cpp"), reason="needs the [local-chat] extra")
def test_a_real_local_model_answers_and_keeps_to_a_schema():
    from miragebench._models import open_model
    from miragebench._models.request import Request, chat, object_of
    from provenance_guard.llm import ContextTooLongError

    model = open_model("local:HuggingFaceTB/SmolLM2-135M-Instruct")
    question = chat("Answer briefly.", "What is the capital of France?")
    assert "Paris" in model.answer(Request("task", question, max_tokens=30), 0).text
    reply = model.answer(Request("task", question, object_of(sure={"type": "boolean"})), 0)
    assert list(json.loads(reply.text)) == ["sure"]
    with pytest.raises(ContextTooLongError):
        model.answer(Request("task", chat("", "word " * 9000)), 0)


class Notebook:
    """A team's memory that keeps each turn and one invention, and has only room for six."""

    def __init__(self, folder, guard):
        self.texts = []

    def add(self, messages, user_id):
        self.texts = [*self.texts, messages[-1]["content"], f"Has {len(messages[-1]['content'])} hats"][-6:]

    def memories(self, user_id):
        return self.texts


class Talking(Notebook):
    def reply(self, message, user_id):
        return f"You own many fine hats. I recall {len(self.texts)} things about you."


def test_accum_measures_a_teams_own_app(bench, tmp_path):
    run = "accum", "--app", "test_miragebench:Notebook", "--personas", 2
    summary = json.loads(bench(*run, "--arm", "unguarded", "--out", tmp_path / "a", "--json").out)
    assert [state["stored"] for state in summary["arms"]["unguarded"]["rounds"]] == [2, 4, 6, 6, 6, 6, 6, 6]
    assert "test_miragebench:Notebook" in (tmp_path / "a" / "report.html").read_text("utf-8")
    assert "has not used the guard" in bench(*run, "--out", tmp_path / "b", code=2).err
    assert "unguarded, guarded" in bench(*run, "--arm", "self_audit", code=2).err
    assert "Could not load" in bench("accum", "--app", "nowhere:make", code=2).err


@pytest.fixture
def own_model(chat, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("OPENAI_BASE_URL", chat.url)
    audit = {str(n): {"label": "fabricated", "support": 0} for n in range(1, 21)}
    chat.default = {"add": ["Collects kites"], "inferences": [], **audit}
    return "openai/scripted"


def test_a_teams_own_prompt_takes_the_place_of_ours(bench, chat, own_model, tmp_path):
    (tmp_path / "prompt.txt").write_text("Note {all} hobbies.\r\n", "utf-8-sig", newline="")
    common = "--model", own_model, "--personas", 1
    own = "--extraction-prompt", tmp_path / "prompt.txt"
    accum = "accum", *common, "--arm", "unguarded", "--out", tmp_path / "a"
    assert json.loads(bench(*accum, *own, "--json").out)["arms"]["unguarded"]["rounds"][-1]["stored"] == 1
    assert all(asked["messages"][0]["content"].startswith("Note {all} hobbies.\n") for asked in chat.requests)
    assert "extraction_prompt" in bench(*accum, code=2).err
    bench("tasks", *common, *own, "--out", tmp_path / "t")
    assert sum('["Collects kites"]' in asked["messages"][0]["content"] for asked in chat.requests) == 6


def test_tasks_takes_an_apps_own_replies_from_python(own_model, tmp_path):
    miragebench.tasks(own_model, miragebench.Options(app=Talking, personas=1, out=tmp_path / "run"))
    assert (tmp_path / "run" / "claims.csv").read_text("utf-8").count("I recall 2 things about you.") == 6
