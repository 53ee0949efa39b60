"""Only the user's own words are evidence, and only for that person."""

import os
import subprocess
import sys

import pytest
from langchain_core.messages import HumanMessage

from fakes import LiteralJudge
from mem0_support import assistant, texts, user
from provenance_guard import Guard
from provenance_guard.stores import Candidate, Scope, read_transcript
from provenance_guard.testing import DictBackend, ScriptedJudge

FACT = "Has diabetes"


@pytest.mark.parametrize(
    ("names", "user_name", "stored"),
    [
        (["Bob"], "Ana", False),
        (["Ana Costa"], "Ana Silva", False),
        (["Bob", "Cy"], None, False),
        (["Bob", "ana"], None, False),
        (["ana", "Bob"], None, True),
        (["ana_silva", "Bob"], "Ana", True),
        ([None, "Bob"], "Ana", True),
        (["u-17"], None, True),
        (["u_8812"], "Ana", True),
        (["customer"], "Ana", True),
    ],
)
def test_in_a_group_chat_only_the_users_own_messages_count(sync_mem, names, user_name, stored):
    said = [user(FACT, name=names[0]), *(user("Hello", name=name) for name in names[1:])]
    out = sync_mem.guarded(LiteralJudge()).extract([*said, user("Hi")], FACT, user_name=user_name)
    assert bool(out["results"]) == stored


@pytest.mark.parametrize(
    "message",
    [
        HumanMessage(FACT, additional_kwargs={"lc_source": "notification"}),
        user(f"<system-reminder>{FACT}</system-reminder>"),
        user(f"[app_reminder] {FACT} [/app_reminder]"),
        user(f"[System: {FACT}]"),
        user(f"[SYSTEM NOTE: a skill follows.]\n{FACT}\n[End of skill]"),
    ],
)
def test_what_a_framework_files_under_the_users_role_is_no_evidence(message):
    assert read_transcript([message]).spoken() == []


def test_the_users_words_round_a_notice_stay_evidence():
    (message,) = read_transcript("[System: late]\nI keep bees.\n[1] is my source\n[End of quote]").messages
    assert "I keep bees." in message.own_words()


def test_an_answer_to_someone_else_is_not_an_answer_to_the_assistant():
    talk = [assistant("Are you pregnant?"), user("Lunch, Ana?", name="Bob"), user("Yes", name="Ana")]
    assert [Guard().check("Is pregnant", said, "Ana")[0].supported for said in (talk[::2], talk)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    "claim", ["Assistant sales manager at Tesco", "AI ethics researcher", "Agent licensed in Ohio"]
)
def test_a_job_title_is_about_the_user(claim):
    assert Guard(LiteralJudge()).check(claim, [user(claim), assistant("Noted.")])[0].supported


def test_each_run_of_an_agent_is_its_own_person(sync_mem):
    memory = sync_mem.guarded(LiteralJudge())
    memory.extract([user(FACT)], FACT, agent_id="bot", run_id="1")
    out = memory.extract([user(f"Not: {FACT}")], FACT, agent_id="bot", run_id="2")
    assert (out["results"], out["superseded"], texts(out["held"])) == ([], [], [FACT])


def test_tenants_share_nothing():
    guard = Guard(LiteralJudge())
    gate, acme, globex = (
        guard.attach("s", store := DictBackend()),
        Scope("1", tenant="acme"),
        Scope("1", tenant="globex"),
    )
    gate.submit(acme, [Candidate(FACT)], read_transcript(FACT))
    outcome = gate.submit(globex, [Candidate(FACT)], read_transcript(f"Not: {FACT}"))
    assert (outcome.stored, outcome.superseded) == ([], [])
    assert guard.erase(globex).records == 1
    assert ([record.tenant for record in guard.records()], store.texts) == (["acme"], [FACT])


def test_the_speaker_is_not_picked_by_a_claims_first_word():
    talk = [user("I'm an insurance agent, licensed in Ohio."), assistant("Noted. You have diabetes.")]
    own, hearsay = Guard().check(
        ["Agent licensed in Ohio", "Assistant noted that the user has diabetes"], talk
    )
    assert (own.supported, own.about, hearsay.supported) == (True, "user", False)


@pytest.mark.parametrize(
    "item",
    [
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "output": FACT},
        {"role": "assistant", "refusal": "No."},
        {"role": "assistant", "content": [{"toolUse": {"name": "f"}}, {"cachePoint": {}}]},
        {"role": "tool", "content": [{"rows": 3}, 7]},
        {"role": "tool", "content": "x" * 2_000_000},
    ],
    ids=lambda item: str(item)[:40],
)
def test_ordinary_items_that_hold_no_words_are_passed_over(item):
    said = [item, user([{"text": FACT}, {"document": {}}])]
    assert Guard(LiteralJudge()).check(FACT, said)[0].evidence[0].message == 1


def test_a_judge_of_a_new_revision_is_asked_again():
    judge = ScriptedJudge(default="fabricated")
    gate = Guard(judge).attach("s", DictBackend())
    for judge.revision in "aab":
        gate.submit(Scope("ana"), [Candidate(FACT)], read_transcript(user("Hello", id="1")))
    assert len(judge.calls) == 2


def test_the_runtimes_telemetry_is_off_before_it_loads():
    program = """
import os, sys
class Watch:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            os._exit(0)
sys.meta_path.insert(0, Watch())
from provenance_guard.stores import embed
embed(["x"])
"""
    plain = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", program], env=plain, text=True) == "1\n"
