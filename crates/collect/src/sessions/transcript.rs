//! Reads a session's file of JSON lines, plain or packed with zstd.
//!
//! Such a file is never rotated. If it is written anew, it is read again, and the lines that are
//! later than all that was stored are taken.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use tailspool_journal::whole_characters;
use tailspool_parse::json;

use super::checkpoint::Cursor;
use super::lines::{Form, Reading, SessionLine, Sink};
use super::walk::PACKED;
use crate::{Error, Result};

const CHUNK_BYTES: usize = 256 * 1024;
/// A longer line is judged by its start, and passed on in pieces.
const MAX_HELD_BYTES: usize = 4 << 20;
const TAIL_BYTES: usize = 64;
/// What the masker needs to go on within a line.
const CONTEXT_BYTES: u64 = 8 * 1024;

pub(super) fn open_file(path: &Path) -> io::Result<File> {
    // A pipe that took the file's place must not hold us up.
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

fn open_at(path: &Path, offset: u64) -> io::Result<Box<dyn Read>> {
    let mut file = open_file(path)?;
    if !path.as_os_str().as_encoded_bytes().ends_with(PACKED.as_bytes()) {
        file.seek(SeekFrom::Start(offset))?;
        return Ok(Box::new(file));
    }
    let mut unpacked = zstd::Decoder::new(file)?;
    io::copy(&mut unpacked.by_ref().take(offset), &mut io::sink())?;
    Ok(Box::new(unpacked))
}

/// Shows each finished line, or the start of a huge one, for as long as `visit` wants more.
pub(super) fn scan(path: &Path, mut visit: impl FnMut(&[u8]) -> bool) -> io::Result<()> {
    let mut input = BufReader::with_capacity(32 * 1024, open_at(path, 0)?);
    let mut line = Vec::new();
    loop {
        line.clear();
        let len = input.by_ref().take(MAX_HELD_BYTES as u64).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            if len == MAX_HELD_BYTES {
                input.skip_until(b'\n')?;
            } else if !is_whole_object(&line) {
                return Ok(());
            }
        }
        if !line.trim_ascii().is_empty() && !visit(line.trim_ascii()) {
            return Ok(());
        }
    }
}

pub(super) fn read(reading: &Reading<'_>, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    let path = &reading.session.path;
    let named =
        |error: io::Error| Error::Source(format!("cannot read {}: {error}", path.display()));
    let mut input = resume(path, cursor, sink).map_err(named)?;
    let mut buffer = Vec::new();
    loop {
        let held = buffer.len();
        buffer.reserve(CHUNK_BYTES);
        // What came before an error is good, as in a packed file that was cut short.
        let filled = input.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut buffer);
        let is_at_end = filled.as_ref().is_ok_and(|&added| added < CHUNK_BYTES);
        let whole = memchr::memrchr(b'\n', &buffer[held..]).map_or(0, |at| held + at + 1);
        let rest = &buffer[whole..];
        let (taken, last_form) = match is_at_end {
            true if reading.is_last || is_whole_object(rest) => (buffer.len(), Form::Whole),
            false if rest.len() >= MAX_HELD_BYTES => {
                (whole + whole_characters(rest), Form::Partial)
            }
            _ => (whole, Form::Whole),
        };
        sink.take(&split(reading, &buffer[..taken], last_form, cursor))?;
        filled.map_err(named)?;
        if is_at_end {
            return Ok(());
        }
        buffer.drain(..taken);
    }
}

/// Opens the file at the cursor, or at its start if it is not the file that the cursor was in.
fn resume(path: &Path, cursor: &mut Cursor, sink: &mut dyn Sink) -> io::Result<Box<dyn Read>> {
    let back = cursor.offset.min(CONTEXT_BYTES);
    let mut input = open_at(path, cursor.offset - back)?;
    let mut earlier = Vec::new();
    input.by_ref().take(back).read_to_end(&mut earlier)?;
    let tail = &earlier[earlier.len().saturating_sub(cursor.tail.0.into())..];
    let is_same = earlier.len() as u64 == back && crc32fast::hash(tail) == cursor.tail.1;
    if cursor.is_within_line && cursor.is_keeping == Some(true) {
        sink.resume_line(is_same.then_some(&earlier));
    }
    if is_same {
        return Ok(input);
    }
    *cursor = Cursor { latest: cursor.latest, floor: cursor.latest + 1, ..Cursor::default() };
    open_at(path, 0)
}

/// Moves the cursor over `bytes`, and returns the lines that are wanted.
fn split<'a>(
    reading: &Reading<'_>,
    mut bytes: &'a [u8],
    last_form: Form,
    cursor: &mut Cursor,
) -> Vec<SessionLine<'a>> {
    let mut lines = Vec::new();
    while !bytes.is_empty() {
        let (text, written, form) = match memchr::memchr(b'\n', bytes) {
            Some(at) => (&bytes[..at], &bytes[..=at], Form::Whole),
            None => (bytes, bytes, last_form),
        };
        bytes = &bytes[written.len()..];
        let before = cursor.clone();
        let time = match before.is_within_line {
            true => Some(cursor.latest),
            false => (!text.is_empty()).then(|| reading.judge(text, cursor)),
        };
        let tail = &written[written.len().saturating_sub(TAIL_BYTES)..];
        cursor.offset += written.len() as u64;
        cursor.tail = (tail.len() as u8, crc32fast::hash(tail));
        cursor.is_within_line = form == Form::Partial;
        if let Some(time) = time.filter(|_| cursor.is_keeping == Some(true)) {
            lines.push(SessionLine { text, time, form, before });
        }
    }
    lines
}

/// A last line that lacks only its newline.
fn is_whole_object(text: &[u8]) -> bool {
    text.ends_with(b"}") && json::is_valid(text.iter().copied())
}
