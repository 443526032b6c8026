//! A writer's copy of its stream's checkpoints, kept up with what all writers append.
//!
//! Each segment opens with the whole table, so loading it reads one segment, and retention never
//! takes a checkpoint.

use std::io;

use super::root::StreamDir;
use super::segment::{PREAMBLE_LEN, Segment, SegmentId};
use crate::Header;
use crate::checkpoint::{Checkpoint, Table};
use crate::disk::Access;

/// A place between blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BlockBoundary {
    pub epoch: u32,
    pub segment: SegmentId,
    pub offset: u64,
}

#[derive(Default)]
pub(super) struct CheckpointLog {
    table: Table,
    /// How far the table reaches.
    place: Option<BlockBoundary>,
}

impl CheckpointLog {
    /// The table as of the end of the last segment, which is `end` unless that segment is damaged.
    pub fn current(
        &mut self,
        stream: &StreamDir,
        salt: u64,
        segments: &[SegmentId],
        end: Option<BlockBoundary>,
    ) -> io::Result<&Table> {
        let open = |id| stream.segment(id, salt, Access::Read);
        match (self.place.take(), end) {
            (Some(place), Some(end)) if place == end => {}
            (Some(place), Some(end))
                if (place.epoch, place.segment) == (end.epoch, end.segment) =>
            {
                self.replay(open(end.segment)?, place.offset)?;
            }
            _ => {
                let mut start = segments.len();
                while start > 0 {
                    start -= 1;
                    if let Some(mut segment) = open(segments[start])?
                        && let Some(opening) = segment.header_at(PREAMBLE_LEN)?
                        && segment.body(&opening)?.is_some()
                    {
                        break;
                    }
                }
                self.table = Table::default();
                for &id in &segments[start..] {
                    self.replay(open(id)?, 0)?;
                }
            }
        }
        self.place = end;
        Ok(&self.table)
    }

    /// Takes in what this writer appended between two places, unless the table lags behind.
    pub fn follow(
        &mut self,
        from: Option<BlockBoundary>,
        to: Option<BlockBoundary>,
        checkpoints: Vec<Checkpoint>,
    ) {
        if self.place == from {
            self.table.apply(checkpoints);
            self.place = to;
        }
    }

    fn replay(&mut self, segment: Option<Segment>, mut at: u64) -> io::Result<()> {
        let Some(mut segment) = segment else { return Ok(()) };
        while let Some(found) = segment.header_from(at)? {
            let Header { layout, opens_segment, first_seq, .. } = found.header;
            if (layout.checkpoints_len > 0 || opens_segment)
                && let Some(body) = segment.body(&found)?
            {
                if opens_segment {
                    self.table = Table::default();
                }
                self.table.apply(layout.checkpoints(body, first_seq));
            }
            at = found.end();
        }
        Ok(())
    }
}
