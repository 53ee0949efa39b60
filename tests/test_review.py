"""The review page, in Chromium, through to real Mem0."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient
from langgraph.store.memory import InMemoryStore
from playwright.sync_api import expect

from fakes import ClauseJudge, LiteralJudge
from mem0_support import ANA, texts, user
from provenance_guard import Guard, Policy
from provenance_guard._guard import engine_of
from provenance_guard._ledger import pages
from provenance_guard._manage.decisions import cases
from provenance_guard._review.app import make_app
from provenance_guard.judges import Conflict
from provenance_guard.testing import ScriptedJudge
from provenance_guard_langchain import GuardedStore
from serving import in_thread

HOSTILE = "<img src=x onerror=\"document.title='owned'\"></textarea>{{ 7 * 7 }} 100%"


class Doubting(LiteralJudge):
    def revise(self, challenges, transcript):
        found = super().revise(challenges, transcript)
        return [c and Conflict(c.span, 0.5 if "Dog" in c.span.quote else 1, "") for c in found]


@pytest.fixture
def memory(sync_mem, request):
    ledger = request.getfixturevalue("ledger") if "ledger" in request.fixturenames else None
    memory = sync_mem.guarded(guard=Guard(Doubting(), ledger))
    memory.extract([user("Cat"), user("Oslo"), user("Dog")], "Cat", "Oslo", "Dog", "Pilot", "Diver", "Poet")
    memory.extract([user("Not: Oslo"), user("Not: Dog")])
    return memory


@pytest.fixture
def site(memory, page):
    with in_thread(make_app(memory.guard, "token", "rita")) as address:
        page.goto(f"{address}/?token=token")
        page.get_by_role("link", name="ana").click()
        yield address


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


def test_release_reject_restore_and_edit_reach_the_store(site, page, memory, ledger):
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
    written = map(json.loads, (tmp_path / "cases.jsonl").read_text().splitlines())
    assert {case["claim"]: case["supported"] for case in written} == {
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


def test_a_doubt_that_is_retired_is_a_revision_and_no_case_against_the_judge(site, page, memory):
    page.get_by_role("link", name="Doubts").click()
    page.get_by_role("button", name="Retire").click()
    done(page, "Retired 1")
    assert texts(memory.guard.records(status="superseded")) == ["Oslo", "Dog"]
    assert (memory.stored(), list(cases(engine_of(memory.guard)))) == (["Cat"], [])


def test_going_back_leaves_no_tick(site, page):
    page.goto(f"{site}/memories?status=quarantined")
    row(page, "Diver").get_by_label("Tick").check()
    page.keyboard.press("r")
    done(page, "Released 1")
    page.go_back()
    expect(page.locator("input:checked")).to_have_count(0)


@pytest.mark.parametrize(
    ("text", "status"), [("Cat", "active"), ("Pilot", "quarantined"), ("Oslo", "superseded")]
)
def test_an_edit_can_be_undone(site, page, memory, text, status):
    page.get_by_role("link", name=text, exact=True).click()
    page.get_by_label("Text").fill("Edited text")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="edited from another").click()
    page.get_by_role("link", name="See the edit").click()
    page.get_by_role("button", name="Undo edit").click()
    done(page, "Undid 1")
    assert (memory.stored(), text in texts(memory.guard.records(status=status))) == (["Cat", "Dog"], True)


@pytest.mark.parametrize("queued", [False, True])
@pytest.mark.parametrize("text", ["Cat", "Oslo"])
def test_restoring_the_old_record_undoes_its_edit(memory, text, queued):
    guard = Guard() if queued else memory.guard
    old = next(record for record in guard.records() if record.text == text)
    guard.edit(old.id, "Edited text")
    guard.restore(old.id)
    memory.flush()
    assert set(memory.stored()) == {"Cat", "Dog", text}


def test_only_changes_are_counted_and_an_approval_shows(site, page):
    for action, message in (
        ("Approve", "Approved 2."),
        ("Approve", "Approved 0."),
        ("Release", "Released 3."),
    ):
        page.get_by_label("All", exact=True).check()
        page.locator(".bar").get_by_role("button", name=action).click()
        done(page, message)
    expect(row(page, "Cat").locator(".meta")).to_contain_text("approved")


def test_a_decision_stands_again_when_the_next_is_undone(memory):
    pilot = memory.guard.records(status="quarantined")[0]
    for decide in (memory.guard.release, memory.guard.reject, memory.guard.restore):
        decide(pilot.id)
    assert [(c["claim"], c["supported"]) for c in cases(engine_of(memory.guard))] == [("Pilot", True)]


def test_an_idle_edit_changes_nothing_and_a_second_tab_spoils_no_form(site, page, memory):
    page.get_by_role("link", name="Cat").click()
    page.request.get(f"{site}/?token=token")
    for text, message in (("Cat", "nothing has changed"), ("Dog", "says that already")):
        page.get_by_label("Text").fill(text)
        page.get_by_role("button", name="Save").click()
        done(page, message)
    assert texts(memory.get_all(filters=ANA, provenance="stated")).count("Cat") == 1
    assert memory.stored() == ["Cat", "Dog"]


def test_a_store_that_fails_during_a_decision_is_caught_up_later(site, page, memory, monkeypatch):
    with monkeypatch.context() as outage:
        outage.setattr(memory.vector_store, "delete", lambda *_, **__: 1 / 0)
        row(page, "Cat").get_by_role("button", name="Reject").click()
        done(page, "1 queued")
    memory.flush()
    assert memory.stored() == ["Dog"]


def test_a_profiles_fields_are_reviewed_one_by_one(site, page, memory):
    store = GuardedStore(InMemoryStore(), memory.guard)
    with store.evidence("User's home: Oslo", user_id="bo"):
        store.put(("memories", "bo"), "p", {"home": "Oslo", "job": "pilot"})
    page.goto(f"{site}/memories?user=user:bo")
    row(page, "User's job: pilot").get_by_role("button", name="Release").click()
    done(page, "Released 1")
    row(page, "User's home: Oslo").get_by_role("button", name="Reject").click()
    done(page, "Rejected 1")
    assert store.get(("memories", "bo"), "p").value == {"job": "pilot"}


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
    client = TestClient(make_app(memory.guard, "t", "rita"), "http://localhost")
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


def test_the_sample_is_blind_and_gives_both_error_rates(site, page, memory):
    stored, seen = memory.stored(), set()
    page.get_by_role("link", name="Sample").click()
    for number in range(1, 7):
        seen.add(text := page.locator("h1").inner_text())
        assert not page.locator(".badge, mark, .generated, .stated").count()
        assert "Not: Oslo" not in page.content()
        page.keyboard.press("y" if text in ("Cat", "Oslo", "Pilot") else "n")
        expect(page.locator("main")).to_contain_text(f"{number} so far")
        page.wait_for_load_state()
    assert len(seen) == 6 and memory.stored() == stored
    page.get_by_role("link", name="see the error rates").click()
    expect(page.locator("td:last-child")).to_contain_text(["1/3", "1/3"])


def test_the_tag_filter_and_the_stats_pages_bad_input(site, page):
    page.get_by_label("Tag").select_option("generated")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("[data-open]")).to_have_text(["Poet", "Diver", "Pilot"])
    page.goto(f"{site}/stats")
    done(page, "Only one user")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert '"all",1,6,' in Path(download.value.path()).read_text("utf-8")
    page.get_by_label("Since").fill(HOSTILE)
    page.get_by_role("button", name="Show").click()
    done(page, "is not a date")
    assert "owned" not in page.title()
