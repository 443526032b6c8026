"""The journal on NATS JetStream. The nodes, the gateways and the clients share the machine's cores."""

from __future__ import annotations

import contextlib
import http.client
import itertools
import json
import os
import shutil
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .harness import BINARY, ROUNDS, Bench, Cost, Row, corpus, in_turns
from .serving import Server

NATS_SERVER = os.environ.get("NATS_SERVER", "/usr/sbin/nats-server")
MEGABYTES, LINES, LINES_A_SECOND, STREAMS, BATCHES, LINES_A_BATCH = 256, 2000, 200, 10_000, 4000, 20
CLIENTS = 4


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def running(bench: Bench, command: list[str | Path]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, env=bench.env, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def cluster(bench: Bench, nodes: int) -> Iterator[tuple[list[str], list[int]]]:
    """Its URLs and its processes."""
    ports, routes = (
        [free_port() for _ in range(nodes)],
        [f"nats://127.0.0.1:{free_port()}" for _ in range(nodes)],
    )
    with contextlib.ExitStack() as stack:
        home, pids = stack.enter_context(tempfile.TemporaryDirectory(dir=bench.scratch)), []
        for port, route in zip(ports, routes, strict=True):
            flags = f"--name n{port} --addr 127.0.0.1 --port {port} --jetstream --log /dev/null"
            if nodes > 1:
                flags += f" --cluster_name bench --cluster {route} --routes {','.join(routes)}"
            node = running(bench, [NATS_SERVER, *flags.split(), "--store_dir", f"{home}/{port}"])
            pids.append(stack.enter_context(node).pid)
        for port in ports:
            await_port(port)
        yield [f"nats://127.0.0.1:{port}" for port in ports], pids


def await_port(port: int) -> None:
    for _ in range(600):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise SystemExit("nats-server did not start")


@contextlib.contextmanager
def gateway(bench: Bench, *store: str | Path) -> Iterator[Server]:
    mint = ["token", "create", f"bench-{time.monotonic_ns()}", "--scope", "read,content,write,admin"]
    token = bench.call([BINARY, *mint, *store]).decode().strip()
    with running(bench, [BINARY, "serve", "--listen", "127.0.0.1:0", "--rate-limit", "0", *store]) as server:
        assert server.stdout
        yield Server(server.pid, int(server.stdout.readline().split(b":")[-1]), token)


class Client:
    def __init__(self, server: Server) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", server.port)
        self.headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "text/plain"}

    def ask(self, path: str, body: bytes | None = None, batch: int | None = None) -> http.client.HTTPResponse:
        producer = {} if batch is None else {"Tailspool-Producer": "bench", "Tailspool-Batch": str(batch)}
        self.connection.request(
            "GET" if body is None else "POST", f"/v1/streams{path}", body, self.headers | producer
        )
        response = self.connection.getresponse()
        if response.status != 200:
            raise SystemExit(f"{path}: {response.read().decode()}")
        return response

    def json(self, path: str, body: bytes | None = None, batch: int | None = None) -> dict[str, Any]:
        return dict(json.load(self.ask(path, body, batch)))


def jetstream(bench: Bench) -> Iterator[Row]:
    yield ingest(bench)
    with (
        cluster(bench, 3) as (urls, pids),
        gateway(bench, "--store", urls[0]) as first,
        gateway(bench, "--store", urls[1]) as second,
    ):
        yield delivery(first, second)
        yield revocation(bench, urls[0], second)
        yield batch_costs(first, pids)
        yield from many_streams(first, second)


def ingest(bench: Bench) -> Row:
    """A shipper sends one batch at a time."""
    source, token = corpus(MEGABYTES), bench.scratch / "token"
    bench.piped([source], [BINARY, "record", "corpus"])

    def ship(*store: str | Path) -> Cost:
        with gateway(bench, *store) as server:
            token.write_text(server.token)
            url = f"http://127.0.0.1:{server.port}"
            cost = bench.piped([token], [BINARY, "ship", "corpus", "--to", url, "--token-file", token])
            logs = [
                BINARY,
                "logs",
                "corpus",
                "--raw",
                "--strict",
                "--server",
                url,
                "--token-file",
                str(token),
            ]
            if bench.call(list(map(str, logs))) != source.read_bytes():
                raise SystemExit("what arrived is not the corpus")
            return cost

    def to_files() -> Cost:
        shutil.rmtree(bench.scratch / "remote", ignore_errors=True)
        return ship("--dir", bench.scratch / "remote")

    def to_nats() -> Cost:
        with cluster(bench, 1) as (urls, _):
            return ship("--store", urls[0])

    files, nats = in_turns(to_files, to_nats)
    speed = files.seconds / nats.seconds
    measured = f"{speed:.2f}x its speed ({source.stat().st_size / 1e6 / nats.seconds:.0f} MB/s)"
    return Row(
        f"`ship` of {MEGABYTES} MB to one NATS node, beside a directory",
        measured,
        "at least 0.5x",
        speed >= 0.5,
    )


def delivery(first: Server, second: Server) -> Row:
    writer, acknowledged, delivered = Client(first), list[float](), list[float]()
    writer.json("/live/records", b"made\n")
    events = Client(second).ask("/live/watch?tail=0")

    def watch() -> None:
        while len(delivered) < LINES and (line := events.readline()):
            delivered.extend([time.perf_counter()] * line.count(b'"text":"line'))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    start = time.perf_counter()
    for number in range(LINES):
        time.sleep(max(0, start + number / LINES_A_SECOND - time.perf_counter()))
        writer.json("/live/records", b"line\n", number)
        acknowledged.append(time.perf_counter())
    watcher.join(30)
    delays = [(seen - told) * 1000 for told, seen in zip(acknowledged, delivered, strict=True)]
    median, p99 = (statistics.quantiles(delays, n=100)[index] for index in (49, 98))
    what = "three NATS nodes, from an acknowledgement to a watcher on the other gateway"
    return Row(what, f"p50 {median:.1f} ms, p99 {p99:.1f} ms", "p99 at most 50 ms", p99 <= 50)


def revocation(bench: Bench, url: str, server: Server) -> Row:
    longest = 0.0
    for _ in range(ROUNDS):
        token = bench.call([BINARY, "token", "create", "brief", "--scope", "read,content", "--store", url])
        events = Client(Server(server.pid, server.port, token.decode().strip())).ask("/live/watch?tail=0")
        bench.call([BINARY, "token", "revoke", "brief", "--store", url])
        start = time.perf_counter()
        if b"token_invalid" not in events.read():
            raise SystemExit("a watch ended for another reason")
        longest = max(longest, (time.perf_counter() - start) * 1000)
    what = "from a revocation through another node to the end of a watch"
    return Row(what, f"at most {longest:.0f} ms", "at most 1,000 ms", longest <= 1000)


def cpu_ms(pids: list[int]) -> float:
    stats = [Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split() for pid in pids]
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) * 1000 / os.sysconf("SC_CLK_TCK")


def in_parallel(server: Server, count: int, work: Callable[[Client, int], object]) -> None:
    def share(first: int) -> None:
        client = Client(server)
        for number in range(first, count, CLIENTS):
            work(client, number)

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(share, range(CLIENTS)))


def batch_costs(server: Server, nodes: list[int]) -> Row:
    """The inputs of the projection in docs/reference/jetstream.md."""
    with corpus(MEGABYTES).open("rb") as file:
        bodies = [b"".join(itertools.islice(file, LINES_A_BATCH)) for _ in range(BATCHES)]
    names = [f"agent-{number}" for number in range(10 * CLIENTS)]
    before = cpu_ms([server.pid]), cpu_ms(nodes)
    in_parallel(
        server, BATCHES, lambda client, n: client.json(f"/{names[n % len(names)]}/records", bodies[n], n)
    )
    ours, theirs = (cpu_ms([server.pid]) - before[0]) / BATCHES, (cpu_ms(nodes) - before[1]) / BATCHES
    stored = sum(Client(server).json(f"/{name}")["disk_bytes"] for name in names) / BATCHES
    what = f"a batch of {LINES_A_BATCH} lines ({sum(map(len, bodies)) / BATCHES:.0f} bytes) on three nodes"
    return Row(what, f"G {ours:.2f} ms, N {theirs:.2f} ms, B {stored:.0f} bytes", "none", True)


def many_streams(first: Server, second: Server) -> Iterator[Row]:
    in_parallel(first, STREAMS, lambda client, number: client.json(f"/run-{number:05}/records", b"line\n"))
    client = Client(second)

    def median_ms(paths: list[str]) -> float:
        times = []
        for path in paths:
            start = time.perf_counter()
            client.json(path)
            times.append((time.perf_counter() - start) * 1000)
        return statistics.median(times)

    page = median_ms(["?limit=100"] * 21)
    yield Row(
        f"a page of 100 of {STREAMS:,} streams on three nodes",
        f"{page:.0f} ms",
        "at most 250 ms",
        page <= 250,
    )
    opening = median_ms(
        [f"/run-{number:05}/records?tail=100" for number in range(0, STREAMS, STREAMS // 100)]
    )
    yield Row("the first page of one of them", f"{opening:.1f} ms", "at most 50 ms", opening <= 50)
