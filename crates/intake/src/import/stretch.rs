//! Lines that follow each other, joined source by source so that each source's are masked in one go.
//!
//! Masking has a cost for each call, and a container's stdout and stderr take turns every few lines.

use tailspool_journal::Kind;
use tailspool_mask::Settle;

use super::Imported;
use super::context::SourceContext;

/// A stretch ends once it has this much text.
const MAX_BYTES: usize = 64 * 1024;
/// Far fewer than an importer keeps the contexts of.
const MAX_SOURCES: usize = 4;

/// Its memory serves stretch after stretch.
#[derive(Default)]
pub(super) struct Stretch<'a> {
    sources: [SourceLines<'a>; MAX_SOURCES],
    source_count: usize,
    /// For each line, its place in `sources`.
    source_of: Vec<usize>,
}

#[derive(Default)]
pub(super) struct SourceLines<'a> {
    pub name: &'a str,
    are_copies: bool,
    is_settled: bool,
    joined: Vec<u8>,
    whole_lines: usize,
    has_inner_newlines: bool,
    masked: Vec<u8>,
    /// How much of `masked` has been handed out.
    taken: usize,
}

impl<'a> Stretch<'a> {
    /// Takes the lines that `records` start with, and says how many. A partial one is last.
    pub fn gather(&mut self, records: &[Imported<'a>]) -> usize {
        self.source_count = 0;
        self.source_of.clear();
        let mut bytes = 0;
        for record in records.iter().take_while(|record| *record.kind == Kind::Line) {
            let Some(source) = self.place_of(record) else { break };
            self.sources[source].add(record);
            self.source_of.push(source);
            bytes += record.text.len() + 1;
            if record.partial || bytes >= MAX_BYTES {
                break;
            }
        }
        self.source_of.len()
    }

    pub fn sources(&mut self) -> &mut [SourceLines<'a>] {
        &mut self.sources[..self.source_count]
    }

    /// The masked text of the stretch's line at `index`. Ask for each line once, in order.
    pub fn take(&mut self, index: usize, record: &Imported<'_>) -> &[u8] {
        let lines = &mut self.sources[self.source_of[index]];
        let rest = lines.masked.get(lines.taken..).unwrap_or_default();
        // Masking keeps every newline.
        let inner = lines.has_inner_newlines.then(|| memchr::memchr_iter(b'\n', record.text));
        let end = memchr::memchr_iter(b'\n', rest).nth(inner.map_or(0, Iterator::count));
        let text = &rest[..end.unwrap_or(rest.len())];
        lines.taken += text.len() + 1;
        text
    }

    /// None if the record's source is one too many.
    fn place_of(&mut self, record: &Imported<'a>) -> Option<usize> {
        if let Some(known) = self.sources().iter().position(|lines| lines.name == record.source) {
            return Some(known);
        }
        let lines = self.sources.get_mut(self.source_count)?;
        (lines.name, lines.are_copies) = (record.source, record.origin.is_some());
        (lines.whole_lines, lines.taken) = (0, 0);
        lines.joined.clear();
        self.source_count += 1;
        Some(self.source_count - 1)
    }
}

impl SourceLines<'_> {
    fn add(&mut self, record: &Imported<'_>) {
        self.joined.extend_from_slice(record.text);
        self.is_settled = record.settle;
        if !record.partial {
            self.joined.push(b'\n');
            self.whole_lines += 1;
        }
    }

    pub fn mask(&mut self, context: &mut SourceContext) {
        let how = if self.are_copies { Settle::AsItStands } else { Settle::Warily };
        context.mask(&self.joined, how, self.is_settled, &mut self.masked);
        let newlines = memchr::memchr_iter(b'\n', &self.joined).count();
        self.has_inner_newlines = newlines != self.whole_lines;
    }
}
