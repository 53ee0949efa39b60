"""Tenants, applications and namespaces keep people apart."""

import pytest
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore

from fakes import LiteralJudge
from mem0_support import ANA, Driver, bytes_under, texts, user
from provenance_guard import ConfigError, Guard, LedgerError, NoEvidenceWarning
from provenance_guard._guard import engine_of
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


def test_a_turn_of_no_known_tenant_is_nobodys_unless_a_search_shows_it():
    store, acme = GuardedStore(InMemoryStore(), Guard(LiteralJudge())), ("acme", "memories", "1")
    say(store, acme, "Lisbon", "Lisbon")
    with pytest.warns(NoEvidenceWarning, match="tenant is unknown"):
        say(store, acme, ["Not: Lisbon", "Diabetes"])
    assert (notes(store, *acme), "Diabetes" in str(store.guard.export("1"))) == (["Lisbon"], False)
    with store.evidence("Not: Lisbon", user_id="1"):
        store.search(acme)
    assert notes(store, *acme) == []


def test_erasing_a_tenants_user_takes_the_turns_from_before_the_tenant_showed(home):
    store, acme = GuardedStore(InMemoryStore(), Guard(LiteralJudge())), ("acme", "memories", "1")
    say(store, acme, "Diabetes")
    say(store, acme, "Lisbon", "Lisbon")
    assert store.guard.erase(Scope("1", tenant="acme")).unreached == []
    assert ("Diabetes" in bytes_under(home), "Lisbon" in bytes_under(home)) == (False, False)


def test_a_tenant_that_the_namespace_does_not_show_is_refused():
    store = GuardedStore(InMemoryStore(), Guard(LiteralJudge()))
    with pytest.raises(ConfigError, match="namespaces="):
        say(store, ("memories", "1"), "Cat", "Cat", tenant="acme")


def test_a_category_after_the_user_is_no_tenant():
    store = GuardedStore(InMemoryStore(), Guard(LiteralJudge()), namespaces=[("{user_id}", "{category}")])
    for category, turns in (("home", ["Lisbon"]), ("work", ["Not: Lisbon", "Nurse"])):
        with store.evidence(turns, user_id="1"):
            store.put(("1", category), "k", {"content": turns[-1]})
    assert notes(store, "1") == ["Nurse"]


def test_an_item_that_has_been_judged_stays_guarded_and_is_exported():
    store = GuardedStore(InMemoryStore(), Guard(LiteralJudge()))
    say(store, ("facts", "ana"), "Cat", "Cat")
    store.put(("facts", "ana"), "Cat", {"content": "Pilot"})
    assert [item["value"] for item in store.guard.export("ana")["stores"]["langgraph"]] == [
        {"content": "Cat"}
    ]


def test_stores_that_do_not_say_where_they_are_are_told_apart():
    class Nowhere(BaseStore):
        def __init__(self):
            self.batch = InMemoryStore().batch

        batch = abatch = None

    guard = Guard(LiteralJudge())
    assert [GuardedStore(store, guard).name == "langgraph" for store in (Nowhere(), Nowhere())] == [
        True,
        False,
    ]


def test_two_stores_that_have_shared_a_name_part_ways(sync_mem):
    bare = [sync_mem.bare(), sync_mem.bare()]
    for store, pet in zip(bare, ("Cat", "Dog"), strict=True):
        Driver(
            GuardedMemory(store.memory, guard := Guard(LiteralJudge()), name="mem0"), sync_mem.chat
        ).extract([user(pet)], pet)
    with engine_of(guard).ledger.stores() as stores:
        stores.get("mem0").places = []  # as migration 0002 leaves it
    assert [GuardedMemory(store.memory).name == "mem0" for store in bare] == [True, False]


def test_a_new_name_does_not_orphan_a_stores_records(sync_mem):
    bare = sync_mem.bare()
    sync_mem.guarded(LiteralJudge(), bare=bare).extract([user("Cat")], "Cat")
    with pytest.raises(ConfigError, match="knows this store as 'mem0'"):
        GuardedMemory(bare.memory, name="support")


def test_a_store_that_has_moved_keeps_its_records(tmp_path):
    for path, turn, left in (("a.db", "Lisbon", ["Lisbon"]), ("b.db", "Not: Lisbon", [])):
        with SqliteStore.from_conn_string(str(tmp_path / path)) as bare:
            bare.setup()
            say(store := GuardedStore(bare, Guard(LiteralJudge())), ("memories", "1"), turn, *left)
            assert notes(store, "memories") == left
        (tmp_path / path).rename(tmp_path / "b.db")
