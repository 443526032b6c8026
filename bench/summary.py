"""Summarizing a long stream, beside printing it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from .harness import BINARY, Bench, Row, corpus, in_turns

NOTHING = Path("/dev/null")


def summary(bench: Bench) -> Iterator[Row]:
    source = corpus(256)
    bench.piped([source], [BINARY, "record", "corpus"])
    bench.rest()
    with source.open("rb") as lines:
        calls = sum(b'"content":[{"type":"tool_use"' in line for line in lines)
    if json.loads(bench.call([BINARY, "summary", "corpus", "--json"]))["tool_calls"] != calls:
        raise SystemExit("`summary` did not count the corpus's tool calls")

    ours, raw = in_turns(
        lambda: bench.piped([NOTHING], [BINARY, "summary", "corpus"]),
        lambda: bench.piped([NOTHING], [BINARY, "logs", "corpus", "--raw"]),
    )
    yield Row(
        "`summary`, 256 MB, beside `logs --raw`",
        f"{ours.seconds / raw.seconds:.1f}x its time ({ours.seconds:.2f} and {raw.seconds:.2f} s)",
        "at most 4x",
        ours.seconds <= 4 * raw.seconds,
    )
    yield Row("its peak memory", f"{ours.peak_mib:.1f} MiB", "at most 64 MiB", ours.peak_mib <= 64)
