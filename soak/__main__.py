"""Runs a soak, in the namespaces that scripts/soak makes, and says what it did."""

import argparse
import asyncio
import fcntl
import random
import re
import resource
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from .actor import Stage
from .disk import STREAM_BYTES, Disk
from .facts import HOME, SERVER, Facts, Violation
from .faults import Dealer
from .lines import fake_secret
from .scene import RELAYED, WRITERS, Scene

REASONS = ["retention", "damaged", "overflow", "interrupted", "source_lost"]
# A short soak goes on for this many seconds more at most, until it has had every fault and every gap.
OVERTIME = 120
LEAST_DELIVERED = 0.3
# Apart from 1, which Python gives a fault of the soak's own.
EXIT_VIOLATION, EXIT_TOO_WEAK = 3, 4


def duration(text: str) -> float:
    if not (parts := re.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s?)?", text)):
        raise ValueError(text)
    return sum(int(count or 0) * unit for count, unit in zip(parts.groups(), (3600, 60, 1), strict=True))


def lacking(dealer: Dealer) -> list[str]:
    gaps = dealer.scene.gaps()
    faults = [" ".join(card) for card in dealer.deck if not dealer.done[card]]
    return faults + [f"a gap for {reason}" for reason in REASONS if not gaps[reason]]


def weaknesses(dealer: Dealer) -> Iterator[str]:
    """Why a soak without a violation would still prove little."""
    yield from (f"it never had: {what}" for what in lacking(dealer))
    if not dealer.scene.file.rotations:
        yield "the file was never rotated"
    for reader in dealer.scene.readers:
        if reader.account.delivered < LEAST_DELIVERED * (reader.account.delivered + reader.account.missed):
            yield f"most lines were in gaps for {reader.name}"


def report(dealer: Dealer) -> None:
    scene, facts = dealer.scene, dealer.facts
    megabytes = sum(writer.bytes_written for writer in scene.writers) / 1e6
    print(f"{facts.now():.0f} s, {facts.written.total():,} lines, {megabytes:,.0f} MB", end=", ")
    print(f"{scene.file.rotations} rotations, {dealer.done.total()} faults")
    for kind in dict.fromkeys(kind for kind, _ in dealer.deck):
        counts = (f"{card[1]} {dealer.done[card]}" for card in dealer.deck if card[0] == kind)
        print(f"  {kind:10}{', '.join(counts)}")
    columns = ["delivered", "in gaps", "repeated", "stored again", *REASONS]
    print(f"{'reader':24}", *(f"{column:>9}" for column in columns))
    for reader in scene.readers:
        account = reader.account
        counts_ = [account.delivered, account.missed, account.sequence.repeats, account.stored_again]
        cells = zip(counts_ + [account.gaps[reason] for reason in REASONS], columns, strict=True)
        print(f"{reader.name:24}", *(f"{count:{max(9, len(column))},}" for count, column in cells))
    history, followers = scene.removals.history, scene.removals.followers
    gaps = " and ".join(str(follower.account.gaps.total()) for follower in followers)
    print(f"{history.removals} removals among {history.written:,} lines gave their two readers {gaps} gaps")
    print(f"{scene.fresh_reads} fresh reads met these gaps: {dict(scene.fresh_gaps)}")
    fullest = max(size for disk in dealer.stage.disks.values() for size in disk.fullest.values())
    own, others = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cores = (own.ru_utime + own.ru_stime + others.ru_utime + others.ru_stime) / facts.now()
    print(f"the fullest stream took {fullest / STREAM_BYTES:.0%} of its limit", end="; ")
    print(f"all took {cores:.2f} of a core, and the checker {own.ru_maxrss // 1024} MiB")


def violations(group: BaseException) -> Iterator[BaseException]:
    if isinstance(group, BaseExceptionGroup):
        for inner in group.exceptions:
            yield from violations(inner)
    else:
        yield group


async def soak(binary: Path, root: Path, disks: dict[str, Disk], seconds: float, seed: int) -> int:
    began = time.monotonic()

    def was_filled(store: str, stream: str) -> bool:
        disks[store].measure()
        return disks[store].fullest[stream] > STREAM_BYTES // 2

    facts = Facts(
        now=lambda: time.monotonic() - began,
        oldest_on_disk=lambda store, stream: disks[store].oldest(stream),
        was_filled=was_filled,
        writers=WRITERS,
        relayed=RELAYED,
    )
    tasks = asyncio.TaskGroup()
    stage = Stage(binary, root, seed, fake_secret(random.Random(seed)), facts, disks, tasks)
    dealer = Dealer(Scene(stage))

    def is_over() -> bool:
        return facts.now() > seconds + (OVERTIME if lacking(dealer) else 0)

    found: list[BaseException] = []
    try:
        async with tasks:
            await dealer.scene.begin()
            await dealer.deal(is_over)
            await dealer.scene.finish()
    except* Violation as group:
        found += violations(group)
    if found:
        # What has not ended goes with our namespace, so asyncio need not complain of it.
        sys.unraisablehook = lambda _: None
        print(
            "The latest faults and notices:",
            *list(facts.faults)[-25:],
            *list(stage.notices)[-15:],
            sep="\n  ",
        )
        print(f"FAILED at {facts.now():.2f} s with seed {seed}: {found[0]}")
        return EXIT_VIOLATION
    report(dealer)
    if weak := list(weaknesses(dealer)):
        print(f"FAILED with seed {seed}, as too weak a soak: {'; '.join(weak)}")
        return EXIT_TOO_WEAK
    print(f"passed with seed {seed}")
    return 0


def raise_loopback() -> None:
    set_flags, up = 0x8914, 0x1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak")
    parser.add_argument("duration", nargs="?", type=duration, default="1m")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--binary", type=Path, required=True)
    args = parser.parse_args()
    print(f"soaking for {args.duration:.0f} s with seed {args.seed}", flush=True)
    raise_loopback()
    root = Path(tempfile.mkdtemp(prefix="tailspool-soak-"))
    disks = {name: Disk(root, name) for name in (HOME, SERVER)}
    for disk in disks.values():
        disk.attach()
    status = 1
    try:
        # A copy, so that a build meanwhile changes nothing.
        binary = Path(shutil.copy(args.binary, root / "tailspool"))
        status = asyncio.run(soak(binary, root, disks, args.duration, args.seed))
    finally:
        (root / "tailspool").unlink(missing_ok=True)
        for name, disk in disks.items():
            if status == EXIT_VIOLATION:
                subprocess.run(["cp", "-a", disk.store, root / f"{name}-store"], check=False)
            subprocess.run(["umount", "--lazy", disk.mount], check=True)
        if status == EXIT_VIOLATION:
            print(f"The stores, files and cursors are kept in {root}")
        else:
            shutil.rmtree(root, ignore_errors=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
