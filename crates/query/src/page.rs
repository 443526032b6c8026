//! A bounded stretch of a stream as JSON, read forwards or backwards.
//!
//! A page always makes progress: it holds an item or a piece of one, or its bookmark has moved. The
//! bookmark stands exactly after what the page holds, and its start exactly before.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tailspool_common::Clock;
use tailspool_journal::{Position, Seek, Snapshot, StreamName};

use crate::{
    Admitted, Bookmark, Budget, Carried, Filter, Item, JsonRecord, OpenReader, Range, Reader,
    Result, Scan, SequencedRecord, write_json,
};

/// How long a search goes on once it has something to show.
const SEARCH_TIME_AFTER_A_MATCH: Duration = Duration::from_secs(1);
/// Past this, a page takes all of its room at once rather than grow by copying.
const SMALL_PAGE_BYTES: usize = 16 * 1024;
/// Going backwards, the most that is read forwards at a time.
const WINDOW_RECORDS: u64 = 256;
const WINDOW_BLOCKS: usize = 32;

#[derive(Clone, Copy)]
pub struct Paging<'a> {
    pub open: OpenReader<'a>,
    pub name: &'a StreamName,
    pub filter: &'a Filter,
    pub max_items: usize,
    /// For the items and the commas between them. Any item's least piece must fit.
    pub max_bytes: usize,
    /// When a search pauses.
    pub deadline: Instant,
}

pub struct Page {
    /// Oldest first, with commas between.
    pub items: Vec<u8>,
    pub next: Bookmark,
    /// More can be read at once.
    pub more: bool,
    /// Where the page starts, if something lies before.
    pub older: Option<Position>,
    pub stream: Snapshot,
}

impl Paging<'_> {
    pub fn forward(&self, range: &Range) -> Result<Page> {
        let mut scan = self.scan(&Range { deadline: Some(self.deadline), ..range.clone() })?;
        let start = scan.position();
        let has_older = scan.is_placed()
            && (start.seq > 1 || start.offset > 0)
            && start.seq >= scan.stream().first_seq;
        let (mut clock, mut items, mut count) = (Clock::default(), Vec::new(), 0);
        let more = loop {
            let Some(item) = scan.peek()? else { break scan.is_paused() || scan.has_grown() };
            if count == self.max_items {
                break true;
            }
            let before = items.len();
            write_json(None, &item, &mut clock, &mut items);
            items.push(b'\n');
            if items.len() - 1 > self.max_bytes {
                items.truncate(before);
                let size = |item: &Item<'_>| rendered(item).len() as u64 - 1;
                if count == 0
                    && let Admitted::Piece(piece, len) =
                        Budget::new(self.max_bytes as u64).admit(&item, size)
                {
                    items = rendered(&piece);
                    scan.advance_within(len);
                }
                break true;
            }
            items.pop();
            items.push(b',');
            scan.advance();
            count += 1;
            if items.len() > SMALL_PAGE_BYTES && items.capacity() < self.max_bytes {
                items.reserve_exact(self.max_bytes + SMALL_PAGE_BYTES - items.len());
            }
            if count == 1 {
                scan.set_deadline(Some(
                    self.deadline.min(Instant::now() + SEARCH_TIME_AFTER_A_MATCH),
                ));
            }
        };
        items.pop();
        let (next, stream) = (scan.bookmark(), scan.stream().clone());
        Ok(Page { items, next, more, older: has_older.then_some(start), stream })
    }

    /// The page that ends at `end`.
    pub fn backward(&self, end: Position) -> Result<Page> {
        let at_end = Range { cursor: Some(end), ..Range::default() };
        let scan = self.scan(&at_end)?;
        if !scan.is_placed() {
            // Nothing stands before a place that is gone; its gap says so.
            return Self { max_items: 1, ..*self }.forward(&at_end);
        }
        let stream = scan.stream().clone();
        drop(scan);

        let (mut start, mut items, mut deadline) = (end, VecDeque::<Vec<u8>>::new(), self.deadline);
        let mut room = self.max_bytes + 1;
        let mut headers = (self.open)();
        headers.snapshot()?;
        'windows: while start.seq > 1 || start.offset > 0 {
            let (mut first, mut blocks) = (start.seq + u64::from(start.offset > 0), 0);
            while start.seq.saturating_sub(first) < WINDOW_RECORDS
                && blocks < WINDOW_BLOCKS
                && first > 1
            {
                let header = headers.header(Seek::Before(first))?;
                blocks += header.map_or(1, |header| 1 + header.decoded_len() / 8192);
                first = header.map_or(1, |header| header.first_seq.min(first - 1));
            }
            let window_start = Position::at(&stream, first);
            for (mut place, kept) in self.window(window_start, start)?.into_iter().rev() {
                if items.len() == self.max_items {
                    break 'windows;
                }
                let mut json = rendered(&kept.item());
                if json.len() > room && !items.is_empty() {
                    break 'windows;
                }
                if let (Item::Record(entry), true) = (kept.item(), json.len() > room) {
                    let piece = self.longest_ending(entry);
                    place.offset = piece.offset.unwrap_or(0);
                    json = rendered(&Item::Record(piece));
                }
                (start, room) = (place, room.saturating_sub(json.len()));
                items.push_front(json);
                if place.offset > 0 {
                    break 'windows;
                }
                deadline = deadline.min(Instant::now() + SEARCH_TIME_AFTER_A_MATCH);
            }
            start = window_start;
            if Instant::now() >= deadline {
                break;
            }
        }
        let items = Vec::from_iter(items.iter().map(|json| json.trim_ascii_end())).join(&b',');
        Ok(Page {
            items,
            next: Bookmark { position: end, carried: Carried::default() },
            more: end.seq < stream.next_seq,
            older: (start.seq > 1 || start.offset > 0).then_some(start),
            stream,
        })
    }

    /// The items between two places, each with its own. A page may want only the last few, so they
    /// are not rendered yet.
    fn window(
        &self,
        start: Position,
        end: Position,
    ) -> Result<Vec<(Position, JsonRecord<'static>)>> {
        let carried =
            Carried { end: Some(end.seq + u64::from(end.offset > 0)), ..Carried::default() };
        let mut scan = self.scan(&Range { cursor: Some(start), carried, ..Range::default() })?;
        scan.hurry();
        let mut items = Vec::new();
        while scan.peek()?.is_some() {
            let place = scan.position();
            let Some(mut item) = scan.peek()? else { break };
            if let Item::Record(entry) = &mut item
                && entry.seq == end.seq
            {
                *entry = entry.head((end.offset as usize).min(entry.record.text.len()));
            }
            items.push((place, JsonRecord::from(item).into_owned()));
            scan.advance();
        }
        Ok(items)
    }

    fn longest_ending<'a>(&self, entry: SequencedRecord<'a>) -> SequencedRecord<'a> {
        let cuts = crate::budget::character_starts(entry.record.text);
        // JSON is never shorter than its text.
        let earliest = entry.record.text.len().saturating_sub(self.max_bytes);
        let cuts = &cuts[cuts.partition_point(|&cut| cut < earliest)..];
        let too_long =
            |&cut: &usize| rendered(&Item::Record(entry.tail(cut))).len() - 1 > self.max_bytes;
        // Size need not fall evenly, so the first guess is checked.
        let guess = cuts.partition_point(too_long);
        let cut = cuts[guess..].iter().find(|cut| !too_long(cut)).or(cuts.last());
        entry.tail(cut.copied().unwrap_or(0))
    }

    fn scan(&self, range: &Range) -> Result<Scan> {
        Scan::open_with(self.open, self.name, range, self.filter.clone())
    }
}

/// With a newline, which stands for the comma after it.
fn rendered(item: &Item<'_>) -> Vec<u8> {
    let mut json = Vec::new();
    write_json(None, item, &mut Clock::default(), &mut json);
    json.push(b'\n');
    json
}
