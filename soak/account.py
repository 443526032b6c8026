"""The checker's second half: one reader gets each line of one stream once and in order, or a gap.

A line can only be missed once a later one of its writer comes. So a gap opens an *episode*, which lasts
until every writer has been heard from after the last gap. Then what the gaps counted is held against
what is missing.
"""

from collections import Counter
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from . import lines
from .facts import HOME, SERVER, Facts, Fault, Violation
from .sequence import Record, Sequence

# A fault's effects can outlast it by this many seconds, as when a recorder has yet to try again.
AFTERMATH = 5.0
# These can stand for other gaps as well as for lines.
COVERING = {"retention", "damaged"}
# A long line's further parts: two for its length, and two for pauses.
FURTHER_PARTS = 4


@dataclass
class Writer:
    next: int = 1
    # When the last line that came was written.
    heard: float = 0.0
    # The reasons of the gaps since.
    gaps: set[str] = field(default_factory=set)


@dataclass
class Episode:
    since: float
    reasons: set[str] = field(default_factory=set)
    counted: int = 0
    missing: int = 0
    # Of the missing lines, those that nobody could have counted.
    uncountable: int = 0
    further_parts: int = 0
    # The reader found one of the gaps itself, so the sequence has checked that count to the record.
    has_found_gap: bool = False
    # It starts at the stream's first record, long before the faults that are remembered.
    is_ancient: bool = False


class Account:
    def __init__(self, facts: Facts, store: str, stream: str) -> None:
        self.facts, self.store, self.stream = facts, store, stream
        self.sequence = Sequence(facts, store, stream)
        self.writers = {name: Writer() for name in facts.writers[stream]}
        self.episode: Episode | None = None
        self.delivered = self.missed = self.stored_again = 0
        self.gaps: Counter[str] = Counter()
        # The text so far of each unfinished line, by its last part. None if its start is missing.
        self._unfinished: dict[int, str | None] = {}
        self._used: WeakKeyDictionary[Fault, Counter[str]] = WeakKeyDictionary()

    def take(self, record: Record) -> None:
        is_first = self.sequence.next == 1
        new = self.sequence.take(record)
        if new and new["kind"] == "gap":
            self._gap(new, is_first)
        elif new and new["kind"] == "line":
            self._part(new)

    def has_reached(self, written: Counter[str]) -> bool:
        return not self.episode and all(each.next > written[name] for name, each in self.writers.items())

    def _faults(self, since: float) -> list[Fault]:
        return list(self.facts.faults_since(since - AFTERMATH, self.store, self.stream))

    def _gap(self, gap: Record, is_first: bool) -> None:
        reason, since = gap["reason"], min(writer.heard for writer in self.writers.values())
        self.gaps[reason] += 1
        is_found = "seq" not in gap and reason in COVERING
        if reason == "retention":
            if not self.facts.was_filled(self.store if is_found else HOME, self.stream):
                raise Violation("a retention gap came although the stream was never near its limit")
        elif not is_found:
            self._explain(reason, since)
        if (reason in COVERING or reason == "overflow") != ("lost" in gap):
            raise Violation(f"a {reason} gap has the count {gap.get('lost')}")
        episode = self.episode = self.episode or Episode(since, is_ancient=is_first and is_found)
        episode.reasons.add(reason)
        episode.counted += gap.get("lost", 0)
        episode.has_found_gap |= is_found
        for writer in self.writers.values():
            writer.gaps.add(reason)

    def _explain(self, reason: str, since: float) -> None:
        if not any(self._use(fault, reason) for fault in self._faults(since)):
            raise Violation(f"no fault since {since:.2f} s is left to explain a gap for {reason}")

    def _use(self, fault: Fault, reason: str) -> bool:
        if reason not in fault.explains:
            return False
        used = self._used.setdefault(fault, Counter())
        used[reason] += 1
        return used[reason] <= fault.explains[reason]

    def _part(self, record: Record) -> None:
        before = self._unfinished.pop(record["continues"], None) if "continues" in record else ""
        text = None if before is None else before + record["text"]
        if record.get("partial"):
            self._unfinished[record["seq"]] = text
            if len(self._unfinished) > 64:
                del self._unfinished[next(iter(self._unfinished))]
        elif text is not None and (line := lines.parse(text)):
            self._line(line)
        elif not self._may_be_a_remnant(text):
            raise Violation(f"record {record['seq']} ends no line that was written: {record['text'][:80]!r}")

    def _may_be_a_remnant(self, text: str | None) -> bool:
        """The end of a line whose start is in a gap. That line will be missed like any other."""
        return self.episode is not None and not (text and lines.has_head(text))

    def _line(self, line: lines.Line) -> None:
        writer = self.writers.get(line.writer)
        if not writer or line.number > self.facts.written[line.writer]:
            raise Violation(f"nobody wrote line {line.number} of {line.writer} to this stream")
        if line.number < writer.next:
            if not self._may_be_stored_again(line):
                raise Violation(f"line {line.number} of {line.writer} came again, or out of order")
            self.stored_again += writer.next - line.number
        elif line.number > writer.next:
            self._miss(line.writer, writer, range(writer.next, line.number))
        self.delivered += 1
        writer.next, writer.heard = line.number + 1, line.written
        if self.episode:
            writer.gaps.clear()
            if not any(other.gaps for other in self.writers.values()):
                self._balance(self.episode)
                self.episode = None

    def _may_be_stored_again(self, line: lines.Line) -> bool:
        """Damage that takes the latest checkpoint has a collector or a shipper send its block again.

        After a restore, only a reader that has been given a gap may get a line again. Later damage
        may have taken that gap's own record.
        """
        reasons = [f"again {line.writer}"]
        if not {"interrupted", "damaged"}.isdisjoint(self.writers[line.writer].gaps):
            reasons.append(f"again {line.writer} after a gap")
        return any(self._use(fault, reason) for fault in self._faults(line.written) for reason in reasons)

    def _miss(self, name: str, writer: Writer, missing: range) -> None:
        what = f"lines {missing.start}..{missing.stop - 1} of {name} are missing"
        if not self.episode or not writer.gaps:
            raise Violation(f"{what}, and no gap stands in their place")
        is_covered = bool(writer.gaps & COVERING)
        uncountable = 0
        for fault in self._faults(writer.heard):
            if fault.is_made_good:
                continue
            if is_covered or writer.gaps & fault.explains.keys():
                if fault.target == name and fault.doomed and fault.doomed[-1] in missing:
                    uncountable += fault.doomed.stop - max(fault.doomed.start, missing.start)
                elif fault.at_the_end and (is_covered or "interrupted" in writer.gaps):
                    uncountable += len(fault.seqs)
        if uncountable < len(missing) and not (is_covered or "overflow" in writer.gaps):
            raise Violation(f"{what}, which is more than a gap for {sorted(writer.gaps)} can stand for")
        self.missed += len(missing)
        self.episode.missing += len(missing)
        self.episode.uncountable += min(uncountable, len(missing))
        self.episode.further_parts += FURTHER_PARTS * lines.long_lines(missing)
        self.episode.further_parts += 2 * (name in self.facts.relayed)

    def _balance(self, episode: Episode) -> None:
        faults = self._faults(episode.since)
        # An overflow gap inside another gap counts there as one record.
        may_hide_a_count = episode.has_found_gap or (
            self.store == SERVER
            and episode.reasons & COVERING
            and any("overflow" in fault.explains for fault in faults)
        )
        least = 0 if may_hide_a_count else episode.missing - episode.uncountable
        most = episode.missing + episode.further_parts + sum(fault.extra_records for fault in faults)
        if "damaged" in episode.reasons:
            # The block may have held lines that were stored twice.
            repeating = [fault for fault in faults if any(it.startswith("again") for it in fault.explains)]
            most += sum(len(fault.seqs) for fault in repeating if fault.is_made_good)
        if not (episode.is_ancient or least <= episode.counted <= most):
            raise Violation(
                f"gaps for {sorted(episode.reasons)} since {episode.since:.2f} s count {episode.counted} "
                f"records, but {episode.missing} lines are missing, which makes {least} to {most}"
            )
