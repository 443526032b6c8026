//! What a stream remembers of one producer, as the place in its checkpoint. `docs/format.md`
//! specifies the bytes.

use tailspool_journal::bytes::{Input, Put};

const VERSION: u8 = 1;
/// Batches before the latest whose repeats still get their first answer.
const EARLIER_ANSWERS: usize = 4;

/// The first and the last sequence number. With no record, the first is one more than the last.
pub(super) type Span = (u64, u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Begun = 0,
    Whole = 1,
    /// Another batch came under its number, so no more of either is stored.
    Closed = 2,
}

#[derive(Clone, Debug)]
pub(super) struct Ledger {
    pub batch: u64,
    /// Of its body.
    pub checksum: u32,
    pub stage: Stage,
    /// How many of its records.
    pub stored: usize,
    /// The last `seq` that a stored record of any batch came with, or 0.
    pub origin_seq: u64,
    /// Number, checksum and answer; the latest first.
    pub earlier: Vec<(u64, u32, Span)>,
}

impl Ledger {
    /// The ledger of a new batch. `answer` is what the one before got.
    pub fn after(before: Option<Self>, answer: Option<Span>, batch: u64, checksum: u32) -> Self {
        let (mut earlier, mut origin_seq) = (Vec::new(), 0);
        if let Some(before) = before {
            let answer = answer.filter(|_| before.stage == Stage::Whole);
            earlier.extend(answer.map(|answer| (before.batch, before.checksum, answer)));
            earlier.extend(before.earlier);
            earlier.truncate(EARLIER_ANSWERS);
            origin_seq = before.origin_seq;
        }
        Self { batch, checksum, stage: Stage::Begun, stored: 0, origin_seq, earlier }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![VERSION, self.stage as u8];
        out.put_varint(self.batch);
        out.put(self.checksum.to_le_bytes());
        out.put_len(self.stored);
        out.put_varint(self.origin_seq);
        for &(batch, checksum, (first, last)) in &self.earlier {
            out.put_varint(batch);
            out.put(checksum.to_le_bytes());
            out.put_varint(first);
            out.put_varint(last);
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Input(bytes);
        input.u8().filter(|&version| version == VERSION)?;
        let stage = *[Stage::Begun, Stage::Whole, Stage::Closed].get(usize::from(input.u8()?))?;
        let (batch, checksum) = (input.varint()?, input.u32()?);
        let (stored, origin_seq, mut earlier) = (input.count()?, input.varint()?, Vec::new());
        while !input.is_empty() {
            earlier.push((input.varint()?, input.u32()?, (input.varint()?, input.varint()?)));
        }
        Some(Self { batch, checksum, stage, stored, origin_seq, earlier })
    }
}
