"""Recording a flood, and reading the end of a long stream. Masking and compression are on."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path

from .harness import BINARY, Bench, Cost, Row, allocated, corpus, in_turns


def s6_log(bench: Bench, source: Path) -> Cost:
    directory = bench.scratch / "s6"
    shutil.rmtree(directory, ignore_errors=True)
    return bench.piped([source], ["s6-log", "-b", "n1000", "s16000000", "T", directory])


def record(bench: Bench) -> Iterator[Row]:
    source = corpus(256)
    size = source.stat().st_size
    stored = []

    def tailspool() -> Cost:
        shutil.rmtree(bench.store, ignore_errors=True)
        cost = bench.piped([source], [BINARY, "record", "corpus"])
        stored.append(allocated(bench.store))
        return cost

    ours, peer = in_turns(tailspool, lambda: s6_log(bench, source))
    if bench.call([BINARY, "logs", "corpus", "--raw", "--strict"]) != source.read_bytes():
        raise SystemExit("what was recorded is not the corpus")

    speed, rates = peer.seconds / ours.seconds, [size / 1e6 / cost.seconds for cost in (ours, peer)]
    yield Row(
        "`record`, 256 MB, beside `s6-log`",
        f"{speed:.1f}x its speed ({rates[0]:.0f} and {rates[1]:.0f} MB/s), "
        f"{ours.cpu_seconds / peer.cpu_seconds:.2f}x its CPU",
        "at least 2.5x its speed",
        speed >= 2.5,
    )
    yield Row("its peak memory", f"{ours.peak_mib:.1f} MiB", "at most 16 MiB", ours.peak_mib <= 16)
    shrink = size / max(stored)
    yield Row("its store", f"1/{shrink:.2f} of the input", "at most 1/5", shrink >= 5)


def tail(bench: Bench) -> Iterator[Row]:
    source = corpus(25)
    for name, copies in ("short", 1), ("long", 100):
        bench.piped([source] * copies, [BINARY, "record", name, "--max-size", "2GiB"])
    commands = [[str(BINARY), "logs", name, "-n", "100"] for name in ("short", "long")]
    if any(bench.call(command) != bench.call(["tail", "-n", "100", source]) for command in commands):
        raise SystemExit("`logs -n 100` did not print the last 100 lines")

    short, long = bench.brief(*commands)
    yield Row(
        "`logs -n 100` on 2.5 GB, beside 25 MB",
        f"{long / short:.2f}x its time ({long:.2f} and {short:.2f} ms)",
        "at most 1.5x",
        long <= 1.5 * short,
    )
