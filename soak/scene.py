"""Who writes, ships and reads what, and how a soak begins and ends."""

import asyncio
import socket
from collections import Counter

from .actor import Actor, Stage, until
from .disk import STREAM_BYTES
from .facts import HOME, SERVER, Violation
from .readers import HOST, PORT, URL, Follower, Reader, Watcher, read_afresh
from .removals import Removals
from .writers import FileWriter, Recorder, Writer

WRITERS = {"agent": ["alone"], "shared": ["host", "first", "second"], "files": ["rotated"]}
RELAYED = frozenset({"alone", "host"})
LIMIT = ["--max-size", str(STREAM_BYTES)]
CONFIG = f'[serve]\nlisten = "{HOST}:{PORT}"\naudit_max_size = "{STREAM_BYTES}"\n'


class Scene:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage

        def run(name: str, stream: str, *flags: str) -> Recorder:
            return Recorder(stage, name, stream, ["run", "--name", stream, *LIMIT, *flags, "--", "cat"])

        self.runs = [run("alone", "agent", "--ship", URL, "--ship-wait", "1s"), run("host", "shared")]
        self.records = [
            Recorder(stage, name, "shared", ["record", "shared", *LIMIT]) for name in ("first", "second")
        ]
        self.file = FileWriter(stage, "rotated", "files", self._collected)
        collect = ["collect", "file", str(self.file.path), "--name", "files", *LIMIT]
        self.collector = Actor(stage, "collect", HOME, "files", collect)
        self.shipper = Actor(stage, "ship", HOME, None, ["ship", "shared", "files", "--follow", "--to", URL])
        self.server = Actor(stage, "serve", SERVER, None, ["serve", "--config", "serve.toml", *LIMIT])
        self.followers = [Follower(stage, store, stream) for store in (HOME, SERVER) for stream in WRITERS]
        self.watchers = [Watcher(stage, stream) for stream in WRITERS]
        self.removals = Removals(stage)

        self.recorders = self.runs + self.records
        self.writers: list[Writer] = [*(recorder.writer for recorder in self.recorders), self.file]
        self.readers = [each.reader for each in self.followers] + [each.reader for each in self.watchers]
        self.actors = [*self.recorders, self.collector, self.shipper, *self.followers, self.server]
        self.actors[:0] = self.removals.actors
        # What the readers that came later met.
        self.fresh_reads = 0
        self.fresh_gaps: Counter[str] = Counter()

    async def begin(self) -> None:
        stage = self.stage
        (stage.root / "serve.toml").write_text(CONFIG)
        minting = await stage.spawn(SERVER, ["token", "create", "soak", "--scope", "read,content,write"])
        stage.token = (await minting.communicate())[0].decode().strip()
        for actor in reversed(self.actors):
            await actor.start()
            await until(lambda: "the server does not listen", _is_listening)
        for watcher in self.watchers:
            watcher.start()
        self._writing = [stage.background(writer.trickle()) for writer in self.writers]
        self._writing.append(stage.background(self.file.rotate_now_and_then()))
        self._inspecting = stage.background(self._inspect())
        await self.catch_up(Counter({writer.name: 1 for writer in self.writers}))

    async def start(self, actor: Actor) -> None:
        if not (isinstance(actor, Follower) and actor.reader.store == SERVER):
            return await actor.start()
        # A follower takes a server that it has never reached for a wrong address, and ends.
        async with self.server.turn:
            await until(lambda: "the server does not listen", _is_listening)
            await actor.start()
            await until(lambda: f"{actor.name} has printed nothing", lambda: actor.has_printed)

    async def finish(self) -> None:
        """With no fault at work, every reader must get to the very last line."""
        written = self.stage.facts.written
        await self.catch_up(Counter({name: count + 1 for name, count in written.items()}))
        for writer in self.writers:
            writer.is_trickling = False
        await asyncio.gather(*self._writing)
        await self.catch_up(written)
        for watcher in self.watchers:
            watcher.end()
        for actor in self.actors:
            await actor.end()
        self._inspecting.cancel()
        for store, disk in self.stage.disks.items():
            disk.search(self.stage.secret)
            for stream in WRITERS:
                reader = await self.read_afresh(store, stream)
                if not reader.account.has_reached(written):
                    raise Violation(f"{reader.name} does not get to the last lines")

    async def read_afresh(self, store: str, stream: str) -> Reader:
        reader = await read_afresh(self.stage, store, stream)
        self.fresh_reads += 1
        self.fresh_gaps += reader.account.gaps
        return reader

    def gaps(self) -> Counter[str]:
        return sum((reader.account.gaps for reader in self.readers), self.fresh_gaps)

    def _collected(self) -> int:
        of_files = (reader.account for reader in self.readers if reader.stream == self.file.stream)
        return max(account.writers[self.file.name].next - 1 for account in of_files)

    async def catch_up(self, written: Counter[str]) -> None:
        def behind() -> list[str]:
            return [reader.name for reader in self.readers if not reader.account.has_reached(written)]

        await until(lambda: f"lines are neither delivered nor in a gap for {behind()}", lambda: not behind())

    async def _inspect(self) -> None:
        while True:
            for _ in range(25):
                await asyncio.sleep(0.2)
                for disk in self.stage.disks.values():
                    disk.measure()
            for disk in self.stage.disks.values():
                disk.search(self.stage.secret)


def _is_listening() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, PORT)) == 0
