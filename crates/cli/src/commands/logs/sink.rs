//! Where `logs` puts its items: stdout, within `--max-bytes`, and stderr for gaps that the format
//! has no place for.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use tailspool_journal::StreamName;
use tailspool_parse::terminal::RESET;
use tailspool_query::{
    Admitted, Budget, Conversation, ConversationLine, Filter, Item, Lookback, Range, Reader,
    describe_gap, describe_withheld,
};
use tailspool_report::{Format, HeldOutput, Printer};
use tailspool_streams::{ReadOptions, Selection, Streams};

use crate::output::{Stdout, Usage, notice};

const CHUNK_BYTES: usize = 128 * 1024;

struct Conversations<'a> {
    streams: &'a dyn Streams,
    filter: &'a Filter,
    by_stream: BTreeMap<StreamName, Conversation>,
}

pub struct Sink<'a> {
    conversations: Option<Conversations<'a>>,
    /// An agent's printed answer. Nothing is held past a delivery, so a saved cursor stays exact.
    held: HeldOutput,
    format: Format,
    max_bytes: Option<u64>,
    printer: Printer,
    name_streams: bool,
    budget: Option<Budget>,
    chunk: Vec<u8>,
    written: u64,
    pub saw_gap: bool,
    /// The budget is spent.
    pub is_full: bool,
    /// Then, the record that was left whole.
    pub first_left: Option<u64>,
}

impl<'s> Sink<'s> {
    pub fn new(format: Format, name_streams: bool, max_bytes: Option<u64>) -> Self {
        Self {
            conversations: None,
            held: HeldOutput::default(),
            format,
            max_bytes,
            printer: Printer::new(format),
            name_streams,
            budget: max_bytes.map(Budget::new),
            chunk: Vec::new(),
            written: 0,
            saw_gap: false,
            is_full: false,
            first_left: None,
        }
    }

    /// Shows agents' JSON as conversations. `filter` is that of its readers.
    pub fn with_conversations(self, streams: &'s dyn Streams, filter: &'s Filter) -> Self {
        let conversations = Conversations { streams, filter, by_stream: BTreeMap::new() };
        Self { conversations: Some(conversations), ..self }
    }

    /// Moves the reader past exactly what was printed. False at its end, and when the budget is spent.
    #[inline]
    pub fn take(&mut self, name: &StreamName, reader: &mut dyn Reader) -> Result<bool> {
        let Some(item) = reader.peek()? else { return Ok(false) };
        let stream = self.name_streams.then(|| name.as_str());
        let loss = item.loss();
        let may_hold = self.is_one_unbounded_stream();
        let mut is_taken = false;
        if let Some(Conversations { streams, filter, by_stream }) = &mut self.conversations {
            let conversation = by_stream.entry(name.clone()).or_default();
            Lookback { open: &opener(*streams, name), filter }.catch_up(conversation, &item);
            let has_own_session = conversation.has_own_session();
            let step = conversation.take(&item);
            if may_hold {
                let Self { held, printer, chunk, .. } = self;
                step.lines.into_iter().for_each(|line| held.print(line, printer, chunk));
            } else if !step.lines.iter().all(|line| self.print_conversation(stream, line)) {
                return Ok(false);
            }
            is_taken = step.is_taken || self.hold_or_release(&item, may_hold && has_own_session);
        }
        if is_taken {
            // The conversation has shown it, or holds it.
        } else if let Some(loss) = loss.filter(|_| !matches!(self.format, Format::Json { .. })) {
            self.printer.end_line(&mut self.chunk);
            self.flush()?;
            let reason = loss.reason.as_str();
            notice(format_args!("gap in {name} ({reason}): {}", describe_gap(&item)));
        } else if let (Item::Withheld(count), Format::Raw) = (item, self.format) {
            self.flush()?;
            notice(format_args!("withheld in {name}: {}", describe_withheld(count)));
        } else {
            match self.admit(stream, &item)? {
                Admitted::Whole => self.printer.print(stream, &item, &mut self.chunk),
                Admitted::Piece(piece, len) => {
                    self.printer.print(stream, &piece, &mut self.chunk);
                    reader.advance_within(len);
                    self.is_full = true;
                    return Ok(false);
                }
                Admitted::Nothing => {
                    if let Item::Record(entry) = item
                        && entry.offset.unwrap_or(0) == 0
                    {
                        self.first_left = Some(entry.seq);
                    }
                    self.is_full = true;
                    return Ok(false);
                }
            }
        }
        self.saw_gap |= loss.is_some();
        reader.advance();
        let may_copy = self.is_one_unbounded_stream() && self.printer.copies_lines();
        let lines = if may_copy { reader.take_plain_lines() } else { &[] };
        if self.chunk.len() + lines.len() < CHUNK_BYTES {
            self.chunk.extend_from_slice(lines);
            return Ok(true);
        }
        if self.written < CHUNK_BYTES as u64 {
            Stdout::widen();
        }
        self.flush()?;
        Stdout.write_all(lines)?;
        self.written += lines.len() as u64;
        Ok(true)
    }

    /// Gets all that has been taken to stdout. With `last`, no line is left open.
    pub fn deliver(&mut self, last: bool) -> Result<()> {
        self.held.release(&mut self.printer, &mut self.chunk);
        if last {
            let conversations = self.conversations.take().filter(|_| !self.is_full);
            for (name, mut conversation) in conversations.into_iter().flat_map(|it| it.by_stream) {
                let stream = self.name_streams.then(|| name.as_str());
                conversation.release().iter().all(|line| self.print_conversation(stream, line));
            }
            self.printer.end_line(&mut self.chunk);
        } else if self.budget.is_none() {
            // Redrawing a line on a terminal would cost bytes that were not counted.
            self.printer.show(&mut self.chunk);
        }
        self.flush()
    }

    /// Merged streams take turns by each record's time, and a budget weighs each record.
    fn is_one_unbounded_stream(&self) -> bool {
        !self.name_streams && self.budget.is_none()
    }

    /// Whether the item is now held. If not, what was held before it has been printed.
    fn hold_or_release(&mut self, item: &Item<'_>, may_hold: bool) -> bool {
        let Self { held, printer, chunk, .. } = self;
        let is_held = match item {
            Item::Record(entry) if may_hold && item.loss().is_none() => {
                let may_wait = entry.record.source == "stdout" || !held.is_empty();
                may_wait && held.hold(entry, printer, chunk)
            }
            _ => false,
        };
        if !is_held {
            held.release(printer, chunk);
        }
        is_held
    }

    /// False if the budget has no room for it. The first line is cut instead, so that reading goes on.
    fn print_conversation(&mut self, stream: Option<&str>, line: &ConversationLine) -> bool {
        let used = self.written + self.chunk.len() as u64;
        if let Some(room) = self.max_bytes.map(|max| max.saturating_sub(used) as usize) {
            let mut bytes = self.printer.trial(|it, out| it.print_conversation(stream, line, out));
            if bytes.len() > room && used > 0 {
                self.first_left = Some(line.seq);
                self.is_full = true;
                return false;
            } else if bytes.len() > room {
                let has_colour = self.format.screen().is_some_and(|screen| screen.colour);
                let mark = format!("…{}\n", if has_colour { RESET } else { "" });
                bytes.truncate(room.saturating_sub(mark.len()));
                // No character and no colour code holds white space.
                bytes.truncate(bytes.iter().rposition(u8::is_ascii_whitespace).unwrap_or(0));
                self.chunk
                    .extend(bytes.into_iter().chain(mark.bytes().filter(|_| mark.len() <= room)));
                notice(format_args!("record {} was truncated to fit --max-bytes", line.seq));
                return true;
            }
        }
        self.printer.print_conversation(stream, line, &mut self.chunk);
        true
    }

    fn admit<'a>(&mut self, stream: Option<&str>, item: &Item<'a>) -> Result<Admitted<'a>> {
        let Some(budget) = &mut self.budget else { return Ok(Admitted::Whole) };
        let admitted = budget.admit(item, |item| {
            let bytes = self.printer.trial(|it, out| it.print(stream, item, out));
            self.written + (self.chunk.len() + bytes.len()) as u64
        });
        let has_shown = budget.admitted_any || self.written > 0 || !self.chunk.is_empty();
        if matches!(admitted, Admitted::Nothing) && !has_shown {
            let too_small =
                "--max-bytes is too small to print any of the next record; give at least 5KiB";
            return Err(Usage(too_small.into()).into());
        }
        Ok(admitted)
    }

    fn flush(&mut self) -> Result<()> {
        Stdout.write_all(&self.chunk)?;
        self.written += self.chunk.len() as u64;
        self.chunk.clear();
        Ok(())
    }
}

/// Opens more readers of a stream, which do not follow it.
pub fn opener(
    streams: &dyn Streams,
    name: &StreamName,
) -> impl Fn(&Range, &Filter) -> tailspool_query::Result<Box<dyn Reader>> {
    move |range, filter| {
        streams.open(Selection { name, cursor: None, range, filter }, ReadOptions::default())
    }
}
