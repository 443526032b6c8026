//! Fills an importer's blocks and has them written, one behind the filling.
//!
//! A block ends between two of the caller's records and commits the position there. Only a record
//! too long for that spans blocks, which then commit the position before it and how much of it they
//! hold.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

use tailspool_journal::{
    Batch, Checkpoint, CheckpointKey, Detail, Error, Fence, Link, MAX_TEXT_BYTES, Record, Result,
    whole_characters,
};
use tailspool_parse::classify::Class;

use super::progress::{PartialRecord, Progress, RecordRef, Unfinished};
use super::{Destination, MAX_POSITION_BYTES};

const MAX_UNFINISHED: usize = 32;
const MAX_KEY_BYTES: usize = 4096;
/// Kept free in each block for its checkpoint, and for all of a record but its text.
const RESERVE: usize = MAX_POSITION_BYTES + MAX_KEY_BYTES + MAX_UNFINISHED * 256 + 8192;

pub(super) struct Blocks {
    pub destination: Arc<Destination>,
    key: Option<CheckpointKey>,
    /// The checkpoint's value once all that is sealed has been written.
    committed: Vec<u8>,
    pub has_no_position: bool,
    pub progress: Progress,
    batch: Batch,
    /// Records here that continue one in the block behind, by their indexes.
    unlinked: Vec<(usize, usize)>,
    behind: Option<JoinHandle<Result<(u64, Batch)>>>,
    failed: bool,
}

struct Sealed {
    batch: Batch,
    /// The checkpoint that it goes on from.
    fence: Option<(CheckpointKey, Vec<u8>)>,
}

impl Sealed {
    fn append_to(&self, destination: &Destination) -> Result<u64> {
        let fence = self.fence.as_ref().map(|(key, value)| Fence { key, value });
        destination.append(&self.batch, fence)
    }
}

impl Blocks {
    pub fn new(destination: Arc<Destination>, key: Option<CheckpointKey>) -> Result<Self> {
        let (mut progress, mut committed) = Default::default();
        if let Some(key @ (CheckpointKey::Source(name) | CheckpointKey::Producer(name))) = &key {
            Error::check_size("a checkpoint's key", name.len(), MAX_KEY_BYTES)?;
            if let Some(stored) = destination.checkpoint(key)? {
                let name = destination.name();
                let newer = format!("{name} has a checkpoint of a newer tailspool; upgrade it");
                progress = Progress::decode(&stored).ok_or_else(|| io::Error::other(newer))?;
                committed = stored.value;
            }
        }
        let (batch, unlinked) = Default::default();
        Ok(Self {
            destination,
            key,
            committed,
            has_no_position: false,
            progress,
            batch,
            unlinked,
            behind: None,
            failed: false,
        })
    }

    pub fn take_unfinished(&mut self, name: &[u8]) -> Option<Unfinished> {
        let lines = &mut self.progress.unfinished;
        Some(lines.remove(lines.iter().position(|line| line.name == name)?))
    }

    pub fn class_of(&self, name: &[u8]) -> Option<Class> {
        self.progress.unfinished.iter().find(|line| line.name == name).map(|line| line.class)
    }

    /// Adds a record, in parts if it is long. It goes on from the unfinished line named `earlier`,
    /// and if it is partial becomes the one named `name`.
    pub fn add(
        &mut self,
        record: Record<'_>,
        (earlier, name): (Option<&[u8]>, &[u8]),
        position_before: &mut dyn FnMut() -> Vec<u8>,
    ) -> Result<()> {
        if record.text.len() > MAX_TEXT_BYTES {
            return self.add_long(record, earlier, name, position_before);
        }
        if self.batch.room() < record.text.len() + RESERVE {
            self.write_behind(position_before())?;
        }
        if record.is_line() {
            self.progress.begun = None;
        }
        self.add_part(record, earlier, name)
    }

    fn add_long<'a>(
        &mut self,
        record: Record<'_>,
        mut earlier: Option<&'a [u8]>,
        name: &'a [u8],
        position_before: &mut dyn FnMut() -> Vec<u8>,
    ) -> Result<()> {
        let (text, position) = (record.text, position_before());
        if !self.batch.is_empty() {
            self.write_behind(position.clone())?;
        }
        let checksum = crc32fast::hash(&text[..MAX_TEXT_BYTES]);
        let begun = self.progress.begun.take().filter(|begun| begun.checksum == checksum);
        let mut done = begun.map_or(0, |begun| begun.len.min(text.len()));
        let later = record.detail.map(|first| Detail { kind: first.kind.clone(), fields: vec![] });
        let later = later.as_ref().filter(|_| !record.is_line());
        while done < text.len() {
            if self.batch.room() < MAX_TEXT_BYTES + RESERVE {
                self.progress.begun = Some(PartialRecord { len: done, checksum });
                self.write_behind(position.clone())?;
            }
            let rest = &text[done..];
            let len = match rest.len() {
                len @ ..=MAX_TEXT_BYTES => len,
                _ => whole_characters(&rest[..MAX_TEXT_BYTES]),
            };
            let mut part = Record { text: &rest[..len], ..record };
            part.partial |= len < rest.len();
            if done > 0 {
                (part.detail, earlier) = (later, Some(name));
            }
            self.add_part(part, earlier, name)?;
            done += len;
        }
        self.progress.begun = None;
        Ok(())
    }

    fn add_part(
        &mut self,
        mut part: Record<'_>,
        earlier: Option<&[u8]>,
        name: &[u8],
    ) -> Result<()> {
        let index = self.batch.len();
        part.link =
            earlier.and_then(|name| self.take_unfinished(name)).map(|line| match line.record_ref {
                RecordRef::Here(earlier) => Link::Back((index - earlier) as u32),
                RecordRef::Stored(seq) => Link::Seq(seq),
                RecordRef::Behind(earlier) => {
                    self.unlinked.push((index, earlier));
                    Link::Seq(0)
                }
            });
        if !self.batch.push(&part) {
            let size = part.text.len();
            return Err(Error::TooLarge { what: "a record", size, limit: self.batch.room() });
        }
        let record_ref = RecordRef::Here(index);
        self.progress.first.get_or_insert(record_ref);
        self.progress.last = Some(record_ref);
        if part.partial {
            self.take_unfinished(name);
            let lines = &mut self.progress.unfinished;
            lines.drain(..lines.len().saturating_sub(MAX_UNFINISHED - 1));
            let class = Class { level: part.level, content: part.content };
            lines.push(Unfinished { name: name.into(), record_ref, class });
        }
        Ok(())
    }

    /// Writes all that was added, and frees the memory that it took.
    pub fn commit(&mut self, position: Vec<u8>) -> Result<()> {
        let is_there = self.has_no_position || position == self.progress.position;
        if self.batch.is_empty() && self.behind.is_none() && is_there {
            return self.catch_up().map(drop);
        }
        let unfinished = || Vec::from_iter(self.progress.unfinished.first().map(|_| 0));
        let sealed = self.seal(if self.has_no_position { unfinished() } else { position })?;
        self.batch = Batch::default();
        if !sealed.batch.is_empty() {
            self.failed = true;
            let first_seq = sealed.append_to(&self.destination)?;
            self.landed(first_seq);
        }
        Ok(())
    }

    fn write_behind(&mut self, position: Vec<u8>) -> Result<()> {
        // Nobody takes up the batch of a writer with no position, so a line cut by a crash has
        // ended.
        let position = if self.has_no_position { Vec::new() } else { position };
        let (sealed, destination) = (self.seal(position)?, self.destination.clone());
        let write =
            move || sealed.append_to(&destination).map(|first_seq| (first_seq, sealed.batch));
        self.failed = true;
        self.behind = Some(std::thread::Builder::new().name("append".into()).spawn(write)?);
        self.failed = false;
        Ok(())
    }

    fn seal(&mut self, position: Vec<u8>) -> Result<Sealed> {
        let spare = self.catch_up()?;
        self.failed = true;
        Error::check_size("a place in a source", position.len(), MAX_POSITION_BYTES)?;
        self.progress.position = position;
        self.progress.begun = self.progress.begun.filter(|_| !self.has_no_position);
        let mut fence = None;
        if let Some(key) = self.key.clone() {
            let before = std::mem::replace(&mut self.committed, self.progress.encode());
            if !(self.has_no_position && before.is_empty() && self.committed.is_empty()) {
                let checkpoint = Checkpoint::new(key.clone(), self.committed.clone());
                let fitted = self.batch.set_checkpoint(checkpoint);
                debug_assert!(fitted, "every block keeps room for its checkpoint");
            }
            fence = (!self.has_no_position).then_some((key, before));
        }
        for record_ref in self.progress.record_refs() {
            if let RecordRef::Here(index) = *record_ref {
                *record_ref = RecordRef::Behind(index);
            }
        }
        self.failed = false;
        Ok(Sealed { batch: std::mem::replace(&mut self.batch, spare), fence })
    }

    /// Waits for the block behind, and returns an empty one.
    fn catch_up(&mut self) -> Result<Batch> {
        let failure = || io::Error::other("an earlier block could not be written").into();
        if self.failed {
            return Err(failure());
        }
        let Some(behind) = self.behind.take() else { return Ok(Batch::default()) };
        self.failed = true;
        let (first_seq, mut batch) = behind.join().unwrap_or_else(|_| Err(failure()))?;
        self.landed(first_seq);
        batch.clear();
        Ok(batch)
    }

    fn landed(&mut self, first_seq: u64) {
        for record_ref in self.progress.record_refs() {
            if let RecordRef::Behind(index) = *record_ref {
                *record_ref = RecordRef::Stored(first_seq + index as u64);
            }
        }
        for (index, earlier) in self.unlinked.drain(..) {
            self.batch.relink(index, Link::Seq(first_seq + earlier as u64));
        }
        self.failed = false;
    }
}

impl Drop for Blocks {
    /// So that the next importer finds the checkpoint that this one leaves.
    fn drop(&mut self) {
        let _ = self.behind.take().map(JoinHandle::join);
    }
}
