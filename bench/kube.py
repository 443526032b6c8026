"""What followers of a real kubelet miss. It needs root, and runs only when it is named."""

from __future__ import annotations

import contextlib
import json
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .harness import BINARY, ROOT, Bench, Command, Row

LAB = ROOT / "tests/support/lab/kube"
PADDING = b"x" * 83
"""With its number at both ends and its newline, a line has 100 bytes."""
SETTLE_SECONDS = 15
GAP = b"\0gap"


@dataclass(frozen=True)
class Case:
    name: str
    lines: int
    per_second: int
    pause_seconds: int


CASES = [
    Case("steady", 500_000, 10_000, 0),
    Case("paused", 500_000, 10_000, 45),
    Case("fast", 4_000_000, 40_000, 0),
]


@dataclass
class Tally:
    missing: int = 0
    repeated: int = 0
    fused: int = 0
    gaps: int = 0
    unmarked: int = 0
    """Missing, with no gap where they belong."""


def kube(bench: Bench) -> Iterator[Row]:
    subprocess.run([ROOT / "tests/support/lab/setup"], check=True)
    with tempfile.TemporaryDirectory() as outside:
        lab = Path(outside) / "lab"
        bench.env["LAB_DIR"] = str(lab)
        pipe = subprocess.PIPE
        with subprocess.Popen([LAB, "hold"], env=bench.env, stdin=pipe, stdout=pipe) as holder:
            if holder.stdout is None or holder.stdout.readline() != b"ready\n":
                raise RuntimeError("the cluster did not start")
            for case in CASES:
                yield from measure(bench, lab, case)


def measure(bench: Bench, lab: Path, case: Case) -> Iterator[Row]:
    """All four follow the same pod at the same time."""
    collect: Command = [BINARY, "collect", "kube", f"--selector=case={case.name}", "--max-size=4G"]
    followers: dict[str, Command] = {
        "kubectl logs -f": ["kubectl", "logs", "-f", case.name],
        "stern": ["stern", f"--selector=case={case.name}", "--output=raw", "--only-log-lines"],
        "collect kube": [*collect, "--dir=api"],
        "collect kube --node-logs": [*collect, "--dir=node", "--node-logs", lab / "log"],
    }
    outputs = {name: bench.scratch / f"{case.name}-{index}" for index, name in enumerate(followers)}
    stores = {"collect kube": "api", "collect kube --node-logs": "node"}
    signals = lab / "lib" / case.name
    signals.mkdir()

    def printed(name: str, *selection: str) -> Iterator[bytes]:
        if name in stores:
            return stored(bench, bench.scratch / stores[name], f"default.{case.name}", selection)
        return (line.removesuffix(b"\n") for line in outputs[name].open("rb"))

    subprocess.run(
        [LAB, "exec", "kubectl", "create", "--output=name", "--filename=-"],
        input=json.dumps(pod(case)).encode(),
        stdout=subprocess.DEVNULL,
        env=bench.env,
        check=True,
    )
    bench.call([LAB, "exec", "kubectl", "wait", "--for=condition=Ready", "--timeout=2m", f"pod/{case.name}"])
    with contextlib.ExitStack() as running:
        processes = []
        for name, command in followers.items():
            output = running.enter_context(outputs[name].open("wb"))
            inside: Command = [LAB, "exec", *command]
            process = subprocess.Popen(inside, stdout=output, env=bench.env, cwd=bench.scratch)
            processes.append(running.enter_context(process))
            running.callback(process.kill)
        wait_until(lambda: all(b"first" in printed(name) for name in followers))
        for process in processes if case.pause_seconds else []:
            process.send_signal(signal.SIGSTOP)
        (signals / "go").touch()
        began = time.monotonic()
        time.sleep(case.pause_seconds)
        for process in processes:
            process.send_signal(signal.SIGCONT)
        wait_until((signals / "written").exists)
        rate = case.lines / (time.monotonic() - began)
        time.sleep(SETTLE_SECONDS)
        (signals / "end").touch()
        processes[0].wait()
        wait_until(lambda: all(b"last" in printed(name, "-n", "1") for name in stores))
        time.sleep(SETTLE_SECONDS)
    bench.call([LAB, "exec", "kubectl", "delete", "pod", case.name])

    for name in followers:
        tally = count(printed(name), case.lines)
        target, met = "none", True
        if name in stores:
            met = tally.repeated == tally.fused == tally.unmarked == 0
            target = "none repeated or fused, a gap wherever lines are missing"
        if "--node-logs" in name:
            target, met = "all, once", tally == Tally()
        yield Row(
            f"`{name}`: {case.lines:,} lines at {rate:,.0f} a second, paused {case.pause_seconds} s",
            f"{tally.missing:,} missing, {tally.repeated:,} repeated, {tally.fused} fused, {tally.gaps} gaps",
            target,
            met,
        )


def pod(case: Case) -> object:
    """It writes a second's lines in ten bursts, and catches up if it falls behind."""
    burst = case.per_second // 10
    program = f"""
        function now() {{ getline <"/proc/uptime"; close("/proc/uptime"); return $1 }}
        BEGIN {{
            start = now()
            for (n = 1; n <= {case.lines}; n++) {{
                printf "%08d{PADDING.decode()}%08d\\n", n, n
                if (n % {burst} == 0 && (early = start + n / {case.per_second} - now()) > 0.01)
                    system("sleep " early)
            }}
        }}"""
    script = f"""
        await() {{ until [ -e /signals/$1 ]; do sleep 0.1; done; }}
        echo first; await go; awk '{program}'; touch /signals/written; await end; echo last; sleep 1"""
    container = {
        "name": "main",
        "image": "localhost/busybox:lab",
        "command": ["sh", "-c", script],
        "volumeMounts": [{"name": "signals", "mountPath": "/signals"}],
    }
    volume = {"name": "signals", "hostPath": {"path": f"/var/lib/{case.name}"}}
    spec = {"hostNetwork": True, "restartPolicy": "Never", "containers": [container], "volumes": [volume]}
    metadata = {"name": case.name, "labels": {"case": case.name}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def stored(bench: Bench, store: Path, stream: str, selection: Iterable[str]) -> Iterator[bytes]:
    command: Command = [BINARY, "logs", "--dir", store, "--json", stream, *selection]
    with subprocess.Popen(command, env=bench.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as logs:
        line = b""
        for record in map(json.loads, logs.stdout or []):
            if record["kind"] == "gap":
                yield GAP
            elif record["kind"] == "line":
                line += record["text"].encode()
                if not record.get("partial"):
                    yield line
                    line = b""


def count(lines: Iterable[bytes], total: int) -> Tally:
    tally, seen, latest, after_gap = Tally(), bytearray(total + 2), 0, False
    for line in lines:
        number = total + 1 if line == b"last" else int(line[:8]) if line[:8].isdigit() else 0
        if line == GAP:
            tally.gaps, after_gap = tally.gaps + 1, True
        elif line == b"last" or line == b"%08d%b%08d" % (number, PADDING, number):
            tally.repeated += seen[number]
            tally.unmarked += 0 if after_gap else max(0, number - latest - 1)
            seen[number], latest, after_gap = 1, max(latest, number), False
        elif line != b"first" and not is_an_end(line):
            tally.fused += 1
    tally.missing = seen[1 : total + 1].count(0)
    return tally


def is_an_end(line: bytes) -> bool:
    """Whether it is what is left of one line that was cut. That line counts as missing."""
    number = line[-8:].rjust(8, b"0")
    return (number + PADDING + number).endswith(line)


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 900
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the pod or one of its followers is stuck")
        time.sleep(0.5)
