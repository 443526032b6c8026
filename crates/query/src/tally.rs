//! How many lines and events pass a filter, and from which sources.
//!
//! Every answer passes at least one record, so asking on from `next_seq` ends.

use std::collections::BTreeSet;
use std::time::Instant;

use serde::Serialize;

use crate::{Item, Reader, Result, Scan, is_due};

const MAX_SOURCES: usize = 500;

#[derive(Default, Serialize)]
pub struct Tally {
    /// A line counts once, whatever parts it has.
    count: u64,
    sources: BTreeSet<String>,
    /// Every record before it has been looked at.
    next_seq: u64,
    /// The deadline came first.
    more: bool,
}

impl Tally {
    pub fn read(mut scan: Scan, deadline: Instant) -> Result<Self> {
        let mut tally = Self::default();
        scan.set_deadline(Some(deadline));
        while !tally.more
            && let Some(item) = scan.peek()?
        {
            if let (Item::Record(entry), None) = (item, item.loss()) {
                let record = &entry.record;
                tally.count += u64::from(record.link.is_none());
                if tally.sources.len() < MAX_SOURCES && !tally.sources.contains(record.source) {
                    tally.sources.insert(record.source.into());
                }
                tally.more = is_due(Some(deadline), entry.seq, record);
            }
            scan.advance();
        }
        tally.more |= scan.is_paused();
        tally.next_seq = scan.position().seq;
        Ok(tally)
    }
}
