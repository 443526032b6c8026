//! Works out where a stream ends from what is on disk. Changes nothing.
//!
//! Readers and writers share this, so what a reader reports of a crash is what the next writer
//! makes permanent.
//!
//! | what is found | up to the head's known end | past it |
//! |---|---|---|
//! | a hole, with blocks after it | damage | damage; after a reboot, the end |
//! | no intact block at the end | damage | a torn tail: "not yet" while a writer lives |
//! | a newer format at the end | an error | an error |

use std::io;

use super::head::{HEAD, Head, StreamMetadata};
use super::marker::Markers;
use super::root::StreamDir;
use super::segment::{PREAMBLE_LEN, Segment, SegmentId};
use crate::disk::{Access, UNKNOWN_BOOT};
use crate::error::if_present;
use crate::{Epochs, Error, Header, Limits, Result, Snapshot, StreamState};

/// Looks that are overtaken by writers this often in a row mean that something else is wrong.
const MAX_LOOKS: usize = 1000;

pub(super) struct StreamScan {
    pub head: Head,
    /// The head was lost, and this one is made from the segments.
    pub rebuilt: bool,
    /// The page cache may have been lost since the last write.
    pub rebooted: bool,
    pub names: Vec<String>,
    pub markers: Markers,
    /// Oldest first.
    pub segments: Vec<SegmentId>,
    /// Segments that retention has passed but not yet deleted.
    pub trimmed: Vec<SegmentId>,
    /// Segments that lie beyond a hole which a power loss left.
    pub stranded: Vec<SegmentId>,
    /// Where the last segment must be cut to remove a torn tail.
    pub cut: Option<u64>,
    /// Whether the last segment, once cut, leads right up to `next_seq`.
    pub appendable: bool,
    pub last: Option<Header>,
    pub next_seq: u64,
}

impl StreamScan {
    /// A scan that holds together although no lock is taken.
    pub fn steady(stream: &StreamDir) -> Result<Self> {
        let read_head = || match if_present(stream.dir.open(HEAD, Access::Read))? {
            Some(file) => Head::read(&*file, &stream.name),
            None => Ok(None),
        };
        let mut before = read_head()?;
        for _ in 0..MAX_LOOKS {
            let scan = Self::take(stream, before.clone());
            let after = read_head()?;
            let unchanged = before == after;
            match scan {
                // A segment went between the listing and the look.
                Err(Error::Io(error)) if error.kind() == io::ErrorKind::NotFound => {}
                // While a writer lives, no verdict rests on the head being the latest.
                Ok(scan)
                    if scan.markers.has_host()
                        && before.as_ref().map(|head| &head.epochs)
                            == after.as_ref().map(|head| &head.epochs) =>
                {
                    return Ok(scan);
                }
                scan if unchanged => return scan,
                _ => {}
            }
            before = after;
        }
        Err(Error::Busy(stream.name.clone()))
    }

    pub fn take(stream: &StreamDir, stored: Option<Head>) -> Result<Self> {
        let names = if_present(stream.dir.list())?.ok_or_else(|| stream.gone())?;
        // Before the end is sought: whoever is found gone has written all that it will.
        let markers = Markers::probe(stream, &names)?;
        let mut segments: Vec<_> = names.iter().filter_map(|name| SegmentId::parse(name)).collect();
        segments.sort();

        let rebuilt = stored.is_none();
        let head = match stored {
            Some(head) => head,
            None => rebuild_head(stream, &segments, &markers)?,
        };
        let trimmed_len = segments.partition_point(|id| id.number < head.first_segment);
        // Without a boot id, any pause between writers may have been a power loss.
        let is_same_boot = head.boot == stream.machine.boot_id() && head.boot != UNKNOWN_BOOT;
        let mut scan = Self {
            rebuilt,
            // Sandboxes that share a volume may have boot ids of their own.
            rebooted: !is_same_boot && markers.live.is_empty(),
            trimmed: segments.drain(..trimmed_len).collect(),
            next_seq: 1,
            head,
            names,
            markers,
            segments,
            stranded: Vec::new(),
            cut: None,
            appendable: false,
            last: None,
        };

        scan.find_end(stream, u64::MAX)?;
        if scan.rebooted && (scan.next_seq > scan.known_end() || !scan.appendable) {
            let limit = scan.strand_past_first_hole(stream)?;
            scan.find_end(stream, limit)?;
        }
        // The head was lost, or a backup copied it before the segments.
        if let Some(last) = scan.last.filter(|last| last.epoch > scan.head.epochs.current()) {
            scan.head.epochs = Epochs { base: last.epoch, ..Epochs::default() };
        }
        Ok(scan)
    }

    pub fn is_torn(&self) -> bool {
        self.cut.is_some() || !self.stranded.is_empty()
    }

    pub fn snapshot(&self) -> Snapshot {
        let Self { head, markers, .. } = self;
        let live = markers.has_host();
        let unstored = if live { Vec::new() } else { markers.losses(self.is_torn()) };

        Snapshot {
            identity: head.metadata.identity,
            epochs: head.epochs.clone(),
            first_seq: head.first_seq,
            next_seq: self.next_seq,
            state: StreamState::of(live, &unstored, head.run),
            unstored,
            run: head.run,
            limits: head.metadata.limits,
            updated: self.last.map_or(head.metadata.identity.created, |last| last.written),
        }
    }

    pub fn open(&self, stream: &StreamDir, id: SegmentId) -> io::Result<Segment> {
        stream.segment(id, self.head.metadata.salt, Access::Read)?.ok_or_else(|| {
            io::Error::new(io::ErrorKind::NotFound, format!("{} has gone", id.file_name()))
        })
    }

    /// The segments that may hold something unsynced.
    pub fn unsynced(&self) -> &[SegmentId] {
        let synced = self.segments.partition_point(|id| id.first_seq <= self.head.synced);
        &self.segments[synced.saturating_sub(1)..]
    }

    /// The stream reaches at least to just before this. What is missing up to there is damage.
    fn known_end(&self) -> u64 {
        let head = &self.head;
        // The start of an epoch can reach the disk before the records that lead up to it.
        let epoch_start =
            head.epochs.starts.last().filter(|_| !(self.rebooted && head.epoch_unsynced));
        (head.synced + 1).max(head.first_seq).max(epoch_start.copied().unwrap_or(0))
    }

    /// Takes the last intact block that starts before `limit` in the last segment as the end.
    fn find_end(&mut self, stream: &StreamDir, limit: u64) -> Result<()> {
        (self.next_seq, self.cut, self.appendable) = (self.known_end(), None, false);
        self.last = None;
        let Some((&id, earlier)) = self.segments.split_last() else { return Ok(()) };
        self.next_seq = self.next_seq.max(id.first_seq);
        let mut segment = self.open(stream, id)?;
        let mut keep = limit;
        let intact = segment.intact_before(limit)?;
        let intact_end = intact.map_or(PREAMBLE_LEN, |last| last.end());
        if intact_end != segment.len && segment.has_newer_format(intact_end)? {
            return Err(Error::NewerStream(stream.name.clone()));
        }
        if let Some(last) = intact {
            self.last = Some(last.header);
            if last.header.end_seq() >= self.next_seq {
                (self.next_seq, self.appendable, keep) = (last.header.end_seq(), true, last.end());
            }
        }
        self.cut = (keep < segment.len).then_some(keep);
        for &id in earlier.iter().rev() {
            if self.last.is_some() {
                break;
            }
            self.last = self.open(stream, id)?.intact_before(u64::MAX)?.map(|last| last.header);
        }
        Ok(())
    }

    /// Unsynced blocks reach the disk in any order, and none after a hole counts: a checkpoint there
    /// would cover records that are missing. Returns where the last segment that counts must end.
    fn strand_past_first_hole(&mut self, stream: &StreamDir) -> io::Result<u64> {
        let known_end = self.known_end();
        let start = self.segments.partition_point(|id| id.first_seq < known_end).saturating_sub(1);
        let (mut kept, mut limit, mut end_seq) = (start, u64::MAX, 0);
        for &id in &self.segments[start..] {
            let mut segment = self.open(stream, id)?;
            let (mut at, mut end) = (0, PREAMBLE_LEN);
            while let Some(found) = segment.header_from(at)? {
                if segment.body(&found)?.is_none() {
                    at = found.past_header();
                    continue;
                }
                at = found.end();
                // Damage before the known end may lie right before the first unsynced block.
                let follows = found.at == end || end_seq < known_end && id.first_seq < known_end;
                let first_seq = found.header.first_seq;
                if first_seq >= known_end && (first_seq > end_seq.max(known_end) || !follows) {
                    limit = found.at;
                    break;
                }
                (end, end_seq) = (found.end(), found.header.end_seq());
            }
            if end == PREAMBLE_LEN && id.first_seq >= known_end {
                limit = u64::MAX;
                break;
            }
            kept += 1;
            if limit != u64::MAX || end < segment.len && end_seq >= known_end {
                break;
            }
        }
        self.stranded = self.segments.split_off(kept);
        Ok(limit)
    }
}

fn rebuild_head(stream: &StreamDir, segments: &[SegmentId], markers: &Markers) -> Result<Head> {
    let Some(first) = segments.first() else {
        let identity = markers.identity().ok_or_else(|| stream.gone())?;
        let metadata =
            StreamMetadata { identity, salt: stream.machine.random()?, limits: Limits::default() };
        return Ok(Head::new(metadata, stream.machine.boot_id()));
    };
    for &id in segments.iter().rev() {
        if let Some(mut segment) = stream.segment(id, 0, Access::Read)?
            && let Some(metadata) = segment.metadata()?
        {
            let head = Head::new(metadata, stream.machine.boot_id());
            // Without the first segment, only retention explains what is missing before the oldest.
            let trimmed = Head { first_seq: first.first_seq, first_segment: first.number, ..head };
            return Ok(trimmed);
        }
    }
    Err(Error::Unreadable(stream.name.clone()))
}
