//! What a stream remembers of one local producer, as the place in its checkpoint. `docs/format.md`
//! specifies the bytes.

use tailspool_journal::Kind;
use tailspool_journal::bytes::{Input, Put};
use tailspool_mask::Rules;

use crate::{Appended, NewRecord};

const VERSION: u8 = 1;
/// Batches before the latest whose repeats still get their first answer, as from a server.
const EARLIER_ANSWERS: usize = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct BatchId {
    pub number: u64,
    /// Tells a repeat from another batch under the same number.
    checksum: u32,
}

impl BatchId {
    /// The checksum is stored, so it leaves out the secrets that it could be used to guess, by
    /// rules that are the same in every process. It leaves out times, which a repeat may take anew.
    pub fn new(number: u64, records: &[NewRecord]) -> Self {
        let (rules, mut hasher) = (Rules::builtin(), crc32fast::Hasher::new());
        let mut add = |bytes: &[u8]| {
            hasher.update(&(bytes.len() as u64).to_le_bytes());
            hasher.update(bytes);
        };
        for record in records {
            if let Kind::Event { reason } = &record.kind {
                add(reason.as_bytes());
            }
            add(record.source.as_bytes());
            add(&rules.mask(&record.text));
            for (key, value) in &record.fields {
                add(key.as_bytes());
                add(rules.mask_field(key, value).as_bytes());
            }
        }
        Self { number, checksum: hasher.finalize() }
    }

    fn put(self, out: &mut Vec<u8>) {
        out.put_varint(self.number);
        out.put(self.checksum.to_le_bytes());
    }

    fn take(input: &mut Input<'_>) -> Option<Self> {
        Some(Self { number: input.varint()?, checksum: input.u32()? })
    }
}

pub(super) struct Ledger {
    pub latest: BatchId,
    /// How many of its records are stored.
    pub stored: usize,
    pub is_whole: bool,
    /// The latest first.
    pub earlier: Vec<(BatchId, Appended)>,
}

impl Ledger {
    /// The ledger of a new batch. `answer` is what the one before got.
    pub fn after(before: Option<Self>, answer: Option<Appended>, latest: BatchId) -> Self {
        let mut earlier = Vec::new();
        if let Some(before) = before {
            earlier.extend(answer.filter(|_| before.is_whole).map(|got| (before.latest, got)));
            earlier.extend(before.earlier);
            earlier.truncate(EARLIER_ANSWERS);
        }
        Self { latest, stored: 0, is_whole: false, earlier }
    }

    /// As it will be when that much is stored.
    pub fn encode(&self, stored: usize, is_whole: bool) -> Vec<u8> {
        let mut out = vec![VERSION, is_whole.into()];
        self.latest.put(&mut out);
        out.put_len(stored);
        for (batch, answer) in &self.earlier {
            batch.put(&mut out);
            out.put_varint(answer.first_seq);
            out.put_varint(answer.last_seq);
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Input(bytes);
        input.u8().filter(|&version| version == VERSION)?;
        let (is_whole, latest) = (input.u8()? != 0, BatchId::take(&mut input)?);
        let (stored, mut earlier) = (input.count()?, Vec::new());
        while !input.is_empty() {
            let batch = BatchId::take(&mut input)?;
            earlier
                .push((batch, Appended { first_seq: input.varint()?, last_seq: input.varint()? }));
        }
        Some(Self { latest, stored, is_whole, earlier })
    }
}
