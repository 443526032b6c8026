//! The readings of chosen lines as JSON, for a reader that shows records and cannot run the adapters.
//!
//! Every answer settles at least the first line asked for, so asking on from `next` ends.

use std::time::Instant;

use serde::Serialize;
use tailspool_journal::BlockReader;
use tailspool_parse::agents::{Adapters, Reading};
use tailspool_parse::json::Abridged;

use crate::Result;
use crate::blocks::Blocks;

/// Other writers' records between two parts of a line, past which it counts as unfinished.
const MAX_RECORDS_BETWEEN: u64 = 4096;

pub struct Readings {
    /// In order of `seq`, with commas between.
    pub items: Vec<u8>,
    /// The first line for which there was no room or time.
    pub next: Option<u64>,
}

#[derive(Serialize)]
struct Placed<'a> {
    seq: u64,
    #[serde(flatten)]
    reading: Reading<'a>,
}

impl Readings {
    /// `seqs` rise. A line whose reading alone passes `max_bytes` has none.
    pub fn of(
        reader: Box<dyn BlockReader>,
        seqs: &[u64],
        max_bytes: usize,
        deadline: Instant,
    ) -> Result<Self> {
        let (mut blocks, mut adapters) = (Blocks::new(reader), Adapters::default());
        blocks.reader.snapshot()?;
        let mut readings = Self { items: Vec::new(), next: None };
        for (index, &seq) in seqs.iter().enumerate() {
            let line = json_line(&mut blocks, seq, deadline)?;
            let reading = line.as_ref().and_then(|line| adapters.read(line.whole()?).ok());
            let json =
                reading.and_then(|reading| serde_json::to_vec(&Placed { seq, reading }).ok());
            let json = json.filter(|json| json.len() < max_bytes).unwrap_or_default();
            let fits = readings.items.len() + json.len() < max_bytes;
            if index > 0 && (!fits || Instant::now() >= deadline) {
                readings.next = Some(seq);
                break;
            }
            if !json.is_empty() {
                readings.items.extend(json.into_iter().chain(*b","));
            }
        }
        readings.items.pop();
        Ok(readings)
    }
}

/// The line that starts at `first`, if it may be an agent's and has ended.
fn json_line(blocks: &mut Blocks, first: u64, deadline: Instant) -> Result<Option<Abridged>> {
    let (mut line, mut last) = (Abridged::default(), first);
    for seq in first..=u64::MAX {
        let Some(record) = blocks.fetch(seq)? else { break };
        if seq == first {
            if !record.is_line() || record.link.is_some() || !Adapters::may_read(record.text) {
                break;
            }
        } else if seq - last > MAX_RECORDS_BETWEEN || Instant::now() >= deadline {
            break;
        } else if record.continues(seq) != Some(last) {
            continue;
        }
        if !line.push(record.text) {
            break;
        }
        if line.whole().is_some() || !record.partial {
            return Ok(Some(line));
        }
        last = seq;
    }
    Ok(None)
}
