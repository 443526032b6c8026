//! One run as a file to hand over: HTML for people, Markdown for a comment, ATIF for programs.
//!
//! The run is read three times, in bounded memory: for its summary; for what stands out of its order,
//! which is the changes and the subagents' work; and for the conversation, which is written as it is
//! read. Every pass has the same range and withholds the same.

mod atif;
mod changes;
mod ends;
mod entry;
mod html;
mod markdown;
mod overview;
mod spool;
mod subagents;
mod transcript;
mod window;

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use tailspool_analysis::{Summarizing, Summary};
use tailspool_parse::terminal::inert;
use tailspool_query::{Filter, Item, Range, Reader, Result, Scan};

use self::entry::Entry;
use self::transcript::Transcript;

/// A comment on GitHub takes 65,536 characters. The rest is for what a job puts around it.
pub const DEFAULT_MARKDOWN_BYTES: usize = 60_000;
pub const MIN_MARKDOWN_BYTES: usize = 512;
const CHUNK_BYTES: usize = 128 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportFormat {
    Html,
    Markdown { max_bytes: usize },
    Atif,
}

impl ReportFormat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Html => "html",
            Self::Markdown { .. } => "markdown",
            Self::Atif => "atif",
        }
    }
}

pub struct RunReport<'a> {
    source: Summarizing<'a>,
    summary: Summary,
}

impl<'a> RunReport<'a> {
    /// Fails if there is no such stream or run.
    pub fn open(source: Summarizing<'a>) -> Result<Self> {
        Ok(Self { summary: source.read()?, source })
    }

    pub fn write(&self, format: ReportFormat, out: &mut dyn Write) -> Result<()> {
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, out);
        match format {
            ReportFormat::Html => html::write(self, &mut out)?,
            ReportFormat::Markdown { max_bytes } => markdown::write(self, max_bytes, &mut out)?,
            ReportFormat::Atif => atif::write(self, &mut out)?,
        }
        Ok(out.flush()?)
    }

    fn each_item(&self, mut visit: impl FnMut(&Item<'_>) -> io::Result<()>) -> Result<()> {
        let Summarizing { open, name, withhold, .. } = self.source;
        let filter = Filter { withhold, ..Filter::default() };
        // The range has no bounds that it does not need, since they would hide the gaps at its ends.
        let from = self.summary.earlier_runs.then_some(self.summary.first_seq);
        let mut scan = Scan::open_with(open, name, &Range { from, ..Range::default() }, filter)?;
        while let Some(item) = scan.peek()? {
            if matches!(item, Item::Record(entry) if entry.seq > self.summary.last_seq) {
                break;
            }
            visit(&item)?;
            scan.advance();
        }
        Ok(())
    }

    fn each_entry(&self, mut visit: impl FnMut(Entry) -> io::Result<()>) -> Result<()> {
        let mut transcript = Transcript::new();
        self.each_item(|item| {
            transcript.take(item);
            std::iter::from_fn(|| transcript.next_settled()).try_for_each(&mut visit)
        })?;
        transcript.end();
        Ok(std::iter::from_fn(|| transcript.next_settled()).try_for_each(visit)?)
    }
}

/// With its lines and tabs, and every other control character made visible, so that it hides nothing.
fn legible(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b'\t' | b'\n' | b' '..=b'~')) {
        return text.into();
    }
    let line = |line: &str| Vec::from_iter(line.split('\t').map(inert)).join("\t");
    Vec::from_iter(text.replace("\r\n", "\n").split('\n').map(line)).join("\n").into()
}
