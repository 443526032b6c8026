//! Makes a stream's entry from its records.
//!
//! A fold that is kept in memory goes on where it stopped. From an entry alone, the last run is folded
//! again, but not the runs before it, and only the words of its last chunk are noted again.

mod chunks;
mod failure_log;
pub(crate) mod recount;
mod run;
pub(crate) mod word_filter;

use std::collections::BTreeSet;

use tailspool_analysis::{Prices, RunSplitter, StreamEnd};
use tailspool_journal::{Position, Snapshot, StreamName};
use tailspool_parse::content::ContentRule;
use tailspool_query::{Blocks, Filter, Item, OpenReader, Range, Reader, Result, Scan, reconcile};

use self::chunks::Chunker;
use self::run::{RunEnd, RunFold};
use crate::entry::{Entry, RunEntry, Source};

/// How often reading asks whether to go on.
const STEP_BYTES: usize = if cfg!(test) { 3000 } else { 1 << 20 };

pub(crate) struct Indexing<'a> {
    pub open: OpenReader<'a>,
    pub name: &'a StreamName,
    pub rule: ContentRule,
    pub prices: &'a Prices,
    pub wants_words: bool,
}

pub(crate) struct StreamFold {
    /// The stream when the fold last read from it.
    source: Source,
    /// The next record to read. None before the first, so that retention's gap is met.
    next_seq: Option<u64>,
    rule: ContentRule,
    has_words: bool,
    splitter: RunSplitter,
    earlier: Vec<RunEntry>,
    models: BTreeSet<String>,
    run: RunFold,
    /// Of text, since the entry was last stored.
    pub bytes_read: usize,
}

impl Indexing<'_> {
    /// Brings `fold` to the stream's end, and gives its entry, without stamp and labels. It starts
    /// from `known` if there is no fold. `goes_on` hears what share is done; if it refuses, there is no
    /// entry yet.
    pub fn read(
        &self,
        fold: &mut Option<StreamFold>,
        known: Option<&Entry>,
        goes_on: &mut dyn FnMut(f64) -> bool,
    ) -> Result<Option<Entry>> {
        let mut blocks = Blocks::new((self.open)());
        let stream = blocks.reader.snapshot()?;
        let mut leads_here = |source: &Source, rule: ContentRule, has_words: bool| {
            let end: Position = source.end();
            (source.starts_like(&stream) && rule == self.rule && has_words >= self.wants_words)
                && matches!(reconcile(&end, &stream, &mut *blocks.reader), Ok(None))
        };
        let kept = fold.take().filter(|it| leads_here(&it.source, it.rule, it.has_words));
        let mut current = kept.unwrap_or_else(|| {
            let is_usable =
                |it: &&Entry| leads_here(&it.source, ContentRule::of(&it.labels), it.has_words);
            self.start(&stream, known.filter(is_usable))
        });
        current.source = Source::of(&stream);
        let is_done = self.fold(&mut current, &stream, &mut blocks, goes_on)?;
        let entry = is_done.then(|| self.entry(&current, &stream));
        *fold = Some(current).filter(|it| !it.splitter.is_unsure);
        Ok(entry)
    }

    fn start(&self, stream: &Snapshot, known: Option<&Entry>) -> StreamFold {
        let mut earlier = known.map(|entry| entry.runs.clone()).unwrap_or_default();
        let last = earlier.pop();
        let first_seq = last.as_ref().map_or(stream.first_seq, |run| run.first_seq);
        let mut sealed = last.map(|run| run.chunks).unwrap_or_default();
        let unsealed = sealed.pop().map_or(first_seq, |chunk| chunk.first_seq);
        let chunker = Chunker::new(sealed, unsealed, self.wants_words);
        StreamFold {
            source: Source::of(stream),
            next_seq: (!earlier.is_empty()).then_some(first_seq),
            rule: self.rule,
            has_words: self.wants_words,
            splitter: RunSplitter::default(),
            earlier,
            models: known.iter().flat_map(|entry| entry.models.clone()).collect(),
            run: RunFold::new(first_seq, self.rule, self.prices, chunker),
            bytes_read: 0,
        }
    }

    /// False if it was told to stop.
    fn fold(
        &self,
        fold: &mut StreamFold,
        stream: &Snapshot,
        blocks: &mut Blocks,
        goes_on: &mut dyn FnMut(f64) -> bool,
    ) -> Result<bool> {
        // With an end, a scan leaves out the gaps that no writer has stored yet.
        let range = Range { from: fold.next_seq, end: Some(stream.next_seq), ..Range::default() };
        let mut scan = Scan::open_with(self.open, self.name, &range, Filter::default())?;
        let unread = scan.remaining();
        let mut next_step = fold.bytes_read + STEP_BYTES;
        while let Some(item) = scan.peek()? {
            match item {
                Item::Record(entry) => {
                    if fold.bytes_read >= next_step {
                        next_step = fold.bytes_read + STEP_BYTES;
                        let done = entry.seq.saturating_sub(unread.start);
                        if !goes_on(done as f64 / unread.end.saturating_sub(unread.start) as f64) {
                            fold.next_seq = Some(entry.seq);
                            return Ok(false);
                        }
                    }
                    if fold.splitter.begins(entry.seq, &entry.record, blocks)? {
                        self.begin_run(fold, entry.seq, stream);
                    }
                    fold.bytes_read += entry.record.text.len() + 64;
                    fold.run.push(&entry, |_, _| {});
                }
                Item::Gap(loss) => fold.run.push_gap(scan.remaining().start, loss),
                Item::Withheld(_) => {}
            }
            scan.advance();
        }
        fold.next_seq = Some(stream.next_seq);
        Ok(true)
    }

    fn begin_run(&self, fold: &mut StreamFold, seq: u64, stream: &Snapshot) {
        let end = RunEnd {
            next_seq: seq,
            stream: StreamEnd::OF_EARLIER_RUN,
            unstored: &[],
            time: stream.updated,
        };
        if let Some((run, models)) = fold.run.entry(&end) {
            fold.earlier.push(run);
            fold.models.extend(models);
        }
        let chunker = Chunker::new(Vec::new(), seq, fold.has_words);
        fold.run = RunFold::new(seq, self.rule, self.prices, chunker);
    }

    fn entry(&self, fold: &StreamFold, stream: &Snapshot) -> Entry {
        let end = RunEnd {
            next_seq: stream.next_seq,
            stream: StreamEnd { state: stream.state, run: stream.run },
            unstored: &stream.unstored,
            time: stream.updated,
        };
        let (last, more) = fold.run.entry(&end).unzip();
        let mut models = fold.models.clone();
        models.extend(more.into_iter().flatten());
        Entry {
            source: fold.source,
            stamp: None,
            labels: Default::default(),
            has_words: fold.has_words,
            prices: self.prices.key_for(models.iter().map(String::as_str)),
            models: models.into_iter().collect(),
            runs: fold.earlier.iter().cloned().chain(last).collect(),
        }
    }
}

impl StreamFold {
    /// About what it takes in memory.
    pub fn size(&self) -> usize {
        self.run.size() + self.earlier.len() * 1024
    }
}
