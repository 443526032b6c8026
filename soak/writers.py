"""Where the numbered lines come from: pipes to `run` and `record`, and a file that is rotated.

A writer's numbers go on through all restarts of its recorder, so whatever a death takes is a hole.
"""

import asyncio
import fcntl
import gzip
import os
import select
import shutil
import termios
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from . import lines
from .actor import TIMEOUT, Actor, Stage, until
from .facts import HOME, Fault, Violation

# A recorder gives up on its store after 2 s. The rest is for a loaded machine.
HANG_SECONDS = 20.0
LINES_A_SECOND = 150
MEAN_PAUSE = 0.3
FLOOD_LINE_BYTES = 3900
FLOOD_BYTES_A_SECOND = 2 << 20
ROTATE_BYTES = 96 << 10
KEPT_FILES = 3


class Writer:
    def __init__(self, stage: Stage, name: str, stream: str) -> None:
        self.stage, self.name, self.stream = stage, name, stream
        self.chance = stage.chance(name)
        self.is_trickling = True
        self.bytes_written = 0
        self.pen = asyncio.Lock()

    @property
    def written(self) -> int:
        return self.stage.facts.written[self.name]

    async def trickle(self) -> None:
        while self.is_trickling:
            count = self.chance.randint(1, int(2 * LINES_A_SECOND * MEAN_PAUSE))
            await self._write([self.chance.randrange(160) for _ in range(count)])
            await asyncio.sleep(self.chance.expovariate(1 / MEAN_PAUSE))

    async def flood(self, is_enough: Callable[[int], bool]) -> None:
        """`is_enough` is given the bytes so far."""
        start, deadline = self.bytes_written, time.monotonic() + TIMEOUT
        while not is_enough(self.bytes_written - start) and time.monotonic() < deadline:
            await self._write([FLOOD_LINE_BYTES] * 50)
            await asyncio.sleep(50 * FLOOD_LINE_BYTES / FLOOD_BYTES_A_SECOND)

    async def _write(self, sizes: list[int]) -> None:
        """In pieces that a pipe takes whole, so that only a long line is ever half written."""
        async with self.pen:
            piece, millis = b"", int(self.stage.facts.now() * 1000)
            for size in sizes:
                self.stage.facts.written[self.name] += 1
                line = f"{lines.compose(self.name, self.written, millis, size, self.stage.secret)}\n".encode()
                self.bytes_written += len(line)
                if piece and len(piece) + len(line) > select.PIPE_BUF:
                    await self.put(piece)
                    piece = b""
                piece += line
            await self.put(piece)

    async def put(self, piece: bytes) -> None:
        raise NotImplementedError


class Recorder(Actor):
    """`record`, or `run` with `cat` as its agent."""

    def __init__(self, stage: Stage, name: str, stream: str, args: list[str]) -> None:
        super().__init__(stage, name, HOME, stream, args)
        self.is_run = args[0] == "run"
        # `record` says with its status that it lost something. `run` has the agent's.
        self.clean_statuses = (0,) if self.is_run else (0, 1)
        self.writer = PipeWriter(self, stream)
        self.pipe: int | None = None
        self.sent = self.echoed = (0, 0)

    async def start(self, stdin: int = -1) -> None:
        reading, pipe = os.pipe()
        os.set_blocking(pipe, False)
        self.sent = self.echoed = (0, 0)
        await super().start(reading)
        os.close(reading)
        self.pipe = pipe
        if self.writer.pen.locked():
            self.writer.pen.release()
        self.first_line = self.writer.written + 1

    async def end(self, fault: Fault | None = None) -> None:
        """The writer waits from here until the next start."""
        # A recorder that is killed before it has read a byte has not begun, and owes nobody a gap.
        await until(lambda: f"{self.name} has read nothing", self._has_begun)
        await self.writer.pen.acquire()
        if fault and fault.kind == "kill":
            fault.doomed = range(self.first_line, self.writer.written + 1)
        await super().end(fault)
        if self.pipe is not None:
            await self.ask_to_end()
        elif self.is_run and self.echoed != self.sent:
            raise Violation(f"{self.name} passed on {self.echoed} for {self.sent}, as bytes and checksum")

    async def ask_to_end(self) -> None:
        assert self.pipe is not None
        os.close(self.pipe)
        self.pipe = None

    def printed(self, output: bytes) -> None:
        self.echoed = _summed(self.echoed, output)

    def _has_begun(self) -> bool:
        assert self.pipe is not None
        unread = int.from_bytes(fcntl.ioctl(self.pipe, termios.FIONREAD, bytes(4)), "little")
        return self.has_printed if self.is_run else unread < self.sent[0]


class PipeWriter(Writer):
    def __init__(self, recorder: Recorder, stream: str) -> None:
        super().__init__(recorder.stage, recorder.name, stream)
        self.recorder = recorder

    async def put(self, piece: bytes) -> None:
        recorder, waited = self.recorder, 0.0
        assert recorder.pipe is not None
        while piece:
            try:
                taken = os.write(recorder.pipe, piece)
                recorder.sent, piece, waited = _summed(recorder.sent, piece[:taken]), piece[taken:], 0
            except BlockingIOError:
                await asyncio.sleep(0.01)
                waited = 0 if recorder.is_paused else waited + 0.01
                if waited > HANG_SECONDS:
                    raise Violation(f"{self.name} has held its agent up for {waited:.0f} s") from None
            except BrokenPipeError:
                raise Violation(f"the agent of {self.name} has lost its pipe") from None


def _summed(before: tuple[int, int], more: bytes) -> tuple[int, int]:
    return before[0] + len(more), zlib.crc32(more, before[1])


class FileWriter(Writer):
    """Rotates as logrotate does with `compress` and `delaycompress`."""

    def __init__(self, stage: Stage, name: str, stream: str, collected: Callable[[], int]) -> None:
        super().__init__(stage, name, stream)
        # The last line that some reader has got.
        self.collected = collected
        self.path = stage.root / "files" / "app.log"
        self.path.parent.mkdir()
        self.path.touch()
        self.first_line = 1
        self.rotations = 0
        # The last line of each rotated file, the newest first.
        self._rotated: list[int] = []
        # The last truncation, and the first line and the number of rotations after it.
        self._truncation: tuple[Fault, int, int] | None = None

    async def put(self, piece: bytes) -> None:
        with self.path.open("ab", buffering=0) as file:
            file.write(piece)

    async def rotate_now_and_then(self) -> None:
        while self.is_trickling:
            await asyncio.sleep(0.5)
            async with self.pen:
                if self.path.stat().st_size >= ROTATE_BYTES:
                    self._rotate(lambda older: self.path.rename(older))
                    self.path.touch()

    async def truncate(self, fault: Fault, with_copy: bool) -> None:
        # What comes and goes between two looks at an empty file leaves no trace, as the docs say.
        await until(lambda: "the collector is behind", lambda: self.collected() >= self.first_line)
        if with_copy:
            self._rotate(lambda older: shutil.copyfile(self.path, older))
        else:
            fault.doomed = range(self.first_line, self.written + 1)
        os.truncate(self.path, 0)
        self.first_line = self.written + 1
        self._truncation = fault, self.first_line, self.rotations

    def _prolong_an_unseen_truncation(self) -> None:
        """Once the truncated file is packed, each one rotated since may be a copy, as the docs say."""
        if not self._truncation:
            return
        fault, first_line, earlier = self._truncation
        if (since := self.rotations - earlier) > 1 and self.collected() < first_line:
            fault.explains["source_lost"], fault.extra_records = 1 + since, 2 + since
            fault.end = self.stage.facts.now()

    def _rotate(self, move: Callable[[Path], object]) -> None:
        def rotated(number: int) -> Path:
            return self.path.with_name(f"app.log.{number}" + (".gz" if number > 1 else ""))

        while len(self._rotated) > KEPT_FILES and self._rotated[-2] < self.collected():
            rotated(len(self._rotated)).unlink()
            self._rotated.pop()
        for number in range(len(self._rotated), 1, -1):
            rotated(number).rename(rotated(number + 1))
        if self._rotated:
            # Other tools pack it straight into its next name.
            packed = self.chance.choice([self.path.with_name("app.log.1.gz"), rotated(2)])
            packed.write_bytes(gzip.compress(rotated(1).read_bytes(), 1))
            rotated(1).unlink()
            packed.rename(rotated(2))
        move(rotated(1))
        self._rotated.insert(0, self.written)
        self.first_line, self.rotations = self.written + 1, self.rotations + 1
        self._prolong_an_unseen_truncation()
