//! What a search shows of a record: `12:` before a match and `13-` before context, as grep does.
//!
//! A long line is shown only around its matches, or one hit in a minified file would fill pages.

use std::fmt::Write;
use std::ops::Range;

use tailspool_journal::Kind;
use tailspool_parse::terminal::inert;
use tailspool_query::{OpenLines, Pattern, SequencedRecord};

const WHOLE_RECORD_BYTES: usize = 500;
/// Shown on each side of a match, and of the match itself.
const MARGIN_BYTES: usize = 150;
const EXCERPTS_PER_RECORD: usize = 8;
/// The longest match across two parts of a line that a search finds.
const CARRIED_BYTES: usize = 4096;

pub(super) struct Excerpts<'a> {
    pattern: Pattern,
    /// Fetches a record's text, for a part whose earlier one we have not just seen.
    text_of: &'a dyn Fn(u64) -> Option<Vec<u8>>,
    /// The end of each unfinished line.
    open: OpenLines<Vec<u8>>,
}

impl<'a> Excerpts<'a> {
    pub fn new(pattern: Pattern, text_of: &'a dyn Fn(u64) -> Option<Vec<u8>>) -> Self {
        Self { pattern, text_of, open: OpenLines::default() }
    }

    /// Empty for a later part of a long line in which nothing matches.
    pub fn of(&mut self, entry: &SequencedRecord<'_>) -> String {
        let SequencedRecord { seq, record, .. } = *entry;
        let end_of = |text: &[u8]| text[text.len().saturating_sub(CARRIED_BYTES)..].to_vec();
        let fetched = || record.continues(seq).and_then(self.text_of).map(|text| end_of(&text));
        let mut text = self.open.resume(entry).or_else(fetched).unwrap_or_default();
        let own = text.len();
        text.extend_from_slice(record.text);
        if record.partial {
            self.open.suspend(seq, end_of(&text), CARRIED_BYTES);
        }

        let mut shown = String::from(if entry.detached { "--\n" } else { "" });
        let label = match record.kind() {
            Kind::Event { reason } => format!("[{}] ", inert(reason)),
            _ => String::new(),
        };
        let mut show = |mark: char, range: Range<usize>| {
            let range = character_start(&text, range.start)..character_start(&text, range.end);
            let dots = |cut| if cut { "…" } else { "" };
            let before = dots(range.start > 0 || record.link.is_some() && own == 0);
            let after = dots(range.end < text.len());
            let excerpt = String::from_utf8_lossy(&text[range]);
            let _ = writeln!(shown, "{seq}{mark} {label}{before}{excerpt}{after}");
        };
        let mut found =
            self.pattern.matches(&text).filter(|found| own == 0 || found.end > own).peekable();
        if text.len() <= WHOLE_RECORD_BYTES {
            show(if found.peek().is_some() { ':' } else { '-' }, 0..text.len());
        } else if found.peek().is_none() {
            if record.link.is_none() {
                show('-', 0..MARGIN_BYTES);
            }
        } else {
            let mut end = 0;
            for _ in 0..EXCERPTS_PER_RECORD {
                let Some(next) = found.find(|next| next.start >= end) else { break };
                end = next.end.min(next.start + MARGIN_BYTES) + MARGIN_BYTES;
                show(':', next.start.saturating_sub(MARGIN_BYTES)..end);
            }
            if found.any(|next| next.start >= end) {
                let _ = writeln!(shown, "{seq}: [more matches follow in this record]");
            }
        }
        shown
    }
}

/// The start of the character at `at`, or the end of the text.
fn character_start(text: &[u8], at: usize) -> usize {
    let at = at.min(text.len());
    let starts = |&at: &usize| text.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    (at.saturating_sub(3)..=at).rfind(starts).unwrap_or(at)
}
