"""Recording floods and trickles. Masking and compression are on."""

from __future__ import annotations

import fcntl
import os
import shutil
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from pathlib import Path

from .harness import BINARY, Bench, Cost, Row, allocated, corpus, in_turns, speedup
from .sessions import REAL_SESSIONS


def s6_log(bench: Bench, source: Path) -> Cost:
    directory = bench.scratch / "s6"
    shutil.rmtree(directory, ignore_errors=True)
    return bench.piped([source], ["s6-log", "-b", "n1000", "s16000000", "T", directory])


def race(bench: Bench, source: Path) -> list[Cost]:
    """What `record` and `s6-log` cost. The store is left holding the source."""

    def tailspool() -> Cost:
        shutil.rmtree(bench.store, ignore_errors=True)
        return bench.piped([source], [BINARY, "record", "corpus"])

    costs = in_turns(tailspool, lambda: s6_log(bench, source))
    check_recorded(bench, source)
    return costs


def check_recorded(bench: Bench, source: Path) -> None:
    if bench.call([BINARY, "logs", "corpus", "--raw", "--strict"]) != source.read_bytes():
        raise SystemExit(f"what was recorded is not {source.name}")


def record(bench: Bench) -> Iterator[Row]:
    source = corpus(256)
    ours, peer = race(bench, source)
    yield speedup("`record`, 256 MB", "`s6-log`", ours, peer, 3.5)
    share = ours.cpu_seconds / peer.cpu_seconds
    measured = f"{share:.2f}x its CPU ({ours.cpu_seconds:.2f} and {peer.cpu_seconds:.2f} s)"
    yield Row("its CPU", measured, "at most 0.7x", share <= 0.7)
    yield Row("its peak memory", f"{ours.peak_mib:.1f} MiB", "at most 16 MiB", ours.peak_mib <= 16)
    shrink = source.stat().st_size / allocated(bench.store)
    yield Row("its store", f"1/{shrink:.2f} of the input", "at most 1/5", shrink >= 5)
    repacking = bench.rest()
    shrink = source.stat().st_size / allocated(bench.store)
    cost = f"{repacking.cpu_seconds:.1f} s of CPU in {repacking.peak_mib:.0f} MiB"
    measured = f"1/{shrink:.2f} of the input, for {cost}"
    yield Row(
        "the same, repacked at rest",
        measured,
        "at most 1/5, in 64 MiB",
        shrink >= 5 and repacking.peak_mib <= 64,
    )

    short = bench.scratch / "short"
    short.write_bytes(b"".join(b"step %9d done\n" % number for number in range(5_000_000)))
    ours, peer = race(bench, short)
    yield speedup("`record`, 100 MB of 20-byte lines", "`s6-log`", ours, peer, 4)


def trickle(bench: Bench) -> Iterator[Row]:
    source = corpus(25)
    write_line_by_line(bench, "corpus", source)
    yield shrinkage(bench, "25 MB of the corpus", [source], 4.5)
    check_recorded(bench, source)

    if REAL_SESSIONS:
        shutil.rmtree(bench.store)
        files = sorted(Path(REAL_SESSIONS).rglob("*.jsonl"))
        for number, file in enumerate(files):
            write_line_by_line(bench, f"session-{number}", file)
        yield shrinkage(bench, f"{len(files)} real sessions", files, 8)


def write_line_by_line(bench: Bench, name: str, source: Path) -> None:
    """With the default settings, under which the stream is then repacked."""
    env = bench.env | {"TAILSPOOL_REPACK_AFTER": ""}
    with subprocess.Popen([BINARY, "record", name], stdin=subprocess.PIPE, env=env) as recorder:
        assert recorder.stdin
        for line in source.read_bytes().splitlines(keepends=True):
            recorder.stdin.write(line)
            recorder.stdin.flush()
            # So that each line is read alone, and has a time of its own.
            while struct.unpack("i", fcntl.ioctl(recorder.stdin, termios.FIONREAD, bytes(4)))[0]:
                os.sched_yield()


def shrinkage(bench: Bench, what: str, sources: list[Path], least: float) -> Row:
    start, queue = time.perf_counter(), bench.store / "repack"
    while any(queue.glob("[!.]*")):
        time.sleep(0.1)
    with (queue / ".lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
    waited = time.perf_counter() - start
    shrink = sum(source.stat().st_size for source in sources) / allocated(bench.store)
    return Row(
        f"the store of {what}, written line by line, with no command",
        f"1/{shrink:.2f} of the input, {waited:.1f} s after the last line",
        f"at most 1/{least}",
        shrink >= least,
    )
