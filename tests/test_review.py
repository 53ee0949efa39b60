"""The review page, in Chromium, through to real Mem0."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pytest
from langgraph.store.memory import InMemoryStore
from playwright.sync_api import expect
from werkzeug.serving import make_server

from fakes import ClauseJudge, LiteralJudge
from mem0_support import user
from provenance_guard import Guard, Policy
from provenance_guard._ledger import pages
from provenance_guard._review.app import make_app
from provenance_guard.judges import Conflict
from provenance_guard.testing import ScriptedJudge
from provenance_guard_langchain import GuardedStore

HOSTILE = "<img src=x onerror=\"document.title='owned'\"></textarea>{{ 7 * 7 }} 100%"


class Doubting(LiteralJudge):
    def revise(self, challenges, transcript):
        found = super().revise(challenges, transcript)
        return [c and Conflict(c.span, 0.5 if "Dog" in c.span.quote else 1, "") for c in found]


@pytest.fixture
def memory(sync_mem):
    memory = sync_mem.guarded(Doubting())
    memory.extract([user("Cat"), user("Oslo"), user("Dog")], "Cat", "Oslo", "Dog", "Pilot", "Diver", "Poet")
    memory.extract([user("Not: Oslo"), user("Not: Dog")])
    return memory


@pytest.fixture
def site(memory, page):
    server = make_server("127.0.0.1", 0, make_app(memory.guard, "token", "rita"), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    page.goto(f"{address}/?token=token")
    page.get_by_role("link", name="ana").click()
    yield address
    server.shutdown()


def row(page, text):
    return page.locator("[data-row]", has=page.get_by_role("link", name=text, exact=True))


def done(page, message):
    expect(page.get_by_role("status").first).to_contain_text(message)
    page.wait_for_load_state()


def test_a_memory_shows_each_part_with_its_tag_and_quote(site, page, sync_mem):
    other = sync_mem.guarded(ClauseJudge(), collection="other")
    (held,) = other.extract([user("keeps bees")], "User keeps bees and plays <b>chess</b>")["held"]
    page.goto(f"{site}/memories/{held['id']}")
    expect(page.locator("h1")).to_have_text(held["memory"])
    expect(page.locator(".parts td")).to_have_text(
        ["keeps bees", "stated", "keeps bees", "plays <b>chess</b>", "generated", ""]
    )


def test_release_reject_restore_and_edit_reach_the_store(site, page, memory):
    row(page, "Pilot").get_by_role("button", name="Release").click()
    done(page, "Released 1")
    row(page, "Oslo").get_by_role("button", name="Restore").click()
    done(page, "Restored 1")
    assert memory.stored() == ["Cat", "Dog", "Oslo", "Pilot"]

    page.get_by_role("link", name="Cat").click()
    expect(page.locator("mark")).to_have_text("Cat")
    page.get_by_label("Text").fill("Two cats")
    page.get_by_role("button", name="Save").click()
    done(page, "Edited")
    expect(page.locator(".events")).to_contain_text("Edited by rita")
    assert memory.stored() == ["Dog", "Oslo", "Pilot", "Two cats"]
    page.keyboard.press("d")
    done(page, "Rejected 1")
    assert memory.stored() == ["Dog", "Oslo", "Pilot"]


def test_by_keyboard_and_in_bulk_and_the_decisions_become_cases(site, page, memory, bench, tmp_path):
    page.goto(f"{site}/memories?status=quarantined")
    for key in "jxjxr":
        page.keyboard.press(key)
    done(page, "Released 2")
    assert memory.stored() == ["Cat", "Diver", "Dog", "Poet"]
    page.keyboard.press("d")  # the cursor is back in the list
    done(page, "Rejected 1")

    with page.expect_download() as download:
        page.get_by_role("link", name="Export decisions").click()
    download.value.save_as(tmp_path / "cases.jsonl")
    cases = map(json.loads, (tmp_path / "cases.jsonl").read_text().splitlines())
    assert {case["claim"]: case["supported"] for case in cases} == {
        "Poet": True,
        "Diver": True,
        "Pilot": False,
    }
    assert json.loads(bench("judge", "--cases", tmp_path / "cases.jsonl", "--json").out)["scored"] == 3


def test_a_doubt_is_shown_beside_its_cause(site, page, memory):
    page.get_by_role("link", name="Doubts").click()
    expect(page.locator("mark")).to_have_text(["Dog", "Not: Dog"])
    page.get_by_role("button", name="Keep").click()
    done(page, "Restored 1")
    assert not any(record.in_doubt for record in memory.guard.records())


def test_hostile_text_stays_text_and_is_found_and_paged(site, page, memory, monkeypatch):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    memory.extract([user(HOSTILE)], HOSTILE, user_id="<b>/x&y")
    page.goto(site)
    page.get_by_role("link", name="<b>/x&y").click()
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("mark")).to_have_text(HOSTILE)
    expect(page.get_by_label("Text")).to_have_value(HOSTILE)
    assert (page.locator("img").count(), page.title() == "owned") == (0, False)

    page.goto(f"{site}/memories?q=%25")
    expect(page.locator(".text")).to_have_text([HOSTILE])
    monkeypatch.setattr(pages, "PAGE", 4)
    page.goto(f"{site}/memories")
    page.get_by_role("link", name="Older").click()
    expect(page.locator(".text")).to_have_text(["Dog", "Oslo", "Cat"])
    assert all(url.startswith(site) for url in requested)


def test_the_command_needs_its_token_and_refuses_foreign_hosts_and_posts(memory):
    command = [Path(sys.executable).with_name("provenance-guard"), "review"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        httpx.Client(trust_env=False) as client,
    ):
        try:
            entry = server.stdout.readline().strip()
            site = entry.partition("/?")[0]
            assert site.startswith("http://127.0.0.1:")
            refused = [
                client.get(site),
                client.get(f"{site}/?token=é"),
                client.get(entry, headers={"Host": "evil.example"}),
            ]
            client.get(entry)
            csrf = client.get(f"{site}/memories").text.split('name="csrf" value="')[1].split('"')[0]
            form = {
                "action": f"release:{memory.guard.records(status='quarantined')[0].id}",
                "back": "//evil.example",
            }
            refused.append(client.post(f"{site}/decide", data=form))
            form["csrf"] = csrf
            refused.append(client.post(f"{site}/decide", data=form, headers={"Origin": "http://127.0.0.1:1"}))
            assert [reply.status_code for reply in refused] == [403] * 5
            assert "1 queued" in client.post(f"{site}/decide", data=form, follow_redirects=True).text
        finally:
            server.kill()
    memory.flush()
    assert "Pilot" in memory.stored()


def test_every_page_works_on_either_ledger(sync_mem, ledger):
    memory = sync_mem.guarded(guard=Guard(Doubting(), ledger, Policy()))
    memory.extract([user("Oslo"), user("Dog")], "Oslo", "Dog", "Pilot")
    memory.extract([user("Not: Oslo"), user("Not: Dog")])
    client = make_app(memory.guard, "t", "rita").test_client()
    client.get("/?token=t")
    assert "1 superseded" in client.get("/memories?user=user:ana").text
    paths = [
        "/?q=AN",
        "/memories?q=oS&status=superseded",
        "/doubts",
        *(f"/memories/{r.id}" for r in memory.guard.records()),
    ]
    assert [("ana" in client.get(path).text) for path in paths] == [True] * 6
    assert client.get("/memories/unknown").status_code == 404


def test_a_field_of_a_profile_can_be_edited():
    store = GuardedStore(InMemoryStore(), Guard(ScriptedJudge()))
    with store.evidence("Hello", user_id="ana"):
        store.put(("memories", "ana"), "p", {"age": 34, "hobbies": ["golf"]})
    age, hobby = store.guard.records()
    assert "must start with" in store.guard.edit(age.id, "35").reason
    store.guard.edit(age.id, "User's age: 35")
    store.guard.edit(hobby.id, "User's hobbies include: chess")
    assert store.get(("memories", "ana"), "p").value == {"age": 35, "hobbies": ["chess"]}
    assert [record.text for record in store.guard.records(status="active")] == [
        "User's age: 35",
        "User's hobbies include: chess",
    ]
