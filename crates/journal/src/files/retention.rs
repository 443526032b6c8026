//! Keeps one stream within its size and age, by dropping whole segments, oldest first.
//!
//! Room is made before a block is written, so the limit holds at every moment. The last segment is
//! never dropped: it carries the sequence and the checkpoints on.

use std::io;

use super::root::StreamDir;
use super::segment::SegmentId;
use super::session::{CachePolicy, Session};
use super::sync::SyncScope;
use super::tail::{Locked, Tail};
use crate::block::MAX_SECTION_LEN;
use crate::disk::Access;
use crate::error::if_present;
use crate::{Limits, Micros, Result};

const KIB: u64 = 1024;
const MIB: u64 = 1024 * KIB;
const SECOND: Micros = 1_000_000;
const DAY: Micros = 86_400 * SECOND;
/// For what is not counted ahead: the directory's growth, a temporary file of labels, extent trees.
const SLACK_BYTES: u64 = 48 * KIB;

/// The sizes and times that follow from a stream's limits.
pub(super) struct Policy {
    pub segment_bytes: u64,
    /// The limit, less room for repacking one segment.
    pub budget_bytes: u64,
    pub checkpoint_bytes: usize,
    max_age: Micros,
}

impl Policy {
    pub fn new(limits: Limits) -> Self {
        let size = limits.max_size.max(Limits::MIN_SIZE);
        let segment_bytes = (size / 16).clamp(128 * KIB, 16 * MIB).max(size / 256).min(1024 * MIB);
        Self {
            segment_bytes,
            budget_bytes: size - segment_bytes - SLACK_BYTES,
            checkpoint_bytes: (size / 32).clamp(192 * KIB, MAX_SECTION_LEN as u64) as usize,
            max_age: limits.max_age_micros(),
        }
    }

    /// Whether blocks of these times may share a segment. None spans midnight UTC, or more than a
    /// quarter of the age limit, which bounds how long a record outlives that limit.
    pub fn same_period(&self, a: Micros, b: Micros) -> bool {
        let period = (self.max_age / 4).clamp(SECOND / 10, DAY);
        let period_of = |time: Micros| (time.div_euclid(DAY), time.rem_euclid(DAY) / period);
        period_of(a) == period_of(b)
    }

    pub fn expiry(&self, written: Micros) -> Micros {
        written.saturating_add(self.max_age)
    }
}

struct Plan {
    keep_from: Option<SegmentId>,
    next_expiry: Option<Micros>,
}

impl Session {
    /// Drops what has expired, and enough more for `incoming` bytes. Returns when the next records
    /// expire.
    pub fn trim(&self, incoming: u64) -> Result<Option<Micros>> {
        let plan = self.locked(CachePolicy::Reload, |tail, locked| plan(tail, locked, incoming))?;
        let Some(first) = plan.keep_from else { return Ok(plan.next_expiry) };

        // What stays must be on disk, with its checkpoints, before anything goes.
        self.sync(SyncScope::Records)?;
        let doomed = self.locked(CachePolicy::Trust, |tail, locked| {
            if first.number > tail.head.first_segment {
                (tail.head.first_segment, tail.head.first_seq) = (first.number, first.first_seq);
            }
            tail.head.write(locked.head_file)?;
            let passed = tail.segments.partition_point(|id| id.number < tail.head.first_segment);
            tail.trimmed.extend(tail.segments.drain(..passed));
            Ok(tail.trimmed.clone())
        })?;
        // Or a power loss would make retention look like damage.
        self.sync_head()?;
        for id in doomed {
            if_present(self.stream.dir.remove(&id.file_name()))?;
        }
        self.stream.forget_in_catalog();
        Ok(plan.next_expiry)
    }
}

fn plan(tail: &mut Tail, locked: &mut Locked<'_>, incoming: u64) -> Result<Plan> {
    let (stream, policy) = (locked.stream, tail.policy());
    let now = stream.machine.now();
    let mut used = tail.used_bytes() + incoming;
    for id in &tail.trimmed {
        used = used.saturating_sub(stream.allocated(&id.file_name())?);
    }

    let (mut dropped, mut next_expiry) = (0, None);
    let candidates = tail.segments.len().saturating_sub(usize::from(!tail.last_has_grown()));
    for (index, &id) in tail.segments[..candidates].iter().enumerate() {
        let over_size = used > policy.budget_bytes;
        used = used.saturating_sub(stream.allocated(&id.file_name())?);
        if over_size {
            dropped = index + 1;
        } else if let Some(written) = last_written(stream, id, tail.head.metadata.salt)? {
            if policy.expiry(written) > now {
                next_expiry = Some(policy.expiry(written));
                break;
            }
            dropped = index + 1;
        }
    }
    if dropped > 0 && dropped == tail.segments.len() {
        tail.rotate(locked)?;
    }
    let due = dropped > 0 || !tail.trimmed.is_empty();
    // With no segment left, the head's own word on where the stream starts stands.
    let start = SegmentId { number: tail.head.first_segment, first_seq: tail.head.first_seq };
    let first = tail.segments.get(dropped).copied().filter(|_| dropped > 0).unwrap_or(start);
    Ok(Plan { keep_from: due.then_some(first), next_expiry })
}

/// None for a segment that is damaged throughout. It goes when the next one does.
fn last_written(stream: &StreamDir, id: SegmentId, salt: u64) -> io::Result<Option<Micros>> {
    let Some(mut segment) = stream.segment(id, salt, Access::Read)? else {
        return Ok(None);
    };
    Ok(segment.header_before(u64::MAX)?.map(|last| last.header.written))
}
