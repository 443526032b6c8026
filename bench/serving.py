"""The server: paging, searching, watching, revoking and shipping. The clients share its two cores."""

from __future__ import annotations

import contextlib
import http.client
import json
import multiprocessing
import os
import random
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
from urllib.parse import urlencode

from .harness import BINARY, ROUNDS, Bench, Command, Cost, Row, corpus, in_turns

STREAMS, WATCHERS, LINES_A_SECOND, SECONDS = 100, 1000, 10, 15
SHIPPERS, SHIPPED_LINES = 300, 50_000
SMALL_STREAMS, DISTINCT_STREAMS, SMALL_LINES, SMALL_ROUNDS = 5000, 10, 20, 3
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
    bench.rest()
    last_seq = json.loads(bench.call([BINARY, "ls", "--json"]))["last_seq"]
    with serving(bench, bench.store) as server:
        for what, limit in [("the default `limit`", ""), ("`limit=10000`", "limit=10000")]:
            rate = statistics.median(page_through(server, last_seq, limit) for _ in range(ROUNDS))
            measured = f"{rate:.0f} MB of JSON a second"
            yield Row(f"one client paging the corpus, {what}", measured, "at least 200", rate >= 200)


def page_through(server: Server, last_seq: int, limit: str) -> float:
    """Parses each page's envelope and not its records, which would measure Python."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    headers = {"Authorization": f"Bearer {server.token}"}
    start, query, size = time.perf_counter(), "", 0
    while True:
        connection.request("GET", f"/v1/streams/corpus/records?{limit}{query}", headers=headers)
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


def fruitless(bench: Bench) -> Iterator[Row]:
    """No automaton of a sane size remembers where the last hundreds of `a` were."""
    letters = random.Random(1).randbytes(64 << 20).translate(b"ab" * 128)
    lines = b"\n".join(letters[start : start + 2000] for start in range(0, len(letters), 2000))
    for name, text in [("lines", lines), ("line", letters)]:
        subprocess.run([BINARY, "record", name], env=bench.env, input=text + b"\n", check=True)
    bench.piped([corpus(256)], [BINARY, "record", "corpus"])
    costly = [r"a(?:\B[ab]?){330}a[ab]{20}[^ab]", "[ab]*a[ab]{20000}[^ab]"]
    with serving(bench, bench.store) as server:
        for what, name, patterns in [
            ("the corpus", "corpus", [r"\b\w+ \w+\b.{40}\b[^\x00-\x7f]{9}"]),
            ("lines of 2 kB, by costly patterns", "lines", costly),
            ("one line of 64 MiB, by costly patterns", "line", costly),
        ]:
            longest = max(
                seconds
                for pattern in patterns
                for start in ("from=1", "tail=1")
                for seconds in answer_times(server, f"{name}/records?{urlencode({'grep': pattern})}", start)
            )
            what = f"the longest answer of a fruitless search of {what}"
            yield Row(what, f"{longest:.1f} s", "at most 10 s", longest <= 10)


def answer_times(server: Server, target: str, start: str) -> Iterator[float]:
    """Of the first two pages, or of the refusal of a pattern. It gives up on one after 30 s."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    headers = {"Authorization": f"Bearer {server.token}"}
    for _ in range(2):
        began, page = time.perf_counter(), {}
        connection.request("GET", f"/v1/streams/{target}&{start}", headers=headers)
        with contextlib.suppress(TimeoutError):
            page = json.load(connection.getresponse())
        yield time.perf_counter() - began
        if page.get("records") or ("code" in page and "too large" not in page["detail"]):
            raise SystemExit(f"the search was not fruitless: {page}")
        if not page.get("more"):
            return
        start = f"cursor={page['cursor']}"


def revocation(bench: Bench) -> Iterator[Row]:
    """From the start of `token revoke`, which is another process, to the end of the watch."""
    bench.call([BINARY, "event", "s", "made"])
    times = []
    with serving(bench, bench.store) as server:
        for number in range(3 * ROUNDS):
            create: Command = [BINARY, "token", "create", f"t{number}", "--scope", "read,content"]
            token = bench.call(create).decode().strip()
            connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
            connection.request("GET", "/v1/streams/s/watch", headers={"Authorization": f"Bearer {token}"})
            watch = connection.getresponse()
            # So that revocations fall anywhere between the server's looks at the tokens.
            time.sleep(random.uniform(0, 0.3))
            began = time.perf_counter()
            bench.call([BINARY, "token", "revoke", f"t{number}"])
            events = watch.read()
            times.append(time.perf_counter() - began)
            if not events.startswith(b"event: page") or b"token_invalid" not in events:
                raise SystemExit("the watch did not end by its revocation")
    measured = f"median {statistics.median(times):.2f} s, longest {max(times):.2f} s"
    yield Row("from a revocation to the end of an open watch", measured, "at most 1 s", max(times) <= 1)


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
    yield Row("`ship` over loopback, 256 MB, beside `record`", measured, "at least 0.5x", speed >= 0.5)


def ship_all(bench: Bench) -> Iterator[Row]:
    """Each round has stores of its own, so that nothing has been shipped and nothing is being deleted."""
    lines = corpus(1).read_bytes().splitlines(keepends=True)
    texts = [b"".join(lines[number * SMALL_LINES :][:SMALL_LINES]) for number in range(DISTINCT_STREAMS)]
    for number, text in enumerate(texts):
        subprocess.run([BINARY, "record", f"s{number}"], env=bench.env, input=text, check=True)
    stores = [bench.scratch / f"local{number}" for number in range(SMALL_ROUNDS)]
    for store in stores:
        streams = shutil.copytree(bench.store, store) / "streams"
        for number in range(DISTINCT_STREAMS, SMALL_STREAMS):
            shutil.copytree(streams / f"s{number % DISTINCT_STREAMS}", streams / f"s{number}")
    to_verify, to_send, nothing = iter(stores), iter(stores), [Path(os.devnull)]

    def verify() -> Cost:
        return bench.piped(nothing, [BINARY, "--dir", next(to_verify), "verify"])

    def send() -> Cost:
        store = next(to_send)
        with serving(bench, store.with_suffix(".remote")) as server:
            (token := bench.scratch / "token").write_text(server.token)
            flags: Command = ["--to", f"http://127.0.0.1:{server.port}", "--token-file", token]
            return bench.piped(nothing, [BINARY, "--dir", store, "ship", "--all", *flags])

    verified, shipped = in_turns(verify, send, rounds=SMALL_ROUNDS)
    for store in stores:
        listing = bench.call([BINARY, "--dir", store.with_suffix(".remote"), "ls", "--json"])
        if [json.loads(line)["last_seq"] for line in listing.splitlines()] != [SMALL_LINES] * SMALL_STREAMS:
            raise SystemExit("not every line was stored once")
    times = shipped.seconds / verified.seconds
    rates = (
        f"{SMALL_STREAMS / shipped.seconds:,.0f} and {SMALL_STREAMS / verified.seconds:,.0f} streams a second"
    )
    what = f"`ship --all` of {SMALL_STREAMS:,} streams of {SMALL_LINES} lines, beside `verify` of them"
    yield Row(what, f"{times:.1f}x its time ({rates})", "at most 20x", times <= 20)


def shippers(bench: Bench) -> Iterator[Row]:
    """All at once, each with a store and a subject of its own, so that only the server's limits hold them."""
    remote, lines = bench.scratch / "remote", b"".join(b"line %d\n" % n for n in range(SHIPPED_LINES))
    names = [f"s{number}" for number in range(SHIPPERS)]
    for name in names:
        record: list[str | Path] = [BINARY, "--dir", bench.scratch / name, "record", name]
        subprocess.run(record, env=bench.env, input=lines, check=True)
        token = bench.call([BINARY, "--dir", remote, "token", "create", name, "--scope", "write"])
        (bench.scratch / f"{name}.token").write_bytes(token)
    with serving(bench, remote) as server:
        flags, start = ["--to", f"http://127.0.0.1:{server.port}", "--token-file"], time.perf_counter()
        running = [
            subprocess.Popen(
                [BINARY, "--dir", name, "ship", name, *flags, f"{name}.token"],
                env=bench.env,
                cwd=bench.scratch,
                stderr=subprocess.DEVNULL,
            )
            for name in names
        ]
        statuses = {shipper.wait() for shipper in running}
        seconds, peak = time.perf_counter() - start, server.peak_mib()
    stored = (bench.call([BINARY, "--dir", remote, "logs", name, "--raw", "--strict"]) for name in names)
    if statuses != {0} or any(text != lines for text in stored):
        raise SystemExit("not every line was stored once")
    what = f"the server's peak memory under {SHIPPERS} shippers of {SHIPPED_LINES:,} short lines"
    yield Row(what, f"{peak:.0f} MiB, every line stored in {seconds:.0f} s", "at most 256 MiB", peak <= 256)
