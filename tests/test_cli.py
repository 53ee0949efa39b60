import json
import subprocess
import sys
from pathlib import Path

import pytest

from mem0_support import user
from provenance_guard import Guard, LedgerError
from provenance_guard._cli import records
from provenance_guard._guard import iter_records
from provenance_guard.stores import Candidate, Scope
from provenance_guard.testing import DictBackend, ScriptedJudge

CASE = {"id": "a", "claim": "Has a café", "messages": [user("I own a small café.")]}
LINE = json.dumps(CASE, ensure_ascii=False)


def in_another_process(*arguments, cwd=None):
    command = [str(Path(sys.executable).with_name("provenance-guard")), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, cwd=cwd)


@pytest.mark.parametrize(
    "data",
    [
        f"{LINE}\n".encode(),
        f"\r\n{LINE}\r\n\r\n".encode("utf-8-sig"),
        LINE.encode("utf-16"),
        json.dumps([CASE], indent=2).encode(),
        LINE.replace('"claim"', '"Claim"').replace('"role": "user"', '"Role": "User"').encode(),
    ],
    ids=["clean", "BOM and CRLF", "UTF-16", "JSON list", "other case"],
)
def test_check_reads_files_as_people_save_them(cli, tmp_path, data):
    (tmp_path / "cases").write_bytes(data)
    verdict = json.loads(cli("check", tmp_path / "cases", "--json").out)
    assert (verdict["id"], verdict["claim"], verdict["provenance"]) == ("a", "Has a café", "stated")
    assert verdict["evidence"] == [{"message": 0, "start": 0, "end": 19, "quote": "I own a small café."}]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"claim": ', "not valid JSON"),
        (b'{"messages": "hi"}', "'claim'"),
        (b'{"claim": "x", "messages": [{"content": "hi"}]}', "message 1: it has no 'role'"),
        (b'{"claim": "x", "messages": "hi", "observed_at": "1/2/2024"}', "ambiguous"),
        (b"7", "JSON object"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_judged(cli, tmp_path, line, cause):
    (tmp_path / "cases").write_bytes(f"{LINE}\n\n".encode() + line)
    printed = cli("check", tmp_path / "cases", "--json", code=2)
    assert (printed.out, "line 3" in printed.err, cause in printed.err) == ("", True, True)
    assert len(printed.err.splitlines()) == 1


def test_check_with_a_judge_that_is_down_fails_and_keeps_its_output_json(cli, tmp_path, chat, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", chat.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    chat.default = 401
    (tmp_path / "cases").write_text(f"{LINE}\n" * 9)
    printed = cli("check", tmp_path / "cases", "--json", "--judge", "openai/scripted-judge", code=1)
    assert [json.loads(line)["label"] for line in printed.out.splitlines()] == [None] * 3
    assert "9 of 9 cases were not judged" in printed.err


def test_list_and_explain_show_users_text_as_text(cli, sync_mem):
    said = "Hello [bold]there[/bold]\x1b[2J friend. I have a cat called Miso. Any tips?"
    out = sync_mem.guarded().extract(said, "Has a cat named Miso", "Is a [red]pilot\x1b[31m")
    listed = cli("list", "ana", "--status", "Quarantined").out
    assert ("[red]pilot" in listed, "Miso" in listed) == (True, False)
    explained = cli("explain", out["results"][0]["id"]).out
    assert "Hello [bold]there[/bold]" in explained
    assert "«I have a cat called Miso.» Any tips?" in explained
    assert "\x1b" not in listed + explained
    assert json.loads(cli("explain", out["held"][0]["id"], "--json").out)["record"]["status"] == "quarantined"


def test_a_missing_ledger_id_or_app_is_bad_usage(cli, home):
    assert "no ledger" in cli("list", code=2).err
    assert not home.exists()
    Guard().records()
    assert "No record" in cli("release", "abcdef12", code=2).err
    assert "Could not load" in cli("list", "--app", "nowhere:make", code=2).err


def test_retry_judges_and_queues(cli, sync_mem):
    judge = ScriptedJudge()
    judge.error = OSError("down")
    memory = sync_mem.guarded(judge)
    memory.extract("I have a cat called Miso.", "Has a cat named Miso")
    assert "Queued" in cli("retry").err
    memory.flush()
    assert memory.stored() == ["Has a cat named Miso"]


APP = """
from pathlib import Path
from mem0 import Memory
from mem0_support import mem0_config
from provenance_guard_mem0 import GuardedMemory, LocalEmbeddings

def make():
    memory = Memory.from_config(mem0_config(Path("mem1").absolute(), "http://127.0.0.1:9"))
    memory.embedding_model = LocalEmbeddings()
    return GuardedMemory(memory)
"""


def test_release_from_a_second_process_reaches_a_running_app(sync_mem, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    (tmp_path / "myapp.py").write_text(APP)
    memory = sync_mem.guarded(ScriptedJudge(default="fabricated"))
    first, second, third = (held["id"] for held in memory.extract("Hello", "Skis", "Swims", "Runs")["held"])

    assert "Queued" in in_another_process("release", first, "--by", "dana").stderr
    assert memory.stored() == []
    memory.extract("Hello", user_id="ben")
    assert memory.stored() == ["Skis"]

    assert "locked" in in_another_process("release", second, "--app", "myapp:make", cwd=tmp_path).stderr
    memory.flush()
    assert memory.stored() == ["Skis", "Swims"]

    memory.vector_store.client.close()
    direct = json.loads(
        in_another_process("release", third, "--app", "myapp:make", "--json", cwd=tmp_path).stdout
    )
    assert (direct["status"], direct["queued"]) == ("active", False)
    assert memory.guard.explain(direct["store_id"]).record.id == third


def test_the_demo_says_it_is_scripted_and_leaves_the_users_state_alone(home, tmp_path, monkeypatch):
    monkeypatch.setenv("MEM0_DIR", str(tmp_path / "mem0"))
    printed = in_another_process("demo").stdout
    assert all(word in printed for word in ("scripted", "stored, stated", "quarantined", "superseded"))
    assert list(tmp_path.iterdir()) == []


def test_the_demo_extracts_with_a_given_model(chat, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", chat.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    chat.replies.append({"memory": [{"text": "Is a nurse"}, {"text": "Is an airline pilot"}]})
    result = json.loads(in_another_process("demo", "--model", "openai/scripted-extractor", "--json").stdout)
    assert (result["unguarded"], result["guarded"]) == (["Is a nurse", "Is an airline pilot"], ["Is a nurse"])
    assert len(chat.requests) == 3


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_long_list_is_printed_while_it_is_read(cli, monkeypatch, flags):
    gate = Guard(ScriptedJudge()).attach("s", DictBackend())
    gate.submit(Scope("ana"), [Candidate(f"Fact\x1b\n{n}", "trusted") for n in range(5)])

    def breaking_off(*args, **kwargs):
        yield from iter_records(*args, **kwargs)
        raise LedgerError("gone")

    monkeypatch.setattr(records, "_LONGEST_TABLE", 2)
    monkeypatch.setattr(records, "iter_records", breaking_off)
    printed = cli("list", *flags, code=1).out
    assert (len(printed.splitlines()), "\x1b" in printed) == (5, False)
