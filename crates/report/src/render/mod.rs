//! Items as bytes: JSON, text, or the lines exactly as they were.

mod conversation;

use tailspool_common::{Clock, quoted};
use tailspool_journal::{Kind, Level, Link, Record};
use tailspool_parse::terminal::{RESET, Row, escape_controls, inert, plain};
use tailspool_query::{Item, SequencedRecord, describe_gap, describe_withheld, write_json};

use self::conversation::{Conversation, HeldLine, OutputRow};

const DIM: &str = "\x1b[2m";

/// Output that a terminal will interpret. Recorded text is hostile, so nothing but its colours acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Screen {
    pub colour: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json {
        screen: Option<Screen>,
    },
    Text {
        timestamps: bool,
        screen: Option<Screen>,
    },
    /// The lines' exact bytes, and nothing else.
    Raw,
}

impl Format {
    pub fn screen(self) -> Option<Screen> {
        match self {
            Self::Json { screen } | Self::Text { screen, .. } => screen,
            Self::Raw => None,
        }
    }
}

#[derive(Clone)]
pub struct Printer {
    format: Format,
    clock: Clock,
    row: Row,
    /// The last record that was printed as text.
    last: Last,
    /// For text on a screen.
    conversation: Option<Box<Conversation>>,
}

#[derive(Clone, Default)]
struct Last {
    stream: String,
    source: String,
    seq: u64,
    /// Its line has not been ended.
    open: bool,
    /// It was a piece of an agent's message.
    is_piece: bool,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        let colour = matches!(format, Format::Text { screen: Some(Screen { colour: true }), .. });
        let on_screen = matches!(format, Format::Text { screen: Some(_), .. });
        let conversation = on_screen.then(Box::default);
        let (clock, last) = Default::default();
        Self { format, clock, row: Row::new(colour), last, conversation }
    }

    /// Shows an agent's JSON as it is, even on a screen.
    pub fn without_conversation(self) -> Self {
        Self { conversation: None, ..self }
    }

    /// `stream` names the item's stream, when several are printed together.
    #[inline]
    pub fn print(&mut self, stream: Option<&str>, item: &Item<'_>, out: &mut Vec<u8>) {
        match (self.format, item) {
            (Format::Raw, Item::Record(SequencedRecord { record, .. })) if record.is_line() => {
                out.extend_from_slice(record.text);
                if !record.partial {
                    out.push(b'\n');
                }
            }
            (Format::Raw, _) => {}
            (Format::Json { screen }, _) => {
                let start = out.len();
                write_json(stream, item, &mut self.clock, out);
                if screen.is_some() {
                    escape_controls(out, start);
                }
                out.push(b'\n');
            }
            (Format::Text { .. }, Item::Record(entry)) if item.loss().is_none() => {
                let mut due = Vec::new();
                let conversation = self.conversation.as_mut();
                let is_held = conversation.is_some_and(|it| it.hold(stream, entry, &mut due));
                self.print_held(&due, out);
                if !is_held {
                    self.print_line(stream, entry, out);
                }
            }
            (Format::Text { .. }, Item::Withheld(count)) => {
                self.end_line(out);
                out.extend_from_slice(
                    format!("[withheld] {}\n", describe_withheld(*count)).as_bytes(),
                );
            }
            (Format::Text { .. }, _) => {
                self.end_line(out);
                out.extend_from_slice(format!("[gap] {}\n", describe_gap(item)).as_bytes());
            }
        }
    }

    /// Shows what there is of an unfinished line, before waiting for more.
    pub fn show(&mut self, out: &mut Vec<u8>) {
        if self.last.open && matches!(self.format, Format::Text { screen: Some(_), .. }) {
            self.row.show(out);
        }
    }

    /// Ends an unfinished line of text, so that nothing else fuses with it.
    pub fn end_line(&mut self, out: &mut Vec<u8>) {
        let held = self.conversation.as_mut().map(|it| it.release()).unwrap_or_default();
        self.print_held(&held, out);
        self.end_row(out);
    }

    fn print_held(&mut self, lines: &[HeldLine], out: &mut Vec<u8>) {
        for line in lines {
            self.print_line(line.stream.as_deref(), &line.entry(), out);
        }
    }

    fn print_line(&mut self, stream: Option<&str>, entry: &SequencedRecord<'_>, out: &mut Vec<u8>) {
        let Last { open, is_piece, .. } = self.last;
        let goes_on = open && is_piece && self.last.stream == stream.unwrap_or_default();
        let Some(rows) = self.conversation.as_mut().and_then(|it| it.rows(stream, entry, goes_on))
        else {
            self.last.is_piece = false;
            return self.print_text(stream, entry, out);
        };
        for (nth, OutputRow { text, is_piece, joins }) in rows.into_iter().enumerate() {
            let link = joins.then_some(Link::Seq(self.last.seq));
            let (text, partial) = (text.as_bytes(), is_piece);
            let record = Record { text, partial, link, detail: None, ..entry.record };
            self.print_text(
                stream,
                &SequencedRecord { record, detached: entry.detached && nth == 0, ..*entry },
                out,
            );
            self.last.is_piece = is_piece;
        }
    }

    fn end_row(&mut self, out: &mut Vec<u8>) {
        if std::mem::take(&mut self.last.open) {
            match self.format {
                Format::Text { screen: Some(_), .. } => self.row.end(out),
                _ => out.push(b'\n'),
            }
        }
    }

    fn print_text(&mut self, stream: Option<&str>, entry: &SequencedRecord<'_>, out: &mut Vec<u8>) {
        let Format::Text { timestamps, screen } = self.format else { return };
        let record = &entry.record;
        let same_stream = self.last.stream == stream.unwrap_or_default();
        if !(self.last.open && same_stream && entry.follows() == Some(self.last.seq)) {
            self.end_row(out);
            if entry.detached {
                out.extend_from_slice(b"--\n");
            }
            let colour = screen.is_some_and(|screen| screen.colour);
            let prefix = self.prefix(stream, entry, timestamps, colour);
            if screen.is_some() {
                // A colour may run over several lines, but never into another source's.
                let adjacent = same_stream && self.last.seq + 1 == entry.seq;
                self.row.begin(prefix, adjacent && self.last.source == record.source);
                record.source.clone_into(&mut self.last.source);
            } else {
                out.extend_from_slice(prefix.as_bytes());
            }
            if !same_stream {
                stream.unwrap_or_default().clone_into(&mut self.last.stream);
            }
        }
        (self.last.seq, self.last.open) = (entry.seq, true);

        let mut put = |text: &[u8]| match screen {
            Some(_) => self.row.feed(text, out),
            None => out.extend_from_slice(text),
        };
        put(record.text);
        if !record.partial {
            for (key, value) in record.fields() {
                put(format!(" {}={}", quoted(key), quoted(value)).as_bytes());
            }
            self.end_row(out);
        }
    }

    fn prefix(
        &mut self,
        stream: Option<&str>,
        entry: &SequencedRecord<'_>,
        time: bool,
        colour: bool,
    ) -> String {
        let mut prefix = String::new();
        let mut add = |style: &str, parts: &[&str], after: &str| {
            prefix.extend(colour.then_some(style));
            prefix.extend(parts.iter().copied().chain(colour.then_some(RESET)).chain([after]));
        };
        if let Some(stream) = stream {
            add(DIM, &[stream, " |"], " ");
        }
        if time {
            add(DIM, &[self.clock.format(entry.record.time)], " ");
        }
        if let Kind::Event { reason } = entry.record.kind() {
            let style = match entry.record.level {
                Some(Level::Error) => "\x1b[1;31m",
                Some(Level::Warn) => "\x1b[1;33m",
                _ => "\x1b[1;36m",
            };
            add(
                style,
                &["[", &inert(reason), "]"],
                if entry.record.text.is_empty() { "" } else { " " },
            );
        }
        prefix
    }
}
