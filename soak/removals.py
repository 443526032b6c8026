"""A stream that is removed again and again, and the checker's part for it.

Its lines are numbered on through all the streams that have the name. Nothing else strikes it, so each
reader must get every line in order, or a `replaced` gap whose count is exact.
"""

import asyncio
import contextlib
import json
from collections import Counter
from dataclasses import dataclass, field
from subprocess import PIPE

from .actor import Actor, Stage, in_time, until
from .facts import HOME, SERVER, Violation
from .readers import URL
from .sequence import Record

STREAM = "removed"


@dataclass
class History:
    written: int = 0
    removals: int = 0


@dataclass
class RemovalAccount:
    history: History
    next: int = 1
    gaps: Counter[str] = field(default_factory=Counter)

    def take(self, record: Record) -> None:
        if record["kind"] == "gap":
            self._gap(record)
        elif record["kind"] == "line":
            if record["text"] != str(self.next):
                raise Violation(f"line {record['text']} came where the gaps' counts lead to {self.next}")
            self.next += 1
        if self.next > self.history.written + 1:
            raise Violation(f"it has passed {self.next - 1} lines, of {self.history.written} written")

    def has_caught_up(self) -> bool:
        return self.next > self.history.written

    def _gap(self, gap: Record) -> None:
        if gap["reason"] != "replaced" or "lost" not in gap:
            raise Violation(f"a removal explains only a counted `replaced` gap: {gap}")
        self.gaps["replaced"] += 1
        if self.gaps["replaced"] > self.history.removals:
            raise Violation("no removal is left to explain a gap")
        self.next += gap["lost"]


class RemovalFollower(Actor):
    takes_locks = False

    def __init__(self, stage: Stage, store: str, history: History) -> None:
        cursor_file = str(stage.root / f"{store}-{STREAM}.cursor")
        args = ["logs", STREAM, "--follow", "--json", "--cursor-file", cursor_file]
        super().__init__(stage, f"logs -f {STREAM} on the {store} store", store, STREAM, args)
        self.account = RemovalAccount(history)
        self._unfinished = b""

    def printed(self, output: bytes) -> None:
        *whole, self._unfinished = (self._unfinished + output).split(b"\n")
        try:
            for line in whole:
                self.account.take(json.loads(line))
        except Violation as violation:
            raise Violation(f"{self.name}: {violation}") from None


class Removals:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.history, self.chance = stage, History(), stage.chance("removals")
        self.followers = [RemovalFollower(stage, store, self.history) for store in (HOME, SERVER)]
        ship = ["ship", STREAM, "--follow", "--to", URL]
        self.shipper = Actor(stage, f"ship {STREAM}", HOME, STREAM, ship)
        self.actors = [*self.followers, self.shipper]

    async def strike(self) -> None:
        """Removes the stream while its follower and its shipper each run, are paused or are down."""
        await self._record()
        await self.catch_up()
        follower = self.followers[0]
        down = [actor for actor in (follower, self.shipper) if self.chance.random() < 0.6]
        for actor in down:
            await actor.end()
        is_paused = follower not in down and self.chance.random() < 0.5
        async with follower.paused() if is_paused else contextlib.nullcontext():
            for _ in range(self.chance.choice([1, 1, 2])):
                await self._record()
                self.history.removals += 1
                await self._call(["rm", STREAM], b"")
            if self.chance.random() < 0.5:
                await self._record()
        for actor in down:
            await actor.start()
        await self.catch_up()

    async def catch_up(self) -> None:
        def behind() -> list[str]:
            return [each.name for each in self.followers if not each.account.has_caught_up()]

        await until(lambda: f"lines are neither delivered nor in a gap for {behind()}", lambda: not behind())

    async def _record(self) -> None:
        first = self.history.written + 1
        self.history.written += self.chance.randint(1, 50)
        text = "".join(f"{number}\n" for number in range(first, self.history.written + 1))
        await self._call(["record", STREAM], text.encode())

    async def _call(self, args: list[str], stdin: bytes) -> None:
        process = await self.stage.spawn(HOME, args, PIPE)
        ending = asyncio.ensure_future(process.communicate(stdin))
        await in_time(f"{args[0]} has not ended", ending)
        if process.returncode != 0:
            raise Violation(
                f"{args[0]} ended with status {process.returncode}: {ending.result()[1].decode()}"
            )
