"""What watching an agent's limits costs `run`."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from .harness import BINARY, Bench, Command, Cost, Row, in_turns
from .sessions import REAL_SESSIONS, sessions

# None of them is reached.
LIMITS = ["--max-cost=1e9", "--max-tokens=1000000B", "--max-loops=1000000"]


def limits(bench: Bench) -> Iterator[Row]:
    kind = "real" if REAL_SESSIONS else "generated"
    files = sorted(Path(REAL_SESSIONS or sessions()).rglob("*.jsonl"))
    megabytes = sum(path.stat().st_size for path in files) / 1e6
    limited, plain = in_turns(lambda: run(bench, files, LIMITS), lambda: run(bench, files, []))
    share = limited.cpu_seconds / plain.cpu_seconds
    yield Row(
        f"`run` with all three limits on {megabytes:.0f} MB of {kind} transcripts",
        f"{share:.2f}x its CPU without them ({limited.cpu_seconds:.2f} and {plain.cpu_seconds:.2f} s)",
        "at most 1.1x",
        share <= 1.1,
    )

    fewer, million = (peak_over(bench, calls) for calls in (250_000, 1_000_000))
    yield Row(
        "its peak memory over a million calls",
        f"{million:.0f} MiB, and {fewer:.0f} MiB over a quarter of them",
        "at most 1.2x that",
        million <= 1.2 * fewer,
    )


def run(bench: Bench, files: list[Path], flags: Command) -> Cost:
    shutil.rmtree(bench.store, ignore_errors=True)
    # A transcript may end in an error, so the command has the last word.
    script = """cat; echo '{"type":"result","is_error":false}'"""
    return bench.piped(files, [BINARY, "run", "-q", "--name=agent", *flags, "--", "sh", "-c", script])


def peak_over(bench: Bench, calls: int) -> float:
    path = bench.scratch / "calls.jsonl"
    with path.open("w") as file:
        for nth in range(calls):
            call = f"toolu_{nth:024}"
            use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": f"make step-{nth}"}}
            usage = {"input_tokens": 9, "output_tokens": 9}
            answer = {"id": f"msg_{nth:024}", "model": "claude-sonnet-4-5", "usage": usage, "content": [use]}
            result = {"content": [{"type": "tool_result", "tool_use_id": call, "content": "ok"}]}
            for kind, message in [("assistant", answer), ("user", result)]:
                line = {"type": kind, "sessionId": "s", "uuid": f"{kind}-{nth}", "message": message}
                file.write(json.dumps(line) + "\n")
    peak = run(bench, [path], LIMITS).peak_mib
    if json.loads(bench.call([BINARY, "summary", "agent", "--json"]))["tool_calls"] != calls:
        raise SystemExit("the run does not hold all the calls")
    return peak
