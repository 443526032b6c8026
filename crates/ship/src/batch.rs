//! The next stretch of a stream as the body of an append.
//!
//! Every line has a `seq`, even a gap that the reader found: it is the last sequence number that the
//! line accounts for. The server remembers the last one that it stored, and so knows where to go on.

use std::ops::Range;

use tailspool_client::Client;
use tailspool_common::rfc3339;
use tailspool_journal::{GapReason, Position, StreamName};
use tailspool_parse::events::Event;
use tailspool_query::{Error, Item, Reader, Result, Scan, ShortLineWriter};
use tailspool_report::{Format, Printer};

/// JSON takes a server several times the memory that short lines do.
const MAX_JSON_BYTES: usize = 4 << 20;
const COMPRESSION_LEVEL: i32 = 1;
/// With more than this to send, a batch takes its room at once rather than grow by copying.
const MANY_RECORDS: usize = 1000;
const MIN_COMPRESSED_BYTES: usize = 4096;

pub(super) struct Batch {
    pub body: Vec<u8>,
    pub has_short_lines: bool,
    pub is_zstd: bool,
    pub end: Position,
    /// It is one uncounted gap, after which the position may lie further back.
    pub is_break: bool,
}

/// None at the end. Adds the streams that tool calls point at to `mentioned`. The server has the
/// records in `passed_over` already.
pub(super) fn next(
    scan: &mut Scan,
    max_bytes: usize,
    client: &Client,
    passed_over: &[Range<u64>],
    mentioned: &mut Vec<StreamName>,
) -> Result<Option<Batch>> {
    let (mut printer, mut body, mut is_break) =
        (Printer::new(Format::Json { screen: None }), Vec::new(), false);
    let mut short_lines = client.takes_short_lines().then(ShortLineWriter::default);
    let max_bytes = if short_lines.is_some() { max_bytes } else { max_bytes.min(MAX_JSON_BYTES) };
    let mut has_short_lines = false;
    if scan.remaining().nth(MANY_RECORDS).is_some() {
        body.reserve(max_bytes + max_bytes / 8);
    }
    while body.len() < max_bytes
        && !is_break
        && let Some(item) = scan.peek()?
    {
        if let Item::Record(entry) = item
            && passed_over.iter().any(|seqs| seqs.contains(&entry.seq))
        {
            scan.advance();
            continue;
        }
        let found = if let Item::Gap(loss) = item { Some(loss) } else { None };
        // The next look at the stream tells the server, with the cause.
        if found.is_some_and(|loss| loss.reason == GapReason::Replaced) {
            if body.is_empty() {
                return Err(Error::Removed { message: "it was removed".into(), with_run: false });
            }
            break;
        }
        if found.is_some_and(|loss| loss.lost.is_none()) {
            if !body.is_empty() {
                break;
            }
            is_break = true;
        }
        if short_lines.as_mut().is_some_and(|writer| writer.write(&item, &mut body)) {
            has_short_lines = true;
        } else {
            printer.print(None, &item, &mut body);
        }
        if let Item::Record(entry) = item
            && let Some(Event::ToolCall(call)) = Event::of(&entry.record)
        {
            mentioned.extend(call.stream.and_then(|name| name.parse().ok()));
        }
        scan.advance();
        if found.is_some() {
            // A gap that no writer has stored yet accounts for the number that it will get.
            let Position { seq, gaps_told, .. } = scan.position();
            let seq = seq - 1 + u64::from(gaps_told);
            // The time of the record after it, so that a search by time finds the same start.
            let time = match scan.peek()? {
                Some(Item::Record(next)) => format!(r#","time":"{}""#, rfc3339(next.record.time)),
                _ => String::new(),
            };
            body.truncate(body.len() - "}\n".len());
            body.extend(format!(",\"seq\":{seq}{time}}}\n").bytes());
        }
    }
    if body.is_empty() {
        return Ok(None);
    }
    let compressed = (body.len() >= MIN_COMPRESSED_BYTES && client.is_far())
        .then(|| zstd::bulk::compress(&body, COMPRESSION_LEVEL).ok());
    let (body, is_zstd) =
        compressed.flatten().map_or((body, false), |compressed| (compressed, true));
    Ok(Some(Batch { body, has_short_lines, is_zstd, end: scan.position(), is_break }))
}
