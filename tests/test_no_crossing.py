"""Seeded random scopes, writes, deletes and erasures, on real Mem0 and LangGraph with a scripted judge."""

import re

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from langgraph.store.memory import InMemoryStore

from fakes import LiteralJudge, SeededEmbeddings
from mem0_support import Harness, bytes_under, user
from provenance_guard import Guard
from provenance_guard.stores import Scope
from provenance_guard_langchain import GuardedStore

PEOPLE = st.tuples(st.integers(0, 1), st.integers(0, 4))
"""An application, and one of its scopes."""
FACT = re.compile(r"Secret\d+x")


class Mem0:
    scopes = (
        Scope("1"),
        Scope("11"),
        Scope(agent_id="1", run_id="1"),
        Scope(agent_id="1", run_id="2"),
        Scope(agent_id="2"),
    )

    def __init__(self, harness, guard):
        bare = harness.bare()
        bare.memory.embedding_model = SeededEmbeddings()
        self.memory = harness.guarded(guard=guard, bare=bare)
        self.name = self.memory.name

    def write(self, scope, turn, claim):
        self.memory.extract([user(turn)], claim, **scope.ids)

    def stored(self, scope):
        return {m["memory"]: m for m in self.memory.get_all(filters=scope.ids, top_k=100)["results"]}

    def delete(self, scope, memory):
        self.memory.delete(memory["id"])

    def close(self):
        self.memory.vector_store.client.close()
        self.memory.close()


class LangGraph:
    scopes = (*(Scope(id, tenant=org) for id in ("1", "11") for org in ("a", "b")), Scope("a", tenant="1"))

    def __init__(self, harness, guard):
        self.store = GuardedStore(InMemoryStore(), guard, namespaces=[("{org}", "{user_id}")])
        self.name, self.close = self.store.name, guard.close

    def write(self, scope, turn, claim):
        with self.store.evidence(turn, user_id=scope.user_id):
            self.store.put((scope.tenant, scope.user_id), claim, {"content": claim})

    def stored(self, scope):
        return {item.key: item.value for item in self.store.search((scope.tenant, scope.user_id), limit=100)}

    def delete(self, scope, memory):
        self.store.delete((scope.tenant, scope.user_id), memory["content"])


class Machine(RuleBasedStateMachine):
    def __init__(self, kind, folder, chat):
        super().__init__()
        self.folder, self.scopes, self.guard = (
            folder,
            kind.scopes,
            Guard(LiteralJudge(), folder / "ledger.db"),
        )
        harness = Harness(folder, chat, asynchronous=False)
        self.apps = [kind(harness, self.guard) for _ in range(2)]
        self.said, self.copied, self.stored = {}, set(), {}
        """Who said each fact, the facts that were handed to someone else, and who should have which."""

    def teardown(self):
        for app in self.apps:
            app.close()

    def write(self, who, turn, claim):
        self.apps[who[0]].write(self.scopes[who[1]], turn, claim)

    @rule(who=PEOPLE)
    def states(self, who):
        fact = f"Secret{len(self.said)}x"
        self.write(who, fact, fact)
        self.said[fact] = self.stored[fact] = who

    @rule(who=PEOPLE, pick=st.integers(0, 99), denies=st.booleans())
    def is_given_or_denies_anothers_fact(self, who, pick, denies):
        if others := [fact for fact, speaker in self.stored.items() if speaker != who]:
            fact = others[pick % len(others)]
            self.write(who, f"Not: {fact}" if denies else "Hello", fact)
            self.copied.add(fact)

    @rule(pick=st.integers(0, 99))
    def deletes(self, pick):
        if self.stored:
            app, scope = self.stored.pop(fact := list(self.stored)[pick % len(self.stored)])
            self.apps[app].delete(self.scopes[scope], self.apps[app].stored(self.scopes[scope])[fact])

    @rule(scope=st.integers(0, 4))
    def is_erased(self, scope):
        assert self.guard.erase(self.scopes[scope]).unreached == []
        self.stored = {fact: who for fact, who in self.stored.items() if who[1] != scope}
        theirs = {fact for fact, who in self.said.items() if who[1] == scope} - self.copied
        assert theirs & set(FACT.findall(bytes_under(self.folder))) == set()

    @invariant()
    def each_has_exactly_their_own(self):
        for number, app in enumerate(self.apps):
            for place, scope in enumerate(self.scopes):
                own = {fact for fact, who in self.stored.items() if who == (number, place)}
                assert app.stored(scope).keys() == own
            for record in self.guard.records(store=app.name):
                quoted = {span.quote for span in self.guard.explain(record.id).spans}
                assert {self.said[fact] for fact in quoted} <= {(number, self.scopes.index(record.scope))}


@pytest.mark.parametrize("kind", [Mem0, LangGraph])
def test_no_words_cross_over_and_none_outlast_an_erasure(kind, tmp_path_factory, chat):
    sizes = settings(max_examples=5, stateful_step_count=25)
    run_state_machine_as_test(lambda: Machine(kind, tmp_path_factory.mktemp("people"), chat), settings=sizes)
