"""Usage: awkward_server.py [http]

A server on the official Python SDK that does what the specifications allow, or what servers do anyway.
On stdio a tool logs to stdout. On HTTP it refuses the first GET as too many, and ends lines in CR.
The file `valid` names those of its marked tools that the official client would list.
"""

import os
import socket
import sys
from pathlib import Path

import anyio
import mcp_types as types
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.inbound import find_invalid_x_mcp_header


def marked(name, kind="string"):
    return {"type": kind, "x-mcp-header": name}


SCHEMAS = {
    "nested": {
        "properties": {"a": {"properties": {"b": marked("B", "integer")}}, "c": marked("C", "boolean")}
    },
    "empty": {"properties": {"a": marked("")}},
    "with_a_blank": {"properties": {"a": marked("A B")}},
    "with_a_break": {"properties": {"a": marked("A\r\nB")}},
    "beyond_ascii": {"properties": {"a": marked("Région")}},
    "by_a_number": {"properties": {"a": marked(1)}},
    "twice": {"properties": {"a": marked("Region"), "b": {"properties": {"c": marked("REGION")}}}},
    "number": {"properties": {"a": marked("A", "number")}},
    "object": {"properties": {"a": marked("A", "object")}},
    "root": {"x-mcp-header": "A"},
    "item": {"properties": {"a": {"items": {"properties": {"b": marked("B")}}}}},
    "alternative": {"properties": {"a": {"anyOf": [marked("A")]}}},
    "definition": {"$defs": {"a": marked("A")}},
    "in_data": {"properties": {"a": {"default": marked("")}}},
    "as_a_name": {"properties": {"x-mcp-header": {"type": "string"}}},
}
MARKED = [
    types.Tool(name=f"marked_{name}", input_schema={"type": "object", **it}) for name, it in SCHEMAS.items()
]
Path("valid").write_text(" ".join(it.name for it in MARKED if not find_invalid_x_mcp_header(it.input_schema)))


class Server(MCPServer):
    async def list_tools(self):
        return await super().list_tools() + MARKED


server = Server("awkward", log_level="ERROR")
# The SDK keeps `print` away from it, which a library or a child process can undo.
stdout = os.dup(1)


@server.tool()
async def slow(logs: bool) -> str:
    if logs:
        os.write(stdout, b"working\n")
    await anyio.sleep(6)
    return "done"


@server.tool()
async def announce(context: Context) -> str:
    await context.session.send_tool_list_changed()
    return "announced"


async def awkwardly(scope, receive, send):
    is_get = scope.get("method") == "GET"

    async def send_with_returns(message):
        if b"\r\n" in message.get("body", b""):
            message = {**message, "body": message["body"].replace(b"\r\n", b"\r")}
        await send(message)
        if is_get and message.get("status") == 200:
            Path("listening").write_text("yes")

    if is_get and not Path("refused").exists():
        Path("refused").touch()
        await send({"type": "http.response.start", "status": 429})
        await send({"type": "http.response.body"})
    else:
        await app(scope, receive, send_with_returns)


if sys.argv[1:] == ["http"]:
    app = server.streamable_http_app()
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"listening on port {listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(awkwardly, log_level="error")).run([listener])
else:
    server.run()
