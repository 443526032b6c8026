"""The checker takes a true history, and rejects each doctored one for the right reason."""

import tempfile
import unittest
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from .account import Account
from .disk import STREAM_BYTES, Disk
from .facts import HOME, Facts, Fault, Violation
from .lines import compose
from .removals import History, RemovalAccount
from .sequence import Record

Step = int | tuple[str, int] | Record


def gap(reason: str, lost: int | None = None, stored: bool = True) -> Record:
    return {"kind": "gap", "reason": reason, "stored": stored} | ({"lost": lost} if lost else {})


def fault(**facts: Any) -> Fault:
    return Fault("any", "a", HOME, "s", 0, 1, **facts)


FULL = fault(explains={"overflow": 9})
KILL = fault(explains={"interrupted": 1}, doomed=range(1, 6))
DAMAGE = fault(seqs=range(2, 4))


def account_of(faults: list[Fault], writers: str = "a", oldest: int = 1, filled: bool = True) -> Account:
    facts = Facts(lambda: 0, lambda *_: oldest, lambda *_: filled, {"s": list(writers)})
    facts.written.update(dict.fromkeys(writers, 9))
    facts.faults.extend(faults)
    return Account(facts, HOME, "s")


def read(account: Account, *steps: Step) -> Account:
    """A step is a line of `a` by its number, a line of any writer, or a record. Records are numbered."""
    for step in steps:
        if not isinstance(step, dict):
            writer, number = ("a", step) if isinstance(step, int) else step
            step = {"kind": "line", "text": compose(writer, number, number * 10_000, 20)}
        numbered = {"seq": account.sequence.next} if step.get("stored", True) else {}
        account.take({"time": ""} | numbered | step)
    return account


def line(number: int, **changes: Any) -> Record:
    return {"kind": "line", "text": compose("a", number, number * 10_000, 20)} | changes


def during(fault: Fault, start: float, end: float) -> Fault:
    return replace(fault, start=start, end=end)


class Checker(unittest.TestCase):
    def rejects(self, words: str, account: Account, *steps: Step) -> None:
        with self.assertRaisesRegex(Violation, words):
            read(account, *steps)

    def test_true_histories_pass(self) -> None:
        text = line(2)["text"]
        parts = line(2, text=text[:5], partial=True), line(2, text=text[5:], continues=2)
        full, kill = during(FULL, 10, 20), during(KILL, 20, 30)
        histories: list[tuple[Account, tuple[Step, ...]]] = [
            (account_of([]), (1, *parts, 3)),
            (account_of([full]), (1, gap("overflow", 2), 4)),
            (account_of([kill]), (1, 2, gap("interrupted"), 6)),
            (account_of([DAMAGE]), (1, gap("damaged", 2, stored=False), 4)),
            (account_of([], oldest=4), (1, gap("retention", 2, stored=False), 4)),
            (account_of([full], "ab"), (1, ("b", 1), gap("overflow", 3), 3, 4, ("b", 4))),
        ]
        for account, steps in histories:
            self.assertIsNone(read(account, *steps).episode)

    def test_a_line_that_is_dropped_repeated_swapped_altered_or_invented(self) -> None:
        self.rejects("2..2 of a are missing, and no gap", account_of([]), 1, 3)
        self.rejects("came again", account_of([]), 1, 2, 2)
        self.rejects("missing, and no gap", account_of([]), 2, 1)
        self.rejects("ends no line", account_of([]), 1, line(2, text=line(2)["text"][:-1]))
        self.rejects("ends no line", account_of([]), 1, line(2, text="the end of a line."))
        self.rejects("nobody wrote", account_of([]), ("b", 1))

    def test_a_record_that_a_reader_skips_or_repeats(self) -> None:
        self.rejects("3 came with no gap", account_of([]), 1, line(2, seq=3))
        self.rejects("1 came again", account_of([]), 1, line(1, seq=1))

    def test_readers_that_disagree(self) -> None:
        first = read(account_of([], "ab"), 1)
        self.rejects("another reader", Account(first.facts, HOME, "s"), ("b", 1))

    def test_a_gap_in_the_wrong_place(self) -> None:
        full = during(FULL, 0, 99)
        self.rejects("count 1 records, but 0 lines", account_of([full]), 1, gap("overflow", 1), 2, 4)
        self.rejects("no gap stands", account_of([full], "ab"), gap("overflow", 1), 1, 3)
        self.rejects("not all was damaged", account_of([DAMAGE]), 1, 2, gap("damaged", 2, stored=False))
        self.rejects("still on disk", account_of([], oldest=3), 1, gap("retention", 2, stored=False))

    def test_a_count_that_is_off_by_one(self) -> None:
        for lost in (1, 3):
            self.rejects(
                "2 lines are missing", account_of([during(FULL, 10, 20)]), 1, gap("overflow", lost), 4
            )
        self.rejects(
            "no gap before it", account_of([DAMAGE]), 1, gap("damaged", 1, stored=False), line(4, seq=4)
        )
        self.rejects("has the count None", account_of([FULL]), gap("overflow"))

    def test_a_gap_without_a_fault(self) -> None:
        for reason in ("overflow", "interrupted", "source_lost", "replaced", "damaged"):
            self.rejects("left to explain", account_of([]), 1, gap(reason))
        self.rejects("left to explain", account_of([FULL]), 1, gap("overflow", 1))
        self.rejects("left to explain", account_of([KILL]), gap("interrupted"), gap("interrupted"))
        self.rejects("never near", account_of([], oldest=9, filled=False), gap("retention", 2, stored=False))

    def test_a_death_that_is_made_to_cover_more_than_it_took(self) -> None:
        kill = during(KILL, 0, 99)
        self.rejects("more than a gap", account_of([kill]), 1, gap("interrupted"), 7)
        self.rejects("more than a gap", account_of([kill]), 1, gap("interrupted"), 4)
        self.rejects("more than a gap", account_of([kill], "ab"), gap("interrupted"), 6, ("b", 6))

    def test_a_restore_that_is_passed_in_silence_or_not_made_good(self) -> None:
        explains = {"interrupted": 1, "again a after a gap": 1}
        restore = fault(seqs=range(2, 4), at_the_end=True, is_made_good=True, explains=explains)
        restore.end = 99
        told = gap("interrupted", stored=False)
        self.assertEqual(read(account_of([restore]), 1, 2, 3, told, line(2, seq=2), 3, 4).stored_again, 2)
        self.rejects("no gap stands", account_of([restore]), 1, 4)
        self.rejects("more than a gap", account_of([restore]), 1, told, 4)
        self.rejects("came again", account_of([restore]), 1, 2, 3, 2)

    def test_damage_that_hides_a_restores_gap(self) -> None:
        restore = fault(seqs=range(1, 3), is_made_good=True, explains={"again a after a gap": 1})
        restore.end = 99
        steps = 1, gap("damaged", 2, stored=False), line(1, seq=4)
        self.assertEqual(read(account_of([DAMAGE, restore]), *steps).stored_again, 1)
        self.rejects("came again", account_of([DAMAGE]), *steps)

    def test_a_killed_reader_repeats_from_its_cursor_and_no_more(self) -> None:
        def killed_at(seq: int) -> Account:
            account = read(account_of([]), 1, 2, 3)
            account.sequence.killed(seq, 0)
            return account

        self.assertEqual(read(killed_at(2), 2, 3, 4).delivered, 4)
        self.rejects("1 came again", killed_at(2), line(1, seq=1))
        self.assertRaisesRegex(Violation, "had printed only", killed_at, 5)

    def test_an_end_that_never_comes(self) -> None:
        written = Counter(a=2)
        self.assertTrue(read(account_of([]), 1, 2).has_reached(written))
        self.assertFalse(read(account_of([]), 1).has_reached(written))
        self.assertFalse(
            read(account_of([during(FULL, 0, 99)]), 1, 2, gap("overflow", 1)).has_reached(written)
        )

    def test_a_removal_whose_gap_is_missing_miscounted_or_told_twice(self) -> None:
        def read_removed(*steps: int | Record) -> bool:
            account = RemovalAccount(History(written=5, removals=1))
            for step in steps:
                account.take({"kind": "line", "text": str(step)} if isinstance(step, int) else step)
            return account.has_caught_up()

        self.assertTrue(read_removed(1, gap("replaced", 3), 5))
        self.assertFalse(read_removed(1, gap("replaced", 3)))
        self.assertRaisesRegex(Violation, "counts lead to 2", read_removed, 1, 5)
        self.assertRaisesRegex(Violation, "counts lead to 4", read_removed, 1, gap("replaced", 2), 5)
        self.assertRaisesRegex(Violation, "of 5 written", read_removed, 1, gap("replaced", 5))
        self.assertRaisesRegex(Violation, "only a counted", read_removed, 1, gap("replaced"))
        self.assertRaisesRegex(Violation, "no removal is left", read_removed, *[gap("replaced", 1)] * 2)

    def test_a_store_over_its_limit_or_with_the_secret(self) -> None:
        with tempfile.TemporaryDirectory() as root:
            disk, secret = Disk(Path(root), HOME), "a secret of some length"
            (stream := disk.store / "streams" / "s").mkdir(parents=True)
            (stream / "1.seg").write_bytes(b"x" * (STREAM_BYTES // 2))
            disk.measure()
            disk.search(secret)
            (stream / "2.seg").write_bytes(b"x" * (STREAM_BYTES // 2) + secret.encode())
            self.assertRaisesRegex(Violation, "over its limit", disk.measure)
            self.assertRaisesRegex(Violation, "the secret is in", disk.search, secret)
