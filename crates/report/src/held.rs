//! Output that waits a moment before it is shown, since the agent's session may be about to say the same.
//!
//! What comes after it waits too, so the order is kept. Only a printed answer is ever left out.

use tailspool_journal::{Detail, Level, MAX_TEXT_BYTES, Micros, Record};
use tailspool_query::{ConversationLine, Item, SequencedRecord, Utterance};

use crate::Printer;
use crate::said::Said;

const MAX_HELD_BYTES: usize = 4 << 20;
/// How long after an answer was printed its session's line may be recorded.
const LONGEST_LAG: Micros = 2_000_000;

#[derive(Default)]
pub struct HeldOutput {
    said: Said,
    turns: Vec<Turn>,
    bytes: usize,
    /// The time of the latest line of stdout that is held.
    printed_at: Option<Micros>,
}

/// Whole records, and the line of the conversation that follows them.
#[derive(Default)]
struct Turn {
    records: Vec<HeldRecord>,
    spoken: Option<ConversationLine>,
}

/// What a printer of text needs of one.
struct HeldRecord {
    seq: u64,
    source: String,
    time: Micros,
    level: Option<Level>,
    text: Vec<u8>,
    detail: Option<Box<Detail>>,
}

impl HeldRecord {
    fn record(&self) -> Record<'_> {
        let Self { ref source, time, level, ref text, ref detail, .. } = *self;
        Record { source, time, level, text, detail: detail.as_deref(), ..Record::default() }
    }

    fn size(&self) -> usize {
        let fields = self.record().fields().iter().map(|(key, value)| key.len() + value.len());
        size_of::<Self>() + self.source.len() + self.text.len() + fields.sum::<usize>()
    }
}

impl HeldOutput {
    /// False for a part of a line. Then [release](Self::release) before showing it.
    #[must_use]
    pub fn hold(
        &mut self,
        entry: &SequencedRecord<'_>,
        printer: &mut Printer,
        out: &mut Vec<u8>,
    ) -> bool {
        let SequencedRecord { seq, record, offset, .. } = *entry;
        if record.partial || record.link.is_some() || offset.is_some() {
            return false;
        }
        let Record { source, time, level, text, .. } = record;
        let detail = record.detail.cloned().map(Box::new);
        let held =
            HeldRecord { seq, source: source.into(), time, level, text: text.into(), detail };
        self.bytes += held.size();
        self.printed_at = is_printed(&record).then_some(time).or(self.printed_at);
        self.open_turn().records.push(held);
        if self.bytes > MAX_HELD_BYTES {
            self.release(printer, out);
        }
        true
    }

    /// Prints a line of the conversation, now or after what is held.
    pub fn print(&mut self, line: ConversationLine, printer: &mut Printer, out: &mut Vec<u8>) {
        for remark in line.speech.iter().flat_map(|speech| &speech.parts) {
            if let Utterance::Message { text } = &remark.utterance {
                self.said.add(text);
            }
        }
        // Only a session lags behind, and then only what was printed just now can be its answer.
        let is_recent = |printed: Micros| line.time.saturating_sub(printed) < LONGEST_LAG;
        let waits = line.source != "stdout" && self.printed_at.is_some_and(is_recent);
        if waits && line.is_silent() {
            return;
        }
        // The conversation keeps the text only of a line that came in parts.
        self.bytes += line.recorded().record.text.len().max(MAX_TEXT_BYTES);
        self.open_turn().spoken = Some(line);
        if !waits || self.bytes > MAX_HELD_BYTES {
            self.release(printer, out);
        }
    }

    /// Prints all that is held, but for an answer that the session has given too.
    pub fn release(&mut self, printer: &mut Printer, out: &mut Vec<u8>) {
        for Turn { mut records, spoken } in self.turns.drain(..) {
            let printed = records.iter().filter(|held| is_printed(&held.record()));
            if self.said.covers(printed.map(|line| String::from_utf8_lossy(&line.text))) {
                records.retain(|held| !is_printed(&held.record()));
            }
            for held in &records {
                let entry = SequencedRecord::whole(held.seq, held.record());
                printer.print(None, &Item::Record(entry), out);
            }
            spoken.inspect(|line| printer.print_conversation(None, line, out));
        }
        self.bytes = 0;
        self.printed_at = None;
    }

    pub fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    pub(crate) fn drop_where(&mut self, is_unwanted: impl Fn(&Record<'_>) -> bool) {
        for turn in &mut self.turns {
            turn.records.retain(|held| !is_unwanted(&held.record()));
        }
    }

    fn open_turn(&mut self) -> &mut Turn {
        let open = self.turns.pop_if(|turn| turn.spoken.is_none());
        self.turns.push_mut(open.unwrap_or_default())
    }
}

/// Whether it may be a line of an answer.
fn is_printed(record: &Record<'_>) -> bool {
    record.source == "stdout" && record.detail.is_none()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tailspool_query::Conversation;

    use super::*;
    use crate::Format;

    /// What is shown of lines that each have a source and a second. Those of `session` are messages.
    fn shown<'a>(lines: impl IntoIterator<Item = (&'a str, i64, &'a str)>) -> String {
        let (mut held, mut conversation) = (HeldOutput::default(), Conversation::default());
        let printer = &mut Printer::new(Format::Text { timestamps: false, screen: None });
        let out = &mut Vec::new();
        for (seq, (source, second, text)) in (1..).zip(lines) {
            let message = json!({"type": "assistant", "message": {"content": text}}).to_string();
            let text = if source == "session" { &message } else { text }.as_bytes();
            let record = Record { source, time: second * 1_000_000, text, ..Record::default() };
            let entry = SequencedRecord::whole(seq, record);
            let step = conversation.take(&Item::Record(entry));
            step.lines.into_iter().for_each(|line| held.print(line, printer, out));
            assert!(step.is_taken || held.hold(&entry, printer, out));
        }
        held.release(printer, out);
        String::from_utf8_lossy(out).into()
    }

    #[test]
    fn an_answer_stands_once_whichever_copy_comes_first() {
        let (printed, said) = (("stdout", 0, "Done."), ("session", 1, "Done."));
        assert_eq!(shown([printed, ("session", 0, "Soon."), said]), "● Soon.\n● Done.\n");
        assert_eq!(shown([said, printed]), "● Done.\n");
        assert_eq!(shown([("stderr", 0, "Done."), said]), "Done.\n● Done.\n");
    }

    #[test]
    fn other_output_keeps_its_place() {
        let lines = [
            ("stdout", 0, "a note"),
            ("session", 0, "Soon."),
            ("stdout", 1, "Done."),
            ("stderr", 1, "a warning"),
            ("session", 1, "Done."),
            ("stdout", 9, "Done."),
            ("stdout", 9, "and more"),
        ];
        assert_eq!(shown(lines), "a note\n● Soon.\na warning\n● Done.\nDone.\nand more\n");
    }

    #[test]
    fn a_long_answer_stands_once_and_a_flood_loses_nothing() {
        let rows = |count| String::from_iter((0..count).map(|row| format!("Row {row} of all.\n")));
        let (answer, flood) = (rows(3000), rows(150_000));
        let printed = answer.lines().map(|row| ("stdout", 0, row));
        assert_eq!(shown(printed.chain([("session", 1, &*answer)])).lines().count(), 3000);
        assert!(shown(flood.lines().map(|row| ("stdout", 0, row))) == flood);
    }
}
