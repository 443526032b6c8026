"""What the MCP proxy adds to a small call, and the memory that it takes for a large result."""

from __future__ import annotations

import json
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from .harness import BINARY, ROUNDS, Bench, Command, Row, corpus
from .supervision import field

CALLS = 1000
LARGE_MEGABYTES = 20
REQUEST = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","arguments":{}}}\n'

# Both answer any request with the file that they are given. Being quicker than any real server, they
# hide nothing of the proxy's cost.
STDIO_SERVER = """
import sys
for _ in sys.stdin.buffer:
    sys.stdout.buffer.write(open(sys.argv[1], "rb").read())
    sys.stdout.buffer.flush()
"""
HTTP_SERVER = """
import socket, sys, threading
def serve(peer):
    while received := peer.recv(65536):
        if received.rstrip().endswith(b"}"):
            body = open(sys.argv[1], "rb").read()
            peer.sendall(b"HTTP/1.1 200 OK\\r\\ncontent-length: %d\\r\\n\\r\\n%s" % (len(body), body))
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
while True:
    threading.Thread(target=serve, args=listener.accept()[:1]).start()
"""

Call = Callable[[], bytes]


class Rig:
    """Both servers, and ways to call them."""

    def __init__(self, bench: Bench, stack: ExitStack) -> None:
        self.bench, self.stack = bench, stack
        self.response = bench.scratch / "response.json"
        self.stdio: Command = [sys.executable, "-c", STDIO_SERVER, self.response]
        http = self.start([sys.executable, "-c", HTTP_SERVER, self.response])
        stack.callback(http.kill)
        assert http.stdout
        self.port = int(http.stdout.readline())
        self.proxied_stdio: Command = [BINARY, "mcp", "--", *self.stdio]
        self.proxied_http: Command = [BINARY, "mcp", "--url", f"http://127.0.0.1:{self.port}"]

    def answer_with(self, *texts: str, **members: object) -> None:
        result = {"content": [{"type": "text", "text": text} for text in texts], **members}
        self.response.write_text(json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}) + "\n")

    def start(self, command: Command, **env: str) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=self.bench.env | env)
        return self.stack.enter_context(process)

    def over_http(self) -> Call:
        connection = self.stack.enter_context(socket.create_connection(("127.0.0.1", self.port)))
        replies: BinaryIO = self.stack.enter_context(connection.makefile("rb"))
        request = b"POST / HTTP/1.1\r\ncontent-length: %d\r\n\r\n%s" % (len(REQUEST), REQUEST)

        def call() -> bytes:
            connection.sendall(request)
            return [replies.readline() for _ in range(4)][-1]

        return call


def over_stdio(process: subprocess.Popen[bytes]) -> Call:
    def call() -> bytes:
        assert process.stdin and process.stdout
        process.stdin.write(REQUEST)
        process.stdin.flush()
        return process.stdout.readline()

    return call


def milliseconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


@contextmanager
def rigged(bench: Bench) -> Iterator[Rig]:
    with ExitStack() as stack:
        yield Rig(bench, stack)


def proxy(bench: Bench) -> Iterator[Row]:
    bench.call([BINARY, "event", "agent", "started"])
    with rigged(bench) as rig:
        rig.answer_with("a line of a small result\n" * 40)
        direct = over_stdio(rig.start(rig.stdio))
        yield small_call("a 1 KB call through `mcp`", direct, rig.start(rig.proxied_stdio))
        yield small_call(
            "the same inside a run", direct, rig.start(rig.proxied_stdio, TAILSPOOL_STREAM="agent")
        )
        yield small_call("the same with `--url`", rig.over_http(), rig.start(rig.proxied_http))

        text = corpus(LARGE_MEGABYTES).read_text()
        rig.answer_with(text)
        yield large_result("text through `mcp`", rig, rig.proxied_stdio)
        yield large_result("text with `--url`", rig, rig.proxied_http)
        rig.answer_with(json.dumps(text.splitlines()))
        yield large_result("JSON through `mcp`", rig, rig.proxied_stdio)
        words = text.split()[:500_000]
        rig.answer_with(*words, structuredContent=dict(enumerate(words)))
        yield large_result("small blocks and members through `mcp`", rig, rig.proxied_stdio)


def small_call(what: str, direct: Call, process: subprocess.Popen[bytes]) -> Row:
    rivals = [direct, over_stdio(process)]
    assert len({call() for call in rivals}) == 1
    rounds = [[[milliseconds(call) for _ in range(CALLS)] for call in rivals] for _ in range(ROUNDS)]
    theirs, ours = (statistics.median(chain(*times)) for times in zip(*rounds, strict=True))
    measured = f"{ours - theirs:.3f} ms more ({ours:.3f} and {theirs:.3f} ms)"
    return Row(what, measured, "at most 10% or 0.2 ms", ours - theirs <= max(theirs / 10, 0.2))


def large_result(what: str, rig: Rig, command: Command) -> Row:
    process = rig.start(command)
    call = over_stdio(process)
    assert "tailspool/stream" in json.loads(call())["result"]["_meta"]
    # More than once, since memory that is not given back would add up.
    millis = statistics.median(milliseconds(call) for _ in range(ROUNDS))
    peak, size = field(Path(f"/proc/{process.pid}/status"), "VmHWM") * 1024, rig.response.stat().st_size
    measured = f"{peak / size:.1f}x its size ({peak / 2**20:.0f} MiB), in {millis:.0f} ms"
    return Row(f"memory for {size / 1e6:.0f} MB of {what}", measured, "at most 3x", peak <= 3 * size)
