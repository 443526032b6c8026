//! The end of a stream as a writer knows it, and all that is done there under the append lock:
//! recovering from a crash, starting a segment, adding a block.
//!
//! After any error the `Tail` is thrown away and found again from the disk, so none of this needs
//! to undo anything in memory. The order of the steps keeps the disk right wherever they stop.

use std::io;

use super::checkpoint_log::{BlockBoundary, CheckpointLog};
use super::head::{Head, StreamMetadata};
use super::marker::{self, Markers};
use super::repack::REPACK_FILE;
use super::retention::Policy;
use super::root::StreamDir;
use super::scan::StreamScan;
use super::segment::{self, PREAMBLE_LEN, SegmentId};
use crate::block::{HEADER_LEN, Seal};
use crate::checkpoint::Table;
use crate::disk::{Access, File};
use crate::error::if_present;
use crate::{Body, Error, Header, Identity, Limits, Micros, Result};

const UNNAMED_SEGMENT: &str = "segment.new";
const DISK_BLOCK: u64 = 4096;

/// What the holder of the append lock works with.
pub(super) struct Locked<'a> {
    pub stream: &'a StreamDir,
    pub head_file: &'a dyn File,
    pub checkpoints: &'a mut CheckpointLog,
}

/// What must happen, outside the lock, before a block can be added.
pub(super) enum Prerequisite {
    Sync,
    Room(u64),
}

struct Active {
    file: Box<dyn File>,
    id: SegmentId,
    len: u64,
    opening_end: u64,
}

pub(super) struct Tail {
    pub head: Head,
    pub markers: Markers,
    pub next_seq: u64,
    pub written: Micros,
    pub segments: Vec<SegmentId>,
    pub trimmed: Vec<SegmentId>,
    high_water: Micros,
    /// None if there is no segment yet, or the last one's end is damaged and is left as it is.
    active: Option<Active>,
    /// All but the active segment and repacking's file, which has its own allowance.
    other_bytes: u64,
}

impl Tail {
    /// Whether nobody else has touched the stream since.
    pub fn is_current(&self, stored: Option<&Head>) -> io::Result<bool> {
        let Some(active) = &self.active else { return Ok(false) };
        let stat = active.file.stat()?;
        Ok(stored == Some(&self.head) && stat.linked && stat.len == active.len)
    }

    /// Finds the end and mends it. With `create`, a stream that has no head gets one with those
    /// limits, and the caller is a writer that is about to begin.
    pub fn find(locked: &Locked<'_>, stored: Option<Head>, create: Option<Limits>) -> Result<Self> {
        let Locked { stream, head_file, .. } = *locked;
        if !stream.is_current()? || !head_file.stat()?.linked {
            return Err(stream.gone());
        }
        let had_head = stored.is_some();
        let mut scan = match (StreamScan::take(stream, stored), create) {
            (Err(error @ (Error::NotFound(_) | Error::Unreadable(_))), Some(limits)) => {
                if matches!(error, Error::Unreadable(_)) {
                    marker::leave_dead_marker(stream)?;
                }
                let machine = &stream.machine;
                let identity = Identity { created: machine.now(), nonce: machine.random()? };
                let metadata = StreamMetadata { identity, salt: machine.random()?, limits };
                // Written once the writer has its marker, so that no reader finds the stream idle.
                StreamScan::take(stream, Some(Head::new(metadata, machine.boot_id())))?
            }
            (Ok(mut scan), Some(limits)) if scan.rebuilt && scan.segments.is_empty() => {
                scan.head.metadata.limits = limits;
                scan
            }
            (Err(Error::Unreadable(_)), None) => return Err(stream.gone()),
            (scan, _) => scan?,
        };
        let after_a_death = create.is_some() && !scan.markers.dead.is_empty();
        // Nothing on disk tells a snapshot that was rolled back from a stream that was left alone.
        let may_be_restored = create.is_some() && had_head && scan.markers.live.is_empty();
        if scan.is_torn() || scan.rebooted || scan.rebuilt || after_a_death || may_be_restored {
            scan = recover(locked, scan)?;
        }

        let mut active = None;
        if let Some(&id) = scan.segments.last().filter(|_| scan.appendable)
            && let Some(mut segment) = stream.segment(id, scan.head.metadata.salt, Access::Write)?
        {
            let opening_end = segment.header_at(PREAMBLE_LEN)?.map_or(0, |opening| opening.end());
            active = Some(Active { id, len: segment.len, opening_end, file: segment.file });
        }
        let active_name = active.as_ref().map(|active| active.id.file_name());
        let others = scan.names.iter().map(String::as_str).chain(["."]);
        let others =
            others.filter(|&name| name != REPACK_FILE && Some(name) != active_name.as_deref());
        Ok(Self {
            other_bytes: others.map(|name| stream.allocated(name)).sum::<io::Result<_>>()?,
            active,
            written: scan.last.map_or(scan.head.metadata.identity.created, |last| last.written),
            high_water: scan
                .last
                .filter(|last| !last.opens_segment)
                .map_or(Micros::MIN, |last| last.high_water),
            head: scan.head,
            markers: scan.markers,
            next_seq: scan.next_seq,
            segments: scan.segments,
            trimmed: scan.trimmed,
        })
    }

    pub fn policy(&self) -> Policy {
        Policy::new(self.head.metadata.limits)
    }

    pub fn used_bytes(&self) -> u64 {
        self.other_bytes + self.active.as_ref().map_or(0, |active| on_disk(active.len))
    }

    /// Whether the last segment holds more than its opening block, so that starting another would
    /// let something be dropped.
    pub fn last_has_grown(&self) -> bool {
        match &self.active {
            Some(active) => active.len > active.opening_end,
            None => !self.segments.is_empty(),
        }
    }

    pub fn checkpoints<'a>(&self, locked: &'a mut Locked<'_>) -> io::Result<&'a Table> {
        let salt = self.head.metadata.salt;
        locked.checkpoints.current(locked.stream, salt, &self.segments, self.end())
    }

    /// Adds a block and returns its first sequence number, or says what must come first.
    pub fn append(
        &mut self,
        locked: &mut Locked<'_>,
        body: &Body,
        now: Micros,
    ) -> Result<std::result::Result<u64, Prerequisite>> {
        if self.head.epoch_unsynced {
            return Ok(Err(Prerequisite::Sync));
        }
        let written = body.written(self.written, self.next_seq, now);
        let policy = self.policy();
        let checkpoints = body.checkpoints_at(self.next_seq);
        if !checkpoints.is_empty() {
            let table = self.checkpoints(locked)?;
            let size = table.weight_with(&checkpoints);
            let limit = policy.checkpoint_bytes.max(table.weight_with(&[]));
            Error::check_size("the stream's checkpoints", size, limit)?;
        }

        let mut needed = on_disk(body.bytes.len() as u64) + DISK_BLOCK;
        let rotate = self.active.as_ref().is_none_or(|active| {
            let full = active.len + needed > policy.segment_bytes.max(2 * active.opening_end);
            self.last_has_grown() && (full || !policy.same_period(self.written, written))
        });
        if rotate {
            needed += on_disk(self.checkpoints(locked)?.weight_with(&[]) as u64);
        }
        // With nothing left to drop, recording goes on all the same.
        let can_drop = self.segments.len() > 1 || self.last_has_grown() || !self.trimmed.is_empty();
        if can_drop && self.used_bytes() + needed > policy.budget_bytes {
            return Ok(Err(Prerequisite::Room(needed)));
        }
        if rotate {
            self.rotate(locked)?;
        }

        let (from, first_seq) = (self.end(), self.next_seq);
        self.written = written;
        self.high_water = self.high_water.max(body.layout.summary.latest);
        let header = self.header_for(body, false);
        let active = self.active.as_mut().ok_or_else(|| locked.stream.gone())?;
        let seal =
            Seal { salt: self.head.metadata.salt, segment: active.id.number, offset: active.len };
        let mut bytes = Vec::with_capacity(needed as usize);
        segment::frame(&header, &body.bytes, seal, &mut bytes);
        if let Err(error) = active.file.write_at(&bytes, active.len) {
            // If this fails too, the next look at the stream finds a torn tail.
            let _ = active.file.set_len(active.len);
            return Err(error.into());
        }
        active.len += bytes.len() as u64;
        self.next_seq = header.end_seq();
        locked.checkpoints.follow(from, self.end(), checkpoints);
        Ok(Ok(first_seq))
    }

    /// Starts a segment, which opens with every checkpoint.
    pub fn rotate(&mut self, locked: &mut Locked<'_>) -> io::Result<()> {
        let body = Body::of_table(self.checkpoints(locked)?);
        let number = self.segments.last().map_or(self.head.first_segment, |last| last.number + 1);
        let id = SegmentId { number, first_seq: self.next_seq };
        let seal = Seal { salt: self.head.metadata.salt, segment: number, offset: PREAMBLE_LEN };
        let mut bytes = segment::preamble(&self.head.metadata);
        segment::frame(&self.header_for(&body, true), &body.bytes, seal, &mut bytes);

        // First, so that no writer goes on in the old segment if we die after making the new one.
        self.head.write(locked.head_file)?;
        let dir = &locked.stream.dir;
        if_present(dir.remove(UNNAMED_SEGMENT))?;
        let file = dir.open(UNNAMED_SEGMENT, Access::Create)?;
        file.write_at(&bytes, 0)?;
        dir.rename(UNNAMED_SEGMENT, &id.file_name())?;
        // Opened again so that errors name it rightly.
        let file = dir.open(&id.file_name(), Access::Write)?;

        let (from, len) = (self.end(), bytes.len() as u64);
        if let Some(sealed) = self.active.replace(Active { file, id, len, opening_end: len }) {
            self.other_bytes += sealed.file.stat()?.allocated;
        }
        self.segments.push(id);
        self.high_water = Micros::MIN;
        locked.checkpoints.follow(from, self.end(), Vec::new());
        Ok(())
    }

    fn header_for(&self, body: &Body, opens_segment: bool) -> Header {
        let header =
            body.header(self.head.epochs.current(), self.next_seq, self.written, opens_segment);
        Header { high_water: self.high_water, ..header }
    }

    fn end(&self) -> Option<BlockBoundary> {
        let active = self.active.as_ref()?;
        Some(BlockBoundary {
            epoch: self.head.epochs.current(),
            segment: active.id,
            offset: active.len,
        })
    }
}

fn on_disk(len: u64) -> u64 {
    len.next_multiple_of(DISK_BLOCK)
}

/// A writer that dies leaves at most the start of a block. Anything else is damage, maybe to the block
/// of a writer that lives and will not send it again, for which a dead guest or collector is no gap.
fn is_torn_by_a_death(stream: &StreamDir, scan: &StreamScan) -> io::Result<bool> {
    let has_died = !scan.markers.dead.is_empty();
    let cut = scan.cut.filter(|_| has_died && scan.markers.has_host());
    let Some((cut, &id)) = cut.zip(scan.segments.last()) else { return Ok(has_died) };
    let mut segment = scan.open(stream, id)?;
    let end = segment.header_at(cut)?.map_or(cut + HEADER_LEN as u64, |block| block.end());
    Ok(end > segment.len)
}

/// Removes a torn tail and starts an epoch where the stream now ends.
fn recover(locked: &Locked<'_>, mut scan: StreamScan) -> Result<StreamScan> {
    let Locked { stream, head_file, .. } = *locked;
    if scan.is_torn() && !is_torn_by_a_death(stream, &scan)? {
        marker::leave_dead_marker(stream)?;
    }
    // Newest first: stopping halfway must not make a stranded block look like the next one.
    for id in scan.stranded.iter().rev() {
        stream.dir.remove(&id.file_name())?;
    }
    if let (Some(len), Some(id)) = (scan.cut, scan.segments.last()) {
        stream.dir.open(&id.file_name(), Access::Write)?.set_len(len)?;
    }
    let age = stream.machine.now().saturating_sub(scan.head.metadata.identity.created);
    scan.head.epochs.begin(scan.next_seq, age);
    scan.head.epoch_unsynced = true;
    scan.head.boot = stream.machine.boot_id();
    scan.head.write(head_file)?;
    StreamScan::take(stream, Some(scan.head))
}
