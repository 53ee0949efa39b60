"""Containers, forks and networks as production has them."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from provenance_guard import Guard, JudgeError
from provenance_guard._models import hub
from provenance_guard.llm import ChatModel, _chat


def run(program, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.check_output(
        command, env=os.environ | environment, cwd=Path(__file__).parent, text=True, timeout=300
    )


def test_with_no_hub_one_probe_answers_for_many_writes(monkeypatch):
    import huggingface_hub.constants

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            huggingface_hub.constants, "ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}"
        )
        monkeypatch.setattr(
            huggingface_hub, "hf_hub_download", lambda *_, **__: pytest.fail("It retries slowly.")
        )
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        hub._hub_failure.cache_clear()
        for _ in range(3):
            with pytest.raises(JudgeError, match="Could not download"):
                hub.fetch("no/model", None, ["config.json"])
    hub._hub_failure.cache_clear()


def test_a_filled_model_cache_is_enough_where_nothing_can_be_written(tmp_path):
    from huggingface_hub.constants import HF_HOME

    Guard().check("Has a cat", "My cat is ill.")
    (tmp_path / "file").touch()
    program = (
        "from provenance_guard import Guard; print(Guard().check('Has a cat', 'My cat is ill.')[0].supported)"
    )
    assert (
        run(program, HF_ASSETS_CACHE=str(tmp_path / "file"), HF_HOME=HF_HOME, HF_HUB_OFFLINE="1") == "True\n"
    )


@pytest.mark.parametrize("background", [False, True])
def test_forked_workers_write_after_their_parent_has(ledger, background):
    program = f"""
import os
from provenance_guard import Guard
from provenance_guard.stores import Candidate, Scope, read_transcript
from provenance_guard.testing import DictBackend

guard = Guard(ledger={ledger!r}, background={background})
gate = guard.attach("s", DictBackend())

def say(pet):
    gate.submit(Scope("ana"), [Candidate(f"Has a {{pet}}")], read_transcript(f"My {{pet}} is ill."))
    gate.flush(60)

say("cat")
for pet in ("dog", "horse"):
    if not os.fork():
        say(pet)
        os._exit(0)
    assert os.wait()[1] == 0
say("parrot")
print(len(guard.records(status="active")))
"""
    assert run(program) == "4\n"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_the_runtime_keeps_to_the_cores_that_it_is_given():
    program = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from provenance_guard._models.hub import open_session
from onnxruntime.datasets import get_example
print(open_session(get_example("sigmoid.onnx")).get_session_options().intra_op_num_threads)
"""
    assert run(program, ORT_DISABLE_TELEMETRY="1") == "1\n"


@pytest.fixture
def model(chat):
    return ChatModel("openai/scripted", api_base=chat.url, api_key="unused", attempts=1, num_retries=1)


def test_a_rate_limit_is_waited_out_as_asked_and_in_silence(model, chat, monkeypatch, capsys):
    waits, wait = [], _chat._wait
    monkeypatch.setattr(_chat, "_wait", lambda state: waits.append(wait(state)) or 0)
    chat.headers["Retry-After"] = "17"
    chat.replies.extend([429, "Hello"])
    assert model.chat([{"role": "user", "content": "Hi"}]).text == "Hello"
    assert (17 <= waits[0] < 19, capsys.readouterr().out) == (True, "")


def test_what_a_deployment_refuses_is_left_out_from_then_on(model, chat):
    def picky(request):
        if "temperature" in request:
            return 400, "Unsupported value: 'temperature' does not support 0."
        return (
            (400, "json_schema is not supported")
            if "json_schema" in request["response_format"]
            else {"text": "ok"}
        )

    chat.default = picky
    assert [model.ask("Say ok.", "Hi", _chat.Answer)[0].text for _ in range(2)] == ["ok"] * 2
    assert len(chat.requests) == 4
