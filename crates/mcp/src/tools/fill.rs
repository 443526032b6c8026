//! Fills a page from a reader. The reader ends up exactly after what the page holds.

use std::time::Instant;

use tailspool_query::{
    Admitted, Budget, Conversation, ConversationLine, Item, Lookback, Reader, Result,
    describe_missing,
};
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
    /// An agent's JSON is among them, and was not shown as it is.
    pub has_conversation: bool,
}

/// The text as it was recorded, with a line for each event and gap. With a `lookback`, an agent's JSON
/// is a conversation.
pub(super) fn with_text(
    page: &mut Page,
    reader: &mut dyn Reader,
    lookback: Option<Lookback<'_>>,
    deadline: Instant,
) -> Result<Filled> {
    let mut printer = Printer::new(Format::Text { timestamps: false, screen: None }).numbered();
    let print = |printer: &mut Printer, item: &Item<'_>| {
        let mut bytes = Vec::new();
        printer.print(None, item, &mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let mut budget = Budget::new(page.room as u64);
    let mut filled = Filled { stop: Stop::PageFull, records: None, has_conversation: false };
    let mut conversation = Conversation::cautious();
    while let Some(item) = reader.peek()? {
        if let Some(lookback) = lookback {
            lookback.catch_up(&mut conversation, &item);
            let was_holding = conversation.held_seqs().next().is_some();
            let step = conversation.take(&item);
            for line in &step.lines {
                // The next page would not meet a line that ended earlier.
                let is_current = matches!(item, Item::Record(entry) if entry.seq == line.last_seq);
                if !add_conversation(page, &mut printer, line, is_current) {
                    return Ok(filled);
                }
                filled.has_conversation |= line.speech.is_some();
            }
            // A long line needs room to end in.
            let starts_long_line = !was_holding && conversation.held_seqs().next().is_some();
            if starts_long_line && page.size_with("") > page.room / 2 {
                return Ok(filled);
            }
            if step.is_taken {
                extend(&mut filled.records, &item);
                reader.advance();
                // Bookkeeping fills no page.
                if Instant::now() >= deadline {
                    return Ok(Filled { stop: Stop::OutOfTime, ..filled });
                }
                continue;
            }
        }
        // A new budget may cut a record, which is better than a page that is mostly empty.
        if page.size_with("") < page.room / 2 {
            budget = Budget::new(page.room as u64);
        }
        let size_with = |item: &Item<'_>| page.size_with(&print(&mut printer.clone(), item)) as u64;
        let (shown, cut) = match budget.admit(&item, size_with) {
            Admitted::Whole => (item, None),
            Admitted::Piece(piece, len) => (piece, Some(len)),
            // An event's fields, which cannot be cut, may be more than the smallest page holds.
            Admitted::Nothing if page.text.is_empty() => (item, None),
            Admitted::Nothing => return Ok(filled),
        };
        page.add_or_start_with(&print(&mut printer, &shown));
        extend(&mut filled.records, &shown);
        if let Some(len) = cut {
            reader.advance_within(len);
            return Ok(filled);
        }
        reader.advance();
    }
    // While a line can still go on, the page that has its end shows it.
    if !reader.is_live() && !reader.is_paused() {
        for line in conversation.release() {
            add_conversation(page, &mut printer, &line, false);
            filled.has_conversation |= line.speech.is_some();
        }
    }
    Ok(Filled { stop: why_dry(reader), ..filled })
}

/// False if the line is left for the next page.
fn add_conversation(
    page: &mut Page,
    printer: &mut Printer,
    line: &ConversationLine,
    can_wait: bool,
) -> bool {
    let mut bytes = Vec::new();
    printer.print_conversation(None, line, &mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    if page.add(&text) {
        return true;
    } else if can_wait && !page.text.is_empty() {
        return false;
    }
    page.add_cut(&text, &format!("[cut: read from={} with raw=true]\n", line.seq));
    printer.end_line(&mut bytes);
    true
}

/// What a reader finds whose filter is the pattern of `excerpts`.
pub(super) fn with_matches(
    page: &mut Page,
    reader: &mut dyn Reader,
    mut excerpts: Excerpts<'_>,
    deadline: Instant,
) -> Result<Filled> {
    let mut records = None;
    let stop = loop {
        let Some(item) = reader.peek()? else { break why_dry(reader) };
        let lines = match &item {
            Item::Record(entry) if item.loss().is_none() => excerpts.of(entry),
            _ => describe_missing(&item),
        };
        if !page.add_or_start_with(&lines) {
            break Stop::PageFull;
        }
        extend(&mut records, &item);
        reader.advance();
        // The reader pauses only while it finds nothing.
        if Instant::now() >= deadline {
            break Stop::OutOfTime;
        }
    };
    Ok(Filled { stop, records, has_conversation: false })
}

fn extend(records: &mut Option<(u64, u64)>, item: &Item<'_>) {
    if let Item::Record(entry) = item {
        *records = Some((records.map_or(entry.seq, |(first, _)| first), entry.seq));
    }
}

fn why_dry(reader: &dyn Reader) -> Stop {
    if reader.is_paused() { Stop::OutOfTime } else { Stop::End }
}
