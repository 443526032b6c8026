"""The server: paging, a thousand watchers, and shipping. The clients share its two cores."""

from __future__ import annotations

import contextlib
import http.client
import json
import multiprocessing
import re
import resource
import selectors
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .harness import BINARY, ROUNDS, Bench, Cost, Row, corpus, in_turns

STREAMS, WATCHERS, LINES_A_SECOND, SECONDS = 100, 1000, 10, 15
STAMP = re.compile(rb"written at (\d+)")


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    token: str

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


@contextlib.contextmanager
def serving(bench: Bench, store: Path) -> Iterator[Server]:
    tailspool: list[str | Path] = [BINARY, "--dir", store]
    token = bench.call([*tailspool, "token", "create", "bench", "--scope", "read,content,write"])
    command = [*tailspool, "serve", "--listen", "127.0.0.1:0", "--rate-limit", "0"]
    with subprocess.Popen(command, env=bench.env, stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            yield Server(server.pid, int(server.stdout.readline().split(b":")[-1]), token.decode().strip())
        finally:
            server.terminate()


def pages(bench: Bench) -> Iterator[Row]:
    bench.piped([corpus(256)], [BINARY, "record", "corpus"])
    last_seq = json.loads(bench.call([BINARY, "ls", "--json"]))["last_seq"]
    with serving(bench, bench.store) as server:
        rate = statistics.median(page_through(server, last_seq) for _ in range(ROUNDS))
    yield Row(
        "one client paging the corpus, `limit=10000`",
        f"{rate:.0f} MB of JSON a second",
        "at least 200",
        rate >= 200,
    )


def page_through(server: Server, last_seq: int) -> float:
    """Parses each page's envelope and not its records, which would measure Python."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    headers = {"Authorization": f"Bearer {server.token}"}
    start, query, size = time.perf_counter(), "", 0
    while True:
        connection.request("GET", f"/v1/streams/corpus/records?limit=10000{query}", headers=headers)
        body = connection.getresponse().read()
        size += len(body)
        envelope = json.loads(b"{" + body[body.rindex(b'],"cursor":') + 2 :])
        if not envelope["more"]:
            break
        query = f"&cursor={envelope['cursor']}"
    seconds = time.perf_counter() - start
    if json.loads(body)["records"][-1]["seq"] != last_seq:
        raise SystemExit("the pages did not reach the end")
    return size / 1e6 / seconds


def watchers(bench: Bench) -> Iterator[Row]:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    names = [f"s{number}" for number in range(STREAMS)]
    for name in names:
        bench.call([BINARY, "event", name, "made"])
    with serving(bench, bench.store) as server, selectors.DefaultSelector() as selector:
        for number in range(WATCHERS):
            watch = socket.create_connection(("127.0.0.1", server.port))
            head = f"GET /v1/streams/{names[number % STREAMS]}/watch?tail=0 HTTP/1.1\r\nHost: bench\r\n"
            watch.sendall(f"{head}Authorization: Bearer {server.token}\r\n\r\n".encode())
            if not watch.recv(4096).startswith(b"HTTP/1.1 200"):
                raise SystemExit("a watch was refused")
            selector.register(watch, selectors.EVENT_READ, watch)
        writer = multiprocessing.Process(target=write_lines, args=(bench, names))
        writer.start()
        delays: list[int] = []
        while len(delays) < WATCHERS * LINES_A_SECOND * SECONDS:
            if not (ready := selector.select(timeout=9)):
                raise SystemExit(f"only {len(delays)} lines were delivered")
            for key, _ in ready:
                stamps = STAMP.findall(key.data.recv(1 << 20))
                delays.extend(time.monotonic_ns() - int(stamp) for stamp in stamps)
        writer.join()
        peak = server.peak_mib()
    median, p99 = (statistics.quantiles(delays, n=100)[index] / 1e6 for index in (49, 98))
    what = "1,000 watchers of 100 streams, from write to delivery"
    yield Row(what, f"p50 {median:.1f} ms, p99 {p99:.1f} ms", "p99 at most 50 ms", p99 <= 50)
    yield Row("the server's peak memory then", f"{peak:.0f} MiB", "at most 200 MiB", peak <= 200)


def write_lines(bench: Bench, names: list[str]) -> None:
    """Into one `record` for each stream, evenly spread in time."""
    recorders = [
        subprocess.Popen([BINARY, "record", name], env=bench.env, stdin=subprocess.PIPE, bufsize=0)
        for name in names
    ]
    while bench.call([BINARY, "ls"]).count(b" running ") < len(names):
        time.sleep(0.1)
    start, rate = time.monotonic(), len(names) * LINES_A_SECOND
    for number in range(rate * SECONDS):
        time.sleep(max(0, start + number / rate - time.monotonic()))
        pipe = recorders[number % len(names)].stdin
        assert pipe
        pipe.write(f"written at {time.monotonic_ns()} ".ljust(199, ".").encode() + b"\n")
    for recorder in recorders:
        recorder.communicate()


def ship(bench: Bench) -> Iterator[Row]:
    source, remote = corpus(256), bench.scratch / "remote"

    def record() -> Cost:
        shutil.rmtree(bench.store, ignore_errors=True)
        return bench.piped([source], [BINARY, "record", "corpus"])

    def send() -> Cost:
        shutil.rmtree(remote, ignore_errors=True)
        with serving(bench, remote) as server:
            (token := bench.scratch / "token").write_text(server.token)
            url = f"http://127.0.0.1:{server.port}"
            return bench.piped([token], [BINARY, "ship", "corpus", "--to", url, "--token-file", token])

    local, shipped = in_turns(record, send)
    if bench.call([BINARY, "--dir", remote, "logs", "corpus", "--raw", "--strict"]) != source.read_bytes():
        raise SystemExit("what arrived is not the corpus")
    speed = local.seconds / shipped.seconds
    measured = f"{speed:.2f}x its speed ({source.stat().st_size / 1e6 / shipped.seconds:.0f} MB/s)"
    yield Row("`ship` over loopback, 256 MB, beside `record`", measured, "at least 0.25x", speed >= 0.25)
