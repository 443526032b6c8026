"""Puts the streams of one store back as they were a moment ago.

The backup is a snapshot of the live streams. After a restore at home, the followers come back only once
new records have passed their cursors, which is when a skip would be silent. The server is restored under
its shippers and readers.
"""

import asyncio
import contextlib
import shutil
from collections import Counter

from .actor import until
from .facts import HOME, Fault
from .scene import WRITERS, Scene


async def restore(scene: Scene, store: str, seconds_lost: float) -> None:
    """No other fault may be at work."""
    stage, facts, disk = scene.stage, scene.stage.facts, scene.stage.disks[store]
    at_home = store == HOME
    writers = [*scene.recorders, scene.collector, scene.shipper] if at_home else [scene.server]
    followers = [each for each in scene.followers if at_home and each.reader.store == HOME]
    backup = stage.root / "backup"

    async def catch_up() -> None:
        await scene.catch_up(Counter({name: count + 1 for name, count in facts.written.items()}))

    await catch_up()
    async with contextlib.AsyncExitStack() as paused:
        for actor in writers:
            await paused.enter_async_context(actor.paused())
        await asyncio.sleep(0.1)
        kept = {stream: disk.synced(stream) for stream in WRITERS}
        for stream in WRITERS:
            shutil.copytree(disk.store / "streams" / stream, backup / stream)
    began = facts.now()
    await asyncio.sleep(seconds_lost)
    await catch_up()

    # The file waits, so that none is rotated away that the collector must read again.
    async with scene.file.pen:
        for actor in [*writers, *followers]:
            await actor.end()
        ends = {stream: disk.synced(stream) for stream in WRITERS}
        lost = {stream: range(kept[stream] + 1, ends[stream] + 1) for stream in WRITERS}
        faults = [_fault(store, stream, began, seqs) for stream, seqs in lost.items()]
        facts.faults.extend(faults)
        for stream in WRITERS:
            disk.replace(stream, backup / stream)
        shutil.rmtree(backup)
        for actor in writers:
            await actor.start()
    await until(
        lambda: f"the restored {store} store does not grow",
        lambda: all(disk.synced(stream) > end for stream, end in ends.items()),
    )
    for follower in followers:
        await follower.start()
    await catch_up()
    for fault in faults:
        fault.end = facts.now()
        await scene.read_afresh(store, fault.stream or "")


def _fault(store: str, stream: str, began: float, seqs: range) -> Fault:
    """To a reader it is like the loss of the last blocks. What can be sent or read again must be."""
    is_made_good = store != HOME or stream == "files"
    fault = Fault("restore", f"{stream} on the {store} store", store, stream, began, seqs=seqs)
    fault.at_the_end, fault.is_made_good, fault.extra_records = True, is_made_good, 8
    # One for a cursor that had passed the backup's end, and one for the writers that were live in it.
    fault.explains = {"interrupted": 1 if is_made_good else 2}
    if is_made_good:
        fault.explains |= {f"again {writer} after a gap": 1 for writer in WRITERS[stream]}
    return fault
