//! What a store in another crate needs, to keep the same blocks as the embedded one.

use crate::block::{HEADER_LEN, Seal};
use crate::bytes::{Input, Put};
pub use crate::checkpoint::Table;
pub use crate::eviction::{Candidate, Grounds, Kinship, evict};
pub use crate::keys::Keys;
pub use crate::pools::Pools;
pub use crate::removals::RemovalRecorder;
use crate::{
    Batch, Block, Body, Checkpoint, Detail, Encoder, Epochs, Error, Header, Labels, Loss, Micros,
    Outcome, Record, Result, RunStatus,
};

const MAX_LABELS_LEN: usize = 16 * 1024;
const MAX_KEY_VALUE_LEN: usize = 512 * 1024;
/// For a header that is found by other means than by searching bytes.
const NO_SEAL: Seal = Seal { salt: 0, segment: 0, offset: 0 };

/// Fails if they are too large.
pub fn encode_labels(labels: &Labels) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.put_pairs(labels.iter());
    let bytes = crate::bytes::with_checksum(bytes);
    Error::check_size("the stream's labels", bytes.len(), MAX_LABELS_LEN)?;
    Ok(bytes)
}

pub fn check_key_value(value: Option<&[u8]>) -> Result<()> {
    Error::check_size("the key's value", value.map_or(0, <[u8]>::len), MAX_KEY_VALUE_LEN)
}

/// Whether a writer with that selector may open a stream.
pub fn is_within(selector: &Labels, labels: &Labels, next_seq: u64) -> bool {
    labels.is_empty() && next_seq == 1
        || selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}

impl Body {
    /// No records, and every checkpoint.
    pub fn of_table(table: &Table) -> Self {
        Encoder::plain().encode_with(&Batch::default(), table.iter())
    }

    /// A gap for each. They began when the last block was `written`, however long ago that is.
    pub fn of_losses(losses: &[Loss], written: Micros) -> Self {
        let mut batch = Batch::default();
        for loss in losses {
            let detail = Detail::gap(loss.reason, loss.lost);
            let gap = Record { time: written, detail: Some(&detail), ..Record::default() };
            let fitted = batch.push(&gap);
            debug_assert!(fitted);
        }
        Encoder::plain().encode(&batch).copied_from(Some(written))
    }

    /// For records that were first appended at that time, here or in another store.
    #[must_use]
    pub fn copied_from(self, first_written: Option<Micros>) -> Self {
        Self { first_written, ..self }
    }

    /// When it counts as appended, to a stream that was last `updated` then and ends at `next_seq`.
    /// Neither bookkeeping nor a late copy makes a stream look new, and no copy makes it older.
    pub fn written(&self, updated: Micros, next_seq: u64, now: Micros) -> Micros {
        match self.first_written {
            _ if self.layout.summary.count == 0 => updated,
            None => now,
            Some(first) if next_seq == 1 => first.min(now),
            Some(first) => first.min(now).max(updated),
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its header at a place. `opens` says that it was made by [`Self::of_table`].
    pub fn header(&self, epoch: u32, first_seq: u64, written: Micros, opens: bool) -> Header {
        let (layout, high_water) = (self.layout, self.layout.summary.latest);
        Header {
            epoch,
            first_seq,
            written,
            high_water,
            opens_segment: opens,
            is_packed: false,
            layout,
        }
    }

    pub fn checkpoints_at(&self, first_seq: u64) -> Vec<Checkpoint> {
        self.layout.checkpoints(&self.bytes, first_seq)
    }
}

impl Header {
    pub fn has_checkpoints(&self) -> bool {
        self.layout.checkpoints_len > 0
    }

    pub fn has_all_checkpoints(&self) -> bool {
        self.opens_segment
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        self.encode(NO_SEAL, out);
    }

    pub fn take(input: &mut Input<'_>) -> Option<Self> {
        Self::decode(input.take(HEADER_LEN)?, NO_SEAL)
    }
}

impl Block {
    /// None unless `bytes` are the body that the header describes.
    pub fn checked(header: Header, bytes: Vec<u8>) -> Option<Self> {
        (bytes.len() == header.body_len() && crc32fast::hash(&bytes) == header.layout.checksum)
            .then_some(Self { header, bytes })
    }

    pub fn checkpoints(&self) -> Vec<Checkpoint> {
        self.header.layout.checkpoints(&self.bytes, self.header.first_seq)
    }
}

impl Epochs {
    pub fn put(&self, out: &mut Vec<u8>) {
        out.put_varint(self.base.into());
        out.put_len(self.starts.len());
        self.starts.iter().for_each(|&start| out.put_varint(start));
    }

    pub fn take(input: &mut Input<'_>) -> Option<Self> {
        let base = input.varint()?.try_into().ok()?;
        let count = input.count().filter(|&count| count <= Self::MAX_STARTS)?;
        let starts = (0..count).map(|_| input.varint()).collect::<Option<_>>()?;
        Some(Self { base, starts, skips: Vec::new() })
    }
}

impl RunStatus {
    pub fn put(run: Option<Self>, out: &mut Vec<u8>) {
        out.push(match run {
            None => 0,
            Some(Self { exit_code: None, .. }) => 1,
            Some(Self { outcome, .. }) => 2 + Outcome::encode(outcome),
        });
        let run = run.unwrap_or_default();
        out.put_signed(run.exit_code.unwrap_or(0).into());
        out.put_varint(run.restarts.into());
    }

    /// None if it is malformed.
    pub fn take(input: &mut Input<'_>) -> Option<Option<Self>> {
        let (stage, code, restarts) = (input.u8()?, input.signed()? as i32, input.varint()? as u32);
        let exit_code = (stage > 1).then_some(code);
        let outcome = Outcome::decode(stage.saturating_sub(2));
        Some((stage > 0).then_some(Self { exit_code, restarts, outcome }))
    }
}
