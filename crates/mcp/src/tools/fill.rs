//! Fills a page from a reader. The reader ends up exactly after what the page holds.

use std::time::Instant;

use tailspool_query::{Admitted, Budget, Item, Reader, Result, describe_gap, describe_withheld};
use tailspool_report::{Format, Printer};

use super::excerpts::Excerpts;
use super::page::Page;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    PageFull,
    OutOfTime,
    End,
}

pub(super) struct Filled {
    pub stop: Stop,
    /// The first and the last record on the page.
    pub records: Option<(u64, u64)>,
}

/// The text as it was recorded, with a line for each event and gap.
pub(super) fn with_text(page: &mut Page, reader: &mut dyn Reader) -> Result<Filled> {
    let mut printer = Printer::new(Format::Text { timestamps: false, screen: None });
    let print = |printer: &mut Printer, item: &Item<'_>| {
        let mut bytes = Vec::new();
        printer.print(None, item, &mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let (mut budget, mut records) = (Budget::new(page.room() as u64), None);
    while let Some(item) = reader.peek()? {
        // A new budget may cut a record, which is better than a page that is mostly empty.
        if page.size_with("") < page.room() / 2 {
            budget = Budget::new(page.room() as u64);
        }
        let size_with = |item: &Item<'_>| page.size_with(&print(&mut printer.clone(), item)) as u64;
        let (shown, cut) = match budget.admit(&item, size_with) {
            Admitted::Whole => (item, None),
            Admitted::Piece(piece, len) => (piece, Some(len)),
            // An event's fields, which cannot be cut, may be more than the smallest page holds.
            Admitted::Nothing if page.text().is_empty() => (item, None),
            Admitted::Nothing => return Ok(Filled { stop: Stop::PageFull, records }),
        };
        page.add_or_start_with(&print(&mut printer, &shown));
        extend(&mut records, &shown);
        if let Some(len) = cut {
            reader.advance_within(len);
            return Ok(Filled { stop: Stop::PageFull, records });
        }
        reader.advance();
    }
    Ok(Filled { stop: why_dry(reader), records })
}

/// What a reader finds whose filter is the pattern of `excerpts`.
pub(super) fn with_matches(
    page: &mut Page,
    reader: &mut dyn Reader,
    mut excerpts: Excerpts<'_>,
    deadline: Instant,
) -> Result<Filled> {
    let mut records = None;
    while let Some(item) = reader.peek()? {
        let lines = match &item {
            Item::Record(entry) if item.loss().is_none() => excerpts.of(entry),
            Item::Withheld(count) => format!("[withheld] {}\n", describe_withheld(*count)),
            _ => format!("[gap] {}\n", describe_gap(&item)),
        };
        if !page.add_or_start_with(&lines) {
            return Ok(Filled { stop: Stop::PageFull, records });
        }
        extend(&mut records, &item);
        reader.advance();
        // The reader pauses only while it finds nothing.
        if Instant::now() >= deadline {
            return Ok(Filled { stop: Stop::OutOfTime, records });
        }
    }
    Ok(Filled { stop: why_dry(reader), records })
}

fn extend(records: &mut Option<(u64, u64)>, item: &Item<'_>) {
    if let Item::Record(entry) = item {
        *records = Some((records.map_or(entry.seq, |(first, _)| first), entry.seq));
    }
}

fn why_dry(reader: &dyn Reader) -> Stop {
    if reader.is_paused() { Stop::OutOfTime } else { Stop::End }
}
