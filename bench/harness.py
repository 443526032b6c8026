"""Measuring. Machines are noisy, so rivals take turns within one run and medians are compared."""

from __future__ import annotations

import json
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("BENCH_BINARY", ROOT / "target/dist/tailspool"))
ROUNDS = 7

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Row:
    what: str
    measured: str
    target: str
    met: bool
    # For the chart: how many times a peer's speed, and how many were wanted.
    speeds: tuple[float, float] | None = None


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


class Bench:
    """A scratch directory with a store in it, and an environment that holds nothing else."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.store = scratch / "store"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "TAILSPOOL_DIR": str(self.store)}
        # Or it would run during other measurements. `rest` does the same work at once.
        self.env["TAILSPOOL_REPACK_AFTER"] = "never"

    def call(self, command: Command) -> bytes:
        return subprocess.run(command, env=self.env, check=True, stdout=subprocess.PIPE).stdout

    def rest(self) -> Cost:
        """Brings the streams to the state that they reach a few seconds after their writers."""
        return self.drained(["sh", "-c", 'exec "$0" prune 2>&1', BINARY])

    def piped(self, files: Sequence[Path], command: Command) -> Cost:
        """What the command costs when `cat` feeds it the files. Its output is thrown away."""
        # So that nobody pays for writing out what the last one left.
        os.sync()
        start = time.perf_counter()
        with subprocess.Popen(["cat", *files], stdout=subprocess.PIPE) as cat:
            self._timed(command, cat.stdout, subprocess.DEVNULL)
        return self._cost_since(start)

    def drained(self, command: Command) -> Cost:
        """What the command costs when `cat` takes its output through a pipe."""
        start = time.perf_counter()
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as cat:
            self._timed(command, subprocess.DEVNULL, cat.stdin)
        return self._cost_since(start)

    def _timed(self, command: Command, stdin: IO[bytes] | int | None, stdout: IO[bytes] | int | None) -> None:
        timed: Command = ["/usr/bin/time", "-o", self.scratch / "time", "-f", "%U %S %M", *command]
        subprocess.run(timed, stdin=stdin, stdout=stdout, env=self.env, check=True)

    def _cost_since(self, start: float) -> Cost:
        seconds = time.perf_counter() - start
        user, system, peak_kib = map(float, (self.scratch / "time").read_text().split())
        return Cost(seconds, user + system, peak_kib / 1024)

    def brief(self, *commands: Command) -> list[float]:
        """The median milliseconds of commands that are too quick to time from here."""
        report = self.scratch / "hyperfine.json"
        lines = [shlex.join(map(str, command)) for command in commands]
        times: list[list[float]] = [[] for _ in commands]
        for _ in range(ROUNDS):
            flags = ["--shell=none", "--warmup=3", "--runs=30", f"--export-json={report}"]
            subprocess.run(["hyperfine", *flags, *lines], env=self.env, check=True, capture_output=True)
            for own, result in zip(times, json.loads(report.read_text())["results"], strict=True):
                own.extend(result["times"])
        return [statistics.median(own) * 1000 for own in times]


def evict(path: Path) -> None:
    """Fresh from the linker it is cached in huge pieces, and a process counts each that it touches whole."""
    with path.open("rb") as binary:
        os.fsync(binary)
        os.posix_fadvise(binary.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def in_turns(*rivals: Callable[[], Cost], rounds: int = ROUNDS) -> list[Cost]:
    """Each rival's median times and greatest memory."""
    turns = [[rival() for rival in rivals] for _ in range(rounds)]
    return [
        Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.cpu_seconds for cost in costs),
            max(cost.peak_mib for cost in costs),
        )
        for costs in zip(*turns, strict=True)
    ]


def speedup(what: str, peer_name: str, ours: Cost, peer: Cost, least: float) -> Row:
    speed = peer.seconds / ours.seconds
    measured = f"{speed:.2f}x its speed ({ours.seconds:.2f} and {peer.seconds:.2f} s)"
    return Row(f"{what}, beside {peer_name}", measured, f"at least {least}x", speed >= least, (speed, least))


def corpus(megabytes: int) -> Path:
    """Made once, and kept beside the build."""
    path = ROOT / f"target/corpus-{megabytes}"
    if not path.exists():
        draft = path.with_suffix(".draft")
        with draft.open("wb") as file:
            subprocess.run(
                [sys.executable, ROOT / "bench/corpus.py", str(megabytes)], stdout=file, check=True
            )
        draft.rename(path)
    return path


def allocated(directory: Path) -> int:
    return sum(path.stat().st_blocks * 512 for path in [directory, *directory.rglob("*")])
