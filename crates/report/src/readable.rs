//! One run's conversation as lines of text, for people who read it in a CI log or a comment.
//!
//! It is what `logs --conversation` shows, with less to read: an event that has words has no fields,
//! and what the agent prints before its session says the same stands once.

use tailspool_journal::{Detail, Record};
use tailspool_parse::agents::Agent;
use tailspool_parse::events::{Event, GIT, SESSIONS};
use tailspool_query::{Conversation, ConversationLine, Item, SequencedRecord};

use crate::{Format, HeldOutput, Printer, Screen};

pub struct Readable {
    conversation: Conversation,
    printer: Printer,
    has_agent: bool,
    held: HeldOutput,
}

impl Readable {
    pub fn new(screen: Screen) -> Self {
        Self {
            conversation: Conversation::default(),
            printer: Printer::new(Format::Text { timestamps: false, screen: Some(screen) }),
            has_agent: false,
            held: HeldOutput::default(),
        }
    }

    pub fn take(&mut self, item: &Item<'_>, out: &mut Vec<u8>) {
        let step = self.conversation.take(item);
        step.lines.into_iter().for_each(|line| self.print_line(line, out));
        if matches!(item, Item::Record(entry) if entry.record.source == SESSIONS) {
            self.held.drop_where(|record| self.conversation.is_echo(record));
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
        if let Some(Event::Started(start)) = Event::of(&record) {
            self.has_agent |= Agent::started_by(&start).is_some();
        }
        let has_words = !record.is_line() && !record.text.is_empty();
        let bare = has_words.then(|| Detail { kind: record.kind().clone(), fields: Vec::new() });
        let record = Record { detail: bare.as_ref().or(record.detail), ..record };
        let entry = SequencedRecord { record, ..*entry };
        let may_wait = match record.source {
            "stdout" | "stderr" => self.has_agent,
            source => source == GIT && self.is_holding(),
        };
        if !(may_wait && self.held.hold(&entry, &mut self.printer, out)) {
            self.release(out);
            self.printer.print(None, &Item::Record(entry), out);
        }
    }

    /// Whether lines wait for a [`release`](Self::release).
    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn release(&mut self, out: &mut Vec<u8>) {
        self.held.release(&mut self.printer, out);
    }

    /// Leaves nothing held, and no line open.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        self.conversation.release().into_iter().for_each(|line| self.print_line(line, out));
        self.release(out);
        self.printer.end_line(out);
    }

    fn print_line(&mut self, line: ConversationLine, out: &mut Vec<u8>) {
        self.has_agent |= line.speech.is_some();
        self.held.print(line, &mut self.printer, out);
    }
}
