//! The lines around a match. Those before it are remembered by number and read again, so that
//! their size costs no memory.

use std::collections::VecDeque;

use tailspool_journal::Record;

pub(crate) enum ContextStep {
    Show {
        detached: bool,
    },
    Skip,
    /// Read again from here.
    Back(u64),
}

#[derive(Default)]
pub(crate) struct MatchContext {
    lines: usize,
    /// Where the latest skipped lines start.
    before: VecDeque<u64>,
    /// Everything before this is context for a match that has been found.
    show_until: u64,
    after_left: usize,
    shown_any: bool,
    skipped_more: bool,
}

impl MatchContext {
    pub fn new(lines: usize) -> Self {
        Self { lines, ..Self::default() }
    }

    /// What a reader that goes on from here must know, in 18 bits.
    pub fn state(&self) -> u32 {
        (self.after_left as u32) << 2
            | u32::from(self.shown_any) << 1
            | u32::from(self.skipped_more)
    }

    pub fn restore(&mut self, state: u32) {
        self.after_left = self.lines.min((state >> 2) as usize);
        self.shown_any = state & 2 != 0;
        self.skipped_more = state & 1 != 0;
    }

    /// The first of the lines that a later match would show.
    pub fn earliest_wanted(&self) -> Option<u64> {
        self.before.front().copied()
    }

    /// Context does not reach across a gap.
    pub fn reset(&mut self) {
        *self = Self::new(self.lines);
    }

    /// `oldest` is the first record that can still be read.
    pub fn step(
        &mut self,
        seq: u64,
        record: &Record<'_>,
        matched: bool,
        oldest: u64,
    ) -> ContextStep {
        if self.lines == 0 {
            return if matched { ContextStep::Show { detached: false } } else { ContextStep::Skip };
        }
        if matched {
            if let Some(start) = self.before.drain(..).find(|&start| start >= oldest) {
                self.show_until = seq;
                return ContextStep::Back(start);
            }
            self.after_left = self.lines;
        } else if seq >= self.show_until {
            if self.after_left == 0 {
                if record.link.is_none() {
                    self.before.push_back(seq);
                }
                if self.before.len() > self.lines {
                    self.before.pop_front();
                    self.skipped_more = true;
                }
                return ContextStep::Skip;
            }
            self.after_left -= usize::from(!record.partial);
        }
        let detached = std::mem::take(&mut self.skipped_more) && self.shown_any;
        self.shown_any = true;
        ContextStep::Show { detached }
    }
}
