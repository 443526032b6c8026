"""Questions across runs on collected sessions, beside `rg`, agentsview and our own plainer commands."""

from __future__ import annotations

import json
import os
import random
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .harness import BINARY, Bench, Command, Cost, Row, allocated, in_turns
from .sessions import AGENTSVIEW, ISOLATED, REAL_SESSIONS, sessions

MANY_RUNS = 10_000
MANY_BYTES = 10_000_000_000
BATCH = 500
ID = re.compile(rb"([0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-a[0-9a-f]{3}-[0-9a-f]{12}|(?<=_)[0-9a-f]{24})")
COLLECT: Command = [BINARY, "collect", "agents", "claude", "--once"]
USAGE: Command = [BINARY, "usage", "--by", "day"]
RUNS: Command = [BINARY, "runs"]


def beside(what: str, peer_name: str, ours: Cost, peer: Cost, least: float) -> Row:
    speed = peer.seconds / ours.seconds
    measured = f"{speed:.1f}x its speed ({ours.seconds * 1000:,.0f} and {peer.seconds * 1000:,.0f} ms)"
    return Row(f"{what}, beside {peer_name}", measured, f"at least {least}x", speed >= least)


def memory(cost: Cost, most: int) -> Row:
    return Row("its peak memory", f"{cost.peak_mib:.1f} MiB", f"at most {most} MiB", cost.peak_mib <= most)


def race(bench: Bench, *commands: Command, rounds: int = 7) -> list[Cost]:
    return in_turns(*(partial(bench.drained, command) for command in commands), rounds=rounds)


def from_nothing(bench: Bench, *streams: str) -> Cost:
    shutil.rmtree(bench.store / "catalog", ignore_errors=True)
    return bench.drained([*RUNS, *streams])


def pack(bench: Bench, projects: Path) -> None:
    """Adds the sessions to those that `rg -z` searches."""
    packed = bench.scratch / "packed"
    packed.mkdir(exist_ok=True)
    bench.call(["zstd", "-1", "--quiet", "-r", "--output-dir-flat", packed, projects])


def rare_id(projects: Path) -> str:
    """A call's id from a session of the middle size."""
    files = sorted(projects.rglob("*.jsonl"), key=lambda path: path.stat().st_size)
    calls: list[bytes] = re.findall(rb"toolu_\w{24}", files[len(files) // 2].read_bytes())
    return calls[len(calls) // 2].decode()


def check_finds(bench: Bench, search: Command, call: str) -> None:
    matches = bench.call([*search, "--json"]).splitlines()
    if not matches or any(call not in json.loads(match)["text"] for match in matches):
        raise SystemExit(f"`search` did not find just {call}")


def size(bench: Bench) -> Row:
    share = allocated(bench.store / "catalog") / allocated(bench.store / "streams")
    return Row("its size, beside the streams", f"{share:.1%}", "at most 10%", share <= 0.1)


def sessions_350mb(bench: Bench) -> Iterator[Row]:
    projects = bench.scratch / ".claude/projects"
    if REAL_SESSIONS:
        shutil.copytree(REAL_SESSIONS, projects / "-workspace")
    else:
        shutil.copytree(sessions(), projects, copy_function=os.link)
    bench.call(COLLECT)
    bench.rest()
    pack(bench, projects)
    raw: Command = [BINARY, "logs", "*", "--raw"]
    ours, peer = in_turns(partial(from_nothing, bench), partial(bench.drained, raw), rounds=3)
    times = ours.seconds / peer.seconds
    measured = f"{times:.1f}x its time ({ours.seconds:.2f} and {peer.seconds:.2f} s)"
    yield Row("making the catalog of 350 MB, beside `logs --raw` of all", measured, "at most 8x", times <= 8)
    yield memory(ours, 128)
    yield size(bench)

    call = rare_id(projects)
    pattern = f"toolu_[0-9A-Za-z]{{4}}{call[10:22]}"
    search: Command = [BINARY, "search", call]
    scan: Command = [BINARY, "search", "--regex", pattern]
    check_finds(bench, search, call)
    check_finds(bench, scan, call[10:22])
    ours, peer = race(bench, search, ["rg", call, projects], rounds=21)
    yield beside("`search` for a rare id in them", "`rg` on the plain files", ours, peer, 1)
    ours, peer = race(bench, scan, ["rg", "-z", pattern, bench.scratch / "packed"])
    yield beside("`search --regex`", "`rg -z`", ours, peer, 1.5)

    bench.call([*ISOLATED, AGENTSVIEW, "sync"])
    daily: Command = [*ISOLATED, AGENTSVIEW, "usage", "daily", "--all", "--offline", "--no-sync"]
    usage, runs, peer = race(bench, USAGE, RUNS, daily)
    yield beside("`usage --by day`", "agentsview's `usage daily`", usage, peer, 10)
    yield beside("`runs`", "the same", runs, peer, 10)


def collect_many(bench: Bench) -> str:
    """The sessions' beginnings, over and over with new ids, in ten projects. Returns a rare id."""
    rng = random.Random(1)
    texts = [path.read_bytes() for path in sorted(sessions().rglob("*.jsonl"))]
    share = MANY_BYTES / MANY_RUNS * len(texts) / sum(map(len, texts))
    templates = [ID.split(text[: text.index(b"\n", int(len(text) * share)) + 1]) for text in texts]
    projects, call = bench.scratch / ".claude/projects", ""
    for first in range(0, MANY_RUNS, BATCH):
        shutil.rmtree(projects, ignore_errors=True)
        for nth in range(first, first + BATCH):
            pieces = templates[nth % len(templates)].copy()
            fresh: dict[bytes, bytes] = defaultdict(lambda: rng.randbytes(16).hex().encode())
            pieces[1::2] = [like(old, fresh[old]) for old in pieces[1::2]]
            text = re.sub(rb'"cwd":"[^"]*"', b'"cwd":"/workspace/app%d"' % (nth % 10), b"".join(pieces))
            path = projects / f"-workspace-app{nth % 10}" / f"{pieces[1].decode()}.jsonl"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
        bench.call(COLLECT)
        pack(bench, projects)
        call = rare_id(projects) if first == MANY_RUNS // 2 else call
    return call


def like(old: bytes, digits: bytes) -> bytes:
    if b"-" not in old:
        return digits[: len(old)]
    return b"-".join([digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]])


def sessions_10gb(bench: Bench) -> Iterator[Row]:
    call = collect_many(bench)
    bench.rest()
    yield from measure_many(bench, call)


def measure_many(bench: Bench, call: str) -> Iterator[Row]:
    tenth, whole = from_nothing(bench, "claude-app0-*"), from_nothing(bench)
    times = whole.seconds / tenth.seconds
    measured = f"{times:.1f}x its time ({whole.seconds:.1f} and {tenth.seconds:.1f} s)"
    yield Row("making the catalog of 10 GB in 10,000 runs, beside 1 GB", measured, "at most 12x", times <= 12)
    yield memory(whole, 128)
    yield size(bench)

    search: Command = [BINARY, "search", call]
    check_finds(bench, search, call)
    if len(bench.call([*RUNS, "--json"]).splitlines()) != MANY_RUNS:
        raise SystemExit("`runs` did not list every session")
    [peer] = race(bench, ["rg", "-z", call, bench.scratch / "packed"], rounds=1)
    ours, usage, runs, listing = race(bench, search, USAGE, RUNS, [BINARY, "ls"])
    yield beside("`search` for a rare id in them", "`rg -z`", ours, peer, 100)
    yield memory(ours, 64)
    yield beside("`usage --by day`", "`ls`", usage, listing, 1)
    yield beside("`runs`", "`ls`", runs, listing, 1)
