//! Masks what a program prints, as a reader would have it: its bytes go through the screen that it
//! draws on, then through the texts that its lines carry in pieces, and last through the masker.
//!
//! Output that does neither comes out as from the masker alone.

use std::sync::Arc;
use std::time::Instant;

use tailspool_mask::{Masker, Rules, Settle};

use crate::pieces::Pieces;
use crate::screen::{Screen, Sink};

pub struct OutputMasker {
    screen: Screen,
    lines: LineMasker,
}

struct LineMasker {
    pieces: Pieces,
    masker: Masker,
    /// Some of a line has gone out, and its end has not.
    is_mid_line: bool,
}

struct Masking<'a> {
    lines: &'a mut LineMasker,
    out: &'a mut Vec<u8>,
}

impl OutputMasker {
    pub fn new(rules: Arc<Rules>) -> Self {
        let (pieces, masker) = (Pieces::new(rules.clone()), Masker::new(rules.clone()));
        let lines = LineMasker { pieces, masker, is_mid_line: false };
        Self { screen: Screen::new(rules), lines }
    }

    /// Takes more input, and appends to `out` all that is ready.
    pub fn push(&mut self, input: &[u8], out: &mut Vec<u8>) {
        self.screen.push(input, Instant::now(), &mut Masking { lines: &mut self.lines, out });
    }

    /// Ends the input and releases the rest.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        self.screen.finish(Instant::now(), &mut Masking { lines: &mut self.lines, out });
        let LineMasker { pieces, masker, is_mid_line } = &mut self.lines;
        pieces.finish(&mut |text| masker.push(text, out));
        masker.finish(out);
        *is_mid_line = false;
    }

    /// The number of secrets masked so far.
    pub fn masked(&self) -> u64 {
        self.lines.masker.masked() + self.lines.pieces.masked() + self.screen.masked()
    }

    pub(crate) fn set_terminal_size(&mut self, columns: u16, rows: u16) {
        self.screen.set_terminal_size(columns.into(), rows.into());
    }

    /// When [`Self::release_due`] has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        self.screen.deadline().into_iter().chain(self.lines.pieces.deadline()).min()
    }

    /// Appends to `out` what has waited long enough for more input.
    pub fn release_due(&mut self, now: Instant, out: &mut Vec<u8>) {
        self.screen.release_due(now, &mut Masking { lines: &mut self.lines, out });
        if self.lines.pieces.deadline().is_some_and(|due| due <= now) {
            self.lines.mask(out, |pieces, sink| pieces.settle(Settle::Warily, sink));
        }
    }
}

impl LineMasker {
    fn mask(&mut self, out: &mut Vec<u8>, step: impl FnOnce(&mut Pieces, &mut dyn FnMut(&[u8]))) {
        let start = out.len();
        step(&mut self.pieces, &mut |text| self.masker.push(text, out));
        self.is_mid_line = out[start..].last().map_or(self.is_mid_line, |&last| last != b'\n');
    }
}

impl Sink for Masking<'_> {
    fn write(&mut self, text: &[u8]) {
        self.lines.mask(self.out, |pieces, sink| pieces.push(text, sink));
    }

    fn abandon_line(&mut self) {
        self.lines.mask(self.out, Pieces::abandon_line);
        if self.lines.is_mid_line || self.lines.masker.held() > 0 {
            // What the masker holds is thrown away, and it goes on knowing if it is in a key.
            self.lines.masker.push(b"\n", &mut Vec::new());
            self.out.extend(std::mem::take(&mut self.lines.is_mid_line).then_some(b'\n'));
        }
    }
}
