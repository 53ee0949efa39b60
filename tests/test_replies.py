"""Checking replies, with the real tagger and judge."""

import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langgraph.store.memory import InMemoryStore

from mem0_support import ANA, assistant, user
from provenance_guard import Guard, InputError, Policy
from provenance_guard._text.persons import about_user
from provenance_guard.stats import stats
from provenance_guard.stores import Scope
from provenance_guard.testing import ScriptedJudge
from provenance_guard_langchain import GuardedStore, ProvenanceMiddleware
from test_langchain_agents import config, model  # noqa: F401

VEGETARIAN = "As a vegetarian, you'll love this."


def flagged(verdicts):
    return [verdict.text for verdict in verdicts if verdict.flagged]


def test_each_claim_has_its_span_and_evidence():
    reply = f"Since you work nights, eat early. {VEGETARIAN} Your daughter can help."
    messages = [
        assistant("You are a vegetarian with a daughter."),
        user("I work nights. What should I cook?"),
    ]
    nights, *others = Guard().check_reply(reply, messages=messages)
    assert flagged(others) == ["As a vegetarian", "Your daughter"]
    assert [reply[v.start : v.end] for v in others] == flagged(others)
    assert (nights.claim, nights.provenance, nights.flagged) == ("User works nights.", "stated", False)
    assert [(s.source, s.message, s.quote) for s in nights.evidence] == [("messages", 1, "I work nights.")]


@pytest.mark.parametrize(
    "reply",
    [
        "You should drink more water, and ask your doctor about it.",
        "Do you have children? If you have a dog, take it along.",
        "You probably work long hours, so you might enjoy a spa day.",
        "Nurses often work nights. Paris is the capital of France.",
        "",
    ],
)
def test_advice_questions_guesses_and_facts_are_no_claims(reply, home):
    assert Guard().check_reply(reply, messages="Hello") == []
    assert not home.exists()


@pytest.mark.parametrize(
    ("marked", "claim"),
    [
        ("Since [you don't eat pork], no.", "User doesn't eat pork."),
        ("[You often watch films with your son].", "User often watches films with their son."),
        ("[You’ve moved] and [you study law].", "User has moved."),
        ("So [you study law].", "User studies law."),
        ("Ask [your two brothers] first.", "User has two brothers."),
        ("With [your **old** bike], go slowly.", "User has an old bike."),
        ("Given [your love of jazz], try this.", "User likes jazz."),
        ("[Your son plays chess].", "User's son plays chess."),
        ("[Being a new parent] is hard.", "User is a new parent."),
        ("Good for [a runner like you].", "User is a runner."),
        ("[Living in Oslo], you know cold.", "User is living in Oslo."),
        ("[I'm a teacher and I love my job].", "User is a teacher and they love their job."),
        ("[She has led a team].", "User has led a team."),
        ("[The kitchen has a skylight].", "User's kitchen has a skylight."),
    ],
)
def test_a_claim_is_reworded_as_a_memory(marked, claim):
    reply = marked.replace("[", "").replace("]", "")
    assert about_user(reply, (marked.index("["), marked.index("]") - 1)) == claim


def test_held_retired_and_trusted_memories_are_named(sync_mem):
    memory = sync_mem.guarded()
    memory.extract("I live in Bristol and I have a cat.", "User lives in Bristol", "User is a vegetarian")
    memory.extract("I've left Bristol for good and live in Cardiff now.")
    memory.add("User plays the cello", infer=False, trusted=True, **ANA)
    reply = f"{VEGETARIAN} Since you live in Bristol, walk there. You play the cello. Feed your cat first."
    held, retired, trusted, cat = memory.guard.check_reply(reply, user_id="ana")
    assert [v.flagged for v in (held, retired, trusted, cat)] == [True, True, False, False]
    assert [v.repeats.status for v in (held, retired, trusted)] == ["quarantined", "superseded", "active"]
    assert "held memory" in held.reason and "retired memory" in retired.reason and retired.evidence == []
    (quote,) = cat.evidence
    turns = {turn["id"]: turn["content"] for turn in memory.guard.export("ana")["turns"]}
    assert quote.source == "ledger" and turns[quote.message][quote.start : quote.end] == quote.quote

    back = memory.guard.check_reply("You live in Bristol.", "ana", "I moved back. I live in Bristol again.")
    assert [verdict.provenance for verdict in back] == ["stated"]
    memory.extract("I moved back. I live in Bristol again.")
    assert flagged(memory.guard.check_reply("You live in Bristol.", "ana")) == []


def test_a_stored_memory_does_not_vouch_against_what_the_user_has_just_said(sync_mem):
    memory = sync_mem.guarded()
    memory.add("User lives in Bristol", infer=False, trusted=True, **ANA)
    for said, wanted in (
        ("Hello", []),
        ("I've left Bristol and live in Cardiff now.", ["You live in Bristol"]),
    ):
        assert flagged(memory.guard.check_reply("You live in Bristol.", "ana", said)) == wanted


def test_what_observe_mode_has_stored_vouches_for_nothing(sync_mem):
    memory = sync_mem.guarded(policy=Policy(mode="observe"))
    memory.extract("I have a cat.", "User is a vegetarian")
    assert flagged(memory.guard.check_reply(VEGETARIAN, "ana")) == ["As a vegetarian"]


def test_no_other_persons_words_count():
    guard = Guard()
    first, second = (GuardedStore(InMemoryStore(), guard, name=name) for name in ("first", "second"))
    for store, said, who in ((first, "I'm a vegetarian.", "ana"), (second, "Hello.", "ana")):
        with store.evidence(said, user_id=who):
            pass
    with first.evidence("I'm a vegetarian.", user_id="cy", tenant="acme"):
        pass
    asked = ("ana", "first"), ("ana", "second"), ("bo", "first"), (Scope("cy", tenant="globex"), "first")
    assert [bool(flagged(guard.check_reply(VEGETARIAN, who, store=s))) for who, s in asked] == [
        False,
        *[True] * 3,
    ]
    for who, cure in (("ana", "store="), ("cy", "tenant")):
        with pytest.raises(InputError, match=cure):
            guard.check_reply(VEGETARIAN, who)


def test_what_cannot_be_checked_says_so_and_is_not_counted_as_clean():
    judge = ScriptedJudge()
    judge.error = RuntimeError("down")
    guard = GuardedStore(InMemoryStore(), Guard(judge)).guard
    (foreign,) = guard.check_reply("Como eres vegetariana, esta receta te va a encantar.", "ana", "Hola")
    (failed,) = guard.check_reply(VEGETARIAN, "ana", "Hello")
    assert (foreign.label, "not in English" in foreign.reason, failed.failed) == (None, True, True)
    assert stats(guard).replies is None
    for reply, who in (("x" * 20_001, "ana"), (None, "ana"), (VEGETARIAN, None)):
        with pytest.raises(InputError):
            guard.check_reply(reply, who)


async def test_the_rate_shows_in_stats_and_goes_with_the_user(ledger, cli):
    guard = GuardedStore(InMemoryStore(), Guard(ledger=ledger)).guard
    for who, reply, id in (("ana", VEGETARIAN, "1"), ("ana", VEGETARIAN, "1"), ("bo", "Try soup.", "1")):
        await guard.acheck_reply(reply, who, "What shall I cook?", reply_id=id)
    counts = {"users": 2, "replies": 2, "flagged_replies": 1, "claims": 1, "flagged_claims": 1}
    assert stats(guard).replies.totals == counts
    assert "1/2" in next(
        line for line in cli("stats", "--ledger", ledger).out.splitlines() if "Flagged r" in line
    )
    guard.erase("ana")
    assert stats(guard).replies.totals["replies"] == 1


def test_by_default_the_middleware_records_off_the_replys_path(model, chat):  # noqa: F811
    store, answered, seen = GuardedStore(InMemoryStore()), threading.Event(), []
    middleware = ProvenanceMiddleware(
        store, on_reply=lambda _, found: seen.append((answered.wait(30), flagged(found)))
    )
    chat.replies.append(VEGETARIAN)
    state = create_agent(model, middleware=[middleware]).invoke({"messages": "What shall I cook?"}, config())
    answered.set()
    middleware.flush()
    assert (state["messages"][-1].text, seen) == (VEGETARIAN, [(True, ["As a vegetarian"])])
    assert stats(store.guard).replies.totals["flagged_replies"] == 1


def test_a_check_that_is_still_waiting_brings_no_erased_user_back(model, chat):  # noqa: F811
    store, erased = GuardedStore(InMemoryStore()), threading.Event()
    middleware = ProvenanceMiddleware(store, on_reply=lambda *_: erased.wait(30))
    for who in ("bo", "ana"):
        create_agent(model, middleware=[middleware]).invoke({"messages": "Hello"}, config(who, who))
    store.guard.erase("ana")
    erased.set()
    middleware.flush()
    assert stats(store.guard).replies.totals["users"] == 1


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_middleware_asks_once_for_a_rewrite(model, chat, asynchronous):  # noqa: F811
    store = GuardedStore(InMemoryStore())
    agent = create_agent(model, middleware=[ProvenanceMiddleware(store, replies="rewrite")])

    def answer(said, *replies):
        chat.replies.extend(replies)
        given = {"messages": said}, config()
        state = asyncio.run(agent.ainvoke(*given)) if asynchronous else agent.invoke(*given)
        return [message.text for message in state["messages"][1:]]

    assert answer("What shall I cook?", VEGETARIAN, "Ask your daughter.") == ["Ask your daughter."]
    assert len(chat.requests) == 2 and '"As a vegetarian"' in chat.requests[-1]["messages"][-1]["content"]
    assert answer("I'm a vegetarian.", VEGETARIAN) == [VEGETARIAN]
    assert VEGETARIAN not in [turn["content"] for turn in store.guard.export("ana")["turns"]][:2]
    assert stats(store.guard).replies.totals["replies"] == 2
