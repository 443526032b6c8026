//! A long text in a small budget: its start, its end, and the lines between that matter.
//!
//! A [`Digester`] takes the text as it comes, in memory that depends on the budget alone, and needs
//! no store. It numbers lines as a new stream does that is given the same bytes. The [`Digest`] that
//! it leaves is rendered to fit, as measured by the caller.
//!
//! Every line is shown, folded into a repeat, or counted as left out. A shown line always starts
//! with its number, so recorded text cannot pass for a remark of ours.

mod excerpt;
mod findings;
mod layout;
mod lines;
mod order;

use std::collections::VecDeque;
use std::sync::Arc;

use self::findings::Findings;
pub use self::layout::Frame;
use self::lines::{DigestLine, Splitter};

/// The least budget that has room for what a digest must say.
pub const MIN_DIGEST_BYTES: usize = 1024;

/// The start and the end each keep a budget's worth of lines, a line counting as at least this.
const LINE_OVERHEAD: usize = 4;

pub struct Digester {
    splitter: Splitter,
    digest: Digest,
    /// The latest line, which the next may repeat.
    open: Option<DigestLine>,
    start_bytes: usize,
    end_bytes: usize,
}

#[derive(Default)]
pub struct Digest {
    budget: usize,
    lines: u64,
    bytes: u64,
    /// How many a stream holds that was given the same text.
    pub records: u64,
    start: Vec<Arc<DigestLine>>,
    end: VecDeque<Arc<DigestLine>>,
    findings: Findings,
    /// Each source's last line that is not blank.
    last_words: Vec<Option<Arc<DigestLine>>>,
}

impl Digester {
    pub fn new(budget: usize) -> Self {
        let digest = Digest { budget, ..Digest::default() };
        Self { splitter: Splitter::new(budget), digest, open: None, start_bytes: 0, end_bytes: 0 }
    }

    /// Takes more of one source's text, already masked. Sources are numbered from 0.
    pub fn push(&mut self, source: usize, mut text: &[u8]) {
        while let Some(line) = self.splitter.next_line(source, &mut text) {
            self.take(line);
        }
    }

    /// Ends one source, whose last line may lack its newline.
    pub fn end_source(&mut self, source: usize) {
        if let Some(line) = self.splitter.last_line(source) {
            self.take(line);
        }
    }

    pub fn finish(mut self) -> Digest {
        (0..self.splitter.sources.len()).for_each(|source| self.end_source(source));
        self.close_line();
        let Splitter { records, lines, bytes, .. } = self.splitter;
        Digest { records, lines, bytes, ..self.digest }
    }

    fn take(&mut self, line: DigestLine) {
        if !self.open.as_mut().is_some_and(|open| open.fold(&line)) {
            self.close_line();
            self.forget_redrawn(&line);
            self.open = Some(line);
        }
    }

    fn close_line(&mut self) {
        let Some(line) = self.open.take().map(Arc::new) else { return };
        let digest = &mut self.digest;
        digest.findings.consider(&line, &digest.end);
        if !line.text.is_blank() {
            digest.last_words.resize(self.splitter.sources.len(), None);
            digest.last_words[line.source] = Some(line.clone());
        }
        let weight = weight(&line, digest.budget);
        if self.start_bytes < digest.budget {
            self.start_bytes += weight;
            digest.start.push(line.clone());
        }
        self.end_bytes += weight;
        digest.end.push_back(line);
        while self.end_bytes > digest.budget
            && digest.end.len() > 1
            && let Some(oldest) = digest.end.pop_front()
        {
            self.end_bytes -= self::weight(&oldest, digest.budget);
        }
    }

    /// A progress display of several lines moves the cursor up and draws over them.
    fn forget_redrawn(&mut self, line: &DigestLine) {
        let Digest { start, end, budget, .. } = &mut self.digest;
        let redrawn = |old: &mut Arc<DigestLine>| old.index + line.rows_up >= line.index;
        while let Some(old) = start.pop_if(redrawn) {
            self.start_bytes -= weight(&old, *budget);
        }
        while let Some(old) = end.pop_back_if(redrawn) {
            self.end_bytes -= weight(&old, *budget);
        }
    }
}

/// How much of a long line is shown while other lines still want room.
fn usual_width(budget: usize) -> usize {
    (budget / 16).max(120)
}

fn weight(line: &DigestLine, budget: usize) -> usize {
    line.text.len.min(usual_width(budget)) + LINE_OVERHEAD
}

#[cfg(test)]
mod tests;
