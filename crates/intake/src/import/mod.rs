//! Records from a source that can be read again: a file, a pod, a remote producer.
//!
//! They keep their own times and are masked and classified like all others. Each block commits the
//! source's position with the records that it covers, so after a crash or an error a new importer
//! that reads on from [`Importer::position`] stores each record once. Nothing is dropped: calls
//! block while the store is slow and fail when it fails, and an importer that has failed writes no
//! more.

mod blocks;
mod context;
mod destination;
mod ledger;
mod once;
mod progress;
mod recall;
mod stretch;

use std::sync::Arc;

use tailspool_journal::{
    Checkpoint, CheckpointKey, Detail, Kind, Level, MAX_TEXT_BYTES, Micros, Record, Result, Store,
};
use tailspool_mask::Settle;
use tailspool_parse::classify::{Class, Classifier};

use self::blocks::Blocks;
use self::context::SourceContext;
pub use self::destination::Destination;
pub use self::ledger::{BatchId, OriginMark, Span, last_origin};
pub use self::once::{BatchAppender, BatchOutcome, BatchWriter, Conflict};
use self::progress::{Progress, RecordRef};
use self::stretch::Stretch;
use crate::event::{append_to, bounded_fields, names_content, word};

pub const MAX_POSITION_BYTES: usize = 40 * 1024;
/// A gap is never cut into pieces, so it must fit the smallest page whole.
const MAX_GAP_TEXT_BYTES: usize = 1024;
/// Sources whose masking context is kept. The one that has been quiet longest loses it.
const MAX_CONTEXTS: usize = 64;

/// A line, a piece of one, an event or a gap, not yet masked.
#[derive(Clone, Copy, Debug)]
pub struct Imported<'a> {
    pub time: Micros,
    /// Of a line's, what follows a NUL is not stored: it keeps two sources of one name apart.
    pub source: &'a str,
    pub kind: &'a Kind,
    /// None leaves a line's level to be read from its text.
    pub level: Option<Level>,
    /// A line can be found to be content even if this is false.
    pub content: bool,
    /// No newline follows, and the source's next line goes on from this one. An ending that could
    /// become a secret waits for it, in memory: see [`Importer::remind`].
    pub partial: bool,
    /// Nothing of a partial line waits. For the end of a source, and for what must be acknowledged.
    pub settle: bool,
    /// Of any length, without the final newline. A gap's text explains it.
    pub text: &'a [u8],
    /// Those that do not fit move to the end of the text.
    pub fields: &'a [(String, String)],
    /// For a copy of another journal's record, which says itself what it continues.
    pub origin: Option<Origin>,
    /// The token that sent it.
    pub via: Option<&'a str>,
}

#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub seq: u64,
    pub continues: Option<u64>,
}

impl<'a> Imported<'a> {
    /// A whole line. Any other record is this with a few parts changed.
    pub fn line(time: Micros, source: &'a str, text: &'a [u8]) -> Self {
        Self {
            time,
            source,
            kind: &Kind::Line,
            level: None,
            content: false,
            partial: false,
            settle: false,
            text,
            fields: &[],
            origin: None,
            via: None,
        }
    }
}

pub struct Importer {
    blocks: Blocks,
    /// The latest last.
    contexts: Vec<SourceContext>,
}

impl Importer {
    /// Without a key it keeps no checkpoint. Of two that go on from one checkpoint, in any processes,
    /// the second to write fails with [`tailspool_journal::Error::Overtaken`].
    pub fn new(destination: Arc<Destination>, key: Option<CheckpointKey>) -> Result<Self> {
        let is_of_source = matches!(key, Some(CheckpointKey::Source(_)));
        let importer = Self { blocks: Blocks::new(destination, key)?, contexts: Vec::new() };
        if is_of_source && importer.position().is_some() {
            tracing::info!(stream = %importer.destination().name(), "going on from a checkpoint");
        }
        Ok(importer)
    }

    /// For a writer with no position to go on from, whose checkpoint holds only its unfinished
    /// lines. It is never overtaken, and its positions are ignored.
    fn without_position(destination: Arc<Destination>, key: CheckpointKey) -> Result<Self> {
        let mut importer = Self::new(destination, Some(key))?;
        importer.blocks.has_no_position = true;
        Ok(importer)
    }

    /// Whether both go on from the same position and the same unfinished lines.
    fn has_same_progress(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.blocks.progress, &other.blocks.progress);
        ours.position == theirs.position && ours.unfinished == theirs.unfinished
    }

    pub fn destination(&self) -> &Arc<Destination> {
        &self.blocks.destination
    }

    /// Where to read on from, when the importer is new or has just committed.
    pub fn position(&self) -> Option<&[u8]> {
        Some(&*self.blocks.progress.position).filter(|position| !position.is_empty())
    }

    /// The position in a checkpoint that an importer stored. None if a newer one did.
    pub fn position_in(checkpoint: &Checkpoint) -> Option<Vec<u8>> {
        Progress::decode(checkpoint).map(|progress| progress.position)
    }

    /// Shows a new importer what a source said just before its position, newlines included: 8 KiB
    /// is enough. The rest of a private key is then masked, and the ending of a partial line that
    /// was waiting waits again.
    pub fn remind(&mut self, source: &str, earlier: &[u8]) {
        self.replay(source, earlier, false);
    }

    /// The same where the last record was settled, so that its ending is not stored twice.
    pub fn remind_settled(&mut self, source: &str, earlier: &[u8]) {
        self.replay(source, earlier, true);
    }

    /// Shows a new importer the last that is stored of a source, for one that cannot be read that
    /// far back. The rest of a private key is then masked. Call it before any reminder.
    pub fn recall(&mut self, store: &dyn Store, source: &str) {
        self.recall_before(store, source, None);
    }

    /// The same before a reminder, if that is short and may itself start inside a secret.
    pub fn recall_before_reminder(&mut self, store: &dyn Store, source: &str, earlier: &[u8]) {
        if recall::may_lack_start(earlier) {
            self.recall(store, source);
        }
    }

    /// The same before a source's first record, if that may go on from a secret that another importer
    /// saw begin.
    pub fn recall_for(&mut self, store: &dyn Store, record: &Imported<'_>) {
        let is_new = |source| self.contexts.iter().all(|context| context.given_name != source);
        if record.origin.is_some() || !is_new(record.source) {
            return;
        }
        let name = word(self.blocks.destination.rules(), record.source);
        let last_part =
            self.blocks.progress.unfinished.iter().find_map(|line| match line.record_ref {
                RecordRef::Stored(seq) if line.name == name.as_bytes() => Some(seq),
                _ => None,
            });
        if last_part.is_some() || recall::may_continue_secret(record.text) {
            self.recall_before(store, record.source, last_part);
        }
    }

    /// `last_part` is that of a line which will go on.
    fn recall_before(&mut self, store: &dyn Store, source: &str, last_part: Option<u64>) {
        let destination = &self.blocks.destination;
        let context = context(&mut self.contexts, source, destination);
        let mut stored = recall::last_text(store, destination.name(), &context.name, last_part);
        if last_part.is_none() && !stored.ends_with(b"\n") {
            stored.push(b'\n');
        }
        context.recall(&stored);
    }

    fn replay(&mut self, source: &str, earlier: &[u8], settled: bool) {
        let context = context(&mut self.contexts, source, &self.blocks.destination);
        let mut masked = Vec::new();
        context.mask(earlier, Settle::Warily, settled, &mut masked);
        for line in masked.split_inclusive(|&byte| byte == b'\n') {
            if let Some(line) = line.strip_suffix(b"\n") {
                context.classifier.classify(line, true);
            }
        }
    }

    /// Ends a source's line where it stands, so that its next record is not taken for the rest of
    /// it: after a gap, or a truncation. What was waiting is lost, unless its record was settled.
    pub fn break_off(&mut self, source: &str) {
        self.contexts.retain(|context| context.given_name != source);
        self.blocks.take_unfinished(word(self.blocks.destination.rules(), source).as_bytes());
    }

    /// Adds records, and writes the blocks that they fill. For each such block `position_before` is
    /// asked for the position just before the record of that index. A position is never empty.
    pub fn push(
        &mut self,
        records: &[Imported<'_>],
        mut position_before: impl FnMut(usize) -> Vec<u8>,
    ) -> Result<()> {
        let (mut stretch, mut start) = (Stretch::default(), 0);
        while let Some(first) = records.get(start) {
            if *first.kind != Kind::Line {
                self.push_other(first, &mut || position_before(start))?;
                start += 1;
                continue;
            }
            let lines = &records[start..][..stretch.gather(&records[start..])];
            for source in stretch.sources() {
                source.mask(context(&mut self.contexts, source.name, &self.blocks.destination));
            }
            for (index, record) in lines.iter().enumerate() {
                let text = stretch.take(index, record);
                if !(record.partial && text.is_empty()) {
                    let context =
                        context(&mut self.contexts, record.source, &self.blocks.destination);
                    add_line(&mut self.blocks, context, record, text, &mut || {
                        position_before(start + index)
                    })?;
                }
            }
            start += lines.len();
        }
        Ok(())
    }

    /// Writes all that was pushed, with the position after it. An empty position clears the
    /// checkpoint.
    pub fn commit(&mut self, position: Vec<u8>) -> Result<()> {
        self.blocks.commit(position)?;
        if self.position().is_some() {
            tracing::debug!(stream = %self.destination().name(), "stored a checkpoint");
        }
        Ok(())
    }

    /// The first and last sequence numbers committed since [`Self::begin_span`], by this importer
    /// and those before it.
    fn span(&self) -> Option<(u64, u64)> {
        match (self.blocks.progress.first?, self.blocks.progress.last?) {
            (RecordRef::Stored(first), RecordRef::Stored(last)) => Some((first, last)),
            _ => None,
        }
    }

    /// Starts a new batch, of which nothing is stored yet.
    fn begin_span(&mut self) {
        let progress = &mut self.blocks.progress;
        (progress.first, progress.last, progress.begun) = (None, None, None);
    }

    fn push_other(
        &mut self,
        record: &Imported<'_>,
        position_before: &mut dyn FnMut() -> Vec<u8>,
    ) -> Result<()> {
        let rules = self.blocks.destination.rules();
        let (source, mut text) = (word(rules, record.source), rules.mask(record.text));
        let (kind, reason) = match record.kind {
            Kind::Event { reason } => {
                let reason = word(rules, reason);
                (Kind::Event { reason: reason.clone() }, reason)
            }
            gap => (gap.clone(), String::new()),
        };
        let fields = bounded_fields(rules, [&source, &reason], record.fields, append_to(&mut text));
        let is_gap = matches!(kind, Kind::Gap { .. });
        if is_gap && text.len() > MAX_GAP_TEXT_BYTES {
            text.truncate(tailspool_journal::whole_characters(&text[..MAX_GAP_TEXT_BYTES]));
        }
        let (earlier, name) = record.origin.map_or((None, [0; 9]), origin_names);
        let stored = Record {
            time: record.time,
            source: &source,
            via: record.via,
            level: record.level,
            content: !is_gap && (record.content || names_content(record.fields, true)),
            partial: record.partial && record.origin.is_some() && !is_gap,
            link: None,
            text: &text,
            detail: Some(&Detail { kind, fields }),
        };
        self.blocks.add(
            stored,
            (earlier.as_ref().map(|name| &name[..]).filter(|_| !is_gap), &name),
            position_before,
        )
    }
}

fn context<'a>(
    contexts: &'a mut Vec<SourceContext>,
    source: &str,
    destination: &Destination,
) -> &'a mut SourceContext {
    match contexts.iter().rposition(|context| context.given_name == source) {
        Some(index) if index + 1 == contexts.len() => {}
        Some(index) => contexts[index..].rotate_left(1),
        None => {
            contexts.drain(..contexts.len().saturating_sub(MAX_CONTEXTS - 1));
            contexts.push(SourceContext::new(source, destination));
        }
    }
    let last = contexts.len() - 1;
    &mut contexts[last]
}

fn add_line(
    blocks: &mut Blocks,
    context: &mut SourceContext,
    record: &Imported<'_>,
    masked: &[u8],
    position_before: &mut dyn FnMut() -> Vec<u8>,
) -> Result<()> {
    let names = record.origin.map(origin_names);
    let (earlier, name) = match &names {
        Some((earlier, name)) => (earlier.as_ref().map(|name| &name[..]), &name[..]),
        None => (Some(context.line_name.as_bytes()), context.line_name.as_bytes()),
    };
    let earlier_class = earlier.and_then(|name| blocks.class_of(name));
    let class = classify(&mut context.classifier, earlier_class, record, masked);
    let (mut longer, mut detail) = (Vec::new(), None);
    if !record.fields.is_empty() {
        longer.extend_from_slice(masked);
        let rules = blocks.destination.rules();
        let fields =
            bounded_fields(rules, [&context.name, ""], record.fields, append_to(&mut longer));
        detail = Some(Detail { kind: Kind::Line, fields });
    }
    let stored = Record {
        time: record.time,
        source: &context.name,
        via: record.via,
        level: record.level.or(class.level),
        content: record.content || class.content || names_content(record.fields, false),
        partial: record.partial,
        link: None,
        text: if detail.is_some() { &longer } else { masked },
        detail: detail.as_ref(),
    };
    blocks.add(stored, (earlier, name), position_before)
}

fn classify(
    classifier: &mut Classifier,
    earlier: Option<Class>,
    record: &Imported<'_>,
    masked: &[u8],
) -> Class {
    if let Some(earlier) = earlier {
        return classifier.classify_more(earlier, masked);
    }
    let (first_part, rest) = masked.split_at(masked.len().min(MAX_TEXT_BYTES));
    let ends = !record.partial || record.settle && record.origin.is_none();
    let whole = ends && rest.is_empty();
    let class = match record.level {
        Some(_) => classifier.classify_message(first_part, whole),
        None => classifier.classify(first_part, whole),
    };
    classifier.classify_more(class, rest)
}

/// The names of the unfinished line that a copy continues, and of the one that it may become.
fn origin_names(origin: Origin) -> (Option<[u8; 9]>, [u8; 9]) {
    // No source's name is like these, which are not UTF-8.
    let name = |seq: u64| {
        let mut name = [0xff; 9];
        name[1..].copy_from_slice(&seq.to_le_bytes());
        name
    };
    (origin.continues.map(name), name(origin.seq))
}

#[cfg(test)]
mod tests;
