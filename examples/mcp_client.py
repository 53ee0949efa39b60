"""The official MCP client, as a host of `provenance-guard mcp`. Needs the [mcp] extra."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from mcp import Client, StdioServerParameters


async def main(folder):
    settings = {**os.environ, "PROVENANCE_GUARD_HOME": folder, "MEM0_DIR": folder, "MEM0_TELEMETRY": "False"}
    command = str(Path(sys.executable).with_name("provenance-guard"))
    async with Client(
        StdioServerParameters(command=command, args=["mcp", "--user", "ana"], env=settings)
    ) as client:
        # A model writes a tool's arguments, so a quote there is only its word.
        await client.call_tool("remember", {"memory": "User has a cat", "quote": "I have a cat."})

        # The host writes `_meta`, so the conversation there is evidence.
        heard = {"provenance-guard/messages": [{"id": "m1", "role": "user", "content": "I'm a nurse."}]}
        await client.call_tool("remember", {"memory": "User is a nurse"}, meta=heard)
        made_up = {"memory": "User plays golf", "quote": "I play golf."}
        print(
            "Saved golf:",
            (await client.call_tool("remember", made_up, meta=heard)).structured_content["saved"],
        )

        print((await client.call_tool("recall", {"query": "job and pets"})).structured_content["prompt"])


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(scratch))
