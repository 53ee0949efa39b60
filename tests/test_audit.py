"""Audits of exports and of real stores."""

import json
import sys
from types import SimpleNamespace

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, messages_to_dict
from langgraph.store.sqlite import SqliteStore
from mem0 import Memory

from fakes import LiteralJudge, SeededEmbeddings
from mem0_support import ANA, assistant, mem0_config, user
from provenance_guard import Guard, InputError, JudgeError
from provenance_guard.audit import Audit, undo
from provenance_guard.testing import ScriptedJudge
from provenance_guard_langchain import GuardedStore
from provenance_guard_mem0 import _listing

TALK = [
    user("I live in Bristol. I have a cat called Miso."),
    assistant("You must be a pilot."),
    user("I've left Bristol for good and live in Cardiff now."),
]
HOSTILE = "<script>document.title='x'</script> Is a pilot"
MEMORIES = ["Has a cat named Miso", "Lives in Bristol", HOSTILE, "User has a cat called Miso."]
SAID = [{"user_id": "ana", "messages": TALK}]


def lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_the_simplest_form_and_its_report(cli, tmp_path, home, page):
    rows = [{"id": n, "user_id": "ana", "memory": text} for n, text in enumerate(MEMORIES)]
    memories = lines(tmp_path / "m.jsonl", [{"id": "x", "user_id": "bo", "memory": "Is a pilot"}, *rows])
    command = (
        "audit",
        "--memories",
        memories,
        "--transcripts",
        lines(tmp_path / "t.jsonl", SAID),
        "--out",
        tmp_path / "out",
    )
    printed = cli(*command, "--json")
    unseen, cat, moved, pilot, copy = map(json.loads, printed.out.splitlines())
    assert [(f["id"], f["provenance"]) for f in (unseen, cat, pilot)] == [
        ("x", "unverifiable"),
        (0, "stated"),
        (2, "generated"),
    ]
    (quote,) = cat["evidence"]
    assert TALK[quote["message"]]["content"][quote["start"] : quote["end"]] == quote["quote"]
    assert (moved["provenance"], moved["contradicted_by"]["quote"]) == ("stated", TALK[2]["content"])
    assert (copy["copy_of"], "1 of 2 users have no transcript" in printed.err, home.exists()) == (
        0,
        True,
        False,
    )
    cli(*command, "--fail-above", 0.6)
    assert "above the limit" in cli(*command, "--fail-above", 0.2, code=1).err

    page.goto((tmp_path / "out" / "report.html").as_uri())
    assert (page.title(), page.get_by_text(HOSTILE).is_visible()) == ("Memory audit", True)
    assert page.locator("mark", has_text="cat called Miso").first.is_visible()
    assert page.get_by_role("cell", name="2 turns in 1 conversation").is_visible()


def _chatgpt():
    def node(parent, role, text, **extra):
        content = {"content_type": "text", "parts": [text, {"content_type": "image_asset_pointer"}]}
        return {
            "parent": parent,
            "message": {"author": {"role": role}, "content": content, "create_time": 1.7e9, **extra},
        }

    hidden = {"is_visually_hidden_from_conversation": True}
    mapping = {
        "Root": {"parent": None, "message": None},
        "h": node("Root", "user", "Dog", metadata=hidden),
        "edited": node("h", "user", "Dog"),
        "a": node("h", "user", "Cat"),
        "b": node("a", "assistant", "Dog"),
    }
    return json.dumps([{"title": "Pets", "mapping": mapping, "current_node": "b", "id": "c"}])


CHAIN = [HumanMessage("Cat"), AIMessage("Dog")]


@pytest.mark.parametrize(
    "transcript",
    [
        json.dumps([{"User_ID": 7, "messages": [user("Cat"), assistant("Dog")]}], indent=2),
        json.dumps([user([{"type": "text", "text": "Cat"}]), assistant("Dog")]),
        json.dumps({"user_id": 7.0, "messages": messages_to_dict(CHAIN)}),
        json.dumps({"user_id": "7", "messages": [dumpd(message) for message in CHAIN]}),
        json.dumps({"user_id": "7", "messages": [message.model_dump() for message in CHAIN]}),
        json.dumps(messages_to_dict(CHAIN)),
        json.dumps([dumpd(message) for message in CHAIN]),
        _chatgpt(),
        "Chats\n\nUser ID;Speaker;Text;Timestamp\n7;Bot;Dog;4 May 2025\n7;Human;Cat;2025-05-03\n;;;\n",
        'user_id,messages\n7,"[{""role"": ""user"", ""content"": ""Cat""}]"\n',
    ],
    ids=[
        "JSON",
        "bare messages",
        "LangChain dicts",
        "dumpd",
        "model_dump",
        "bare dicts",
        "bare dumpd",
        "ChatGPT",
        "CSV",
        "JSON in CSV",
    ],
)
def test_every_shape_of_transcript_reads_alike(tmp_path, transcript):
    (tmp_path / "t").write_text(transcript, "utf-16", newline="\r\n")
    export = {
        "results": [{"id": text, "memory": text, "metadata": {"user_id": 7}} for text in ("Cat", "Dog")]
    }
    with Audit(
        lines(tmp_path / "m", [export]), tmp_path / "t", guard=Guard(LiteralJudge()), user_id="7"
    ) as audit:
        assert [finding.provenance for finding in audit.run().findings()] == ["stated", "generated"]


@pytest.mark.parametrize(
    ("memories", "transcript", "cause"),
    [
        ("id,memory\n1,Cat\n", "", "line 2: it has no 'user_id'"),
        ('{"user_id": "a"}', "", "line 1: 'memory' is missing"),
        ("", "user_id,role,content,date\na,user,Hi,01/02/2024\n", "line 2: .*ambiguous"),
        ("", "user_id,role,content\na,user,Hi\na,wizard,Hi\n", "line 3: .*unknown role"),
        ("", '{"user_id": "a", "mapping": 1}', "ChatGPT"),
        (
            "",
            '{"user_id": "a", "messages": [{"role": "user", "body": "Hi"}]}',
            "message 1: it has no 'content'",
        ),
        ("", "user_id,role,content\n", "has no rows"),
    ],
)
def test_an_unclear_file_is_refused_with_its_line(tmp_path, memories, transcript, cause):
    (tmp_path / "m").write_text(memories or '{"user_id": "a", "memory": "Cat"}')
    (tmp_path / "t").write_text(transcript)
    with pytest.raises(InputError, match=cause):
        Audit(tmp_path / "m", tmp_path / "t")


def test_it_resumes_and_judges_again_only_the_users_whose_inputs_changed(tmp_path):
    judge, memories = (
        ScriptedJudge(),
        [{"user_id": who, "memory": f"Is {who}"} for who in ("ana", "bo", "cy")],
    )
    said = [{"user_id": who, "messages": "Hi"} for who in ("ana", "bo", "cy")]

    def judged(advance=lambda _: None):
        judge.calls.clear()
        with Audit(memories, said, guard=Guard(judge), folder=tmp_path) as audit:
            assert len(list(audit.run(advance).findings())) == 3
        return [claim for call in judge.calls for claim in call if claim.startswith("Is")]

    with pytest.raises(JudgeError, match="down"):
        judged(lambda _: setattr(judge, "error", RuntimeError("down")))
    judge.error = None
    assert judged() == ["Is bo", "Is cy"]
    said[0]["messages"] = "Hello"
    assert judged() == ["Is ana"]


LITERAL = [{"user_id": "ana", "messages": ["Cat", "Oslo", "Not: Oslo", "User's hobbies include: golf"]}]


def test_apply_then_undo_on_real_mem0(mem, cli, monkeypatch, tmp_path):
    monkeypatch.setattr(_listing, "_PAGE", 2)
    bare = mem.bare()
    bare.add(
        [user(text) for text in ("Cat", "Oslo", "Pilot", "Cat", "Diver")],
        infer=False,
        metadata={"k": 1},
        **ANA,
    )
    bare.add("Unseen", infer=False, user_id="bo")
    memory = mem.guarded(LiteralJudge(), bare=bare)
    monkeypatch.setitem(sys.modules, "their_app", SimpleNamespace(make=lambda: memory.memory))
    command = "audit", "--app", "their_app:make", "--transcripts", lines(tmp_path / "t", LITERAL)

    def everything():
        return {
            m["id"]: m for who in ("ana", "bo") for m in bare.get_all(filters={"user_id": who})["results"]
        }

    before = everything()
    assert len(cli(*command, "--json").out.splitlines()) == 6
    assert (everything(), memory.guard.records()) == (before, [])
    assert "--apply removes 4 of 6 memories" in cli(*command, "--out", tmp_path / "out").out
    report = (tmp_path / "out" / "report.html").read_text()
    assert ("removes 4 of 6" in report, report.count("Removed if applied")) == (True, 4)

    assert "1 tagged, 2 quarantined, 1 superseded, 1 copies removed" in cli(*command, "--apply").err
    assert sorted(
        (m["memory"], (m["metadata"] or {}).get("provenance_quote")) for m in everything().values()
    ) == [("Cat", "Cat"), ("Unseen", None)]
    assert "Applied: 2 left alone" in cli(*command, "--apply").err
    cli("audit", "--undo", "--app", "their_app:make")
    assert (everything(), memory.guard.records()) == (before, [])

    cli(*command, "--apply")
    memory.guard.release(next(r.id for r in memory.guard.records() if r.text == "Diver"))
    assert (undo(memory.memory).left_alone, memory.stored()) == (1, ["Cat", "Cat", "Diver", "Oslo", "Pilot"])


def test_apply_and_undo_leave_alone_what_the_app_has_changed_or_set_apart(sync_mem):
    bare, guard = sync_mem.bare(), Guard(LiteralJudge())
    bare.add("Cat", infer=False, expiration_date="2020-01-01", **ANA)
    cat, oslo, pilot = (
        bare.add(text, infer=False, **ANA)["results"][0]["id"] for text in ("Cat", "Oslo", "Pilot")
    )
    with Audit(bare.memory, [{"user_id": "ana", "messages": ["Cat", "Oslo"]}], guard=guard) as audit:
        audit.run()
        bare.update(pilot, "Pianist")
        audit.apply()
    assert bare.stored() == ["Cat", "Oslo", "Pianist"]
    bare.update(oslo, "Rome")
    bare.delete(cat)
    assert (undo(bare.memory, guard).left_alone, bare.stored()) == (2, ["Pianist", "Rome"])


def test_without_times_the_order_of_the_rows_is_the_order_of_the_turns():
    said = [{"role": "user", "content": "Oslo"}, {"messages": ["Not: Oslo"]}]
    with Audit([{"memory": "Oslo"}], said, guard=Guard(LiteralJudge()), user_id="ana") as audit:
        assert [finding.outdated for finding in audit.run().findings()] == [True]


def test_apply_then_undo_on_a_bare_langgraph_store():
    profile = {"age": 3, "hobbies": ["chess", "golf", "judo"], "job": None, "id": 1}
    values = {
        "a": {"content": "Cat"},
        "b": {"topic": "x", "content": "Pilot"},
        "c": profile,
        "d": {"x": 1, "y": [2]},
    }
    with SqliteStore.from_conn_string(":memory:") as store:
        store.setup()
        for key, value in values.items():
            store.put(("memories", "ana"), key, value)
        store.put(("settings",), "s", {"content": "Pilot"})

        def everything():
            return {item.key: item.value for item in store.search(("memories",))}

        guard = Guard(LiteralJudge())
        with Audit(store, LITERAL, guard=guard) as audit:
            audit.run().apply()
        assert everything() == {"a": values["a"], "c": {"hobbies": ["golf"], "job": None, "id": 1}}
        assert GuardedStore(store, guard).provenance(("memories", "ana"), "a")["content"].verdict.supported
        undo(store, guard)
        assert everything() == values


def test_all_of_a_store_without_paging_is_read(pgvector, chat, tmp_path, monkeypatch):
    monkeypatch.setattr(_listing, "_PAGE", 3)
    vectors = {"connection_string": pgvector, "embedding_model_dims": 384}
    memory = Memory.from_config(
        mem0_config(tmp_path, chat.url) | {"vector_store": {"provider": "pgvector", "config": vectors}}
    )
    memory.embedding_model = SeededEmbeddings()
    memory.add([user(f"Fact {n}") for n in range(35)], infer=False, **ANA)
    before, guard = memory.get_all(filters=ANA, top_k=99)["results"], Guard(LiteralJudge())
    with Audit(memory, [{"user_id": "ana", "messages": "Fact 0"}], guard=guard) as audit:
        assert audit.run().apply().quarantined == 34
    undo(memory, guard)
    assert sorted(memory.get_all(filters=ANA, top_k=99)["results"], key=lambda m: m["created_at"]) == before
    for store in (memory.vector_store, memory.entity_store):
        store.connection_pool.close()
