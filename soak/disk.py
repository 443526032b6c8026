"""A store on a small file system of its own, which can be filled, damaged and inspected.

All that it knows of the files is in docs/internals/format.md.
"""

import contextlib
import os
import random
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .facts import Violation

STREAM_BYTES = 2 << 20
DISK_BYTES = 12 << 20
PREAMBLE_BYTES, HEADER_BYTES, HEAD_BYTES = 52, 108, 512
MAGIC = b"\xf7TSB"


class Block(NamedTuple):
    at: int
    size: int
    seqs: range


def blocks(segment: bytes) -> Iterator[Block]:
    at = PREAMBLE_BYTES
    while segment[at : at + 4] == MAGIC and at + HEADER_BYTES <= len(segment):
        count, _, first = struct.unpack_from("<HIQ", segment, at + 6)
        checkpoints, columns, _, text = struct.unpack_from("<4I", segment, at + 80)
        size = HEADER_BYTES + checkpoints + columns + text
        if at + size <= len(segment):
            yield Block(at, size, range(first, first + count))
        at += size


class Disk:
    def __init__(self, root: Path, name: str) -> None:
        self.name, self.mount = name, root / name
        self.store = self.mount / "store"
        self.fullest: dict[str, int] = {}
        self._damaged: dict[str, set[str]] = {}
        # Where retention had come to when a restore took it back.
        self._passed: dict[str, int] = {}

    def attach(self) -> None:
        self.mount.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "soak", self.mount], check=True)

    def fill(self) -> None:
        with open(self.mount / "filler", "ab", buffering=0) as filler, contextlib.suppress(OSError):
            while filler.write(bytes(1 << 20)):
                pass

    def free(self) -> None:
        (self.mount / "filler").unlink()

    def segments(self, stream: str) -> list[Path]:
        return sorted((self.store / "streams" / stream).glob("*.seg"))

    def oldest(self, stream: str) -> int:
        """Retention moves the head's first number on before it deletes anything."""
        named = [int(path.stem.split("-")[1]) for path in self.segments(stream)[:1]]
        return max([*named, self._head(stream)[1], self._passed.get(stream, 1)])

    def replace(self, stream: str, backup: Path) -> None:
        self._passed[stream] = self.oldest(stream)
        # Moved aside first, since a repacker may still be making a file in it.
        aside = tempfile.mkdtemp(dir=self.mount)
        (self.store / "streams" / stream).rename(aside)
        shutil.rmtree(aside, ignore_errors=True)
        shutil.copytree(backup, self.mount / "restoring")
        (self.mount / "restoring").rename(self.store / "streams" / stream)

    def synced(self, stream: str) -> int:
        return self._head(stream)[0]

    def _head(self, stream: str) -> tuple[int, int]:
        with contextlib.suppress(FileNotFoundError, struct.error):
            # The first copy, since only the second is ever damaged.
            return struct.unpack_from("<QQ", (self.store / "streams" / stream / "head").read_bytes(), 72)
        return 0, 1

    def damage_block(self, stream: str, chance: random.Random, newest: bool) -> tuple[range, bool] | None:
        """Alters one byte of a block. Gives its records, and whether it may have been the last."""
        segments = self.segments(stream)
        # A damaged header would lead the walk astray, so no segment is damaged twice.
        damaged = self._damaged[stream] = self._damaged.get(stream, set()) & {s.name for s in segments}
        choices = [path for path in (segments[-1:] if newest else segments) if path.name not in damaged]
        if not choices:
            return None
        path, synced = chance.choice(choices), self.synced(stream)
        with contextlib.suppress(FileNotFoundError), open(path, "r+b", buffering=0) as file:
            found = [block for block in blocks(file.readall()) if block.seqs]
            if found:
                block = found[-1] if newest else chance.choice(found)
                within = chance.randrange(chance.choice([HEADER_BYTES, block.size]))
                _flip(file.fileno(), block.at + within, chance)
                damaged.add(path.name)
                return block.seqs, block.seqs.stop > synced
        return None

    def damage_spare(self, stream: str, chance: random.Random) -> None:
        """Alters a byte that the store has twice, in the head or a preamble. It must cost nothing."""
        places = [(self.store / "streams" / stream / "head", HEAD_BYTES + chance.randrange(HEAD_BYTES))]
        places += [(path, chance.randrange(PREAMBLE_BYTES)) for path in self.segments(stream)[-1:]]
        for path, at in places:
            with contextlib.suppress(FileNotFoundError), open(path, "r+b", buffering=0) as file:
                _flip(file.fileno(), at, chance)

    def measure(self) -> None:
        for stream in (self.store / "streams").glob("[!.]*"):
            size = 0
            # The stream may be removed meanwhile.
            with contextlib.suppress(FileNotFoundError):
                size = stream.stat().st_blocks * 512
                # Newest first: what grows meanwhile is then not counted beside what made room for it.
                for name in sorted(os.listdir(stream), reverse=True):
                    with contextlib.suppress(FileNotFoundError):
                        size += os.stat(f"{stream}/{name}").st_blocks * 512
            self.fullest[stream.name] = max(size, self.fullest.get(stream.name, 0))
            if size > STREAM_BYTES:
                raise Violation(f"{stream.name} takes {size} bytes of the {self.name} store, over its limit")

    def search(self, secret: str) -> None:
        """Small blocks and checkpoints are not compressed. The readers see what is."""
        for directory, _, names in os.walk(self.store):
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    if secret[-16:].encode() in Path(directory, name).read_bytes():
                        raise Violation(f"the secret is in {directory}/{name}")


def _flip(descriptor: int, at: int, chance: random.Random) -> None:
    for byte in os.pread(descriptor, 1, at):
        os.pwrite(descriptor, bytes([byte ^ chance.randrange(1, 256)]), at)
