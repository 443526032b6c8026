//! An agent's JSON as a conversation, for a screen.
//!
//! It turns lines into rows of text, which the printer makes safe like any other. Every row has a
//! margin of ours, so that what an agent says cannot pass for an event.

use tailspool_common::{Recent, grouped, key_of, shorten, units};
use tailspool_journal::{Micros, Record};
use tailspool_parse::agents::{AgentReader, Part, Reading, Totals, may_read};
use tailspool_parse::events::SUPERVISOR;
use tailspool_parse::json::Text;
use tailspool_parse::terminal::one_line;
use tailspool_query::{OpenLines, SequencedRecord};

const ROW_BYTES: usize = 160;
const REMEMBERED: usize = 512;

const BOLD: &str = "\x1b[1m";
const DIM: &str = "\x1b[2m";
const RED: &str = "\x1b[31m";
const YELLOW: &str = "\x1b[33m";
const CYAN: &str = "\x1b[36m";

/// The parts of a line that have come so far.
#[derive(Clone, Default)]
pub(super) struct HeldLine {
    pub stream: Option<String>,
    source: String,
    time: Micros,
    last_seq: u64,
    partial: bool,
    text: Vec<u8>,
}

pub(super) struct OutputRow {
    pub text: String,
    /// More of this row may come.
    pub is_piece: bool,
    /// It goes on in the row of the piece before.
    pub joins: bool,
}

#[derive(Clone, Default)]
pub(super) struct Conversation {
    readers: Recent<AgentReader, 64>,
    held: OpenLines<HeldLine>,
    /// The names of calls that have no result yet.
    calls: Recent<String, REMEMBERED>,
    latest_call: u64,
    last_message: u64,
}

impl HeldLine {
    /// As one record, from which a later part goes on.
    pub fn entry(&self) -> SequencedRecord<'_> {
        let Self { source, time, partial, text, .. } = self;
        let record = Record { time: *time, source, partial: *partial, text, ..Record::default() };
        SequencedRecord::whole(self.last_seq, record)
    }
}

impl Conversation {
    /// Keeps a part of what may be an agent's line, and says whether it did. `due` gets the lines that
    /// have ended or never will, which go before the entry.
    pub fn hold(
        &mut self,
        stream: Option<&str>,
        entry: &SequencedRecord<'_>,
        due: &mut Vec<HeldLine>,
    ) -> bool {
        let record = &entry.record;
        let is_ours = |held: &HeldLine| held.stream.as_deref() == stream;
        let mut held = match self.held.resume_if(entry, is_ours) {
            Some(held) => held,
            None => {
                let is_over = |held: &HeldLine| {
                    is_ours(held) && (held.source == record.source || record.source == SUPERVISOR)
                };
                due.extend(self.held.abandon(is_over));
                if !record.partial || !starts_line(entry) || !may_read(record.text) {
                    return false;
                }
                HeldLine {
                    stream: stream.map(Into::into),
                    source: record.source.into(),
                    time: record.time,
                    ..HeldLine::default()
                }
            }
        };
        held.text.extend_from_slice(record.text);
        held.last_seq = entry.seq;
        held.partial = record.partial;
        if held.partial {
            let bytes = held.text.len();
            due.extend(self.held.suspend(entry.seq, held, bytes));
        } else {
            due.push(held);
        }
        true
    }

    pub fn release(&mut self) -> Vec<HeldLine> {
        self.held.abandon(|_| true)
    }

    /// None for an ordinary line. `goes_on` says that the row of a piece is still open.
    pub fn rows(
        &mut self,
        stream: Option<&str>,
        entry: &SequencedRecord<'_>,
        goes_on: bool,
    ) -> Option<Vec<OutputRow>> {
        let line = Some(entry.record.text).filter(|_| starts_line(entry))?;
        let mut readers = std::mem::take(&mut self.readers);
        let reading = readers.get_or_default(key_of(stream)).read(entry.record.source, line);
        let rows = reading.ok().map(|reading| self.rows_of(stream, &reading, goes_on));
        self.readers = readers;
        rows
    }

    fn rows_of(
        &mut self,
        stream: Option<&str>,
        reading: &Reading<'_>,
        goes_on: bool,
    ) -> Vec<OutputRow> {
        let mut rows =
            Rows { rows: Vec::new(), margin: if reading.subagent { "  ┆ " } else { "" } };
        for part in &reading.parts {
            self.put(stream, reading, part, goes_on, &mut rows);
        }
        rows.rows
    }

    fn put(
        &mut self,
        stream: Option<&str>,
        reading: &Reading<'_>,
        part: &Part<'_>,
        goes_on: bool,
        rows: &mut Rows,
    ) {
        match part {
            Part::Session { model } => {
                let words = ["session".into()]
                    .into_iter()
                    .chain(reading.session.iter().chain(model).map(row));
                rows.put(DIM, "──", &words.collect::<Vec<_>>().join(" "));
            }
            Part::Prompt { text } => rows.put_lines(BOLD, ">", text),
            Part::Message { text, delta: true } => rows.put_piece(text, goes_on),
            Part::Message { text, delta: false } => {
                self.last_message = key_of(text);
                rows.put_lines("", "●", text);
            }
            Part::Thinking { text } => rows.put(DIM, "…", &row(text)),
            Part::ToolCall { id, name, input } => {
                let key = key_of((stream, id));
                if self.calls.get_mut(key).is_none_or(|known| known != name) {
                    self.calls.insert(key, name.to_string(), 1);
                    self.latest_call = key;
                    rows.put(CYAN, "→", &format!("{} {}", one_line(name), row(input)));
                }
            }
            Part::ToolResult { id, failed, text } => {
                let key = key_of((stream, id));
                // Of calls side by side, it must say which one it answers.
                let name = self.calls.remove(key).filter(|_| key != self.latest_call);
                let name = name.map(|name| format!("{}: ", one_line(&name))).unwrap_or_default();
                let text = Some(row(text)).filter(|text| !text.is_empty());
                let (style, mark, word) =
                    if *failed { (RED, "  ✗", "failed") } else { (DIM, "  ←", "done") };
                rows.put(style, mark, &(name + text.as_deref().unwrap_or(word)));
            }
            Part::Warning { text } => rows.put(YELLOW, "!", &row(text)),
            Part::Error { text } => {
                self.last_message = key_of(text);
                rows.put_lines(RED, "✗", text);
            }
            Part::End { failed, text } => {
                if std::mem::take(&mut self.last_message) != key_of(text) {
                    let (style, mark) = if *failed { (RED, "✗") } else { ("", "●") };
                    rows.put_lines(style, mark, text);
                }
                let totals = reading.parts.iter().filter_map(|part| match part {
                    Part::Totals(totals) => Some(describe(totals)),
                    _ => None,
                });
                let word = if *failed { "failed" } else { "finished" };
                rows.put(DIM, "──", &[word.into()].into_iter().chain(totals).collect::<String>());
            }
            Part::FileEdit { .. } | Part::Usage { .. } | Part::Totals(_) => {}
        }
    }
}

fn starts_line(entry: &SequencedRecord<'_>) -> bool {
    entry.record.link.is_none() && entry.offset.is_none() && entry.record.is_line()
}

struct Rows {
    rows: Vec<OutputRow>,
    margin: &'static str,
}

impl Rows {
    fn put(&mut self, style: &str, mark: &str, text: &str) {
        let reset = if style.is_empty() { "" } else { super::RESET };
        let text = format!("{}{style}{mark} {text}{reset}", self.margin);
        self.rows.push(OutputRow { text, is_piece: false, joins: false });
    }

    fn put_lines(&mut self, style: &str, mark: &str, text: &Text<'_>) {
        for (nth, line) in text.decode(usize::MAX).trim().lines().enumerate() {
            self.put(style, if nth == 0 { mark } else { " " }, &super::plain(line.as_bytes()));
        }
    }

    fn put_piece(&mut self, text: &Text<'_>, goes_on: bool) {
        let text = text.decode(usize::MAX);
        for (nth, line) in text.split('\n').enumerate() {
            let margin = match (nth, goes_on) {
                (0, true) => "",
                (0, false) => "● ",
                _ => "  ",
            };
            let text = format!("{margin}{}", super::plain(line.as_bytes()));
            self.rows.push(OutputRow { text, is_piece: true, joins: nth == 0 && goes_on });
        }
    }
}

fn row(text: &Text<'_>) -> String {
    let mut line = one_line(&text.decode(4 * ROW_BYTES));
    shorten(&mut line, ROW_BYTES);
    line
}

fn describe(totals: &Totals<'_>) -> String {
    let tokens = Some(totals.tokens())
        .filter(|tokens| !tokens.is_zero())
        .map(|it| format!(", {} tokens in, {} out", grouped(it.input), grouped(it.output)));
    tokens
        .into_iter()
        .chain(totals.cost_usd.map(|cost| format!(", {}", units::show_cost(cost))))
        .collect()
}
