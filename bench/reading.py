"""Reading: all of a stream, a search through it, and its end."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .harness import BINARY, Bench, Command, Row, corpus, in_turns, speedup

REGEX = r"status=403 bytes=[0-9]{1,3} duration_ms=3[0-9]{2}"


def recorded(bench: Bench) -> tuple[Path, Path]:
    """Records the corpus. Returns it, and a copy as `zstd -1` compresses it."""
    source, packed = corpus(256), bench.scratch / "corpus.zst"
    bench.piped([source], [BINARY, "record", "corpus"])
    bench.rest()
    bench.call(["zstd", "-1", "--quiet", "-o", packed, source])
    return source, packed


def rare_word(source: Path) -> str:
    """A request's id from the middle of the corpus."""
    with source.open("rb") as file:
        file.seek(source.stat().st_size // 2)
        return file.read(1 << 20).split(b"request_id=")[1][:36].decode()


def read(bench: Bench) -> Iterator[Row]:
    source, packed = recorded(bench)
    raw: Command = [BINARY, "logs", "corpus", "--raw"]
    ours, peer = in_turns(partial(bench.drained, raw), partial(bench.drained, ["zstd", "-dc", packed]))
    yield speedup("`logs --raw` of a stream at rest, into a pipe", "`zstd -dc`", ours, peer, 1.2)

    for what, pattern in ("a rare word", rare_word(source)), ("a regex", REGEX):
        searches: list[Command] = [[*raw, "--grep", pattern], ["rg", "-z", pattern, packed]]
        found, expected = map(bench.call, searches)
        if found != expected:
            raise SystemExit(f"`logs --grep` and `rg` differ on {pattern}")
        ours, peer = in_turns(*(partial(bench.drained, search) for search in searches))
        hits = len(found.splitlines())
        yield speedup(f"`logs --grep`, {what} ({hits} found)", "`rg -z`", ours, peer, 1.5)


def tail(bench: Bench) -> Iterator[Row]:
    source = corpus(25)
    last_lines = bench.scratch / "last"
    last_lines.write_bytes(bench.call(["tail", "-n", "100", source]))
    plain = bench.scratch / "plain"
    with plain.open("wb") as file:
        subprocess.run(["cat", *[source] * 100], stdout=file, check=True)
    for name, files in ("short", [source]), ("long", [plain]):
        # The last lines are recorded apart, so that they have a time of their own.
        for part in files, [last_lines]:
            bench.piped(part, [BINARY, "record", name, "--max-size", "2GiB"])
    bench.rest()
    since = json.loads(bench.call([BINARY, "logs", "long", "-n", "100", "--json"]).splitlines()[0])["time"]
    commands: list[Command] = [
        [BINARY, "logs", "short", "-n", "100"],
        [BINARY, "logs", "long", "-n", "100"],
        [BINARY, "logs", "long", "--since", since],
        ["tail", "-n", "100", plain],
    ]
    if any(bench.call(command) != last_lines.read_bytes() for command in commands):
        raise SystemExit("`logs` did not print the last 100 lines")

    short, long, by_time, peer = bench.brief(*commands)
    for what, ours, theirs, most in (
        ("`logs -n 100` on 2.5 GB at rest, beside 25 MB", long, short, 1.5),
        ("the same, beside `tail -n 100`", long, peer, 8),
        ("`logs --since` for those lines, beside `tail -n 100`", by_time, peer, 8),
    ):
        measured = f"{ours / theirs:.2f}x its time ({ours:.2f} and {theirs:.2f} ms)"
        yield Row(what, measured, f"at most {most}x", ours <= most * theirs)
