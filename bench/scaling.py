"""The same work at ten times the size."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from functools import partial

from .harness import BINARY, Bench, Cost, Row, corpus, in_turns
from .reading import REGEX

ROUNDS = 3
# What one command's figures vary by from run to run.
TIME_NOISE = 1.1
MEMORY_NOISE_MIB = 1.5
DISTINCT_STREAMS = 10
# Ten times the records, through a heap: 10 * log(5000) / log(500).
MERGE_GROWTH = 14


def scale(bench: Bench) -> Iterator[Row]:
    def record(copies: int) -> Cost:
        shutil.rmtree(bench.store / f"streams/x{copies}", ignore_errors=True)
        return bench.piped([corpus(256)] * copies, [BINARY, "record", f"x{copies}", "--max-size", "2GiB"])

    def logs(*flags: str) -> Callable[[int], Cost]:
        return lambda copies: bench.drained([BINARY, "logs", f"x{copies}", *flags])

    works = {"record": record, "logs --raw": logs("--raw"), "logs --grep": logs("--grep", REGEX)}
    for what, work in works.items():
        once, tenfold = in_turns(partial(work, 1), partial(work, 10), rounds=ROUNDS)
        growth = tenfold.seconds / once.seconds
        yield Row(
            f"`{what}`, 2.56 GB beside 256 MB",
            f"{growth:.1f}x its time, in {tenfold.peak_mib:.1f} and {once.peak_mib:.1f} MiB",
            "10x and the same memory, within noise",
            growth <= 10 * TIME_NOISE and tenfold.peak_mib <= once.peak_mib + MEMORY_NOISE_MIB,
        )
    yield merging(bench)


def merging(bench: Bench) -> Row:
    """Streams of 20 lines. They are copies of a few, since recording each would wait for the disk."""
    streams = bench.store / "streams"
    names = [f"m{index}" for index in range(5000)]
    lines = bench.scratch / "lines"
    lines.write_text("".join(f"line {number} of a small stream\n" for number in range(20)))
    for index, name in enumerate(names):
        if index < DISTINCT_STREAMS:
            bench.piped([lines], [BINARY, "record", name])
        else:
            shutil.copytree(streams / names[index % DISTINCT_STREAMS], streams / name)

    def logs(count: int) -> Cost:
        return bench.drained(["prlimit", "--nofile=1024", BINARY, "logs", *names[:count]])

    few, many = in_turns(partial(logs, 500), partial(logs, 5000), rounds=ROUNDS)
    growth = many.seconds / few.seconds
    return Row(
        "`logs` of 5,000 small streams beside 500, with 1,024 descriptors",
        f"{growth:.1f}x its time ({many.seconds:.2f} s), in {many.peak_mib:.1f} and {few.peak_mib:.1f} MiB",
        f"{MERGE_GROWTH:.0f}x, within noise",
        growth <= MERGE_GROWTH * TIME_NOISE,
    )
