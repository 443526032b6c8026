//! The readings of chosen lines as JSON, for a reader that shows records and cannot read agents' JSON itself.
//!
//! Every answer settles at least the first line asked for, so asking on from `next` ends.

use std::time::Instant;

use serde::Serialize;
use tailspool_journal::{BlockReader, Record};
use tailspool_parse::agents::{AgentReader, Reading, may_read};
use tailspool_parse::json::Abridged;

use crate::Result;
use crate::blocks::Blocks;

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
        let mut blocks = Blocks::new(reader);
        let mut reader = AgentReader::default();
        let end = blocks.reader.snapshot()?.next_seq;
        let mut readings = Self { items: Vec::new(), next: None };
        for (nth, &seq) in seqs.iter().enumerate() {
            let line = json_line(&mut blocks, seq, end, deadline)?;
            let reading = line.as_ref().and_then(|line| reader.read("", line.whole()?).ok());
            let json =
                reading.and_then(|reading| serde_json::to_vec(&Placed { seq, reading }).ok());
            let json = json.filter(|json| json.len() < max_bytes).unwrap_or_default();
            let fits = readings.items.len() + json.len() < max_bytes;
            if nth > 0 && (!fits || Instant::now() >= deadline) {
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

/// The line that starts at `first`, if it may be an agent's and has ended before `end`.
fn json_line(
    blocks: &mut Blocks,
    first: u64,
    end: u64,
    deadline: Instant,
) -> Result<Option<Abridged>> {
    let starts =
        |record: &Record<'_>| record.is_line() && record.link.is_none() && may_read(record.text);
    let mut part = blocks.fetch(first)?.filter(starts).map(|record| (first, record));
    let mut line = Abridged::default();
    while let Some((seq, record)) = part.filter(|(_, record)| line.push(record.text)) {
        if line.whole().is_some() || !record.partial {
            return Ok(Some(line));
        }
        part = blocks.next_part(seq, end)?.filter(|_| Instant::now() < deadline);
    }
    Ok(None)
}
