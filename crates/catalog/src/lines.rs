//! Whole lines for the index and for a search, which must see the same ones. A very long line comes in
//! pieces that overlap, so memory is bounded and a phrase is still found across a cut.

use tailspool_journal::{Detail, Kind, Level, Micros};
use tailspool_query::{MAX_DISTANCE, OpenLines, SequencedRecord, is_json};

const MAX_PIECE_BYTES: usize = 1 << 20;
/// The longest match that is sure to be found in a longer line.
const OVERLAP_BYTES: usize = 4096;

pub(crate) struct Line<'a> {
    pub head: Head,
    pub text: &'a [u8],
    pub detail: Option<&'a Detail>,
    /// Where each part starts in the text, and its number. None for a line of one record.
    pub parts: &'a [(usize, u64)],
}

/// What the first record of a line says of it.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub seq: u64,
    pub time: Micros,
    pub level: Option<Level>,
    pub is_json: bool,
}

#[derive(Clone)]
struct OpenLine {
    head: Head,
    last_seq: u64,
    text: Vec<u8>,
    detail: Option<Detail>,
    parts: Vec<(usize, u64)>,
}

#[derive(Clone, Default)]
pub(crate) struct LineJoiner {
    open: OpenLines<OpenLine>,
}

impl LineJoiner {
    #[inline]
    pub fn push(&mut self, entry: &SequencedRecord<'_>, take: &mut impl FnMut(Line<'_>)) {
        let SequencedRecord { seq, ref record, .. } = *entry;
        if !self.is_idle() {
            let abandoned = self.open.abandon(|line| seq - line.last_seq > MAX_DISTANCE);
            abandoned.iter().for_each(|line| take(line.up_to(line.text.len())));
        }
        if matches!(record.kind(), Kind::Gap { .. }) {
            return;
        }
        let head =
            Head { seq, time: record.time, level: record.level, is_json: is_json(record.text) };
        let mut line = match self.open.resume(entry) {
            Some(line) => line,
            None if record.partial => {
                OpenLine { head, last_seq: seq, text: Vec::new(), detail: None, parts: Vec::new() }
            }
            None => {
                return take(Line { head, text: record.text, detail: record.detail, parts: &[] });
            }
        };
        line.extend(entry);
        if !record.partial {
            return take(line.up_to(line.text.len()));
        }
        if line.size() > MAX_PIECE_BYTES {
            line.cut(take);
        }
        let size = line.size();
        self.open
            .suspend(seq, line, size)
            .iter()
            .for_each(|line| take(line.up_to(line.text.len())));
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.open.iter().next().is_none()
    }

    /// Gives the unfinished lines as far as they have come.
    pub fn finish(&self, take: &mut impl FnMut(Line<'_>)) {
        self.open.iter().for_each(|line| take(line.up_to(line.text.len())));
    }
}

impl OpenLine {
    fn extend(&mut self, part: &SequencedRecord<'_>) {
        let is_young = self.text.len() < 64;
        self.last_seq = part.seq;
        self.parts.push((self.text.len(), part.seq));
        self.text.extend_from_slice(part.record.text);
        self.head.is_json |= is_young && is_json(&self.text);
        match (&mut self.detail, part.record.detail) {
            (Some(detail), Some(more)) if detail.fields != more.fields => {
                detail.fields.extend_from_slice(&more.fields)
            }
            (detail @ None, first) => *detail = first.cloned(),
            _ => {}
        }
    }

    fn size(&self) -> usize {
        let fields = self.detail.iter().flat_map(|detail| &detail.fields);
        let field_bytes: usize = fields.map(|(key, value)| key.len() + value.len() + 48).sum();
        self.text.len() + size_of_val(&self.parts[..]) + field_bytes
    }

    /// Gives a piece, and keeps its end.
    fn cut(&mut self, take: &mut impl FnMut(Line<'_>)) {
        // None of these stands within a word or an escape.
        let boundary = |before: usize| {
            let earliest = before.saturating_sub(16 * OVERLAP_BYTES);
            let found =
                self.text[earliest..before].iter().rposition(|byte| b" ,.+-".contains(byte));
            found.map_or(before, |at| earliest + at)
        };
        let end = boundary(self.text.len());
        let start = boundary(end.saturating_sub(OVERLAP_BYTES));
        take(self.up_to(end));
        self.text.drain(..start);
        self.parts.drain(..self.parts.partition_point(|(at, _)| *at <= start).saturating_sub(1));
        self.parts.iter_mut().for_each(|(at, _)| *at = at.saturating_sub(start));
        self.detail = None;
    }

    fn up_to(&self, end: usize) -> Line<'_> {
        let parts = &self.parts[..self.parts.partition_point(|(at, _)| *at <= end)];
        Line { head: self.head, text: &self.text[..end], detail: self.detail.as_ref(), parts }
    }
}
