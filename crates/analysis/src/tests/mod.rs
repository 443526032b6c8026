//! The fold, on records that are made here as intake makes them.

mod adding;
mod agents;
mod counting;
mod events;
mod git;
mod lines;
mod loops;
mod sessions;
mod transcripts;

use serde_json::{Value, json};
use tailspool_journal::{Detail, Kind, Level, Link, MAX_TEXT_BYTES, Record, StreamState};
use tailspool_parse::classify::{Class, Classifier};
use tailspool_parse::events::SUPERVISOR;
use tailspool_query::SequencedRecord;
use testkit::ndjson;

use crate::{RunState, StreamEnd};

#[derive(Clone, Default)]
struct Run {
    state: RunState,
    seq: u64,
    /// The class and the last part of an unfinished line.
    open: Option<(Class, u64)>,
}

impl Run {
    fn push(&mut self, record: Record<'_>) {
        self.seq += 1;
        self.state.push(&SequencedRecord::whole(self.seq, record));
    }

    /// A text that does not end in a newline stands for a pause in mid-line.
    fn print(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.print_to("stdout", text)
    }

    fn print_to(&mut self, source: &str, text: impl AsRef<[u8]>) -> &mut Self {
        let mut classifier = Classifier::default();
        let lines = text.as_ref().split_inclusive(|&byte| byte == b'\n');
        for part in lines.flat_map(|line| line.chunks(MAX_TEXT_BYTES)) {
            let partial = !part.ends_with(b"\n");
            let text = part.strip_suffix(b"\n").unwrap_or(part);
            let link = self.open.map(|(_, seq)| Link::Seq(seq));
            let class = self.open.map_or_else(|| classifier.classify(text, !partial), |it| it.0);
            let Class { level, content } = class;
            self.push(Record { source, level, content, partial, link, text, ..Record::default() });
            self.open = partial.then_some((class, self.seq));
        }
        self
    }

    fn event(&mut self, source: &str, reason: &str, level: Level, text: &str, fields: &[&str]) {
        let fields = fields.iter().map(|field| field.split_once('=').unwrap());
        let fields = fields.map(|(key, value)| (key.into(), value.into())).collect();
        let detail = Some(&Detail { kind: Kind::Event { reason: reason.into() }, fields });
        self.push(Record {
            source,
            level: Some(level),
            text: text.as_bytes(),
            detail,
            ..Record::default()
        });
    }

    /// Its attempts print these lines, and fail but for the last.
    fn of_attempts(attempts: &[Vec<Value>]) -> Self {
        let mut run = Self::default();
        for (number, lines) in (1..).zip(attempts) {
            let attempt = &format!("attempt={number}");
            run.event(SUPERVISOR, "started", Level::Info, "", &[attempt]);
            run.print(ndjson(lines));
            let code = if number == attempts.len() { "code=0" } else { "code=1" };
            run.event(SUPERVISOR, "exited", Level::Info, "", &[attempt, code]);
        }
        run
    }

    fn summary(&self) -> Value {
        json!(self.state.summary(StreamEnd { state: StreamState::Idle, run: None }))
    }
}

/// The summary of a stream that holds just these lines.
fn summary_of(lines: &[Value]) -> Value {
    Run::default().print(ndjson(lines)).summary()
}
