//! Output that waits a moment before it is shown, since the agent's session may be about to say the same.

use tailspool_journal::{Level, Micros, Record};
use tailspool_query::{ConversationLine, Item, SequencedRecord, Utterance};

use crate::said::Said;

const MAX_HELD_BYTES: usize = 64 * 1024;
/// How long after an answer was printed its session's line may be recorded.
const LONGEST_LAG: Micros = 2_000_000;

/// Whole lines of stdout and stderr, in their order.
#[derive(Default)]
pub struct HeldOutput {
    said: Said,
    lines: Vec<HeldLine>,
    bytes: usize,
}

pub struct HeldLine {
    seq: u64,
    source: &'static str,
    time: Micros,
    level: Option<Level>,
    text: Vec<u8>,
}

impl HeldLine {
    pub fn item(&self) -> Item<'_> {
        Item::Record(SequencedRecord::whole(self.seq, self.record()))
    }

    fn record(&self) -> Record<'_> {
        let Self { source, time, level, ref text, .. } = *self;
        Record { source, time, level, text, ..Record::default() }
    }
}

impl HeldOutput {
    /// False if it is no such line, or there is no more room. Release what is held before showing it.
    #[must_use]
    pub fn hold(
        &mut self,
        &SequencedRecord { seq, record, offset, .. }: &SequencedRecord<'_>,
    ) -> bool {
        let is_whole =
            record.detail.is_none() && !record.partial && record.link.is_none() && offset.is_none();
        let source = ["stdout", "stderr"].into_iter().find(|&source| source == record.source);
        let Some(source) = source.filter(|_| is_whole && self.bytes <= MAX_HELD_BYTES) else {
            return false;
        };
        let Record { time, level, text, .. } = record;
        self.lines.push(HeldLine { seq, source, time, level, text: text.into() });
        self.bytes += text.len() + size_of::<HeldLine>();
        true
    }

    /// Takes note of a line of the conversation, and returns what is to be shown before it.
    pub fn hear(&mut self, line: &ConversationLine) -> Vec<HeldLine> {
        // Only a session lags behind, and then only what was printed just now can be its answer.
        let is_recent = |held: &HeldLine| line.time.saturating_sub(held.time) < LONGEST_LAG;
        let may_be_answer = |held: &HeldLine| held.source == "stdout" && is_recent(held);
        let waits = line.source != "stdout" && self.lines.iter().any(may_be_answer);
        let due = if waits { Vec::new() } else { self.release() };
        for remark in line.speech.iter().flat_map(|speech| &speech.parts) {
            if let Utterance::Message { text } = &remark.utterance {
                self.said.add(text);
            }
        }
        due
    }

    /// All that is held, without an answer that the session has given too.
    pub fn release(&mut self) -> Vec<HeldLine> {
        let mut lines = std::mem::take(&mut self.lines);
        self.bytes = 0;
        let printed = lines.iter().filter(|line| line.source == "stdout");
        if self.said.covers(printed.map(|line| String::from_utf8_lossy(&line.text))) {
            lines.retain(|line| line.source != "stdout");
        }
        lines
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub(crate) fn drop_where(&mut self, is_unwanted: impl Fn(&Record<'_>) -> bool) {
        self.lines.retain(|line| !is_unwanted(&line.record()));
    }
}
