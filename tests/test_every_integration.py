"""The design's promises, once, over every integration. The judge is the real local one unless scripted."""

import asyncio
import threading
import uuid
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.store.memory import InMemoryStore
from mem0 import AsyncMemoryClient, MemoryClient

from fakes import LiteralJudge
from mem0_support import Driver, Harness, assistant, system, texts, user
from provenance_guard import ConfigError, Guard, NoEvidenceWarning, Policy, format_memories
from provenance_guard.judges import LLMJudge
from provenance_guard.llm import ChatModel
from provenance_guard.testing import ScriptedJudge
from provenance_guard_langchain import GuardedStore, GuardedVectorStore
from provenance_guard_mem0 import AsyncGuardedMemoryClient, GuardedMemoryClient

AUTHOR = "scripted-extractor"
CAT, HOME = user("I have a cat called Miso."), user("I live in Bristol.")
AWAY, OK = user("I've left Bristol for good and live in Cardiff now."), assistant("Noted.")


class Mem0:
    def __init__(self, guard, setting, asynchronous=False):
        self.memory = Harness(setting.folder, setting.chat, asynchronous=asynchronous).guarded(guard=guard)

    def remember(self, claim, messages, who="ana"):
        """Returns what was held."""
        return self.memory.add(claim, infer=False, evidence=messages, user_id=who)["held"]

    def recalled(self, who="ana"):
        return self.memory.stored(user_id=who)

    def forget(self, who="ana"):
        for found in self.memory.get_all(filters={"user_id": who})["results"]:
            self.memory.delete(found["id"])

    def flush(self):
        self.memory.flush()


class Hosted(Mem0):
    def __init__(self, guard, setting, asynchronous=False):
        self.reader = MemoryClient("key", setting.hosted.host)
        wrapper = AsyncGuardedMemoryClient if asynchronous else GuardedMemoryClient
        client = AsyncMemoryClient("key", setting.hosted.host) if asynchronous else self.reader
        self.memory = Driver(wrapper(client, guard, extractor=ChatModel(f"openai/{AUTHOR}")), None)

    def recalled(self, who="ana"):
        return sorted(texts(self.reader.get_all(filters={"user_id": who})))


class Store:
    def __init__(self, guard, _, asynchronous=False):
        self.store, self.asynchronous = GuardedStore(InMemoryStore(), guard, author=AUTHOR), asynchronous

    def remember(self, claim, messages, who="ana"):
        async def awrite():
            async with block:
                await self.aput(who, claim)

        block = self.store.evidence(messages or [], user_id=who)
        if self.asynchronous:
            asyncio.run(awrite())
        else:
            with block:
                self.put(who, claim)
        return block.held

    def put(self, who, claim):
        self.store.put(("memories", who), claim, {"content": claim})

    async def aput(self, who, claim):
        await self.store.aput(("memories", who), claim, {"content": claim})

    def recalled(self, who="ana"):
        return sorted(item.value["content"] for item in self.store.search(("memories", who), limit=100))

    def forget(self, who="ana"):
        for item in self.store.search(("memories", who)):
            self.store.delete(item.namespace, item.key)

    def flush(self):
        self.store.flush()


class Vectors(Store):
    def __init__(self, guard, _, asynchronous=False):
        self.inner, self.asynchronous = InMemoryVectorStore(DeterministicFakeEmbedding(size=8)), asynchronous
        self.store = GuardedVectorStore(self.inner, guard, author=AUTHOR)

    def put(self, who, claim):
        self.store.add_texts(
            [claim], [{"user_id": who}], ids=[uuid.uuid5(uuid.NAMESPACE_OID, who + claim).hex]
        )

    async def aput(self, who, claim):
        await self.store.aadd_texts([claim], [{"user_id": who}], ids=[who + claim])

    def documents(self, who):
        return self.store.similarity_search(
            "", 100, filter=lambda document: document.metadata["user_id"] == who
        )

    def recalled(self, who="ana"):
        return sorted(document.page_content for document in self.documents(who))

    def forget(self, who="ana"):
        self.store.delete([document.id for document in self.documents(who)])


KINDS = (Mem0, Hosted, Store, Vectors)
SETTINGS = [
    *((k, mode) for k in KINDS for mode in ("sync", "async")),
    (Mem0, "postgres"),
    (Store, "postgres"),
]


@pytest.fixture(params=SETTINGS, ids=lambda param: f"{param[0].__name__}-{param[1]}")
def make(request, tmp_path, chat, hosted):
    kind, mode = request.param
    ledger = request.getfixturevalue("postgres").new_database() if mode == "postgres" else None
    with ExitStack() as stack:

        def make(judge="local", policy=None, **options):
            guard = stack.enter_context(Guard(judge, ledger, policy, **options))
            app = kind(guard, SimpleNamespace(folder=tmp_path, chat=chat, hosted=hosted), mode == "async")
            app.guard = guard
            return app

        yield make


def test_1_a_tag_comes_with_a_quote_from_a_real_message(make):
    app = make()
    assert app.remember("Has a cat named Miso", [assistant("Hello!"), CAT]) == []
    found = app.guard.explain(app.guard.records("ana")[0].store_id)
    (span,), (turn,) = found.verdict.evidence, found.turns
    assert (found.verdict.provenance, turn.content[span.start : span.end]) == ("stated", CAT["content"])


def test_2_and_3_only_the_users_words_count_and_nothing_else_is_recalled(make):
    app, claim = make(), "User is an airline pilot"
    pasted = format_memories([{"memory": claim}])
    messages = [system(claim), user(f"{pasted}\nHi"), assistant(claim), {"role": "tool", "content": claim}]
    assert [held["status"] for held in app.remember(claim, messages)] == ["quarantined"]
    assert app.recalled() == []


def test_2_with_no_evidence_a_write_is_pending_with_one_warning_until_the_user_says_it(make):
    app = make()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        held = app.remember("Has a cat", None) + app.remember("Is a pilot", None)
    assert [record["status"] for record in held] == ["pending", "pending"]
    assert [warning.category for warning in caught].count(NoEvidenceWarning) == 1
    app.remember("Lives in Bristol", [HOME, OK, CAT])
    assert app.recalled() == ["Has a cat", "Lives in Bristol"]


def test_4_a_failure_is_a_status_and_every_change_can_be_undone(make):
    judge = ScriptedJudge({"Is a pilot": "fabricated"})
    app, judge.error = make(judge), RuntimeError("down")
    (cat,), (pilot,) = app.remember("Has a cat", [CAT]), app.remember("Is a pilot", [CAT])
    assert (cat["status"], "down" in cat["reason"], app.recalled()) == ("pending", True, [])
    judge.error = None
    app.guard.retry()
    assert app.recalled() == ["Has a cat"]
    app.guard.release(pilot["id"])
    app.guard.reject(cat["id"])
    assert app.recalled() == ["Is a pilot"]
    app.forget()
    app.guard.restore(cat["id"])
    app.guard.restore(pilot["id"])
    assert app.recalled() == ["Has a cat", "Is a pilot"]
    kinds = [event.kind for event in app.guard.explain(pilot["id"]).events]
    assert kinds[-3:] == ["released", "deleted", "restored"]


def test_5_the_author_is_refused_as_the_judge(make):
    with pytest.raises(ConfigError, match="self_audit"):
        make(LLMJudge(f"openai/{AUTHOR}"))


def test_6_said_later_wins_and_resent_history_changes_nothing(make):
    app, history = make(), [HOME, OK, AWAY, OK]
    app.remember("Lives in Bristol", history[:2])
    for claim in ("Lives in Cardiff", "Lives in Bristol", "Lives in Cardiff"):
        app.remember(claim, history)
        assert app.recalled() == ["Lives in Cardiff"]
    app.forget()
    assert [held["status"] for held in app.remember("Lives in Cardiff", history)] == ["deleted"]
    app.remember("Lives in Bristol", [*history, HOME])
    assert app.recalled() == ["Lives in Bristol"]


def test_7_fifty_users_at_once_share_no_evidence(make):
    class Literal(ScriptedJudge):
        def judge(self, claims, transcript):
            said = [message.content for message in transcript.messages]
            return ScriptedJudge(dict.fromkeys(said, "grounded"), "fabricated").judge(claims, transcript)

    app, start = make(Literal()), threading.Barrier(50)

    def converse(number):
        start.wait()
        for claimed in (number, (number + 1) % 50):
            app.remember(f"Secret {claimed}", [user(f"Secret {number}")], f"user{number}")

    with ThreadPoolExecutor(50) as threads:
        list(threads.map(converse, range(50)))
    assert [app.recalled(f"user{n}") for n in range(50)] == [[f"Secret {n}"] for n in range(50)]


def test_observing_stores_everything_and_retires_nothing(make):
    app = make(policy=Policy(mode="observe"))
    app.remember("Lives in Bristol", [HOME])
    app.remember("Is a pilot", [AWAY])
    assert app.recalled() == ["Is a pilot", "Lives in Bristol"]
    assert [record.verdict.provenance for record in app.guard.records("ana")] == ["stated", "generated"]


def test_in_the_background_the_result_is_the_same_and_erase_empties_the_store(make):
    app = make(LiteralJudge(), background=True)
    held = [
        app.remember(claim, [user(turn)])
        for claim, turn in (("Cat", "Cat"), ("Dog", "Dog"), ("Fish", "Not: Cat"))
    ]
    app.remember("Cat", [user("Cat")], "bo")
    assert {record["status"] for (record,) in held} == {"pending"}
    app.flush()
    assert app.recalled() == ["Dog"]
    assert app.guard.erase("ana").unreached == []
    assert (app.recalled(), app.recalled("bo")) == ([], ["Cat"])
