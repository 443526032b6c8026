"""Usage: client.py SCENARIO COMMAND...

Takes the official Python client through a scenario with a stdio server, and fails if it must.
It prints the revision that was agreed.
"""

import json
import os
import sys
from pathlib import Path

import anyio
import mcp_types as types
from mcp import Client, StdioServerParameters

BUDGET = 32 * 1024


async def call(client, name, progress=None, **arguments):
    result = await client.call_tool(name, arguments, progress_callback=progress)
    serialized = result.model_dump_json(by_alias=True, exclude_unset=True)
    assert len(serialized.encode()) <= BUDGET and not result.is_error, serialized
    return result


def text_of(result):
    return "\n".join(block.text for block in result.content)


async def read_all(client, stream):
    pages, cursor = [], None
    while not pages or cursor:
        page = await call(client, "tailspool_read", stream=stream, cursor=cursor)
        pages.append(page.content[0].text)
        cursor = (page.meta or {}).get("tailspool/cursor")
    return "".join(pages)


async def cancel_at_first_progress(client, name, **arguments):
    with anyio.CancelScope() as scope:

        async def cancel(*_):
            scope.cancel()

        await call(client, name, cancel, **arguments)
    assert scope.cancelled_caught


async def until_in_file(name, text):
    with anyio.fail_after(60):
        while not (Path(name).exists() and text in Path(name).read_text()):
            await anyio.sleep(0.01)


async def filesystem(client):
    small = await call(client, "read_text_file", path=os.path.abspath("small.txt"))
    assert small.structured_content == {"content": Path("small.txt").read_text()}

    large = await call(client, "read_text_file", path=os.path.abspath("large.txt"))
    stream = large.meta["tailspool/stream"]
    assert stream in text_of(large) and "error: the needle" in text_of(large)
    assert (await read_all(client, stream)).encode() == Path("large.txt").read_bytes()


async def everything(client):
    """The server's input is copied to the file `received`."""
    weather = await call(client, "get-structured-content", location="Chicago")
    assert "humidity" in weather.structured_content
    assert "sampled" in text_of(await call(client, "trigger-sampling-request", prompt="hello"))
    assert "elicited" in text_of(await call(client, "trigger-elicitation-request"))
    await cancel_at_first_progress(client, "trigger-long-running-operation", duration=60, steps=600)
    await until_in_file("received", "notifications/cancelled")


async def sdk_server(client):
    """Against sdk_server.py."""
    assert (await call(client, "rows", count=2)).structured_content == {"rows": [0, 1]}
    large = await call(client, "rows", count=50_000)
    assert large.structured_content is None
    assert json.loads(await read_all(client, large.meta["tailspool/stream"])) == {"rows": [*range(50_000)]}

    assert text_of(await call(client, "locate", region=" Zürich")) == "in  Zürich"
    assert text_of(await call(client, "greet")) == "hello, elicited"
    await cancel_at_first_progress(client, "wait")
    await until_in_file("cancelled", "yes")


async def logging_tool(client):
    """Against awkward_server.py, as is the next."""

    async def expect_done(logs):
        assert text_of(await call(client, "slow", logs=logs)) == "done"

    async with anyio.create_task_group() as calls:
        calls.start_soon(expect_done, False)
        calls.start_soon(expect_done, True)


async def busy_server(client):
    await until_in_file("listening", "yes")
    await call(client, "announce")
    await until_in_file("heard", "ToolListChanged")


async def hear(message):
    if not isinstance(message, Exception):
        Path("heard").write_text(repr(message))


async def store(client):
    assert text_of(await call(client, "tailspool_list")).startswith("large ")
    assert "needle" in text_of(await call(client, "tailspool_search", stream="large", pattern="^error"))
    assert "needle" in text_of(await call(client, "tailspool_search", text="NEEDLE"))
    assert "[error] error: " in text_of(await call(client, "tailspool_failures"))
    assert (await read_all(client, "large")).encode() == Path("large.txt").read_bytes()


async def sample(*_):
    content = types.TextContent(type="text", text="sampled")
    return types.CreateMessageResult(model="none", role="assistant", content=content)


async def elicit(*_):
    return types.ElicitResult(action="accept", content={"name": "elicited"})


async def main(scenario, command, *args):
    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    mode = os.environ.get("MCP_MODE", "auto")
    callbacks = {"sampling_callback": sample, "elicitation_callback": elicit, "message_handler": hear}
    async with Client(server, mode=mode, **callbacks) as client:
        # The client checks results against the output schemas that it has been shown.
        await client.list_tools()
        await globals()[scenario](client)
        print(client.protocol_version)


anyio.run(main, *sys.argv[1:])
