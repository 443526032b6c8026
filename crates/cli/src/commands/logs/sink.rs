//! Where `logs` puts its items: stdout, within `--max-bytes`, and stderr for gaps that the format
//! has no place for.

use std::io::Write;

use anyhow::Result;
use tailspool_journal::StreamName;
use tailspool_query::{Admitted, Budget, Item, Reader, describe_gap, describe_withheld};
use tailspool_report::{Format, Printer};

use crate::output::{Stdout, Usage, notice};

const CHUNK_BYTES: usize = 128 * 1024;

pub struct Sink {
    printer: Printer,
    gaps_in_line: bool,
    is_raw: bool,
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

impl Sink {
    pub fn new(format: Format, name_streams: bool, max_bytes: Option<u64>) -> Self {
        Self {
            printer: Printer::new(format),
            gaps_in_line: matches!(format, Format::Json { .. }),
            is_raw: format == Format::Raw,
            name_streams,
            budget: max_bytes.map(Budget::new),
            chunk: Vec::new(),
            written: 0,
            saw_gap: false,
            is_full: false,
            first_left: None,
        }
    }

    /// For a search, whose match a conversation might not show.
    pub fn without_conversation(self) -> Self {
        Self { printer: self.printer.without_conversation(), ..self }
    }

    /// Moves the reader past exactly what was printed. False at its end, and when the budget is spent.
    #[inline]
    pub fn take(&mut self, name: &StreamName, reader: &mut dyn Reader) -> Result<bool> {
        let Some(item) = reader.peek()? else { return Ok(false) };
        let stream = self.name_streams.then(|| name.as_str());
        let loss = item.loss();
        if let Some(loss) = loss.filter(|_| !self.gaps_in_line) {
            self.printer.end_line(&mut self.chunk);
            self.flush()?;
            notice(format_args!(
                "gap in {name} ({}): {}",
                loss.reason.as_str(),
                describe_gap(&item)
            ));
        } else if let (Item::Withheld(count), true) = (item, self.is_raw) {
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
        if self.chunk.len() >= CHUNK_BYTES {
            if self.written < CHUNK_BYTES as u64 {
                Stdout::widen();
            }
            self.flush()?;
        }
        Ok(true)
    }

    /// Gets all that has been taken to stdout. With `last`, no line is left open.
    pub fn deliver(&mut self, last: bool) -> Result<()> {
        if last {
            self.printer.end_line(&mut self.chunk);
        } else if self.budget.is_none() {
            // Redrawing a line on a terminal would cost bytes that were not counted.
            self.printer.show(&mut self.chunk);
        }
        self.flush()
    }

    fn admit<'a>(&mut self, stream: Option<&str>, item: &Item<'a>) -> Result<Admitted<'a>> {
        let Some(budget) = &mut self.budget else { return Ok(Admitted::Whole) };
        let admitted = budget.admit(item, |item| {
            let (mut printer, mut bytes) = (self.printer.clone(), Vec::new());
            printer.print(stream, item, &mut bytes);
            printer.end_line(&mut bytes);
            self.written + (self.chunk.len() + bytes.len()) as u64
        });
        if matches!(admitted, Admitted::Nothing) && !budget.admitted_any() {
            let too_small =
                "--max-bytes is too small for any of the next record; give at least 5KiB";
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
