//! Reads a stream's blocks without a lock. Reading on from the last block costs no search.

use std::io;

use super::root::{Root, StreamDir};
use super::scan::StreamScan;
use super::segment::{Located, PREAMBLE_LEN, Segment, SegmentId};
use crate::disk::Access;
use crate::{
    Block, BlockReader, Header, Micros, Removal, Result, Seek, Snapshot, StreamName, removals,
};

pub(super) struct FileReader {
    root: Root,
    name: StreamName,
    view: Option<View>,
}

/// The stream as of the last snapshot.
struct View {
    stream: StreamDir,
    salt: u64,
    epoch: u32,
    segments: Vec<SegmentId>,
    next_seq: u64,
    /// The block that was found last.
    current: Option<(Segment, Located)>,
}

impl FileReader {
    pub fn new(root: Root, name: StreamName) -> Self {
        Self { root, name, view: None }
    }
}

impl BlockReader for FileReader {
    fn snapshot(&mut self) -> Result<Snapshot> {
        let (stream, earlier) = match self.view.take() {
            Some(view) if view.stream.is_current()? => {
                (view.stream, view.current.map(|current| (view.salt, view.epoch, current)))
            }
            _ => (self.root.stream(&self.name)?, None),
        };
        let scan = StreamScan::steady(&stream)?;
        // A stream that is being deleted must not pass for a damaged one.
        if !stream.is_current()? {
            return Err(stream.gone());
        }
        let snapshot = scan.snapshot();
        let (salt, epoch) = (scan.head.metadata.salt, snapshot.epochs.current());
        let mut current = None;
        if let Some((earlier_salt, earlier_epoch, (mut segment, block))) = earlier
            && (earlier_salt, earlier_epoch) == (salt, epoch)
            // Or damage has taken it since, and a reader that goes back must not get it again.
            && block.header.end_seq() <= scan.next_seq
            && segment.refresh()?
        {
            current = Some((segment, block));
        }
        let StreamScan { segments, next_seq, .. } = scan;
        self.view = Some(View { stream, salt, epoch, segments, next_seq, current });
        Ok(snapshot)
    }

    fn block(&mut self, seek: Seek) -> Result<Option<Block>> {
        let Some(view) = &mut self.view else { return Ok(None) };
        Ok(view.find(seek, Segment::block)?)
    }

    fn header(&mut self, seek: Seek) -> Result<Option<Header>> {
        let Some(view) = &mut self.view else { return Ok(None) };
        Ok(view.find(seek, |_, found| Ok(Some(found.header)))?)
    }

    fn seek_time(&mut self, time: Micros) -> Result<u64> {
        let Some(view) = &mut self.view else { return Ok(1) };
        Ok(view.seek_time(time)?.min(view.next_seq))
    }

    fn removals(&mut self) -> Vec<Removal> {
        removals::of(&self.root, &self.name).unwrap_or_default()
    }
}

/// Takes from a block what the caller wants of it, or passes it over as damaged.
type Extract<T> = fn(&mut Segment, &Located) -> io::Result<Option<T>>;

impl View {
    fn find<T>(&mut self, seek: Seek, take: Extract<T>) -> io::Result<Option<T>> {
        if let Some(found) = self.find_nearby(seek, take)? {
            return Ok(Some(found));
        }
        match seek {
            Seek::From(seq) => self.find_from(seq, take),
            Seek::Before(seq) => self.find_before(seq.min(self.next_seq), take),
        }
    }

    /// Tries the current block and its neighbour, for the very record that is sought.
    fn find_nearby<T>(&mut self, seek: Seek, take: Extract<T>) -> io::Result<Option<T>> {
        let Some((segment, current)) = &mut self.current else { return Ok(None) };
        let (Seek::From(wanted) | Seek::Before(wanted)) = seek;
        let wanted = wanted.saturating_sub(u64::from(matches!(seek, Seek::Before(_))));
        let candidate = if wanted == current.header.end_seq() {
            segment.header_at(current.end())?
        } else if wanted + 1 == current.header.first_seq {
            segment.header_before(current.at)?
        } else {
            Some(*current)
        };
        let holds =
            |found: &Located| (found.header.first_seq..found.header.end_seq()).contains(&wanted);
        let Some(found) = candidate.filter(|found| holds(found) && wanted < self.next_seq) else {
            return Ok(None);
        };
        *current = found;
        take(segment, &found)
    }

    fn find_from<T>(&mut self, seq: u64, take: Extract<T>) -> io::Result<Option<T>> {
        let start = self.segments.partition_point(|id| id.first_seq <= seq).saturating_sub(1);
        for index in start..self.segments.len() {
            let Some(mut segment) = self.open(index)? else { continue };
            let mut at = 0;
            if segment.id.first_seq < seq {
                at = segment.last_short_of(|header| header.end_seq() > seq)?.map_or(0, |b| b.end());
            }
            while let Some(found) = segment.header_from(at)? {
                if self.counts(index, &found.header)
                    && found.header.end_seq() > seq
                    && let Some(taken) = take(&mut segment, &found)?
                {
                    self.current = Some((segment, found));
                    return Ok(Some(taken));
                }
                at = found.past_header();
            }
        }
        Ok(None)
    }

    fn find_before<T>(&mut self, seq: u64, take: Extract<T>) -> io::Result<Option<T>> {
        for index in (0..self.segments.partition_point(|id| id.first_seq < seq)).rev() {
            let Some(mut segment) = self.open(index)? else { continue };
            let mut candidate = segment.header_before(u64::MAX)?;
            if candidate.is_some_and(|last| last.header.first_seq >= seq) {
                candidate = segment.last_short_of(|header| header.first_seq >= seq)?;
            }
            while let Some(found) = candidate {
                if self.counts(index, &found.header)
                    && let Some(taken) = take(&mut segment, &found)?
                {
                    self.current = Some((segment, found));
                    return Ok(Some(taken));
                }
                candidate = segment.header_before(found.at)?;
            }
        }
        Ok(None)
    }

    fn seek_time(&mut self, time: Micros) -> io::Result<u64> {
        // Each segment's opening block speaks for the segment before it.
        let short_before = |index: usize| -> io::Result<bool> {
            let Some(mut segment) = self.open(index)? else { return Ok(false) };
            Ok(segment
                .header_at(PREAMBLE_LEN)?
                .is_some_and(|opening| opening.header.high_water < time))
        };
        if self.segments.is_empty() || !short_before(0)? {
            return Ok(1);
        }
        let mut index = 0;
        while self
            .segments
            .get(index + 1)
            .is_some_and(|next| next.number == self.segments[index].number + 1)
            && short_before(index + 1)?
        {
            index += 1;
        }
        let start = self.segments[index].first_seq;
        let Some(mut segment) = self.open(index)? else { return Ok(start) };
        let reached = |header: &Header| !header.opens_segment && header.high_water >= time;
        let Some(found) = segment.last_short_of(reached)? else { return Ok(start) };
        self.current = Some((segment, found));
        Ok(found.header.end_seq())
    }

    /// Whether a block has records, and they belong to its segment and to the snapshot.
    fn counts(&self, index: usize, header: &Header) -> bool {
        let end = self.segments.get(index + 1).map_or(self.next_seq, |next| next.first_seq);
        header.summary().count > 0 && header.first_seq < end
    }

    fn open(&self, index: usize) -> io::Result<Option<Segment>> {
        self.stream.segment(self.segments[index], self.salt, Access::Read)
    }
}
