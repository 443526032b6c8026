"""Runs the sections that are named, or all, and prints one table."""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from . import (
    catalog,
    chart,
    collecting,
    console,
    following,
    jetstream,
    journal,
    kube,
    layer,
    limits,
    masking,
    mcp_proxy,
    reading,
    scaling,
    serving,
    sessions,
    starting,
    summary,
    supervision,
)
from .harness import BINARY, ROOT, Bench, Row, evict

SECTIONS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "record": journal.record,
    "trickle": journal.trickle,
    "read": reading.read,
    "tail": reading.tail,
    "follow": following.follow,
    "scale": scaling.scale,
    "collect": collecting.files,
    "sessions": sessions.collect,
    "summary": summary.summary,
    "catalog": catalog.sessions_350mb,
    "catalog-10gb": catalog.sessions_10gb,
    "mask": masking.mask,
    "run": supervision.run,
    "start": starting.start,
    "limits": limits.limits,
    "layer": layer.burst,
    "mcp": mcp_proxy.proxy,
    "kube": kube.kube,
    "pages": serving.pages,
    "fruitless": serving.fruitless,
    "revocation": serving.revocation,
    "watchers": serving.watchers,
    "ship": serving.ship,
    "ship-all": serving.ship_all,
    "shippers": serving.shippers,
    "console": console.console,
    "jetstream": jetstream.jetstream,
}
ONLY_BY_NAME = {"kube", "catalog-10gb", "start"}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the speeds, as SVG")
    args = parser.parse_args()
    names = args.sections or [name for name in SECTIONS if name not in ONLY_BY_NAME]
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"no section is named {', '.join(unknown)}; use {', '.join(SECTIONS)}")

    evict(BINARY)
    print("| what | measured | target | |\n|---|---|---|---|")
    rows = []
    for name in names:
        # Beside the build, since the system's temporary directory may be in memory.
        with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
            for row in SECTIONS[name](Bench(Path(scratch))):
                verdict = "met" if row.met else "MISSED"
                print(f"| {row.what} | {row.measured} | {row.target} | {verdict} |", flush=True)
                rows.append(row)
    if args.chart:
        args.chart.write_text(chart.svg(rows))
    return 0 if all(row.met for row in rows) else 1


sys.exit(main())
