//! A bounded stretch of a stream, read forwards or backwards.
//!
//! A page is measured as JSON whatever form it holds its items in, so all forms break at the same
//! places.
//!
//! A page always makes progress: it holds an item or a piece of one, or its bookmark has moved. The
//! bookmark stands exactly after what the page holds, and its start exactly before.

use std::time::{Duration, Instant};

use tailspool_common::Clock;
use tailspool_journal::{Position, Seek, Snapshot, StreamName};

use crate::{
    Admitted, Bookmark, Budget, Carried, Filter, Item, JsonRecord, OpenReader, Range, Reader,
    Result, Scan, SequencedRecord, write_json,
};

/// How long a search goes on once it has something to show.
const TIMEOUT_AFTER_A_MATCH: Duration = Duration::from_secs(1);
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

pub struct Page<I = Vec<JsonRecord<'static>>> {
    /// Oldest first.
    pub items: I,
    /// What the items take as JSON, with commas between.
    pub json_len: usize,
    pub next: Bookmark,
    /// More can be read at once.
    pub more: bool,
    /// Where the page starts, if something lies before.
    pub older: Option<Position>,
    pub stream: Snapshot,
}

impl<I> Page<I> {
    pub fn is_empty(&self) -> bool {
        self.json_len == 0
    }

    fn with_items<J>(self, items: J) -> Page<J> {
        let Self { json_len, next, more, older, stream, .. } = self;
        Page { items, json_len, next, more, older, stream }
    }
}

/// The form in which a page holds its items.
pub trait PageItems: Send + 'static {
    /// Adds an item, which is `json` as JSON. The page may grow by `room`.
    fn push(&mut self, item: &Item<'_>, json: &[u8], room: usize);

    /// Reverses the order of the items, whose JSON has these lengths.
    fn reverse_items(&mut self, lens: &[usize]);
}

impl PageItems for Vec<JsonRecord<'static>> {
    fn push(&mut self, item: &Item<'_>, _: &[u8], _: usize) {
        self.push(JsonRecord::from(*item).into_owned());
    }

    fn reverse_items(&mut self, _: &[usize]) {
        self.reverse();
    }
}

/// For a page that is about to leave the process: the JSON that measures it, with commas between.
#[derive(Default)]
pub struct JsonItems(pub Vec<u8>);

impl PageItems for JsonItems {
    fn push(&mut self, _: &Item<'_>, item: &[u8], room: usize) {
        let Self(json) = self;
        if json.len() > SMALL_PAGE_BYTES && json.capacity() < json.len() + room {
            json.reserve_exact(room + SMALL_PAGE_BYTES);
        }
        json.extend((!json.is_empty()).then_some(b','));
        json.extend_from_slice(item);
    }

    fn reverse_items(&mut self, lens: &[usize]) {
        let mut start = 0;
        let mut items = Vec::with_capacity(lens.len());
        for len in lens {
            items.push(&self.0[start..start + len]);
            start += len + 1;
        }
        items.reverse();
        self.0 = items.join(&b',');
    }
}

/// A page that is being filled.
struct PageBuilder<'a> {
    items: &'a mut dyn PageItems,
    count: usize,
    json_len: usize,
    clock: Clock,
    /// Of the item that was measured last.
    json: Vec<u8>,
}

impl<'a> PageBuilder<'a> {
    fn new(items: &'a mut dyn PageItems) -> Self {
        Self { items, count: 0, json_len: 0, clock: Clock::default(), json: Vec::new() }
    }

    fn measure(&mut self, item: &Item<'_>) -> usize {
        self.json.clear();
        write_json(None, item, &mut self.clock, &mut self.json);
        self.json.len()
    }

    /// The length of the item's JSON, unless the page would pass `max_bytes`.
    #[inline]
    fn push(&mut self, item: &Item<'_>, max_bytes: usize) -> Option<usize> {
        let taken = self.json_len + usize::from(self.count > 0);
        let room = max_bytes.saturating_sub(taken);
        let len = Some(self.measure(item)).filter(|&len| len <= room)?;
        self.items.push(item, &self.json, room);
        self.count += 1;
        self.json_len = taken + len;
        Some(len)
    }

    fn longest_ending<'r>(
        &mut self,
        entry: SequencedRecord<'r>,
        room: usize,
    ) -> SequencedRecord<'r> {
        let cuts = crate::budget::character_starts(entry.record.text);
        // JSON is never shorter than its text.
        let earliest = entry.record.text.len().saturating_sub(room);
        let cuts = &cuts[cuts.partition_point(|&cut| cut < earliest)..];
        let mut too_long = |&cut: &usize| self.measure(&Item::Record(entry.tail(cut))) > room;
        // Size need not fall evenly, so the first guess is checked.
        let guess = cuts.partition_point(&mut too_long);
        let cut = cuts[guess..].iter().find(|cut| !too_long(cut)).or(cuts.last());
        entry.tail(cut.copied().unwrap_or(0))
    }
}

impl Paging<'_> {
    pub fn forward<I: PageItems + Default>(&self, range: &Range) -> Result<Page<I>> {
        let mut items = I::default();
        Ok(self.fill_forward(range, &mut items)?.with_items(items))
    }

    /// The page that ends at `end`.
    pub fn backward<I: PageItems + Default>(&self, end: Position) -> Result<Page<I>> {
        let mut items = I::default();
        Ok(self.fill_backward(end, &mut items)?.with_items(items))
    }

    /// Not generic, so that the loop is compiled once, beside the scan that it calls.
    fn fill_forward(&self, range: &Range, items: &mut dyn PageItems) -> Result<Page<()>> {
        let mut scan = self.scan(&Range { deadline: Some(self.deadline), ..range.clone() })?;
        let start = scan.position();
        let has_older = scan.is_placed()
            && (start.seq > 1 || start.offset > 0)
            && start.seq >= scan.stream().first_seq;
        let mut page = PageBuilder::new(items);
        let more = loop {
            let Some(item) = scan.peek()? else { break scan.is_paused() || scan.has_grown() };
            if page.count == self.max_items {
                break true;
            }
            if page.push(&item, self.max_bytes).is_none() {
                let mut budget = Budget::new(self.max_bytes as u64);
                if page.count == 0
                    && let Admitted::Piece(piece, len) =
                        budget.admit(&item, |it| page.measure(it) as u64)
                {
                    page.push(&piece, self.max_bytes);
                    scan.advance_within(len);
                }
                break true;
            }
            scan.advance();
            if page.count == 1 {
                scan.set_deadline(Some(self.deadline.min(Instant::now() + TIMEOUT_AFTER_A_MATCH)));
            }
        };
        Ok(Page {
            items: (),
            json_len: page.json_len,
            next: scan.bookmark(),
            more,
            older: has_older.then_some(start),
            stream: scan.stream().clone(),
        })
    }

    fn fill_backward(&self, end: Position, items: &mut dyn PageItems) -> Result<Page<()>> {
        let at_end = Range { cursor: Some(end), ..Range::default() };
        let scan = self.scan(&at_end)?;
        if !scan.is_placed() || scan.stream().identity != end.identity {
            // Nothing stands before a place that is gone; its gap says so.
            return Self { max_items: 1, ..*self }.fill_forward(&at_end, items);
        }
        let stream = scan.stream().clone();
        drop(scan);

        let mut page = PageBuilder::new(items);
        let mut lens = Vec::new();
        let mut start = end;
        let mut deadline = self.deadline;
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
            for (mut position, kept) in self.window(window_start, start)?.into_iter().rev() {
                if page.count == self.max_items {
                    break 'windows;
                }
                let mut item = kept.item();
                let mut len = page.push(&item, self.max_bytes);
                if len.is_none() {
                    if page.count > 0 {
                        break 'windows;
                    }
                    if let Item::Record(record) = &mut item {
                        *record = page.longest_ending(*record, self.max_bytes);
                        position.offset = record.offset.unwrap_or(0);
                    }
                    len = page.push(&item, usize::MAX);
                }
                lens.extend(len);
                start = position;
                if position.offset > 0 {
                    break 'windows;
                }
                deadline = deadline.min(Instant::now() + TIMEOUT_AFTER_A_MATCH);
            }
            start = window_start;
            if Instant::now() >= deadline {
                break;
            }
        }
        page.items.reverse_items(&lens);
        Ok(Page {
            items: (),
            json_len: page.json_len,
            next: end.into(),
            more: end.seq < stream.next_seq,
            older: (start.seq > 1 || start.offset > 0).then_some(start),
            stream,
        })
    }

    /// The items between two positions, each with its own.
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
            let position = scan.position();
            let Some(mut item) = scan.peek()? else { break };
            if let Item::Record(entry) = &mut item
                && entry.seq == end.seq
            {
                *entry = entry.head((end.offset as usize).min(entry.record.text.len()));
            }
            items.push((position, JsonRecord::from(item).into_owned()));
            scan.advance();
        }
        Ok(items)
    }

    fn scan(&self, range: &Range) -> Result<Scan> {
        Scan::open_with(self.open, self.name, range, self.filter.clone())
    }
}
