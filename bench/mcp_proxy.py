"""What the MCP proxy adds to a small call, and the memory that it takes for a large result."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .harness import BINARY, ROUNDS, Bench, Command, Row, corpus
from .supervision import field

CALLS = 2000
LARGE_MEGABYTES = 20

# It answers with the file that a call names. Being quicker than any real server, it hides nothing.
SERVER = """
import json, sys
for request in map(json.loads, sys.stdin.buffer):
    with open(request["params"]["arguments"]["path"], "rb") as file:
        sys.stdout.buffer.write(b'{"jsonrpc":"2.0","id":%d,"result":%s}\\n' % (request["id"], file.read()))
    sys.stdout.buffer.flush()
"""
DIRECT: Command = [sys.executable, "-c", SERVER]
PROXIED: Command = [BINARY, "mcp", "--", *DIRECT]


class Client:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process

    def call(self, result: Path) -> tuple[bytes, float]:
        """The response, and the milliseconds that it took."""
        params = {"name": "read", "arguments": {"path": str(result)}}
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        assert self.process.stdin and self.process.stdout
        start = time.perf_counter()
        self.process.stdin.write(request.encode() + b"\n")
        self.process.stdin.flush()
        response = self.process.stdout.readline()
        return response, (time.perf_counter() - start) * 1000


@contextmanager
def connected(bench: Bench, command: Command, run: str | None = None) -> Iterator[Client]:
    env = bench.env | ({"TAILSPOOL_STREAM": run} if run else {})
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as process:
        yield Client(process)


def result_file(bench: Bench, text: str) -> Path:
    path = bench.scratch / "result.json"
    path.write_text(json.dumps({"content": [{"type": "text", "text": text}]}))
    return path


def proxy(bench: Bench) -> Iterator[Row]:
    yield from small_calls(bench)
    text = corpus(LARGE_MEGABYTES).read_text()
    yield large_result(bench, "text", text)
    yield large_result(bench, "JSON", json.dumps(text.splitlines()))


def small_calls(bench: Bench) -> Iterator[Row]:
    result = result_file(bench, "a line of a small result\n" * 40)
    bench.call([BINARY, "event", "agent", "started"])
    with ExitStack() as stack:
        rivals = [(DIRECT, None), (PROXIED, None), (PROXIED, "agent")]
        clients = [stack.enter_context(connected(bench, *rival)) for rival in rivals]
        assert len({client.call(result)[0] for client in clients}) == 1
        times: list[list[float]] = [[] for _ in clients]
        for _ in range(ROUNDS):
            for own, client in zip(times, clients, strict=True):
                own.extend(client.call(result)[1] for _ in range(CALLS))
    direct, *proxied = map(statistics.median, times)
    for what, ours in zip(["a 1 KB call through `mcp`", "the same inside a run"], proxied, strict=True):
        measured = f"{ours - direct:.3f} ms more ({ours:.3f} and {direct:.3f} ms)"
        yield Row(what, measured, "at most 10% or 0.2 ms", ours - direct <= max(direct / 10, 0.2))


def large_result(bench: Bench, kind: str, text: str) -> Row:
    result = result_file(bench, text)
    with connected(bench, PROXIED) as client:
        # More than once, since memory that is not given back would add up.
        calls = [client.call(result) for _ in range(3)]
        peak = field(Path(f"/proc/{client.process.pid}/status"), "VmHWM") * 1024
    assert all("tailspool/stream" in json.loads(response)["result"]["_meta"] for response, _ in calls)
    size, millis = result.stat().st_size, statistics.median(millis for _, millis in calls)
    measured = f"{peak / size:.1f}x its size ({peak / 2**20:.0f} MiB), in {millis:.0f} ms"
    return Row(f"memory of `mcp` for {size / 1e6:.0f} MB of {kind}", measured, "at most 3x", peak <= 3 * size)
