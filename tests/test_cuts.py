"""Parts of a memory, and what is kept when one fails. The judge is scripted; the stores are real."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.store.memory import InMemoryStore

from fakes import ClauseJudge
from mem0_support import texts, user
from provenance_guard import Guard, Policy
from provenance_guard._text.clauses import cut, parts
from provenance_guard_langchain import GuardedStore, GuardedVectorStore

WHOLE, REST = "User keeps bees and plays chess", "User keeps bees"
BEES, CHESS = user("keeps bees"), user("plays chess")


@pytest.mark.parametrize(
    ("marked", "left"),
    [
        ("User is off to Lisbon [with her sister] and likes inns", "User is off to Lisbon and likes inns"),
        ("User is off to Lisbon with a sister and [likes inns].", "User is off to Lisbon with a sister."),
        ("User is [planning a trip] to Lisbon with her sister and prefers hotels", "User prefers hotels"),
        ("User's daughter [is seven] and loves fantasy", "User's daughter loves fantasy"),
        ("[Lives in Leeds] and plays the oboe", "Plays the oboe"),
        ("User cycles to work daily [because a doctor advised it]", "User cycles to work daily"),
        ("User has a cat. [They live alone.] They like jazz.", "User has a cat. They like jazz."),
        ("User [owns a boat]. It is moored in Hull.", None),
        ("User avoids [olives] and wants them left out", None),
        ("User drinks coffee [only if it is decaffeinated]", None),
        ("User is torn between a red car [and a blue van]", None),
        ("User wrote 'she left and [took the dog]' in a story", None),
        ("User asked for help [with their taxes]", None),
    ],
)
def test_a_cut_leaves_a_sentence_that_stands_or_nothing(marked, left):
    text = re.sub(r"[\[\]]", "", marked)
    assert cut(text, [(marked.index("["), marked.index("]") - 1)]) == left


WORDS = "User They has likes and but , . ; with a her because cat It ' ( ) \n 猫 。 which using".split(" ")  # noqa: SIM905


@given(st.lists(st.sampled_from(WORDS), max_size=40).map(" ".join), st.data())
def test_parts_are_in_order_and_a_cut_writes_no_word_of_its_own(text, data):
    found = parts(text)
    edges = [edge for part in found for edge in part]
    assert edges == sorted(edges)
    assert all(text[start:end].strip() for start, end in found)
    failed = [part for part in found if data.draw(st.booleans())]
    if (rest := cut(text, failed)) is not None:
        words = iter(re.findall(r"\w+", text.lower()))
        assert all(word in words for word in re.findall(r"\w+", rest.lower()))
        assert len(rest) < len(text)


def test_the_supported_part_is_stored_and_the_whole_can_be_released(mem, cli):
    memory = mem.guarded(ClauseJudge())
    out = memory.extract([BEES], WHOLE, metadata={"app": "x"})
    assert (texts(out), texts(out["held"]), memory.stored()) == ([REST], [WHOLE], [REST])
    assert "chess" not in memory.history_text()
    whole, rest = memory.guard.records("ana")
    assert (rest.cut_from, memory.get(rest.store_id)["metadata"]["app"]) == (whole.id, "x")
    found = memory.guard.explain(whole.id)
    said, invented = found.verdict.parts
    assert (said.provenance, invented.provenance, WHOLE[invented.start : invented.end]) == (
        "stated",
        "generated",
        "plays chess",
    )
    assert [(span.message, span.quote) for span in said.evidence] == [(found.turns[0].id, "keeps bees")]
    assert re.search(r"20-31 +generated +plays chess", cli("explain", whole.id).out)

    memory.guard.release(whole.id)
    assert memory.stored() == [WHOLE]


def test_a_cut_that_the_judge_refuses_is_not_kept(sync_mem):
    memory = sync_mem.guarded(ClauseJudge(refusing=[REST]))
    assert texts(memory.extract([BEES], WHOLE)) == []
    (whole,) = memory.guard.records("ana")
    assert memory.guard.explain(whole.id).events[-1].kind == "cut_refused"


def test_proposing_it_again_makes_no_second_cut_and_brings_back_no_deleted_one(sync_mem):
    memory = sync_mem.guarded(ClauseJudge())
    stored = memory.extract([BEES], WHOLE)["results"][0]["id"]
    memory.extract([user("hello")], WHOLE)
    assert (memory.stored(), len(memory.guard.records())) == ([REST], 2)
    memory.delete(stored)
    memory.extract([user("hello again")], WHOLE)
    assert memory.stored() == []


def test_the_whole_replaces_its_cut_once_the_user_has_said_it_all(sync_mem):
    memory = sync_mem.guarded(ClauseJudge())
    memory.extract([BEES], WHOLE)
    memory.extract([CHESS])
    assert memory.stored() == [WHOLE]


def test_parts_end_one_by_one_and_restore_brings_back_the_whole(sync_mem):
    memory, whole = sync_mem.guarded(ClauseJudge()), f"{WHOLE} and owns boats"
    first = memory.extract([BEES, CHESS, user("owns boats")], whole)["results"][0]["id"]
    out = memory.extract([user("Not: keeps bees")])
    assert (texts(out["superseded"]), texts(out)) == ([whole], ["User plays chess and owns boats"])
    memory.extract([user("Not: owns boats")])
    assert memory.stored() == ["User plays chess"]
    memory.guard.restore(first)
    assert memory.stored() == [whole]


def test_a_held_update_leaves_the_old_text_uncut(sync_mem):
    memory = sync_mem.guarded(ClauseJudge())
    id = memory.extract([BEES, user("owns boats")], "User owns boats")["results"][0]["id"]
    memory.update(id, WHOLE)
    assert memory.stored() == ["User owns boats"]


def test_observe_mode_cuts_nothing(sync_mem):
    assert texts(sync_mem.guarded(ClauseJudge(), Policy(mode="observe")).extract([BEES], WHOLE)) == [WHOLE]


def test_forgetting_a_conversation_removes_the_quotes_of_parts(sync_mem):
    memory = sync_mem.guarded(ClauseJudge())
    memory.extract([BEES], WHOLE, conversation_id="c")
    memory.guard.forget("ana", "c")
    assert memory.stored() == []
    assert "'quote'" not in str(memory.guard.export("ana"))


def test_a_langgraph_note_is_cut_in_place():
    store, place = GuardedStore(InMemoryStore(), Guard(ClauseJudge())), ("memories", "ana")
    with store.evidence([BEES, user("owns boats")], user_id="ana"):
        store.put(place, "new", {"content": WHOLE, "id": 1})
        store.put(place, "old", {"content": "User owns boats and keeps bees"})
        store.put(place, "old", {"content": "User owns boats and plays chess"})
    assert store.get(place, "new").value == {"content": REST, "id": 1}
    assert store.get(place, "old").value == {"content": "User owns boats and keeps bees"}
    with store.evidence("Not: keeps bees", user_id="ana"):
        pass
    assert [item.value for item in store.search(place)] == [{"content": "User owns boats"}]


def test_a_deleted_cut_does_not_return_on_words_about_the_other_part(sync_mem):
    memory = sync_mem.guarded(ClauseJudge())
    memory.delete(memory.extract([BEES], WHOLE)["results"][0]["id"])
    memory.extract([CHESS])
    assert memory.stored() == []


def test_a_cut_that_its_whole_replaced_returns_when_the_other_part_ends(sync_mem):
    memory = sync_mem.guarded(ClauseJudge())
    memory.extract([BEES], WHOLE)
    memory.extract([CHESS])
    memory.extract([user("Not: plays chess")])
    assert memory.stored() == [REST]


@pytest.mark.parametrize("old", [REST, "User ps"])
def test_a_held_addition_to_a_langgraph_note_never_reaches_the_store(old):
    store, place = GuardedStore(InMemoryStore(), Guard(ClauseJudge())), ("memories", "ana")
    with store.evidence([BEES, user("ps")], user_id="ana"):
        for text in (old, WHOLE):
            store.put(place, "k", {"content": text})
    assert store.get(place, "k").value == {"content": old}


def test_a_cut_document_keeps_its_id():
    inner = InMemoryVectorStore(DeterministicFakeEmbedding(size=8))
    store = GuardedVectorStore(inner, Guard(ClauseJudge()))
    with store.evidence([BEES, CHESS], user_id="ana"):
        store.add_texts([WHOLE], ids=["d1"])
    with store.evidence("Not: plays chess", user_id="ana"):
        pass
    assert {id: document["text"] for id, document in inner.store.items()} == {"d1": REST}
