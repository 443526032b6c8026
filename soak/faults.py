"""The faults. They are dealt from a shuffled deck, so that each kind comes soon, and they overlap.

Each is entered among the facts before it strikes, with what it may cost.
"""

import asyncio
import contextlib
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial

from . import removals
from .actor import Actor
from .disk import STREAM_BYTES
from .facts import HOME, SERVER, Fault
from .restores import restore
from .scene import WRITERS, Scene
from .writers import Recorder

MEAN_INTERVAL = 0.9
MOST_AT_ONCE = 5
# Over twice what a recorder's queue holds.
OVERFLOW_BYTES = 7 << 19
OVERTAKE_BYTES = 8 * STREAM_BYTES


class Dealer:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.stage, self.facts = scene, scene.stage, scene.stage.facts
        self.chance = self.stage.chance("faults")
        self.done: Counter[tuple[str, str]] = Counter()
        # One flood at a time, and one filling of each disk.
        self._flooding = asyncio.Lock()
        self._filling = {HOME: asyncio.Lock(), SERVER: asyncio.Lock()}
        groups: dict[str, Sequence[Actor]] = {
            "run": scene.runs,
            "record": scene.records,
            "collect": [scene.collector],
            "ship": [scene.shipper],
            "serve": [scene.server],
            "logs": scene.followers,
        }
        self.deck: dict[tuple[str, str], Callable[[], Awaitable[None]]] = {}
        for group, actors in groups.items():
            self.deck["kill", group] = partial(self._end, "kill", actors)
            self.deck["restart", group] = partial(self._end, "restart", actors)
            self.deck["pause", group] = partial(self._pause, actors)
        for store in (HOME, SERVER):
            self.deck["full disk", store] = partial(self._fill, store)
            self.deck["damage", store] = partial(self._damage, store)
            self.deck["restore", store] = partial(self._restore, store)
        self.deck["restart", "watch"] = self._reconnect
        self.deck["overtake", "a reader"] = self._overtake
        self.deck["remove", "a stream"] = self._remove
        self.deck["truncate", "plainly"] = partial(self._truncate, with_copy=False)
        self.deck["truncate", "after a copy"] = partial(self._truncate, with_copy=True)

    async def deal(self, is_over: Callable[[], bool]) -> None:
        room, order = asyncio.Semaphore(MOST_AT_ONCE), self.stage.chance("deck")

        async def play(card: tuple[str, str]) -> None:
            await self.deck[card]()
            self.done[card] += 1
            room.release()

        async def play_alone(card: tuple[str, str]) -> None:
            for _ in range(MOST_AT_ONCE):
                await room.acquire()
            await play(card)
            for _ in range(MOST_AT_ONCE - 1):
                room.release()

        async with asyncio.TaskGroup() as playing:
            cards: list[tuple[str, str]] = []
            while not is_over():
                cards = cards or order.sample(list(self.deck), len(self.deck))
                if cards[-1][0] == "restore":
                    await play_alone(cards.pop())
                    continue
                await room.acquire()
                playing.create_task(play(cards.pop()))
                await asyncio.sleep(order.uniform(0, 2 * MEAN_INTERVAL))

    @contextlib.contextmanager
    def _fault(self, kind: str, target: str, store: str, stream: str | None) -> Iterator[Fault]:
        fault = Fault(kind, target, store, stream, self.facts.now())
        self.facts.faults.append(fault)
        yield fault
        fault.end = self.facts.now()

    async def _end(self, kind: str, actors: Sequence[Actor]) -> None:
        actor = self.chance.choice(actors)
        async with actor.turn:
            with self._fault(kind, actor.name, actor.store, actor.stream) as fault:
                # `exited`, `started`, a gap, and the server's `shipper_lost`.
                fault.extra_records = 4 * actor.takes_locks
                if isinstance(actor, Recorder) and kind == "kill":
                    fault.explains = {"interrupted": 1}
                await actor.end(fault)
                await asyncio.sleep(self.chance.choice([0, 0, 0.3, 2]))
                await self.scene.start(actor)

    async def _pause(self, actors: Sequence[Actor]) -> None:
        actor = self.chance.choice(actors)
        async with actor.turn:
            # Short pauses in a row are the likeliest to catch it with a lock, or between two steps.
            await self._paused(actor, partial(asyncio.sleep, self.chance.choice([0.2, 1, 3.5])))
            for _ in range(self.chance.choice([0, 20])):
                await asyncio.sleep(self.chance.uniform(0, 0.02))
                async with actor.paused():
                    await asyncio.sleep(self.chance.uniform(0, 0.04))

    async def _paused(self, actor: Actor, meanwhile: Callable[[], Awaitable[None]]) -> None:
        with self._fault("pause", actor.name, actor.store, actor.stream) as fault:
            if actor.takes_locks:
                fault.extra_records = 2
                fault.explains = {"overflow": math.inf} if actor.store == HOME else {}
            async with actor.paused():
                await meanwhile()

    async def _reconnect(self) -> None:
        watcher = self.chance.choice(self.scene.watchers)
        async with watcher.turn, watcher.away():
            await asyncio.sleep(self.chance.uniform(0, 2))

    async def _fill(self, store: str) -> None:
        disk = self.stage.disks[store]

        async def keep_full() -> None:
            while True:
                disk.fill()
                await asyncio.sleep(0.1)

        async with self._filling[store]:
            with self._fault("full disk", store, store, None) as fault:
                fault.explains = {"overflow": math.inf} if store == HOME else {}
                filling = self.stage.background(keep_full())
                await asyncio.sleep(self.chance.uniform(0.5, 3))
                if store == HOME:
                    writer = self.chance.choice(self.scene.recorders).writer
                    await writer.flood(lambda flooded: flooded >= OVERFLOW_BYTES)
                filling.cancel()
                disk.free()

    async def _damage(self, store: str) -> None:
        disk, stream = self.stage.disks[store], self.chance.choice(list(WRITERS))
        disk.damage_spare(stream, self.chance)
        hits = 0
        for newest in (False, self.chance.random() < 0.5):
            # The readers' output waits for us, so none of it is judged before the fault is entered.
            if hit := disk.damage_block(stream, self.chance, newest):
                with self._fault("damage", f"{stream} on the {store} store", store, stream) as fault:
                    fault.seqs, fault.at_the_end = hit
                    self._assess(fault)
                hits += 1
        if not hits:
            await asyncio.sleep(0.5)
            return await self._damage(store)
        await self.scene.read_afresh(store, stream)

    def _assess(self, fault: Fault) -> None:
        # A shipper may meet it twice: retention or a restart can cut its gap in two.
        fault.explains = {"damaged": 2} if fault.store == HOME else {}
        if fault.at_the_end:
            # One for a cursor that had passed the block, and one that the next writer stores.
            fault.explains["interrupted"] = 2
            fault.extra_records = len(fault.seqs) + 2
            if fault.store == SERVER or fault.stream == self.scene.file.stream:
                fault.explains |= {f"again {writer}": 1 for writer in WRITERS[fault.stream or ""]}

    async def _restore(self, store: str) -> None:
        await restore(self.scene, store, self.chance.uniform(0.2, 1.5))

    async def _overtake(self) -> None:
        """Keeps a reader or the shipper away until retention has passed its place."""
        scene = self.scene
        writer = self.chance.choice(scene.writers)
        stream = writer.stream

        async def flood(store: str) -> None:
            disk = self.stage.disks[store]
            place = disk.synced(stream) + 200
            await writer.flood(lambda flooded: disk.oldest(stream) > place or flooded > OVERTAKE_BYTES)

        followers = [follower for follower in scene.followers if follower.stream == stream]
        watcher = next(watcher for watcher in scene.watchers if watcher.stream == stream)
        actor = self.chance.choice([*followers, None, *[scene.shipper] * (stream != "agent")])
        async with self._flooding, (actor or watcher).turn:
            if actor:
                store = HOME if "--server" not in actor.args else SERVER
                await self._paused(actor, partial(flood, store))
            else:
                async with watcher.away():
                    await flood(SERVER)

    async def _remove(self) -> None:
        # On a full disk its lines would be lost in another way.
        async with self._filling[HOME]:
            with self._fault("remove", removals.STREAM, HOME, removals.STREAM):
                await self.scene.removals.strike()

    async def _truncate(self, with_copy: bool) -> None:
        file = self.scene.file
        with self._fault("truncate", file.name, HOME, file.stream) as fault:
            fault.explains, fault.extra_records = {"source_lost": 1}, 2
            await file.truncate(fault, with_copy)
