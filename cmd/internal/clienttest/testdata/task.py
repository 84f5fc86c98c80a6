"""Usage: task.py REVISION SERVER TOKEN. SERVER is a URL, or the path of cordon."""

import asyncio
import json
import sys

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

revision, server, token = sys.argv[1:]
questions, progress = [], []


async def approve(context, params):
    questions.append(params.message)
    return types.ElicitResult(action="accept", content={"choice": "once"})


def text(result):
    return ("error: " if result.is_error else "ok: ") + result.content[0].text


async def work(client):
    saw = {"revision": client.protocol_version, "instructions": client.instructions}
    saw["tools"] = [tool.name for tool in (await client.list_tools()).tools]
    saw["source"] = text(await client.call_tool("Read", {"file_path": "add.sh"}))
    saw["before"] = text(await client.call_tool("Bash", {"command": "sh test.sh"}))
    saw["edit"] = text(await client.call_tool("Edit", {"file_path": "add.sh", "old_string": "-", "new_string": "+"}))

    # The tests end only once their output has come as progress.
    seen = asyncio.Event()

    async def on_progress(done, total, message):
        progress.append(message)
        seen.set()

    async def release():
        await seen.wait()
        return await client.call_tool("Bash", {"command": "touch /tmp/seen"})

    tests = client.call_tool("Bash", {"command": "sh test.sh"}, progress_callback=on_progress)
    after, released = await asyncio.gather(tests, release())
    # A file that changes while two calls run is an artifact of the first to end.
    link = next(part for part in after.content + released.content if part.type == "resource_link")
    saw["report"] = (await client.read_resource(str(link.uri))).contents[0].text
    image = (await client.call_tool("Read", {"file_path": "pixel.gif"})).content[1]
    saw.update(after=text(after), questions=questions, progress=progress, image=f"{image.mime_type} {image.data}")
    print(json.dumps(saw))


async def main():
    mode = "auto" if revision == "2026-07-28" else "legacy"
    async with httpx2.AsyncClient(headers={"Authorization": "Bearer " + token}, timeout=None) as http:
        if server.startswith("http"):
            transport = streamable_http_client(server, http_client=http)
        else:
            transport = StdioServerParameters(command=server, args=["mcp"])
        async with Client(transport, mode=mode, elicitation_callback=approve) as client:
            await work(client)


asyncio.run(main())
