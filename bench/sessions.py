"""`collect agents` on a home full of Claude Code's sessions, beside agentsview."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from .corpus import Corpus
from .harness import BINARY, ROOT, Bench, Command, Cost, Row, in_turns, speedup

SESSIONS = 273
TOTAL_BYTES = 350_000_000
PROJECTS = 12
# Real transcripts hold other people's conversations, so none comes with the project.
REAL_SESSIONS = os.environ.get("BENCH_TRANSCRIPTS")
AGENTSVIEW = ROOT / "target/bench-venv/bin/agentsview"
# It would send telemetry and leave a daemon, so it gets only loopback, and its processes end with it.
ISOLATED: Command = [
    *["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"],
    *["env", "AGENTSVIEW_TELEMETRY_ENABLED=0", "AGENTSVIEW_NO_DAEMON=1"],
    *["sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && "$@" 2>&1', "isolated"],
]

Json = dict[str, object]


def turn(text: Corpus) -> Iterator[Json]:
    """One tool call. As in real sessions, its result is there twice, and half the lines are bookkeeping."""
    call, path = f"toolu_{text.hex(24)}", f"/workspace/{text.pick(text.paths)}.rs"
    usage = {
        "input_tokens": text.below(90),
        "cache_read_input_tokens": text.below(90_000),
        "output_tokens": 200,
    }
    message = {"id": f"msg_{text.hex(24)}", "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage}
    words = " ".join(text.pick(text.prose) for _ in range(1 + text.below(8)))
    yield {"type": "assistant", "message": message | {"content": [{"type": "text", "text": words}]}}
    use = {"type": "tool_use", "id": call, "name": "Read", "input": {"file_path": path}}
    yield {"type": "assistant", "message": message | {"content": [use]}}
    for _ in range(3):
        output = "\n".join(text.source(1 + text.below(60)))
        yield {"type": "progress", "data": {"type": "bash_progress", "output": output}, "toolUseID": call}
    body = "\n".join(text.source(100 + text.below(400) if text.below(4) == 0 else 1 + text.below(40)))
    result = {"type": "tool_result", "tool_use_id": call, "content": body}
    yield {
        "type": "user",
        "message": {"role": "user", "content": [result]},
        "toolUseResult": {"content": body},
    }


def write_session(text: Corpus, projects: Path, project: int, size: float) -> None:
    session, parent = text.uuid(), None
    path = projects / f"-workspace-app{project}" / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    about = {
        "isSidechain": False,
        "cwd": f"/workspace/app{project}",
        "sessionId": session,
        "gitBranch": "main",
    }
    with path.open("wb") as file:
        while file.tell() < size:
            prompt: Json = {"type": "user", "message": {"role": "user", "content": text.pick(text.prose)}}
            for line in [prompt, *(line for _ in range(2) for line in turn(text))]:
                own = text.uuid()
                whole = {"parentUuid": parent, **about, **line, "uuid": own, "timestamp": text.timestamp()}
                file.write(json.dumps(whole, separators=(",", ":"), ensure_ascii=False).encode() + b"\n")
                parent = own


def sessions() -> Path:
    """Made once, and kept beside the build. A few sessions are large, and most are small."""
    projects = ROOT / f"target/sessions-{SESSIONS}"
    if not projects.exists():
        draft, text = projects.with_suffix(".draft"), Corpus(1)
        shutil.rmtree(draft, ignore_errors=True)
        weights = [text.rng.lognormvariate(0, 1) for _ in range(SESSIONS)]
        for nth, weight in enumerate(weights):
            write_session(text, draft, nth % PROJECTS, TOTAL_BYTES * weight / sum(weights))
        draft.rename(projects)
    return projects


def collect(bench: Bench) -> Iterator[Row]:
    projects = bench.scratch / ".claude/projects"
    shutil.copytree(sessions(), projects, copy_function=os.link)
    megabytes = sum(path.stat().st_size for path in projects.rglob("*.jsonl")) / 1e6

    def tailspool() -> Cost:
        shutil.rmtree(bench.store, ignore_errors=True)
        return bench.piped([Path(os.devnull)], [BINARY, "collect", "agents", "claude", "--once"])

    def agentsview() -> Cost:
        shutil.rmtree(bench.scratch / ".agentsview", ignore_errors=True)
        return bench.piped([Path(os.devnull)], [*ISOLATED, AGENTSVIEW, "sync"])

    ours, peer = in_turns(tailspool, agentsview, rounds=5)
    streams = [json.loads(line) for line in bench.call([BINARY, "ls", "--json"]).splitlines()]
    stored = sum(len(bench.call([BINARY, "logs", it["name"], "--raw", "--strict"])) for it in streams)
    if len(streams) != SESSIONS or stored / 1e6 != megabytes:
        raise SystemExit("what was collected is not the sessions")

    what = f"`collect agents --once`, {megabytes:.0f} MB in {SESSIONS} sessions"
    yield speedup(what, "`agentsview sync`", ours, peer, 4)
    yield Row("its peak memory", f"{ours.peak_mib:.1f} MiB", "at most 64 MiB", ours.peak_mib <= 64)
