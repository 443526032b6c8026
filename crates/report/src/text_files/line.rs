//! An item as a line of a text file: `TIME LEVEL SOURCE: TEXT KEY=VALUE…`.
//!
//! Every line of a record has that prefix, and no control character gets through, so recorded text
//! cannot pass for another record or for a gap.

use tailspool_common::{Clock, quoted};
use tailspool_journal::{Kind, Micros};
use tailspool_parse::terminal::{inert, plain};
use tailspool_query::{Item, SequencedRecord, describe_gap};

/// By a level's code.
const LEVELS: [&str; 6] = ["-    ", "TRACE", "DEBUG", "INFO ", "WARN ", "ERROR"];

#[derive(Default)]
pub(super) struct TextLine {
    clock: Clock,
    pub prefix: String,
    /// With its newline, unless the record's line goes on.
    pub body: String,
    /// It is the next part of the record just before it.
    pub continues: bool,
    /// How much of the record's text it stands for, if more lines of that follow.
    pub covers: Option<usize>,
}

impl TextLine {
    /// Becomes the item's first line.
    pub fn set(&mut self, item: &Item<'_>, time: Micros) {
        self.prefix.clear();
        self.body.clear();
        (self.continues, self.covers) = (false, None);
        self.prefix.push_str(self.clock.format(time));
        match (item.loss(), item) {
            (Some(loss), _) => {
                self.prefix.push_str(" GAP   ");
                self.body.extend([loss.reason.as_str(), ": ", &describe_gap(item), "\n"]);
            }
            (None, Item::Record(entry)) => self.set_record(entry),
            // Nothing is withheld from these files.
            (None, _) => {}
        }
    }

    fn set_record(&mut self, entry: &SequencedRecord<'_>) {
        let record = &entry.record;
        self.prefix.extend([" ", LEVELS[record.level.map_or(0, |level| level as usize)], " "]);
        let source = if record.source.is_empty() { "-" } else { record.source };
        self.prefix.extend([&*quoted(source), ": "]);
        if let Kind::Event { reason } = record.kind() {
            self.prefix.extend(["[", &inert(reason), "] "]);
        }
        self.continues = entry.goes_on_from(entry.seq - 1);

        let newline = memchr::memchr(b'\n', record.text);
        self.covers = newline.map(|at| at + 1);
        let text = &record.text[..newline.unwrap_or(record.text.len())];
        let goes_on = record.partial && newline.is_none();
        // On the record's first line, and never in the middle of its text.
        let fields = if entry.offset.is_none() { record.fields() } else { &[] };
        let fields = fields.iter().map(|(key, value)| (quoted(key), quoted(value)));
        if goes_on {
            fields.for_each(|(key, value)| self.body.extend([&*key, "=", &*value, " "]));
            self.put_text(text);
        } else {
            self.put_text(text);
            fields.for_each(|(key, value)| self.body.extend([" ", &*key, "=", &*value]));
            self.body.push('\n');
        }
    }

    fn put_text(&mut self, text: &[u8]) {
        match plain(text) {
            // Cursor movements can stand for more blanks than a file may hold.
            shown if shown.len() > 3 * text.len() + 1024 => {
                self.body.push_str(&inert(&String::from_utf8_lossy(text)));
            }
            shown => self.body.push_str(&shown),
        }
    }
}
