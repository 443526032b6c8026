"""A process of the product that is kept running, and that can be killed, stopped and paused."""

import asyncio
import contextlib
import os
import random
import signal
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from .disk import Disk
from .facts import Facts, Fault, Violation

# Only a hang takes this many seconds.
TIMEOUT = 60.0


@dataclass
class Stage:
    """What all parts of a soak share."""

    binary: Path
    root: Path
    seed: int
    secret: str
    facts: Facts
    disks: dict[str, Disk]
    tasks: asyncio.TaskGroup
    token: str = ""
    # The latest notices of all processes, for the report of a failure.
    notices: deque[str] = field(default_factory=lambda: deque(maxlen=200))

    def chance(self, purpose: str) -> random.Random:
        return random.Random(f"{self.seed} {purpose}")

    def background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        return self.tasks.create_task(work)

    async def spawn(
        self, store: str, args: list[str], stdin: int = DEVNULL, token: bool = False
    ) -> asyncio.subprocess.Process:
        environment = {"PATH": "/usr/bin:/bin", "HOME": str(self.root)}
        environment["TAILSPOOL_DIR"] = str(self.disks[store].store)
        # Writers come back within seconds, so at the default delay no stream would be repacked.
        environment["TAILSPOOL_REPACK_AFTER"] = "0"
        environment |= {"TAILSPOOL_TOKEN": self.token} if token else {}
        return await asyncio.create_subprocess_exec(
            self.binary,
            *args,
            stdin=stdin,
            stdout=PIPE,
            stderr=PIPE,
            env=environment,
            cwd=self.root,
            # A group with a paused member gets SIGHUP when the shell that started it ends.
            start_new_session=True,
        )

    def notice(self, who: str, text: str) -> None:
        self.notices.append(f"{self.facts.now():.2f} s: {who}: {text.rstrip()[:300]}")
        if "panicked" in text or self.secret in text:
            raise Violation(f"{who} said: {text}")


async def until(what: Callable[[], str], condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise Violation(f"after {TIMEOUT:.0f} s, {what()}")
        await asyncio.sleep(0.05)


async def in_time(what: str, work: Awaitable[object]) -> None:
    try:
        await asyncio.wait_for(work, TIMEOUT)
    except TimeoutError:
        raise Violation(f"after {TIMEOUT:.0f} s, {what}") from None


class Actor:
    # Whether it takes streams' append locks, so that recorders wait while it is paused.
    takes_locks = True
    clean_statuses: tuple[int, ...] = (0, -signal.SIGTERM)
    process: asyncio.subprocess.Process

    def __init__(self, stage: Stage, name: str, store: str, stream: str | None, args: list[str]) -> None:
        self.stage, self.name, self.store, self.stream, self.args = stage, name, store, stream, args
        # Held by the fault that is at work on it.
        self.turn = asyncio.Lock()
        self.is_paused = self.has_printed = self._is_ending = False

    async def start(self, stdin: int = DEVNULL) -> None:
        needs_token = bool({"--server", "--ship", "--to"} & set(self.args))
        self.process = await self.stage.spawn(self.store, self.args, stdin, needs_token)
        self.has_printed = self._is_ending = False
        self._life = self.stage.background(self._live())

    async def end(self, fault: Fault | None = None) -> None:
        """With SIGKILL for a fault of that kind, and otherwise as a user would."""
        self._is_ending = True
        is_kill = fault is not None and fault.kind == "kill"
        if is_kill:
            self._signal(signal.SIGKILL)
        else:
            await self.ask_to_end()
        await in_time(f"{self.name} has not ended", asyncio.shield(self._life))
        if self.process.returncode not in ((-signal.SIGKILL,) if is_kill else self.clean_statuses):
            raise Violation(f"{self.name} ended with status {self.process.returncode}")

    async def ask_to_end(self) -> None:
        self._signal(signal.SIGTERM)

    @contextlib.asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        self._signal(signal.SIGSTOP)
        self.is_paused = True
        try:
            yield
        finally:
            self._signal(signal.SIGCONT)
            self.is_paused = False

    def printed(self, output: bytes) -> None:
        """Takes the next piece of its stdout."""

    def _signal(self, number: signal.Signals) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.process.pid, number)

    async def _live(self) -> None:
        assert self.process.stdout
        listening = self.stage.background(self._listen())
        while output := await self.process.stdout.read(1 << 18):
            self.has_printed = True
            self.printed(output)
        await listening
        status = await self.process.wait()
        if not self._is_ending:
            raise Violation(f"{self.name} ended by itself, with status {status}")

    async def _listen(self) -> None:
        assert self.process.stderr
        async for notice in self.process.stderr:
            self.stage.notice(self.name, notice.decode(errors="replace"))
