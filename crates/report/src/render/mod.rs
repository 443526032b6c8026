//! Items as bytes: JSON, text, or the lines exactly as they were.

mod conversation;

use tailspool_common::{Clock, quoted};
use tailspool_journal::{Kind, Level, Record};
use tailspool_parse::terminal::{RESET, Row, escape_controls, inert};
use tailspool_query::{ConversationLine, Item, SequencedRecord, describe_missing, write_json};

use self::conversation::{Above, OutputRow, rows_of};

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
    /// Each line of a conversation starts with its record's number.
    is_numbered: bool,
}

#[derive(Clone, Default)]
struct Last {
    stream: String,
    source: String,
    seq: u64,
    /// Its line has not been ended.
    open: bool,
    row: Above,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        let colour = matches!(format, Format::Text { screen: Some(Screen { colour: true }), .. });
        let (clock, last) = Default::default();
        Self { format, clock, row: Row::new(colour), last, is_numbered: false }
    }

    /// Puts `#41` before what record 41 adds to a conversation.
    #[must_use]
    pub fn numbered(self) -> Self {
        Self { is_numbered: true, ..self }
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
                self.last.row = Above::Other;
                self.print_text(stream, entry, out);
            }
            (Format::Text { .. }, _) => {
                self.end_line(out);
                out.extend_from_slice(describe_missing(item).as_bytes());
            }
        }
    }

    /// Whether it would now print a whole line without fields, of a lone stream, as it is.
    #[inline]
    pub fn copies_lines(&self) -> bool {
        let is_plain =
            matches!(self.format, Format::Raw | Format::Text { timestamps: false, screen: None });
        is_plain && !self.last.open
    }

    /// What `print` would add, up to the end of its line. Nothing changes here.
    pub fn trial(&self, print: impl FnOnce(&mut Self, &mut Vec<u8>)) -> Vec<u8> {
        let (mut printer, mut bytes) = (self.clone(), Vec::new());
        print(&mut printer, &mut bytes);
        printer.end_line(&mut bytes);
        bytes
    }

    /// Shows what there is of an unfinished line, before waiting for more.
    pub fn show(&mut self, out: &mut Vec<u8>) {
        if self.last.open && matches!(self.format, Format::Text { screen: Some(_), .. }) {
            self.row.show(out);
        }
    }

    /// For text.
    pub fn print_conversation(
        &mut self,
        stream: Option<&str>,
        line: &ConversationLine,
        out: &mut Vec<u8>,
    ) {
        let entry = line.recorded();
        let Some(speech) = &line.speech else {
            return self.print(stream, &Item::Record(entry), out);
        };
        let is_piece_ended = self.last.row == Above::Piece && !self.last.open;
        if is_piece_ended || self.last.stream != stream.unwrap_or_default() && !line.is_silent() {
            self.last.row = Above::Other;
        }
        let rows = rows_of(speech, &mut self.last.row, self.format.screen().is_some());
        for (nth, OutputRow { mut text, is_piece, joins }) in rows.into_iter().enumerate() {
            if self.is_numbered && nth == 0 && !joins {
                text.insert_str(0, &format!("#{} ", line.seq));
            }
            if !joins {
                self.end_line(out);
            }
            let record = Record { text: text.as_bytes(), partial: is_piece, ..entry.record };
            // As a later piece of the last record, it goes on in that one's row.
            self.last.seq = entry.seq;
            let row = SequencedRecord { record, offset: joins.then_some(1), ..entry };
            self.print_text(stream, &row, out);
        }
    }

    /// Ends an unfinished line of text, so that nothing else fuses with it.
    pub fn end_line(&mut self, out: &mut Vec<u8>) {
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
        if !(self.last.open && same_stream && entry.goes_on_from(self.last.seq)) {
            self.end_line(out);
            if entry.detached {
                out.extend_from_slice(b"--\n");
            }
            let prefix = self.prefix(stream, entry, timestamps);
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
            self.end_line(out);
        }
    }

    fn prefix(&mut self, stream: Option<&str>, entry: &SequencedRecord<'_>, time: bool) -> String {
        let colour = self.format.screen().is_some_and(|screen| screen.colour);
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
            let after = if entry.record.text.is_empty() { "" } else { " " };
            add(style, &["[", &inert(reason), "]"], after);
        }
        prefix
    }
}
