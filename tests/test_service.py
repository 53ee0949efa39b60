"""`serve`, over HTTP."""

import json
import os
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
import yaml

from conftest import missing
from fakes import LiteralJudge
from mem0_support import user
from provenance_guard import ConfigError, Guard
from provenance_guard._service.app import make_app
from provenance_guard.judges import LLMJudge, RemoteJudge
from serving import COMMAND, in_process, in_thread
from soak import soak

ROOT = Path(__file__).parents[1]
SHOP, BANK = "shop-token-0123456789", "bank-token-0123456789"
TOKENS = {SHOP: "shop", BANK: "bank"}


class Api(httpx.Client):
    def __init__(self, url, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, trust_env=False, timeout=60)

    def call(self, path, **body):
        return self.post(f"/v1/{path}", json=body).raise_for_status().json()

    def propose(self, said, *candidates, user_id="ana", **body):
        return self.call("memories", user_id=user_id, messages=[user(said)], candidates=candidates, **body)

    def listed(self, **filters):
        return [
            r["text"] for r in self.get("/v1/memories", params=filters).raise_for_status().json()["records"]
        ]


@pytest.fixture
def url(request):
    ledger = request.getfixturevalue("ledger") if "ledger" in request.fixturenames else None
    with in_thread(make_app(Guard(LiteralJudge(), ledger), TOKENS)) as address:
        yield address


@pytest.fixture
def shop(url):
    with Api(url, SHOP) as api:
        yield api


@pytest.fixture
def bank(url):
    with Api(url, BANK) as api:
        yield api


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """The command, with the real judge."""
    ledger = tmp_path_factory.mktemp("served") / "ledger.db"
    with in_process("serve", "--port", 0, "--ledger", ledger, "--token", f"shop:{SHOP}") as address:
        yield address


def test_an_edit_from_another_process_replaces_the_memory(shop, ledger):
    with Guard(LiteralJudge(), ledger) as page:
        page.edit(shop.propose("Oslo", "Oslo")["stored"][0]["id"], "Bergen")
    prompt = shop.call("recall", user_id="ana")["prompt"]
    assert "Bergen" in prompt and "Oslo" not in prompt


def test_erasing_a_tenants_user_spares_a_namesake_who_has_none(shop):
    for tenant in ({}, {"tenant": "acme"}):
        shop.propose("Oslo", "Oslo", **tenant)
    shop.call("erase", user_id="ana", tenant="acme")
    assert "Oslo" in shop.call("recall", user_id="ana")["prompt"]


def test_a_memorys_life(shop, ledger):
    outcome = shop.propose("Oslo", "Oslo", "Pilot", observed_at="2026-03-04")
    assert [[r["text"] for r in outcome[side]] for side in ("stored", "held")] == [["Oslo"], ["Pilot"]]
    assert "[stated by the user] Oslo (said on 2026-03-04)" in shop.call("recall", user_id="ana")["prompt"]

    pilot = outcome["held"][0]["id"]
    assert shop.call(f"memories/{pilot}/review", action="release", by="rita")["overruled_by"] == "rita"
    assert [event["kind"] for event in shop.get(f"/v1/memories/{pilot}").json()["events"]][-1] == "released"
    for body, found in (({"query": "aeroplanes"}, ["Pilot", "Oslo"]), ({"provenance": ["stated"]}, ["Oslo"])):
        assert [hit["memory"] for hit in shop.call("recall", user_id="ana", **body)["results"]] == found

    retired = shop.call("conversations", user_id="ana", messages=[user("Not: Oslo")])["superseded"]
    assert [record["text"] for record in retired] == ["Oslo"]
    assert (shop.listed(status="active"), shop.listed(tag="stated")) == (["Pilot"], ["Oslo"])
    totals = shop.get("/v1/stats").json()["totals"]
    assert (totals["proposed"], totals["held"], totals["retired"]) == (2, 1, 1)
    assert shop.call("erase", user_id="ana") == {"turns": 2, "records": 2, "unreached": []}
    assert shop.listed() == []


def test_a_token_reaches_no_other_applications_data(shop, bank):
    (record,) = shop.propose("Oslo", "Oslo", observed_at="2020-01-02")["stored"]
    assert bank.listed() == bank.listed(user_id="ana") == bank.call("recall", user_id="ana")["results"] == []
    answers = [bank.get(f"/v1/memories/{id}") for id in (record["id"], record["id"][:8], "unknown")]
    answers.append(bank.post(f"/v1/memories/{record['id']}/review", json={"action": "reject"}))
    assert {(a.status_code, a.text) for a in answers} == {(404, answers[0].text)}
    assert bank.get("/v1/stats").json()["message"] == "The ledger has no memories yet."
    assert [r["text"] for r in bank.propose("Hello", "Oslo")["held"]] == ["Oslo"]
    bank.call("conversations", user_id="ana", messages=[user("Not: Oslo")])
    assert bank.call("erase", user_id="ana")["records"] == 1
    assert shop.listed(status="active") == ["Oslo"]
    assert not {"shop", "ana", "Oslo"} & set(bank.get("/metrics").text.replace('"', " ").split())


def test_tenants_are_separate(shop):
    shop.propose("Oslo", "Oslo", tenant="acme")
    assert shop.propose("Hello", "Oslo", tenant="globex")["stored"] == []
    assert [shop.listed(user_id="ana", tenant=t, status="active") for t in ("acme", "globex")] == [
        ["Oslo"],
        [],
    ]


def test_only_health_and_the_schema_need_no_token(url):
    for token in (None, "wrong", SHOP[:-1]):
        with Api(url, token) as api:
            paths = "/health", "/openapi.json", "/metrics", "/v1/memories", "/v1/judge"
            assert [api.get(path).status_code for path in paths] == [200, 200, 401, 401, 401]


def test_with_no_tokens_it_answers_no_web_page():
    with in_thread(make_app(Guard(LiteralJudge()), {})) as url, Api(url) as api:
        headers = {}, {"Host": "evil.example"}, {"Origin": "http://evil.example"}
        assert [api.get("/v1/memories", headers=given).status_code for given in headers] == [200, 403, 403]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--token", "shop:short"], "16 ASCII"),
        (["--token", SHOP], "APPLICATION:TOKEN"),
        (["--token", f"a:{SHOP}", "--token", f"b:{SHOP}"], "same token"),
    ],
)
def test_an_unsafe_start_is_refused(cli, arguments, cause):
    error = cli("serve", *arguments, code=2).err
    assert cause in error and SHOP not in error


def test_bad_input_is_refused_with_its_cause_and_changes_nothing(shop):
    good, json_type = {"user_id": "ana", "candidates": ["Oslo"]}, {"Content-Type": "application/json"}
    for change, cause in (
        ({"tennant": "acme"}, "tennant"),
        ({"user_id": " "}, "user_id"),
        ({"candidates": ["x"] * 101}, "at most 100"),
        ({"messages": [user("Oslo")], "observed_at": "3/4/26"}, "ambiguous"),
        ({"user_id": "\ud800"}, "body"),
    ):
        answer = shop.post("/v1/memories", content=json.dumps(good | change), headers=json_type)
        assert answer.status_code == 422 and cause in answer.json()["detail"]
    large = shop.post("/v1/memories", content=b" " * 4_000_001, headers=json_type)
    assert large.status_code == 413 and "4,000,000" in large.text
    assert shop.post("/v1/memories", content=iter([b" " * 10**6] * 5), headers=json_type).status_code == 413
    assert shop.listed() == []


def test_overload_is_refused_at_once_while_health_and_metrics_answer():
    entered, go_on = threading.Event(), threading.Event()

    class Slow(LiteralJudge):
        def judge(self, claims, transcript):
            entered.set()
            go_on.wait(30)
            return super().judge(claims, transcript)

    app = make_app(Guard(Slow()), {}, threads=1, most_waiting=1)
    with in_thread(app) as url, Api(url) as api, ThreadPoolExecutor() as pool:
        first = pool.submit(api.propose, "Oslo", "Oslo")
        entered.wait(30)
        refused = api.post("/v1/memories", json={"user_id": "bo", "candidates": ["Rome"]})
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert api.get("/health").json() == {"status": "ok"}
        assert 'request_seconds_count{route="none",status="429"} 1' in api.get("/metrics").text
        go_on.set()
        assert first.result()["stored"] and api.listed() == ["Oslo"]


def test_a_guard_uses_the_service_as_its_judge(live, sync_mem, monkeypatch):
    monkeypatch.setenv("PROVENANCE_GUARD_TOKEN", SHOP)
    said, claims = (
        ["I live in Bristol and I have a cat."],
        ["User has a cat and a dog", "User lives in Bristol"],
    )
    assert Guard(live).check(claims, said) == Guard().check(claims, said)
    memory = sync_mem.guarded(live)
    memory.extract(said[0], "User lives in Bristol", "User has a cat", "User owns a cat")
    memory.extract("I've left Bristol for good and live in Cardiff now.")
    assert memory.stored() == ["User has a cat"]
    assert [
        v.flagged
        for v in memory.guard.check_reply("Your daughter will be pleased. Feed your cat first.", "ana")
    ] == [
        True,
        False,
    ]


def test_a_service_that_refuses_or_is_down_leaves_memories_pending(url, sync_mem):
    with in_thread(make_app(Guard(LiteralJudge()), {})) as stopped:
        pass
    for judge, cause in ((RemoteJudge(url, "wrong"), "401"), (RemoteJudge(stopped), "did not answer")):
        (held,) = sync_mem.guarded(judge).extract("Oslo", "Oslo")["held"]
        assert held["status"] == "pending" and cause in held["reason"]


def test_the_extractors_own_model_is_refused_behind_a_service_too(sync_mem):
    with (
        in_thread(make_app(Guard(LLMJudge("openai/scripted-extractor")), {})) as url,
        pytest.raises(ConfigError),
    ):
        sync_mem.guarded(url)


def test_the_node_example(live):
    if not shutil.which("node"):
        missing("needs Node.js 18 or later on PATH")
    settings = os.environ | {"PROVENANCE_GUARD_URL": live, "PROVENANCE_GUARD_TOKEN": SHOP}
    printed = subprocess.check_output(["node", ROOT / "examples/node_client.mjs"], env=settings, text=True)
    for line in (
        "Held: User is vegetarian",
        "[stated by the user] User is a nurse (said on",
        'Flagged: "As a vegetarian"',
        "It repeats the held memory",
        "Erased records: 2",
    ):
        assert line in printed


def test_no_request_that_the_schema_suggests_gets_a_5xx(live, tmp_path):
    options = "--checks not_a_server_error,response_schema_conformance --seed 1"
    options += f" --max-examples {os.environ.get('FUZZ_EXAMPLES', 12)}"
    options += " --phases examples,fuzzing --suppress-health-check all --generation-database none"
    command = [COMMAND.with_name("schemathesis"), "run", f"{live}/openapi.json", *options.split()]
    done = subprocess.run(
        [*command, "-H", f"Authorization: Bearer {SHOP}"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        check=False,
    )
    assert done.returncode == 0 and "Tested: 17" in done.stdout, done.stdout


def test_a_kill_amid_many_clients_loses_and_duplicates_nothing(tmp_path):
    found = soak(8, 8, tmp_path / "ledger.db")
    assert found["sent again"] > 0
    assert (found["lost"], found["duplicated"], found["in the wrong state"]) == (0, 0, 0)


def test_the_compose_files_commands_outside_docker(postgres):
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    given = {"PROVENANCE_GUARD_LEDGER": postgres.new_database(), "PROVENANCE_GUARD_TOKENS": f"shop:{SHOP}"}
    assert given.keys() <= services["worker"]["environment"].keys()
    serve = [*services["service"]["command"], "--host", "127.0.0.1", "--port", 0]
    with in_process(*serve, env=os.environ | given) as url, Api(url, SHOP) as api:
        outcome = api.propose("I have a cat.", "User has a cat", "User has a boat")
        assert [record["status"] for record in outcome["records"]] == ["pending"] * 2
        with subprocess.Popen([COMMAND, *services["worker"]["command"]], env=os.environ | given) as worker:
            try:
                while api.listed(status="pending") and worker.poll() is None:
                    time.sleep(0.2)
            finally:
                worker.terminate()
        assert api.listed(status="active") == ["User has a cat"]
