//! What a stream remembers of one producer, as the position in its importer's checkpoint. It is how
//! a batch is stored once, however often it is sent. `docs/internals/format.md` specifies the bytes.

use std::io;

use tailspool_journal::bytes::{Input, Put};
use tailspool_journal::{Checkpoint, Result};

use super::{Conflict, Importer};

const VERSION: u8 = 1;
/// Batches before the latest whose repeats still get their first answer.
const EARLIER_ANSWERS: usize = 4;
/// The mark is stored as an earlier batch of this number, which any release can read past.
const MARK: u64 = u64::MAX;

/// The first and the last sequence number.
pub type Span = (u64, u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BatchId {
    pub number: u64,
    /// Tells a repeat from another batch under the same number.
    pub checksum: u32,
}

/// Where a copied batch ended in the journal that it came from. A `seq` alone would not tell a shipper
/// whose store was restored that its records of that number are others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OriginMark {
    pub epoch: u32,
    pub end_seq: u64,
}

/// The last `seq` that a producer sent, or 0, and its mark, by the producer's checkpoint.
pub fn last_origin(checkpoint: &Checkpoint) -> Option<(u64, Option<OriginMark>)> {
    let ledger = Ledger::decode(&Importer::position_in(checkpoint)?)?;
    Some((ledger.origin_seq, ledger.origin_mark))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Begun = 0,
    Whole = 1,
    /// Another batch came under its number, so no more of either is stored.
    Closed = 2,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Ledger {
    latest: BatchId,
    stage: Stage,
    /// How many of its records.
    pub stored: usize,
    /// The last `seq` that a stored record of any batch came with, or 0.
    origin_seq: u64,
    /// Of the batch that had that record.
    origin_mark: Option<OriginMark>,
    /// The latest first.
    earlier: Vec<(BatchId, Span)>,
}

pub(super) enum Admission {
    /// The batch is new, or was cut short: its records from `stored` on are wanted.
    Wanted(Ledger),
    /// With the first answer, unless it had no record.
    Repeat(Option<Span>),
    Conflict(Conflict),
}

impl Ledger {
    /// Judges a batch by the ledger in a producer's importer.
    pub fn admit(importer: &mut Importer, batch: BatchId) -> Result<Admission> {
        let newer = || io::Error::other("a producer's place is from a newer tailspool; upgrade it");
        let known = importer.position().map(|position| Self::decode(position).ok_or_else(newer));
        let mut ledger = match known.transpose()? {
            Some(ledger) if ledger.latest.number >= batch.number => ledger,
            known => {
                let ledger = known.unwrap_or_default().followed_by(batch, importer.span());
                importer.begin_span();
                return Ok(Admission::Wanted(ledger));
            }
        };
        match (ledger.latest == batch, ledger.stage) {
            (true, Stage::Begun) => return Ok(Admission::Wanted(ledger)),
            (true, Stage::Whole) => return Ok(Admission::Repeat(importer.span())),
            _ => {}
        }
        if let Some(&(_, span)) = ledger.earlier.iter().find(|(earlier, _)| *earlier == batch) {
            return Ok(Admission::Repeat(Some(span)));
        }
        // The producer will go on from what it is told, so that must stay true.
        if ledger.stage == Stage::Begun {
            ledger.stage = Stage::Closed;
            importer.commit(ledger.encode())?;
        }
        Ok(Admission::Conflict(Conflict {
            batch: batch.number,
            latest_batch: ledger.latest.number,
            origin_seq: ledger.origin_seq,
            origin_mark: ledger.origin_mark,
        }))
    }

    /// `answer` is what the latest batch got.
    fn followed_by(mut self, latest: BatchId, answer: Option<Span>) -> Self {
        if let Some(answer) = answer.filter(|_| self.stage == Stage::Whole) {
            self.earlier.insert(0, (self.latest, answer));
            self.earlier.truncate(EARLIER_ANSWERS);
        }
        Self { latest, stage: Stage::Begun, stored: 0, ..self }
    }

    /// Once `count` more records are stored, of which the last that had a `seq` had `origin`.
    #[must_use]
    pub fn advanced(&self, count: usize, origin: Option<(u64, Option<OriginMark>)>) -> Self {
        let (origin_seq, origin_mark) = origin.unwrap_or((self.origin_seq, self.origin_mark));
        Self { stored: self.stored + count, origin_seq, origin_mark, ..self.clone() }
    }

    #[must_use]
    pub fn whole(self) -> Self {
        Self { stage: Stage::Whole, ..self }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![VERSION, self.stage as u8];
        self.latest.put(&mut out);
        out.put_len(self.stored);
        out.put_varint(self.origin_seq);
        let mark = self.origin_mark.map(|OriginMark { epoch, end_seq }| {
            (BatchId { number: MARK, checksum: epoch }, (self.origin_seq, end_seq))
        });
        for &(batch, (first, last)) in self.earlier.iter().chain(&mark) {
            batch.put(&mut out);
            out.put_varint(first);
            out.put_varint(last);
        }
        out
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Input(bytes);
        input.u8().filter(|&version| version == VERSION)?;
        let stage = *[Stage::Begun, Stage::Whole, Stage::Closed].get(usize::from(input.u8()?))?;
        let (latest, stored) = (BatchId::take(&mut input)?, input.count()?);
        let origin_seq = input.varint()?;
        let mut earlier = Vec::<(BatchId, Span)>::new();
        while !input.is_empty() {
            earlier.push((BatchId::take(&mut input)?, (input.varint()?, input.varint()?)));
        }
        let origin_mark = earlier
            .pop_if(|(batch, _)| batch.number == MARK)
            .filter(|(_, (seq, _))| *seq == origin_seq)
            .map(|(batch, (_, end_seq))| OriginMark { epoch: batch.checksum, end_seq });
        Some(Self { latest, stage, stored, origin_seq, origin_mark, earlier })
    }
}

impl BatchId {
    fn put(self, out: &mut Vec<u8>) {
        out.put_varint(self.number);
        out.put(self.checksum.to_le_bytes());
    }

    fn take(input: &mut Input<'_>) -> Option<Self> {
        Some(Self { number: input.varint()?, checksum: input.u32()? })
    }
}
