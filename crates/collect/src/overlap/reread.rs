//! Reads that start at a time: skips up to the last line that was accepted, and accepts the rest.
//!
//! ```text
//! let mut reread = Reread::new(stored_place, Replays::Never);
//! for each request, made from reread.begin():
//!     for each line:
//!         let before = reread.position();
//!         match reread.offer(time, mark) {
//!             Old => {}
//!             New => store(line, before),
//!             NewAfterGap => { store(gap, before); store(line, before.after_gap()) }
//!         }
//!     commit(reread.position())
//! ```

use std::mem;

use super::recent::Recent;
use super::{Fingerprint, decode, encode};

/// Nanoseconds since 1970, UTC.
pub type Nanos = i64;

const SECOND: Nanos = 1_000_000_000;
const LAYOUT: u8 = 1;

/// The position after a line, or by default the source's start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Occurrence {
    time: Nanos,
    mark: Fingerprint,
    /// Which of the lines with this mark, from 1; 0 at the start.
    occurrence: u64,
    /// No line up to here is stamped later.
    latest: Nanos,
    gap_follows: bool,
}

impl Occurrence {
    /// The same position once a gap is stored after it, so that no second one is asked for.
    #[must_use]
    pub fn after_gap(self) -> Self {
        Self { gap_follows: true, ..self }
    }

    /// The time of the line before this position.
    pub fn time(&self) -> Option<Nanos> {
        (self.occurrence > 0).then_some(self.time)
    }

    /// Whether the front of a tail surely holds the line before this position.
    pub fn is_reached_by(&self, front: &[Fingerprint]) -> bool {
        front.iter().filter(|&&mark| mark == self.mark).count() as u64 >= self.occurrence
    }

    /// Where this position is in a whole tail, which may have lost its line's first copies.
    pub fn end_in(&self, tail: &[Fingerprint]) -> Option<usize> {
        let ends = (1..).zip(tail).filter(|&(_, &mark)| mark == self.mark).map(|(end, _)| end);
        ends.zip(0..self.occurrence).last().map(|(end, _)| end)
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let [time, latest] = [self.time, self.latest].map(i64::cast_unsigned);
        encode(LAYOUT, [time, self.mark.0, self.occurrence, latest, self.gap_follows.into()])
    }

    /// `None` if this version did not write the bytes.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let [time, mark, occurrence, latest, gap] = decode(LAYOUT, bytes)?.try_into().ok()?;
        let [time, latest] = [time, latest].map(u64::cast_signed);
        Some(Self { time, mark: Fingerprint(mark), occurrence, latest, gap_follows: gap != 0 })
    }
}

/// Whether a source may go back and repeat itself in the middle of a read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Replays {
    #[default]
    Never,
    /// As a kubelet does to a follower that lags. A line that is stamped seconds before the latest,
    /// or that was seen before and is not stamped like the line just before it, starts a replay.
    /// If it proves to be none, what was skipped is a gap.
    Unannounced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Old,
    New,
    /// New, and lines before it may be lost.
    NewAfterGap,
}

#[derive(Debug, Default)]
pub struct Reread {
    position: Occurrence,
    replays: Replays,
    /// The position has not yet come up in this read.
    seeking: bool,
    this_read: Recent,
    /// While seeking, the read that led up to the position, unless another process made it.
    accepted: Option<Recent>,
}

impl Reread {
    pub fn new(position: Occurrence, replays: Replays) -> Self {
        Self { position, replays, seeking: position.time().is_some(), ..Self::default() }
    }

    /// The position after the last line that was accepted.
    pub fn position(&self) -> Occurrence {
        self.position
    }

    /// Starts a read, and says from which whole second to ask for it; `None` is from the start.
    /// That is at least a second early, for the sake of lines whose times step back. The source
    /// hides a new line that is stamped earlier still, as after its clock was set back between reads.
    pub fn begin(&mut self) -> Option<Nanos> {
        let read = mem::take(&mut self.this_read);
        let time = self.position.time()?;
        if !mem::replace(&mut self.seeking, true) {
            self.accepted = Some(read);
        }
        Some((time.div_euclid(SECOND) - 1).saturating_mul(SECOND))
    }

    /// Whether this read has yet to show that it joins what was accepted. If it is the source's last
    /// and ends so, lines may be lost.
    pub fn is_seeking(&self) -> bool {
        self.seeking
    }

    /// Notes a loss that the caller knows of. True if it needs a gap: none stands here yet.
    pub fn lose(&mut self) -> bool {
        !mem::replace(&mut self.position.gap_follows, true)
    }

    pub fn offer(&mut self, time: Nanos, mark: Fingerprint) -> Verdict {
        if !self.seeking && self.starts_replay(time, mark) {
            self.begin();
        }
        let mut verdict = Verdict::New;
        if self.seeking {
            let unseen = self.accepted.as_ref().is_some_and(|a| a.is_certainly_new(time, mark));
            if time <= self.position.latest && !unseen {
                self.skip(time, mark);
                return Verdict::Old;
            }
            self.seeking = false;
            // A later replay can reach back into what was accepted.
            if let Some(accepted) = self.accepted.take() {
                self.this_read = accepted;
            }
            if self.lose() {
                verdict = Verdict::NewAfterGap;
            }
        }
        let latest = self.position.time().map_or(time, |_| self.position.latest.max(time));
        let occurrence = self.this_read.count(time, mark);
        self.position = Occurrence { time, mark, occurrence, latest, gap_follows: false };
        verdict
    }

    fn skip(&mut self, time: Nanos, mark: Fingerprint) {
        let occurrence = self.this_read.count(time, mark);
        if (mark, occurrence) == (self.position.mark, self.position.occurrence) {
            self.seeking = false;
            self.accepted = None;
        }
    }

    fn starts_replay(&self, time: Nanos, mark: Fingerprint) -> bool {
        self.replays == Replays::Unannounced
            && self.position.time().is_some_and(|last| last != time)
            && !self.this_read.is_certainly_new(time, mark)
    }
}
