"""What `run` adds to a command: at its start and exit, and while it is quiet."""

from __future__ import annotations

import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .harness import BINARY, Bench, Row

STREAMS = 10_000
IDLE_SECONDS = 5


def run(bench: Bench) -> Iterator[Row]:
    yield start_up(bench, "`run -- true`, beside `tini -s -- true`")
    bench.call([BINARY, "event", "model", "tick"])
    for number in range(STREAMS):
        shutil.copytree(bench.store / "streams/model", bench.store / f"streams/copy-{number}")
    bench.call(["sync"])
    yield start_up(bench, f"the same with {STREAMS:,} streams")
    shutil.rmtree(bench.store)
    yield from idle(bench)


def start_up(bench: Bench, what: str) -> Row:
    ours, peer = bench.brief([BINARY, "run", "--", "true"], ["tini", "-s", "--", "true"])
    return Row(
        what, f"{ours / peer:.1f}x its time ({ours:.2f} and {peer:.2f} ms)", "at most 6x", ours <= 6 * peer
    )


def idle(bench: Bench) -> Iterator[Row]:
    command = [str(BINARY), "run", "--name", "idle", "--quiet", "--", "sh", "-c", "echo hello; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=bench.env) as process:
        # Past the sync that follows the one line.
        time.sleep(2)
        processes = own_processes(process.pid)
        before = wakeups(processes)
        time.sleep(IDLE_SECONDS)
        woken = wakeups(processes) - before
        resident = sum(field(process / "smaps_rollup", "Pss:") for process in processes) / 1024
    yield Row(
        "an idle `run`, all its processes",
        f"{resident:.1f} MiB, shared pages counted once",
        "at most 12 MiB",
        resident <= 12,
    )
    yield Row(f"its wake-ups in {IDLE_SECONDS} s", str(woken), "at most 2", woken <= 2)


def own_processes(pid: int) -> list[Path]:
    """The recorder and its helpers, without the command."""
    process = Path(f"/proc/{pid}")
    if (process / "exe").resolve() != BINARY.resolve():
        return []
    children = [child for file in process.glob("task/*/children") for child in file.read_text().split()]
    return [process, *(own for child in children for own in own_processes(int(child)))]


def wakeups(processes: list[Path]) -> int:
    threads = [status for process in processes for status in process.glob("task/*/status")]
    return sum(field(status, "voluntary_ctxt_switches") for status in threads)


def field(status: Path, name: str) -> int:
    return next(int(line.split()[1]) for line in status.read_text().splitlines() if line.startswith(name))
