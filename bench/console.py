"""The web console in Chromium: opening a long stream, following a flood, and many runs and streams."""

from __future__ import annotations

import json
import shutil
import statistics
from collections.abc import Iterator

from .harness import BINARY, ROOT, Bench, Row

MIB = 1 << 20


def console(bench: Bench) -> Iterator[Row]:
    chromium = shutil.which("chromium")
    if not chromium:
        raise SystemExit("the console's section needs Chromium; scripts/bench installs it")
    bench.env |= {"CHROMIUM": chromium, "TAILSPOOL_BINARY": str(BINARY), "TMPDIR": str(bench.scratch)}
    found = json.loads(bench.call(["node", ROOT / "console/tests/measure.js"]))

    def median(section: str, key: str) -> float:
        return float(statistics.median(figures[key] for figures in found[section]))

    large, small = median("large", "lines"), median("small", "lines")
    yield Row(
        "the console opens a million lines, with an empty cache, beside a thousand",
        f"{large:.0f} ms, {large / small:.2f}x; {median('large', 'whole'):.0f} ms with chart and summary",
        "lines within 1 s",
        large <= 1000,
    )

    before, after = found["flood"]
    yield Row(
        "its heap before and after a minute of 2,000 lines a second",
        f"{before['heapBytes'] / MIB:.1f} and {after['heapBytes'] / MIB:.1f} MiB",
        "grows at most 1 MiB",
        after["heapBytes"] - before["heapBytes"] <= MIB,
    )
    behind = after["behind_ms"]
    yield Row("how far it is behind then", f"{behind:.0f} ms", "at most 1 s", behind <= 1000)

    first, whole, keystroke = (median("list", key) for key in ("first", "all", "filter"))
    yield Row(
        "its list of 10,000 streams",
        f"first rows in {first:.0f} ms, all in {whole:.0f} ms, filtered in {keystroke:.0f} ms",
        "first rows within 1 s, filtered within 100 ms",
        first <= 1000 and keystroke <= 100,
    )

    rows, chart = median("runs", "first"), median("usage", "chart")
    yield Row(
        "its first rows of 10,000 runs, with an empty cache", f"{rows:.0f} ms", "within 1 s", rows <= 1000
    )
    yield Row("its chart of their usage", f"{chart:.0f} ms", "within 1 s", chart <= 1000)
