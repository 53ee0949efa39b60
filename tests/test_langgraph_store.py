"""`GuardedStore` on LangGraph's real stores."""

import random

import pytest
from langchain_core.runnables import RunnableLambda
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import AsyncSqliteStore, SqliteStore

from provenance_guard import ConfigError, Guard, InputError, NoEvidenceWarning
from provenance_guard.testing import ScriptedJudge
from provenance_guard_langchain import GuardedStore

ANA = ("memories", "ana")
SAID = "I'm 34, vegetarian, and I live in Lisbon. I do pottery on Sundays."
PROFILE = {"age": 34, "vegetarian": True, "home": {"city": "Lisbon"}, "hobbies": ["pottery"], "job": None}


@pytest.fixture(params=["memory", "sqlite"])
def bare(request):
    if request.param == "memory":
        yield InMemoryStore()
    else:
        with SqliteStore.from_conn_string(":memory:") as store:
            store.setup()
            yield store


def put(store, value, said=SAID, key="k"):
    with store.evidence(said, user_id="ana") as block:
        store.put(ANA, key, value)
    return block


def value(store, key="k"):
    item = store.get(ANA, key)
    return item and item.value


def scripted(bare, *false, **options):
    return GuardedStore(bare, Guard(ScriptedJudge(dict.fromkeys(false, "fabricated"))), **options)


@pytest.mark.parametrize(
    "shape",
    [
        lambda text: {"content": f"User lives in {text}"},
        lambda text: {"kind": "Memory", "content": {"content": f"User lives in {text}"}},
        lambda text: {
            "kind": "Triple",
            "content": {"subject": "User", "predicate": "lives_in", "object": text},
        },
        lambda text: {"data": f"Lives in {text}", "created_at": "2026-01-01"},
        lambda text: {"homeCity": text},
    ],
    ids=["plain", "LangMem", "triple", "with bookkeeping", "one field"],
)
def test_a_true_value_lands_unchanged_and_an_invented_one_does_not(bare, shape):
    store = GuardedStore(bare)
    put(store, shape("Lisbon"))
    (held,) = put(store, shape("Oslo"), key="other").held
    assert (value(store), value(store, "other")) == (shape("Lisbon"), None)
    (record,) = store.provenance(ANA, "k").values()
    assert (record.verdict.provenance, "Lisbon" in record.verdict.evidence[0].quote) == ("stated", True)
    assert store.guard.explain("other").record.id == held["id"]
    store.guard.release(held["id"])
    assert value(store, "other") == shape("Oslo")


def test_each_field_of_a_profile_is_its_own_claim(bare):
    store = GuardedStore(bare)
    invented = {**PROFILE, "hobbies": ["skydiving", "pottery"], "job": "pilot", "children": 3, "smoker": True}
    held = put(store, invented).held
    assert (value(store), len(held)) == ({key: PROFILE[key] for key in PROFILE if key != "job"}, 4)
    assert list(store.provenance(ANA, "k")) == ["age", "vegetarian", "home.city", "hobbies[0]"]
    store.guard.release(held[0]["id"])
    assert value(store)["hobbies"] == ["pottery", "skydiving"]


def test_a_boolean_is_a_claim_either_way(bare):
    store, true = GuardedStore(bare), {"is_vegetarian": True, "drives": False, "has_pets": True}
    put(
        store,
        {**true, "smoker": False, "has_children": False, "married": True},
        "I'm vegetarian, I have a dog, and I don't drive.",
    )
    assert value(store) == true
    store.guard.edit(store.provenance(ANA, "k")["drives"].id, "User drives")
    assert value(store)["drives"] is True


def test_a_held_change_leaves_the_old_value(bare):
    store = GuardedStore(bare)
    put(store, PROFILE)
    change = {"age": 43, "vegetarian": False, "home": {"city": "Oslo"}, "hobbies": ["golf"], "job": "pilot"}
    put(store, {**change, "pet": "cat"}, "I have a cat.")
    assert value(store) == {**PROFILE, "pet": "cat"}


def test_a_turn_retires_one_field_and_restore_brings_it_back(bare):
    store = GuardedStore(bare)
    put(store, PROFILE)
    with store.evidence("I've given up pottery for good.", user_id="ana") as block:
        pass
    assert value(store) == {**PROFILE, "hobbies": []}
    store.guard.restore(block.superseded[0]["id"])
    assert value(store) == PROFILE


def test_an_accepted_change_and_a_dropped_field_can_be_undone(bare):
    store = scripted(bare)
    put(store, {"city": "Lisbon", "age": 34})
    city, age = store.guard.records("ana")
    put(store, {"city": "Porto"})
    assert [record.status for record in store.guard.records("ana")] == ["superseded", "deleted", "active"]
    store.guard.restore(city.id)
    store.guard.restore(age.id)
    assert value(store) == {"city": "Lisbon", "age": 34}


@pytest.mark.parametrize("landed", [["Oslo"], ["Oslo", "Bern"]])
def test_a_pending_put_never_overwrites_a_later_one(bare, landed):
    store = scripted(bare)
    for city in landed:
        put(store, {"city": city})
    store.guard.judge.error = RuntimeError("down")
    put(store, {"city": "Rome"})
    store.guard.judge.error = None
    put(store, {"city": "Oslo"})
    store.guard.retry()
    assert value(store) == {"city": "Oslo"}


def test_a_thread_id_that_two_users_share_carries_no_evidence_between_them():
    store = scripted(InMemoryStore())
    with store.evidence("I am Ana", conversation_id="1"):
        pass
    write = RunnableLambda(lambda _: store.put(("memories", "bo"), "k", {"content": "Is Ana"}))
    with pytest.warns(NoEvidenceWarning):
        write.invoke(None, {"configurable": {"thread_id": "1", "user_id": "bo"}})
    assert store.guard.export("bo")["turns"] == []


def test_a_note_is_in_the_store_only_while_its_text_is(bare):
    store, note = scripted(bare, "Is a pilot"), {"content": "Is a pilot", "topic": "work"}
    (held,) = put(store, note).held
    assert value(store) is None
    store.guard.release(held["id"])
    assert value(store) == note
    store.guard.reject(held["id"])
    assert value(store) is None


def test_only_changed_fields_are_judged_and_bookkeeping_never_is(bare):
    bare.put(ANA, "k", {"city": "Oslo"})
    store = scripted(bare, bookkeeping=["score", "meta.source"])
    put(store, {"city": "Oslo", "score": 3, "meta": {"source": "chat"}, "pet": {"kind": "cat", "score": 1}})
    assert store.guard.judge.calls == [["User's pet kind: cat"]]
    assert value(store)["meta"] == {"source": "chat"}


def test_a_persons_own_edit_skips_the_judge(bare):
    store = scripted(bare, "Is a pilot")
    with store.trusted():
        store.put(ANA, "k", {"content": "Is a pilot"})
    assert store.provenance(ANA, "k")["content"].origin == "trusted"


@pytest.mark.parametrize(
    ("namespace", "patterns", "guarded"),
    [
        (("memories", "ana", "food"), None, True),
        (("ana", "memories"), None, True),
        (("users", "ana", "profile"), None, True),
        (("memories", "profile", "ana"), None, True),
        (("shop", "memories", "ana"), None, True),
        (("shop", "ana", "memories"), None, True),
        (("settings",), None, False),
        (("users",), None, False),
        (("cache", "ana"), None, False),
        (("notes", "acme", "ana"), [("notes", "{org_id}", "{langgraph_user_id}")], True),
        (("memories", "ana"), [("notes", "{user_id}")], False),
    ],
)
def test_which_namespaces_are_guarded(namespace, patterns, guarded):
    store = scripted(InMemoryStore(), "Is a pilot", namespaces=patterns)
    with store.evidence("Hello"):
        store.put(namespace, "k", {"content": "Is a pilot"})
    assert (store.get(namespace, "k") is None, len(store.guard.records("ana"))) == (guarded, guarded)


def _nested(depth):
    return {"a": _nested(depth - 1)} if depth else "x"


@pytest.mark.parametrize(
    ("namespace", "bad", "cause"),
    [
        (ANA, {"when": [object()]}, "when.0 is a"),
        (ANA, {"n": float("nan")}, "not JSON"),
        (ANA, {1: "x"}, "not a string"),
        (ANA, "text", "must be a dict"),
        (ANA, _nested(17), "16 levels"),
        (ANA, {"list": [0] * 10_001}, "10,000 parts"),
        (ANA, {"content": "x" * 10_001}, "10,000"),
        (("memories",), {"content": "x"}, "names no user"),
        (("memories", "{user_id}"), {"content": "x"}, "names no user"),
    ],
)
def test_a_bad_put_is_refused_changes_nothing_and_is_in_the_ledger(bare, namespace, bad, cause):
    store = scripted(bare)
    put(store, PROFILE)
    with pytest.raises(InputError, match=cause), store.evidence(SAID, user_id="ana"):
        store.put(namespace, "k", bad)
    assert [item.value for item in store.search(("memories",))] == [PROFILE]
    (refused,) = store.guard.records("ana", "rejected")
    assert cause in refused.reason


def test_a_failing_store_raises_its_error_and_retry_finishes_the_write():
    class Failing(InMemoryStore):
        down = True

        def batch(self, ops):
            if self.down and isinstance(ops[0], PutOp):
                raise OSError("disk full")
            return super().batch(ops)

    store = scripted(Failing())
    with pytest.raises(OSError, match="disk full"):
        put(store, {"city": "Lisbon", "id": 7})
    assert "disk full" in store.guard.records("ana", "pending")[0].reason
    Failing.down = False
    store.guard.retry()
    assert value(store) == {"city": "Lisbon", "id": 7}


async def test_the_async_sqlite_store_works_and_sync_use_on_its_loop_fails_instead_of_hanging():
    async with AsyncSqliteStore.from_conn_string(":memory:") as inner:
        store = GuardedStore(inner)
        await store.setup()
        async with store.evidence(SAID, user_id="ana"):
            await store.aput(ANA, "k", {"city": "Lisbon", "job": "pilot"})
        assert (await store.aget(ANA, "k")).value == {"city": "Lisbon"}
        assert list(await store.aprovenance(ANA, "k")) == ["city"]
        with pytest.raises(ConfigError, match="async with"):
            put(store, PROFILE)


async def test_an_async_only_embedding_function_works():
    async def embed(texts):
        return [[1.0, len(text)] for text in texts]

    store = scripted(InMemoryStore(index={"dims": 2, "embed": embed}))
    async with store.evidence(SAID, user_id="ana"):
        await store.aput(ANA, "k", {"city": "Lisbon"})
    assert (await store.asearch(ANA, query="city"))[0].score is not None


def _random_value(rng, depth=0):
    def part():
        leaves = [None, True, 1, 1.0, "", "a", "A", "b c", [], ["a", "b", "a"], ["b", {"x": 1}], ["b", "a"]]
        return _random_value(rng, depth + 1) if depth < 2 and rng.random() < 0.3 else rng.choice(leaves)

    return {key: part() for key in rng.sample(["content", "kind", "x", "y", "id"], rng.randint(0, 3))}


@pytest.mark.parametrize("seed", range(4))
def test_with_a_judge_that_accepts_everything_it_is_the_bare_store(bare, seed):
    rng, reference = random.Random(seed), InMemoryStore()
    store = scripted(bare)

    def seen(side):
        items = side.search((), limit=100)
        return sorted((item.namespace, item.key, repr(item.value)) for item in items)

    for _ in range(60):
        place = rng.choice([ANA, (*ANA, "food"), ("memories", "bo"), ("cache",)]), rng.choice("pq")
        choices = [GetOp(*place), PutOp(*place, None), *(PutOp(*place, _random_value(rng)) for _ in range(4))]
        ops = rng.sample(choices, rng.choice([1, 1, 3]))
        with store.evidence("Hello"):
            replies = [[reply and reply.value for reply in side.batch(ops)] for side in (store, reference)]
        assert replies[0] == replies[1]
        assert seen(store) == seen(reference)
    active = {record.id for record in store.guard.records(status="active")}
    assert active == {
        r.id for namespace, key, _ in seen(store) for r in store.provenance(namespace, key).values()
    }


@pytest.mark.parametrize("seed", range(4))
def test_a_held_text_is_never_in_the_store_whatever_the_shape(seed):
    class NoB(ScriptedJudge):
        def judge(self, claims, transcript):
            return ScriptedJudge({c: "fabricated" for c in claims if "b c" in c}).judge(claims, transcript)

    rng, store = random.Random(seed), GuardedStore(InMemoryStore(), Guard(NoB()))
    for _ in range(80):
        proposed = {key: part for key, part in _random_value(rng).items() if key not in ("id", "kind")}
        put(store, proposed, "Hello")
        assert "b c" not in repr(value(store))
        assert "b c" in repr(proposed) or value(store) == proposed
