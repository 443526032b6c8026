"""Usage: sdk_server.py [http]

A server on the official Python SDK, which speaks the stateless revision as well as the others.
"""

import socket
import sys
from pathlib import Path
from typing import Annotated

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field

server = MCPServer("test", log_level="ERROR")


class Table(BaseModel):
    rows: list[int]


class Person(BaseModel):
    name: str


@server.tool()
def rows(count: int) -> Table:
    return Table(rows=list(range(count)))


@server.tool()
def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return f"in {region}"


def ask_name() -> Elicit[Person]:
    return Elicit("Who is there?", Person)


@server.tool()
def greet(person: Annotated[Person, Resolve(ask_name)]) -> str:
    return f"hello, {person.name}"


@server.tool()
async def wait(context: Context) -> str:
    try:
        await context.report_progress(1)
        await anyio.sleep_forever()
    finally:
        Path("cancelled").write_text("yes")


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"listening on port {listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
