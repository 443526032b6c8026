//! A run's records as the entries of a report.
//!
//! The agent and its subagents have a window each, or a long subagent would part a call from its result.

use tailspool_common::{clip, key_of, quoted};
use tailspool_journal::{Kind, Record};
use tailspool_parse::events::{GIT, SESSIONS};
use tailspool_parse::terminal::plain;
use tailspool_query::{
    Conversation, ConversationLine, Item, Remark, SequencedRecord, Utterance, Verbatim,
    describe_gap, describe_withheld,
};

use super::entry::{Body, Edit, Entry, Moment, OutputLine};
use super::window::{Origin, Window, size_of_lines};
use crate::said::Said;

const MAX_LINE_BYTES: usize = 16 * 1024;

pub(super) struct Transcript {
    conversation: Conversation,
    own: Window,
    subagents: Window,
    said: Said,
    /// A plain line of which more may come: where it starts, its last part, and its text so far.
    open_line: Option<(Moment, u64, OutputLine)>,
    latest: Moment,
    has_ended: bool,
}

impl Transcript {
    pub fn new() -> Self {
        Self {
            conversation: Conversation::whole().with_verbatim(),
            own: Window::default(),
            subagents: Window::default(),
            said: Said::default(),
            open_line: None,
            latest: Moment::default(),
            has_ended: false,
        }
    }

    pub fn take(&mut self, item: &Item<'_>) {
        let step = self.conversation.take(item);
        step.lines.into_iter().for_each(|line| self.take_line(line));
        if let Item::Record(entry) = item {
            self.latest = Moment { seq: entry.seq, time: entry.record.time };
            if entry.record.source == SESSIONS {
                self.drop_narration();
            }
        }
        match item {
            _ if step.is_taken => {}
            Item::Withheld(count) => self.add(Body::Missing(describe_withheld(*count)), 0),
            Item::Record(entry) if item.loss().is_none() => self.take_record(entry),
            _ => self.add(Body::Missing(describe_gap(item)), 0),
        }
    }

    /// All that it holds is settled.
    pub fn end(&mut self) {
        self.conversation.release().into_iter().for_each(|line| self.take_line(line));
        self.close_line();
        self.has_ended = true;
    }

    pub fn next_settled(&mut self) -> Option<Entry> {
        loop {
            let popped = self.subagents.pop(self.has_ended);
            let mut entry = popped.or_else(|| self.own.pop(self.has_ended))?;
            let Body::Output(lines) = &mut entry.body else { return Some(entry) };
            if self.said.covers(lines.iter().filter(|it| it.is_stdout).map(|it| &*it.text)) {
                lines.retain(|line| !line.is_stdout);
            }
            if lines.omitted > 0 || lines.iter().any(|line| !line.text.trim().is_empty()) {
                return Some(entry);
            }
        }
    }

    /// An agent's account of its work on stderr begins before its session is found.
    fn drop_narration(&mut self) {
        self.own.retain_output(|line| {
            let record = Record { source: "stderr", level: line.level, ..Record::default() };
            !(line.is_stderr && self.conversation.is_echo(&record))
        });
    }

    fn add(&mut self, body: Body, bytes: usize) {
        self.close_line();
        self.own.push(Origin::at(self.latest), body, bytes);
    }

    fn take_record(&mut self, entry: &SequencedRecord<'_>) {
        let record = &entry.record;
        match record.kind() {
            // The summary tells of the repository.
            Kind::Event { .. } if record.source == GIT || record.link.is_some() => {}
            Kind::Event { reason } => {
                let text = words_of(record);
                let bytes = text.len();
                self.add(Body::Event { reason: reason.clone(), level: record.level, text }, bytes);
            }
            _ => self.take_plain(entry),
        }
    }

    fn take_plain(&mut self, entry: &SequencedRecord<'_>) {
        let record = &entry.record;
        let open = self.open_line.take_if(|(_, last_seq, _)| entry.goes_on_from(*last_seq));
        self.close_line();
        let (moment, _, mut line) = open.unwrap_or_else(|| {
            let [is_stdout, is_stderr] = ["stdout", "stderr"].map(|it| it == record.source);
            let line =
                OutputLine { text: String::new(), level: record.level, is_stdout, is_stderr };
            (Moment { seq: entry.seq, time: record.time }, 0, line)
        });
        if line.text.len() <= MAX_LINE_BYTES {
            line.text += &String::from_utf8_lossy(record.text);
        }
        line.text.extend(fields_of(record).map(|field| format!(" {field}")));
        self.open_line = Some((moment, entry.seq, line));
        if !record.partial {
            self.close_line();
        }
    }

    fn close_line(&mut self) {
        let Some((moment, _, mut line)) = self.open_line.take() else { return };
        line.text = plain(clip(&line.text, MAX_LINE_BYTES).as_bytes()).into();
        self.own.push_output(moment, line);
    }

    fn take_line(&mut self, mut line: ConversationLine) {
        let Some(speech) = line.speech.take() else { return self.take_plain(&line.recorded()) };
        let mut remarks = speech.parts.into_iter();
        for Verbatim { remarks: count, time, subagent, mut payloads, usage } in speech.verbatim {
            let origin = Origin {
                moment: Moment { seq: line.seq, time: time.unwrap_or(line.time) },
                subagent: subagent.as_ref(),
                source: key_of(&line.source),
                answer_key: usage.first().map(|usage| usage.key),
            };
            let window = if subagent.is_some() { &mut self.subagents } else { &mut self.own };
            for remark in remarks.by_ref().take(count) {
                if let Utterance::Message { text } = &remark.utterance {
                    self.said.add(text);
                }
                window.take_remark(origin, remark, &mut payloads);
            }
            usage.into_iter().for_each(|usage| window.take_usage(origin, usage));
        }
        // What no message said is the repository's.
        for Remark { utterance, .. } in remarks {
            if let Utterance::Edit { path, lines } = utterance {
                let bytes = size_of_lines(&lines);
                self.add(Body::Patch(Edit { path, lines }), bytes);
            }
        }
    }
}

/// An event's text, or else its fields.
fn words_of(event: &Record<'_>) -> String {
    match String::from_utf8_lossy(event.text) {
        text if text.is_empty() => Vec::from_iter(fields_of(event)).join(" "),
        text => clip(&text, MAX_LINE_BYTES).into(),
    }
}

fn fields_of(record: &Record<'_>) -> impl Iterator<Item = String> {
    record.fields().iter().map(|(key, value)| format!("{}={}", quoted(key), quoted(value)))
}
