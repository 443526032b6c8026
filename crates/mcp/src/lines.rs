//! The stdio transport: one message a line, of bounded length.

use std::io::{self, BufRead, BufReader, Read, Write};

use parking_lot::Mutex;

/// The longest message that we take from either side.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;
pub const TOO_LONG: &str = "a message over the limit of 256 MiB";
/// A larger buffer is given back once its line is done.
const KEPT_BUFFER_BYTES: usize = 1 << 20;

pub enum InputLine<'a> {
    /// With its newline.
    Whole(&'a [u8]),
    /// The start of one that passed the limit. It comes at once, since its end may never come.
    TooLong(&'a [u8]),
}

/// Calls `take` with each line that is not blank, until the input ends or fails.
pub fn read_lines(input: impl Read, mut take: impl FnMut(InputLine<'_>)) {
    let mut input = BufReader::with_capacity(64 << 10, input);
    let mut line = Vec::new();
    while let Ok(len @ 1..) = append_line(&mut input, &mut line, MAX_MESSAGE_BYTES + 1) {
        let unfinished = !line.ends_with(b"\n");
        let too_long = unfinished && len > MAX_MESSAGE_BYTES;
        if too_long {
            take(InputLine::TooLong(&line));
        } else if !line.trim_ascii().is_empty() {
            line.extend(unfinished.then_some(b'\n'));
            take(InputLine::Whole(&line));
        }
        line.clear();
        line.shrink_to(KEPT_BUFFER_BYTES);
        if too_long && input.skip_until(b'\n').is_err() {
            return;
        }
    }
}

/// Reads through the next newline, or until `buffer` holds `limit` bytes. Returns what it added.
pub fn append_line(
    input: &mut impl BufRead,
    buffer: &mut Vec<u8>,
    limit: usize,
) -> io::Result<usize> {
    let start = buffer.len();
    let room = KEPT_BUFFER_BYTES.saturating_sub(start);
    let len = input.take(room as u64).read_until(b'\n', buffer)?;
    if len < room || buffer[start..].ends_with(b"\n") {
        return Ok(len);
    }
    // Untouched address space costs nothing, while each doubling would leave a copy in the heap.
    let room = limit.saturating_sub(buffer.len());
    let _ = buffer.try_reserve_exact(room);
    Ok(len + input.take(room as u64).read_until(b'\n', buffer)?)
}

/// Where any thread writes whole lines for the client.
pub struct Outbox(Mutex<Box<dyn Write + Send>>);

impl Outbox {
    pub fn new(output: Box<dyn Write + Send>) -> Self {
        Self(Mutex::new(output))
    }

    pub fn send(&self, line: impl AsRef<[u8]>) -> io::Result<()> {
        let mut output = self.0.lock();
        output.write_all(line.as_ref())?;
        output.flush()
    }
}
