"""Whether commands start as soon as with the last release. It builds that, and runs only when it is named."""

from __future__ import annotations

import random
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass

from .harness import BINARY, ROOT, Bench, Row, evict

RELEASED = ROOT / "target/bench-released/tailspool"
CLOCK = ["date", "+%s%N"]
RUNS = {"the start of a command under `run`": [], "the same in a stream that exists": ["--name=a"]}
# Where a store lands on the disk can cost as much as the two builds differ.
STORES = 10
PAIRS_PER_STORE = 60
# The release differs from a copy of itself by up to this share.
NOISE = 0.01


@dataclass(frozen=True)
class Call:
    began_ns: int
    ended_ns: int
    stdout: bytes


def start(bench: Bench) -> Iterator[Row]:
    subprocess.run([ROOT / "tests/support/released/setup", "--optimised"], check=True)
    evict(RELEASED)
    for what, flags in RUNS.items():
        pairs = in_pairs(bench, ["run", *flags, "--", *CLOCK])
        started = [[int(call.stdout) - call.began_ns for call in pair] for pair in pairs]
        remark = f"; {median_ratio(durations(pairs)):.2f}x until `run` has exited"
        yield row(what, started, remark)
    for args in (["logs", "a", "-n", "1"], ["ls"], ["--version"]):
        yield row(f"`{' '.join(args)}`", durations(in_pairs(bench, args)))


def in_pairs(bench: Bench, args: list[str]) -> list[list[Call]]:
    """Ours and the release's, each with stores of its own. Which goes first is left to chance."""
    pairs = []
    for store in range(STORES):
        for _ in range(PAIRS_PER_STORE):
            calls = {}
            for side, binary in random.sample([("ours", BINARY), ("released", RELEASED)], 2):
                env = bench.env | {"TAILSPOOL_DIR": str(bench.scratch / f"{side}-{store}")}
                began = time.time_ns()
                done = subprocess.run(
                    [binary, *args], env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True
                )
                calls[side] = Call(began, time.time_ns(), done.stdout)
            pairs.append([calls["ours"], calls["released"]])
    return pairs


def durations(pairs: list[list[Call]]) -> list[list[int]]:
    return [[call.ended_ns - call.began_ns for call in pair] for pair in pairs]


def median_ratio(pairs_ns: list[list[int]]) -> float:
    return statistics.median(ours / released for ours, released in pairs_ns)


def row(what: str, pairs_ns: list[list[int]], remark: str = "") -> Row:
    ours, released = (statistics.median(times) / 1e6 for times in zip(*pairs_ns, strict=True))
    ratio = median_ratio(pairs_ns)
    measured = f"{ratio:.2f}x its time ({ours:.2f} and {released:.2f} ms){remark}"
    return Row(f"{what}, beside 0.1.0", measured, "1x, within noise", ratio <= 1 + NOISE)
