"""The masker alone, on text that names many secrets and holds none."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator

from .harness import BINARY, Bench, Row, corpus, in_turns
from .journal import s6_log


def mask(bench: Bench) -> Iterator[Row]:
    source = corpus(256)
    ours, peer = in_turns(lambda: bench.piped([source], [BINARY, "mask"]), lambda: s6_log(bench, source))
    rate, ratio = source.stat().st_size / 1e6 / ours.cpu_seconds, peer.cpu_seconds / ours.cpu_seconds
    yield Row(
        "`mask`, 256 MB, beside `s6-log`",
        f"{rate:.0f} MB a CPU-second, {ratio:.1f}x its rate",
        "at least 400 MB, or 4x",
        rate >= 400 or ratio >= 4,
    )

    with source.open("rb") as file:
        masked = subprocess.run([BINARY, "mask"], stdin=file, env=bench.env, check=True, capture_output=True)
    pairs = zip(source.read_bytes().split(b"\n"), masked.stdout.split(b"\n"), strict=True)
    altered = sum(before != after for before, after in pairs)
    yield Row("lines that it alters", str(altered), "none", altered == 0)
