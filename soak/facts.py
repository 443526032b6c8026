"""What really happened, as the soak itself did or saw it. The checker judges readers by this alone."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

HOME, SERVER = "home", "server"
# Over an hour's worth, and no reader is that far behind.
KEPT_FAULTS = 8192
KEPT_RECORDS = 20_000


class Violation(Exception):
    """The product broke a promise."""


@dataclass(eq=False)
class Fault:
    kind: str
    target: str
    store: str
    # None for all of the store's.
    stream: str | None
    start: float
    end: float = math.inf
    # How many gaps of each reason it can cause in one stream.
    explains: dict[str, float] = field(default_factory=dict)
    # How many records it can add that are no line of their own: events, gaps and parts.
    extra_records: int = 0
    # The target's lines of which any number, from the end, may be lost uncounted.
    doomed: range = range(0)
    # The sequence numbers of a damaged block.
    seqs: range = range(0)
    # The block may have been the last, so that it passes for a torn write or takes a checkpoint along.
    at_the_end: bool = False
    # Its lines are sent or read again, so none may be missing.
    is_made_good: bool = False

    def __str__(self) -> str:
        lines = f" lines {self.doomed.start}..{self.doomed.stop - 1}" if self.doomed else ""
        seqs = f" seqs {self.seqs.start}..{self.seqs.stop - 1}" if self.seqs else ""
        end = " at the end" if self.at_the_end else ""
        return f"{self.start:.2f}-{self.end:.2f} s: {self.kind} {self.target}{lines}{seqs}{end}"


@dataclass
class Facts:
    now: Callable[[], float]
    # The first sequence number that a store's stream still has on disk, and whether it was ever near full.
    oldest_on_disk: Callable[[str, str], int]
    was_filled: Callable[[str, str], bool]
    # Each stream's writers.
    writers: dict[str, list[str]]
    # Those whose lines pass through an agent, which may be descheduled in the middle of one.
    relayed: frozenset[str] = frozenset()
    written: Counter[str] = field(default_factory=Counter)
    faults: deque[Fault] = field(default_factory=lambda: deque(maxlen=KEPT_FAULTS))
    # A digest of the latest records of each store's streams, as their first reader got them.
    records: dict[tuple[str, str], dict[int, int]] = field(default_factory=dict)

    def faults_since(self, time: float, store: str, stream: str) -> Iterator[Fault]:
        """Those that can show in a stream of this store. The server has all that happened at home."""
        for fault in self.faults:
            if fault.end >= time and fault.stream in (None, stream) and store in (fault.store, SERVER):
                yield fault

    def damage(self, store: str, stream: str) -> list[Fault]:
        return [f for f in self.faults if f.seqs and (f.store, f.stream) == (store, stream)]
