//! One run's conversation as lines of text, for people who read it in a CI log or a comment.
//!
//! It is what `logs --conversation` shows, with less to read: an event that has words has no fields,
//! and what the agent prints before its session says the same stands once.

use tailspool_journal::{Detail, Level, Micros, Record};
use tailspool_parse::agents::Agent;
use tailspool_parse::events::{Event, GIT, SESSIONS};
use tailspool_query::{Conversation, ConversationLine, Item, SequencedRecord, Utterance};

use crate::said::Said;
use crate::{Format, Printer, Screen};

const MAX_HELD_BYTES: usize = 64 * 1024;
const LONGEST_LAG: Micros = 2_000_000;

pub struct Readable {
    conversation: Conversation,
    printer: Printer,
    has_agent: bool,
    said: Said,
    /// Whole lines, which the agent's session may be about to say too.
    held: Vec<HeldLine>,
    held_bytes: usize,
}

struct HeldLine {
    source: &'static str,
    time: Micros,
    level: Option<Level>,
    text: Vec<u8>,
}

impl HeldLine {
    fn record(&self) -> Record<'_> {
        Record { source: self.source, level: self.level, text: &self.text, ..Record::default() }
    }
}

impl Readable {
    pub fn new(screen: Screen) -> Self {
        Self {
            conversation: Conversation::default(),
            printer: Printer::new(Format::Text { timestamps: false, screen: Some(screen) }),
            has_agent: false,
            said: Said::default(),
            held: Vec::new(),
            held_bytes: 0,
        }
    }

    pub fn take(&mut self, item: &Item<'_>, out: &mut Vec<u8>) {
        let step = self.conversation.take(item);
        step.lines.iter().for_each(|line| self.print_line(line, out));
        if matches!(item, Item::Record(entry) if entry.record.source == SESSIONS) {
            self.held.retain(|line| !self.conversation.is_echo(&line.record()));
        }
        if step.is_taken {
            return;
        }
        let entry = match item {
            Item::Record(entry) if item.loss().is_none() => entry,
            _ => {
                self.release(out);
                return self.printer.print(None, item, out);
            }
        };
        let record = entry.record;
        let is_whole = record.detail.is_none() && !record.partial && record.link.is_none();
        let source = ["stdout", "stderr"].into_iter().find(|&source| source == record.source);
        if let Some(source) = source.filter(|_| self.has_agent && is_whole) {
            let Record { time, level, text, .. } = record;
            self.held.push(HeldLine { source, time, level, text: text.into() });
            self.held_bytes += record.text.len() + size_of::<HeldLine>();
            if self.held_bytes > MAX_HELD_BYTES {
                self.release(out);
            }
            return;
        }
        if record.source != GIT {
            self.release(out);
        }
        if let Some(Event::Started(start)) = Event::of(&record) {
            let program = start.program.unwrap_or_default();
            self.has_agent |= program.rsplit('/').next().and_then(Agent::named).is_some();
        }
        let has_words = !record.is_line() && !record.text.is_empty();
        let bare = has_words.then(|| Detail { kind: record.kind().clone(), fields: Vec::new() });
        let record = Record { detail: bare.as_ref().or(record.detail), ..record };
        self.printer.print(None, &Item::Record(SequencedRecord { record, ..*entry }), out);
    }

    /// Whether lines wait for a [`release`](Self::release).
    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn release(&mut self, out: &mut Vec<u8>) {
        let held = std::mem::take(&mut self.held);
        self.held_bytes = 0;
        let printed = held.iter().filter(|line| line.source == "stdout");
        let is_said = self.said.covers(printed.map(|line| String::from_utf8_lossy(&line.text)));
        for line in held.iter().filter(|line| !is_said || line.source != "stdout") {
            self.printer.print(None, &Item::Record(SequencedRecord::whole(0, line.record())), out);
        }
    }

    /// Leaves nothing held, and no line open.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        self.conversation.release().iter().for_each(|line| self.print_line(line, out));
        self.release(out);
        self.printer.end_line(out);
    }

    fn print_line(&mut self, line: &ConversationLine, out: &mut Vec<u8>) {
        self.has_agent |= line.speech.is_some();
        // Only a session lags behind, and then only what was printed just now can be its answer.
        let is_recent = |held: &HeldLine| line.time.saturating_sub(held.time) < LONGEST_LAG;
        let may_be_answer = |held: &HeldLine| held.source == "stdout" && is_recent(held);
        if line.source == "stdout" || !self.held.iter().any(may_be_answer) {
            self.release(out);
        }
        for remark in line.speech.iter().flat_map(|speech| &speech.parts) {
            if let Utterance::Message { text } = &remark.utterance {
                self.said.add(text);
            }
        }
        self.printer.print_conversation(None, line, out);
    }
}
