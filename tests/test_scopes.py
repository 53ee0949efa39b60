"""Tenants, applications and namespaces keep people apart."""

import pytest
from langgraph.store.memory import InMemoryStore

from fakes import LiteralJudge
from mem0_support import ANA, Driver, texts, user
from provenance_guard import ConfigError, Guard, LedgerError
from provenance_guard.audit import Audit
from provenance_guard.stores import Scope
from provenance_guard.testing import DictBackend
from provenance_guard_langchain import GuardedStore
from provenance_guard_mem0 import GuardedMemory

BY_ORG = [("memories", "{org_id}", "{user_id}")]


def notes(store, *namespace):
    return sorted(item.value["content"] for item in store.search(namespace))


def say(store, namespace, turns, *memories, **options):
    with store.evidence(turns, user_id=namespace[-1], **options):
        for memory in memories:
            store.put(namespace, memory, {"content": memory})


@pytest.mark.parametrize("told", [True, False], ids=["tenant given", "tenant from the write"])
@pytest.mark.parametrize(
    ("patterns", "namespace"),
    [(BY_ORG, lambda org: ("memories", org, "1")), (None, lambda org: (org, "memories", "1"))],
    ids=["own pattern", "default pattern"],
)
def test_one_user_id_in_two_organisations_is_two_people(ledger, patterns, namespace, told):
    store = GuardedStore(InMemoryStore(), Guard(LiteralJudge(), ledger), namespaces=patterns)
    acme, globex = ({"tenant": org} if told else {} for org in ("acme", "globex"))
    say(store, namespace("acme"), ["Diabetes", "Lisbon"], "Lisbon", **acme)
    say(store, namespace("globex"), ["Not: Lisbon", "Berlin"], "Diabetes", "Berlin", **globex)
    assert (notes(store, *namespace("acme")), notes(store, *namespace("globex"))) == (["Lisbon"], ["Berlin"])
    assert store.guard.erase(Scope("1", tenant="acme")).unreached == []
    assert (notes(store, *namespace("acme")), notes(store, *namespace("globex"))) == ([], ["Berlin"])


def test_an_audit_keeps_tenants_apart():
    bare = InMemoryStore()
    for org in ("acme", "globex"):
        bare.put(("memories", org, "1"), "k", {"content": "Cat"})
    bare.put(("memories", "acme", "2"), "k", {"content": "Dog"})
    said = [
        {"tenant": "acme", "user_id": "1", "messages": "Cat"},
        {"user_id": "1", "messages": "Cat"},
        {"user_id": "2", "messages": "Dog"},
    ]
    with Audit(GuardedStore(bare, Guard(LiteralJudge()), namespaces=BY_ORG), said) as audit:
        found = {finding.user_id: finding.provenance for finding in audit.run().findings()}
    assert found == {"acme/1": "stated", "globex/1": "unverifiable", "acme/2": "stated"}


def test_two_applications_with_default_names_share_nothing(sync_mem):
    bare = sync_mem.bare()
    first, second = sync_mem.guarded(LiteralJudge(), bare=bare), sync_mem.guarded(LiteralJudge())
    first.extract([user("Diabetes"), user("Lisbon")], "Lisbon")
    out = second.extract([user("Not: Lisbon")], "Diabetes")
    assert (out["results"], out["superseded"], first.stored()) == ([], [], ["Lisbon"])
    assert sync_mem.guarded(LiteralJudge(), bare=bare).name == first.name != second.name


def test_a_name_is_not_given_twice():
    guard = Guard(LiteralJudge())
    guard.attach("s", DictBackend())
    with pytest.raises(ConfigError, match="another store named 's'"):
        guard.attach("s", DictBackend())


def test_a_lost_ledger_is_not_made_anew_in_silence(sync_mem, tmp_path):
    bare = sync_mem.bare()
    sync_mem.guarded(LiteralJudge(), bare=bare).extract([user("Cat")], "Cat")
    with pytest.raises(LedgerError, match="new_ledger=True"):
        GuardedMemory(bare.memory, Guard(ledger=tmp_path / "new.db"))
    GuardedMemory(bare.memory, Guard(ledger=tmp_path / "new.db", new_ledger=True))
    memory = Driver(GuardedMemory(bare.memory, Guard(ledger=tmp_path / "new.db")), sync_mem.chat)
    assert texts(memory.get_all(filters=ANA)) == ["Cat"]
    assert (memory.guard.erase("ana").unreached, memory.stored()) == ([], [])


@pytest.mark.parametrize("namespace", [("facts", "ana"), ("Memories", "ana"), ("ana",)])
def test_any_namespace_of_the_conversations_user_is_judged_and_erased(namespace):
    store = GuardedStore(InMemoryStore(), Guard(LiteralJudge()))
    say(store, namespace, "Cat", "Cat", "Pilot")
    assert notes(store, *namespace) == ["Cat"]
    assert (store.guard.erase("ana").unreached, notes(store, *namespace)) == ([], [])
