//! The head: where a stream starts, how far it is known to reach, and its epochs and limits.
//!
//! It is rewritten in place, which needs no free space, as two equal copies of one sector each. A
//! torn write or a damaged byte spoils one at most. Its file's lock is the append lock.

use std::io;
use std::time::Duration;

use crate::block::MAX_SEQ;
use crate::bytes::{Input, Put, with_checksum};
use crate::disk::File;
use crate::{Epochs, Error, Identity, Limits, Outcome, Result, RunStatus, StreamName};

pub(super) const HEAD: &str = "head";
const MAGIC: [u8; 8] = *b"TSHEAD\x00\x01";
const COPY_LEN: usize = 512;
const RESTED_AT: usize = 504;

const HAS_RUN: u8 = 1;
const HAS_EXIT_CODE: u8 = 2;
const EPOCH_UNSYNCED: u8 = 4;

/// Whether `bytes` start like `magic`, whose last byte is a version, but with a later one.
pub(super) fn has_newer_magic(bytes: &[u8], magic: &[u8; 8]) -> bool {
    bytes.first_chunk::<8>().is_some_and(|found| found[..7] == magic[..7] && found[7] > magic[7])
}

/// What each segment repeats, so that a lost head can be made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct StreamMetadata {
    pub identity: Identity,
    pub salt: u64,
    pub limits: Limits,
}

impl StreamMetadata {
    pub fn encode(&self, out: &mut Vec<u8>) {
        let max_age = u64::try_from(self.limits.max_age.as_micros()).unwrap_or(u64::MAX);
        out.put(self.identity.created.to_le_bytes());
        for word in [self.identity.nonce, self.salt, self.limits.max_size, max_age] {
            out.put(word.to_le_bytes());
        }
    }

    pub fn decode(input: &mut Input<'_>) -> Option<Self> {
        Some(Self {
            identity: Identity { created: input.i64()?, nonce: input.u64()? },
            salt: input.u64()?,
            limits: Limits { max_size: input.u64()?, max_age: Duration::from_micros(input.u64()?) },
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Head {
    /// Rises with every write, and before every change to the set of segments.
    pub generation: u64,
    pub metadata: StreamMetadata,
    pub boot: [u8; 16],
    /// The last sequence number that is known to have reached the disk.
    pub synced: u64,
    /// Retention has passed all before this record, which starts this segment.
    pub first_seq: u64,
    pub first_segment: u64,
    /// The last segment whose small blocks a writer has joined, or found no gain in joining.
    pub packed_through: u64,
    /// The low bits of [`Self::rested_end`], which are all that there is room for.
    pub rested_bits: u32,
    pub run: Option<RunStatus>,
    /// Nobody appends until the latest epoch is on disk, or its number could be used twice.
    pub epoch_unsynced: bool,
    /// While not zero, all past `synced` must be written again before a sync means anything.
    pub failed_syncs: u8,
    pub epochs: Epochs,
}

impl Head {
    pub fn new(metadata: StreamMetadata, boot: [u8; 16]) -> Self {
        Self {
            generation: 0,
            metadata,
            boot,
            synced: 0,
            first_seq: 1,
            first_segment: 1,
            packed_through: 0,
            rested_bits: 0,
            run: None,
            epoch_unsynced: false,
            failed_syncs: 0,
            epochs: Epochs::default(),
        }
    }

    /// Repacking at rest has dealt with all records before this. A wrong answer costs only space.
    pub fn rested_end(&self, next_seq: u64) -> u64 {
        let since = (next_seq as u32).wrapping_sub(self.rested_bits);
        next_seq.saturating_sub(since.into())
    }

    pub fn set_rested_end(&mut self, end: u64) {
        self.rested_bits = end as u32;
    }

    /// None if it is damaged.
    pub fn read(file: &dyn File, name: &StreamName) -> Result<Option<Self>> {
        let copies = Self::read_copies(file, name)?;
        Ok(copies.into_iter().flatten().max_by_key(|head| head.generation))
    }

    pub fn read_copies(file: &dyn File, name: &StreamName) -> Result<[Option<Self>; 2]> {
        let mut bytes = [0; 2 * COPY_LEN];
        file.read_at(&mut bytes, 0)?;
        let (first, second) = bytes.split_at(COPY_LEN);
        let is_newer = |copy: &[u8]| {
            // Its checksum may lie elsewhere, and damage does not strike both copies alike.
            let is_believed =
                || first[..MAGIC.len()] == second[..MAGIC.len()] || Input::checked(copy).is_some();
            has_newer_magic(copy, &MAGIC) && is_believed()
        };
        if is_newer(first) || is_newer(second) {
            return Err(Error::NewerStream(name.clone()));
        }
        Ok([first, second].map(Self::decode))
    }

    pub fn write(&mut self, file: &dyn File) -> io::Result<()> {
        self.generation = self.generation.wrapping_add(1);
        file.write_at(&self.encode().repeat(2), 0)
    }

    fn encode(&self) -> Vec<u8> {
        let run = self.run.unwrap_or_default();
        let mut flags = if self.epoch_unsynced { EPOCH_UNSYNCED } else { 0 };
        flags |= if self.run.is_some() { HAS_RUN } else { 0 };
        flags |= if run.exit_code.is_some() { HAS_EXIT_CODE } else { 0 };

        let mut out = Vec::with_capacity(COPY_LEN);
        out.put(MAGIC);
        out.put(self.generation.to_le_bytes());
        self.metadata.encode(&mut out);
        out.put(self.boot);
        for word in [self.synced, self.first_seq, self.first_segment, self.packed_through] {
            out.put(word.to_le_bytes());
        }
        out.put([
            flags,
            self.failed_syncs,
            self.epochs.starts.len() as u8,
            Outcome::encode(run.outcome),
        ]);
        out.put(run.exit_code.unwrap_or(0).to_le_bytes());
        out.put(run.restarts.to_le_bytes());
        out.put(self.epochs.base.to_le_bytes());
        for start in &self.epochs.starts {
            out.put(start.to_le_bytes());
        }
        for skip in &self.epochs.skips {
            out.put(skip.to_le_bytes());
        }
        out.resize(RESTED_AT, 0);
        out.put(self.rested_bits.to_le_bytes());
        with_checksum(out)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Input::checked(bytes)?;
        (input.array()? == MAGIC).then_some(())?;
        let (generation, metadata) = (input.u64()?, StreamMetadata::decode(&mut input)?);
        let boot = input.array()?;
        let number = |input: &mut Input<'_>| input.u64().filter(|&number| number < MAX_SEQ);
        let (synced, first_seq) = (number(&mut input)?, number(&mut input)?.max(1));
        let (first_segment, packed_through) = (number(&mut input)?, number(&mut input)?);
        let [flags, failed_syncs, starts, outcome] = input.array()?;
        let exit_code = Some(input.u32()? as i32).filter(|_| flags & HAS_EXIT_CODE != 0);
        let run =
            RunStatus { exit_code, restarts: input.u32()?, outcome: Outcome::decode(outcome) };
        let base = input.u32()?;
        let starts = (0..starts).map(|_| number(&mut input)).collect::<Option<_>>()?;
        let mut epochs = Epochs { base, starts, skips: Vec::new() };
        if epochs.starts.len() <= Epochs::REMEMBERED {
            epochs.set_skips(std::iter::from_fn(|| input.u32()).take(epochs.starts.len()));
        }
        Some(Self {
            generation,
            metadata,
            boot,
            synced,
            first_seq,
            first_segment,
            packed_through,
            rested_bits: Input(bytes.get(RESTED_AT..)?).u32()?,
            run: (flags & HAS_RUN != 0).then_some(run),
            epoch_unsynced: flags & EPOCH_UNSYNCED != 0,
            failed_syncs,
            epochs,
        })
    }
}
