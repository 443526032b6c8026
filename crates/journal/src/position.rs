//! Where a reader stands. Positions hold no file offsets, so repacking disturbs nobody, and those
//! of one stream name sort in the order of reading, as values and as text.

use std::fmt;
use std::str::FromStr;

use crate::bytes::{Input, Put};
use crate::{Micros, Snapshot};

/// Tells a stream from an earlier one of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub created: Micros,
    pub nonce: u64,
}

impl Identity {
    /// The producer that a shipper of the stream is to a server.
    pub fn producer(self) -> String {
        format!("ship-{:x}-{:x}", self.created, self.nonce)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub identity: Identity,
    pub epoch: u32,
    /// The next record to read.
    pub seq: u64,
    /// How many of the gaps that a writer will store from `seq` on were reported before it did.
    pub gaps_told: u16,
    /// How much of the record's text has been read.
    pub offset: u32,
}

impl Position {
    pub const TEXT_LEN: usize = 71;

    /// Just before a record, having seen all that comes earlier.
    pub fn at(stream: &Snapshot, seq: u64) -> Self {
        let epoch = stream.epochs.at(seq.saturating_sub(1));
        Self { identity: stream.identity, epoch, seq, gaps_told: 0, offset: 0 }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { identity: Identity { created, nonce }, epoch, seq, gaps_told, offset } = self;
        write!(f, "{created:016x}{nonce:016x}-{epoch:08x}-{seq:016x}-{gaps_told:04x}{offset:08x}")
    }
}

impl FromStr for Position {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let hex = |start: usize, len: usize| {
            text.get(start..start + len)
                .and_then(|part| u64::from_str_radix(part, 16).ok())
                .ok_or(())
        };
        let position = Self {
            identity: Identity { created: hex(0, 16)? as Micros, nonce: hex(16, 16)? },
            epoch: hex(33, 8)? as u32,
            seq: hex(42, 16)?,
            gaps_told: hex(59, 4)? as u16,
            offset: hex(63, 8)? as u32,
        };
        (position.seq > 0 && position.to_string() == text).then_some(position).ok_or(())
    }
}

/// Where a stream's history may have been cut short and gone on anew.
///
/// A reader can see records that a power loss or a restore from a backup then erases, and their
/// sequence numbers are used again. So each recovery starts an epoch, and so does each writer that
/// finds no other. Starts never fall. Numbers rise with the clock, so that a restored stream uses none
/// that the erased records had.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Epochs {
    /// The current epoch, less the count of `starts`.
    pub(crate) base: u32,
    pub(crate) starts: Vec<u64>,
    /// For each start: how far the epoch that ends there lies below what counting from `base` gives.
    /// Empty if all are 0.
    pub(crate) skips: Vec<u32>,
}

impl Epochs {
    /// What the format allows, without skips.
    pub(crate) const MAX_STARTS: usize = 48;
    pub(crate) const REMEMBERED: usize = 32;
    /// Whoever counts from `base` without the skips then mistakes no epoch for another.
    const LEAST_STEP: u32 = 64;

    pub fn current(&self) -> u32 {
        self.number(self.starts.len())
    }

    /// The epoch for a position at `seq`.
    pub fn at(&self, seq: u64) -> u32 {
        self.number(self.starts.partition_point(|&start| start <= seq))
    }

    /// The first sequence number that `epoch` does not own, if it has ended and is remembered. One
    /// that the stream never had was erased by a restore, and ends where the next begins.
    pub fn end_of(&self, epoch: u32) -> Option<u64> {
        let ended = (0..=self.starts.len()).rfind(|&index| self.number(index) <= epoch)?;
        self.starts.get(ended).copied()
    }

    /// `age` is the time since the stream was made.
    pub fn begin(&mut self, start: u64, age: Micros) {
        let number = by_the_clock(age).max(self.current().saturating_add(Self::LEAST_STEP));
        // An epoch that is left with no record needs no remembering.
        let last = self.starts.partition_point(|&earlier| earlier < start);
        let first = (last + 1).saturating_sub(Self::REMEMBERED);
        let ended = Vec::from_iter((first..=last).map(|index| self.number(index)));
        self.starts.truncate(last);
        self.starts.drain(..first);
        self.starts.push(start);
        self.base = number - ended.len() as u32;
        let counted = self.base..=u32::MAX;
        self.set_skips(counted.zip(ended).map(|(counted, real)| counted.saturating_sub(real)));
    }

    /// For a store that has no room for the skips. Its blocks still tell their epochs.
    pub fn forget_skips(&mut self) {
        self.skips.clear();
    }

    pub(crate) fn put_with_skips(&self, out: &mut Vec<u8>) {
        self.put(out);
        out.put_len(self.skips.len());
        self.skips.iter().for_each(|&skip| out.put_varint(skip.into()));
    }

    pub(crate) fn take_with_skips(input: &mut Input<'_>) -> Option<Self> {
        let epochs = Self::take(input)?;
        let skips = (0..input.count()?).map(|_| input.varint()?.try_into().ok());
        Some(Self { skips: skips.collect::<Option<_>>()?, ..epochs })
    }

    pub(crate) fn set_skips(&mut self, skips: impl Iterator<Item = u32>) {
        self.skips = skips.collect();
        if self.skips.iter().all(|&skip| skip == 0) {
            self.skips.clear();
        }
    }

    fn number(&self, index: usize) -> u32 {
        let skip = self.skips.get(index).copied().unwrap_or(0);
        self.base.saturating_add(index as u32).saturating_sub(skip)
    }
}

/// It grows as the root of the age: by 1 in 13 ms after a day and in half a second after four years.
/// Half of the numbers are left for counting on after a clock that was far ahead.
fn by_the_clock(age: Micros) -> u32 {
    let root = u64::try_from(age).unwrap_or(0).saturating_mul(2048).isqrt();
    root.min(u64::from(u32::MAX / 2)) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Micros = 1_000_000;

    #[test]
    fn an_epoch_that_a_restore_erased_ends_where_the_stream_went_on() {
        let mut backup = Epochs::default();
        backup.begin(5, SECOND);
        let (mut erased, mut restored) = (backup.clone(), backup.clone());
        erased.begin(11, 2 * SECOND);
        restored.begin(11, 3 * SECOND);
        restored.begin(30, 4 * SECOND);
        assert_eq!(restored.end_of(erased.at(20)), Some(11));
        assert_eq!([4, 10].map(|seq| restored.at(seq)), [0, backup.current()]);
        assert_eq!([0, restored.current()].map(|epoch| restored.end_of(epoch)), [Some(5), None]);
    }

    #[test]
    fn epochs_rise_whatever_the_clock_and_only_those_with_records_are_remembered() {
        let (mut epochs, mut numbers) = (Epochs::default(), vec![0]);
        for (start, age) in (2..100).zip([Micros::MAX, -1, 0].into_iter().cycle()) {
            epochs.begin(start, age);
            epochs.begin(start, age);
            numbers.push(epochs.current());
        }
        assert!(numbers.is_sorted_by(|earlier, later| earlier < later));
        assert_eq!(Vec::from_iter((67..100).map(|seq| epochs.at(seq))), numbers[66..]);
        assert_eq!([65, 66].map(|index| epochs.end_of(numbers[index])), [None, Some(68)]);
    }

    #[test]
    fn positions_round_trip_and_sort_as_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random = || Position {
            identity: Identity { created: rng.i64(15..17), nonce: rng.u64(15..17) },
            epoch: rng.u32(15..17),
            seq: rng.u64(255..257),
            gaps_told: rng.u16(..2),
            offset: rng.u32(..),
        };
        for _ in 0..1000 {
            let (a, b) = (random(), random());
            assert_eq!(a.to_string().parse(), Ok(a));
            assert_eq!(a.cmp(&b), a.to_string().cmp(&b.to_string()));
            assert!(format!("{a}0").parse::<Position>().is_err());
        }
        assert!("é".repeat(40).parse::<Position>().is_err());
    }
}
