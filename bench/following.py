"""The delay from an agent's write to a follower's output."""

from __future__ import annotations

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack

from .harness import BINARY, Bench, Command, Row, corpus

WRITES = 3000
BURST_LINES = 100
PAUSE_SECONDS = 0.002


class Chain:
    """A writer that we feed, and a follower of what it stores."""

    def __init__(self, stack: ExitStack, bench: Bench, writer: Command, follower: Command) -> None:
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        writing = stack.enter_context(subprocess.Popen(writer, stdin=pipe, env=bench.env))
        following = stack.enter_context(subprocess.Popen(follower, stdout=pipe, stderr=quiet, env=bench.env))
        stack.callback(following.terminate)
        assert writing.stdin and following.stdout
        self.input, self.output = writing.stdin.fileno(), following.stdout.fileno()
        self.delay(b"ready\n")

    def delay(self, text: bytes) -> float:
        """The milliseconds until the last byte has come out. The text must fit a pipe."""
        start, seen = time.perf_counter(), b""
        os.write(self.input, text)
        while len(seen) < len(text):
            more = os.read(self.output, 1 << 20)
            if not more:
                raise SystemExit("a follower ended")
            seen += more
        took = time.perf_counter() - start
        if seen != text:
            raise SystemExit("a follower did not print what was written")
        time.sleep(PAUSE_SECONDS)
        return took * 1000


def follow(bench: Bench) -> Iterator[Row]:
    lines = [line for line in corpus(25).read_bytes().splitlines(keepends=True) if len(line) < 600]
    # A piece of a streamed text may wait for the next one, which is not written until it has come out.
    lines = [line for line in lines if b"content_block_delta" not in line]
    plain = bench.scratch / "plain"
    plain.touch()
    with ExitStack() as stack:
        chains = [
            Chain(stack, bench, [BINARY, "record", "live"], [BINARY, "logs", "live", "-f"]),
            Chain(stack, bench, ["sh", "-c", 'exec cat >>"$0"', plain], ["tail", "-n+1", "-F", plain]),
        ]
        for what, count in ("single lines", 1), (f"bursts of {BURST_LINES} lines", BURST_LINES):
            starts = (turn * count % (len(lines) - count) for turn in range(WRITES))
            texts = (b"".join(lines[start : start + count]) for start in starts)
            delays = [[chain.delay(text) for chain in chains] for text in texts]
            ours, peer = (statistics.quantiles(own, n=100) for own in zip(*delays, strict=True))
            yield Row(
                f"write to `logs -f`, {what}, beside `cat` and `tail -F`",
                f"p99 {ours[98] / peer[98]:.1f}x its delay ({ours[98]:.2f} and {peer[98]:.2f} ms; "
                f"p50 {ours[49]:.2f} and {peer[49]:.2f})",
                "at most 5x",
                ours[98] <= 5 * peer[98],
            )
