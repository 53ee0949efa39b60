"""The MCP server, through the official client, with real Mem0 and the real judge."""

from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from mem0_support import user
from provenance_guard import Guard, Policy
from provenance_guard_mem0._mcp import MESSAGES, local_memory, make_server
from serving import in_process

CAT = {"memory": "User has a cat", "quote": "I have a cat."}


async def call(client, tool, heard=None, **arguments):
    result = await client.call_tool(tool, arguments, meta=heard and {MESSAGES: heard})
    return result.content[0].text if result.is_error else result.structured_content


@pytest.fixture
def memory():
    with local_memory(Guard()) as made:
        yield made


async def test_a_models_quote_is_recorded_as_reported_and_never_as_the_users_word(memory):
    async with Client(make_server(memory, "ana")) as client:
        saved = await call(client, "remember", **CAT)
        assert (saved["saved"], saved["tag"]) == (True, "reported")
        assert (await call(client, "remember", **CAT))["id"] == saved["id"]
        assert "[reported by a model" in (await call(client, "recall", query="pets"))["prompt"]
        assert (await call(client, "recall", query="pets", provenance=["stated"]))["memories"] == []
        record = (await call(client, "explain", id=saved["id"]))["record"]
        assert record["verdict"] is None and "I have a cat." in record["reason"]
        for unbacked in (
            {"memory": "User has a dog", "quote": "I have a cat."},
            {"memory": "User has a boat"},
        ):
            assert not (await call(client, "remember", **unbacked))["saved"]
        assert memory.guard.export("ana")["turns"] == []

        memory.guard.reject(saved["id"])
        for text in ("User has a cat", "User owns a cat"):
            assert not (await call(client, "remember", **CAT | {"memory": text}))["saved"]


async def test_a_reported_memory_keeps_its_tag_until_the_user_bears_it_out(memory):
    async with Client(make_server(memory, "ana")) as client:
        for heard, tag in (
            (None, "reported"),
            ([user("Hello")], "reported"),
            ([user(CAT["quote"])], "stated"),
        ):
            assert (await call(client, "remember", heard, **CAT))["tag"] == tag


async def test_an_erasure_from_another_process_holds_at_the_next_recall(ledger):
    with local_memory(Guard(ledger=ledger)) as memory:
        async with Client(make_server(memory, "ana")) as client:
            await call(client, "remember", **CAT)
            with Guard(ledger=ledger) as other:
                other.erase("ana")
            assert (await call(client, "recall", query="pets"))["memories"] == []


async def test_a_quote_does_not_get_round_the_policy():
    with local_memory(Guard(policy=Policy(on_verdict=lambda _: False))) as memory:
        async with Client(make_server(memory, "ana")) as client:
            assert not (await call(client, "remember", **CAT))["saved"]


async def test_the_hosts_transcript_is_evidence_and_revises(memory):
    heard = [user("I live in Bristol.")]
    async with Client(make_server(memory, "ana")) as client:
        assert (await call(client, "remember", heard, memory="User lives in Bristol"))["tag"] == "stated"
        assert (await call(client, "remember", heard, **CAT))["status"] == "quarantined"
        heard.append(user("I've left Bristol for good and live in Cardiff now."))
        assert (await call(client, "recall", heard, query="home"))["memories"] == []
        assert "messages[0]" in await call(client, "recall", [{"content": "?"}], query="home")


async def test_over_http_a_token_is_one_user():
    tokens = {name: f"{name}-0123456789abcdef" for name in ("ana", "bo")}

    @asynccontextmanager
    async def connected(name):
        headers = {"Authorization": f"Bearer {tokens[name]}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            yield client

    with in_process("mcp", "--port", 0, *(f"--token={n}:{t}" for n, t in tokens.items())) as url:
        assert httpx2.post(url, json={}, trust_env=False).status_code == 401
        async with connected("ana") as ana, connected("bo") as bo:
            assert {t.name for t in (await ana.list_tools()).tools} == {
                "remember",
                "recall",
                "explain",
                "forget",
            }
            id = (await call(ana, "remember", **CAT))["id"]
            assert (await call(bo, "recall", query="pets"))["memories"] == []
            for tool in ("explain", "forget"):
                assert "no judged memory" in await call(bo, tool, id=id)
            (found,) = (await call(ana, "recall", query="pets"))["memories"]
            assert (await call(ana, "forget", id=found["id"]))["status"] == "deleted"
            assert (await call(ana, "recall", query="pets"))["memories"] == []
