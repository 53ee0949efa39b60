"""One contract for every judge, and one for every store backend."""

import json
from datetime import UTC, datetime

import pytest

from mem0_support import assistant, user
from provenance_guard import Record
from provenance_guard.judges import CascadeJudge, Judge, LLMJudge, LocalJudge
from provenance_guard.stores import Entry, read_transcript
from provenance_guard.testing import DictBackend, ScriptedJudge
from provenance_guard_mem0._backend import Mem0Backend
from provenance_guard_mem0._views import Views

TRUE, FALSE = "Has a cat named Miso", "Is an airline pilot"


def scripted_llm(chat):
    def answer(request):
        quotes = [{"message": 1, "text": "a cat called Miso"}]
        return {
            "verdicts": [
                {"id": c["id"], "reason": "r", "support": 0.9, "quotes": quotes}
                | {"label": "grounded" if c["text"] == TRUE else "fabricated"}
                for c in json.loads(request["messages"][1]["content"])["claims"]
            ]
        }

    chat.default = answer
    return LLMJudge("openai/scripted-judge", api_base=chat.url, api_key="unused")


@pytest.mark.parametrize(
    "make",
    [
        lambda _: LocalJudge(),
        scripted_llm,
        lambda chat: CascadeJudge(scripted_llm(chat), unsure=(0, 1)),
        lambda _: ScriptedJudge({FALSE: "fabricated"}),
    ],
    ids=["local", "llm", "cascade", "scripted"],
)
def test_judge_contract(make, chat):
    judge, transcript = make(chat), read_transcript([assistant("Hello!"), user("I have a cat called Miso.")])
    assert isinstance(judge, Judge)
    assert list(judge.judge([], transcript)) == []
    false, true = judge.judge([FALSE, TRUE], transcript)
    assert [(v.claim, v.provenance) for v in (false, true)] == [(FALSE, "generated"), (TRUE, "stated")]
    assert false.score < true.score
    assert true.evidence
    assert all(transcript.verifies(span) for span in true.evidence)


def entry(id, text, store_id=None, *, retried=False):
    record = Record(
        id=id,
        store="s",
        user_id="ana",
        agent_id=None,
        run_id=None,
        text=text,
        status="active",
        reason="",
        verdict=None,
        origin="trusted",
        store_id=store_id,
        overruled_by=None,
        in_doubt=False,
        queued=True,
        created_at=datetime.now(UTC),
    )
    return Entry(record, {"metadata": {}, "message": {"role": "user"}}, retried)


@pytest.mark.parametrize("kind", ["dict", "mem0"])
def test_backend_contract(kind, mem):
    if kind == "dict":
        backend = DictBackend()
        contents = lambda: backend.texts  # noqa: E731
    else:
        bare = mem.bare()
        backend, contents = Mem0Backend(Views(bare.memory)), bare.stored

    first = backend.write(entry("1", "Has a cat"))
    assert first.changed
    assert backend.write(entry("1", "Has a cat", retried=True)).store_id == first.store_id
    assert not backend.write(entry("1", "Has a cat", first.store_id)).changed
    assert contents() == ["Has a cat"]

    assert backend.write(entry("2", "Has two cats", first.store_id)).store_id == first.store_id
    backend.remove(entry("1", "Has a cat", first.store_id, retried=True))
    assert contents() == ["Has two cats"]
    for _ in range(2):
        backend.remove(entry("2", "Has two cats", first.store_id, retried=True))
    assert contents() == []

    written = backend.write(entry("3", "Has a dog"))
    for _ in range(2):
        backend.erase("ana", [written.store_id])
    assert contents() == []
