"""A burst through the `tracing` layer, beside `tracing-appender` in its blocking mode.

Each is timed from its first event until its guard has been dropped. In that time the layer also
masks, compresses and syncs, which the other does not.
"""

from __future__ import annotations

import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .harness import BINARY, ROOT, Bench, Cost, Row, corpus, in_turns

BURST = ROOT / "target/dist/examples/burst"
EVENTS = 1_000_000


def burst(bench: Bench) -> Iterator[Row]:
    build = ["cargo", "build", "--locked", "--profile=dist", "--package", "tailspool", "--example", "burst"]
    subprocess.run(build, cwd=ROOT, check=True)
    yield compare(bench, "with a span and three fields", [])
    yield compare(bench, "each a line of the corpus", [corpus(256)])


def compare(bench: Bench, what: str, lines: list[Path]) -> Row:
    plain = bench.scratch / "plain"

    def take(writer: str, directory: Path) -> Cost:
        shutil.rmtree(directory, ignore_errors=True)
        bench.call(["sync"])
        return Cost(float(bench.call([BURST, writer, directory, str(EVENTS), *lines])), 0, 0)

    ours, peer = in_turns(lambda: take("tailspool", bench.store), lambda: take("appender", plain))
    # With --strict a gap fails the call. A long line's later parts are not events of their own.
    records = bench.call([BINARY, "logs", "burst", "--json", "--strict"]).splitlines()
    if sum("continues" not in json.loads(record) for record in records) != EVENTS:
        raise SystemExit("the layer did not store every event")

    speed, rates = peer.seconds / ours.seconds, [EVENTS / 1e6 / cost.seconds for cost in (ours, peer)]
    return Row(
        f"the `tracing` layer, a million events {what}, beside a blocking `tracing-appender`",
        f"{speed:.1f}x its speed ({rates[0]:.2f} and {rates[1]:.2f} million a second), none lost",
        "at least 1.5x its speed",
        speed >= 1.5,
    )
