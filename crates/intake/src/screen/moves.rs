//! Finds where output stops being lines: the first control that moves about a screen.

use std::ops::Range;

use tailspool_journal::whole_characters;
use tailspool_mask::{Controls, ESCAPE};

const BACKSPACE: u8 = 0x08;
const CONTROLS: Controls =
    Controls { always: BACKSPACE, unless_followed: (b'\r', *b"\r\n"), skips_short_colours: true };
/// No sequence that matters is longer.
const MAX_SEQUENCE_BYTES: usize = 32;
/// Binary data has every control by chance. This much on each side of one tells it from text.
const SAMPLE_BYTES: usize = 256;
/// A line editor wraps at no fewer columns.
pub(super) const MIN_COLUMNS: usize = 20;

/// The start of the first move at or after `from`. In a pipe, a line that is only drawn again from its
/// start, as a progress bar is, is still a line.
pub(super) fn find(bytes: &[u8], from: usize, is_terminal: bool) -> Option<usize> {
    CONTROLS.find_in(bytes, from).find(|&at| is_move(bytes, at, is_terminal))
}

fn is_move(bytes: &[u8], at: usize, is_terminal: bool) -> bool {
    let (before, rest) = bytes.split_at(at);
    let moves = match rest {
        [b'\r'] => false,
        [b'\r', after @ ..] => is_terminal || is_editors_wrap(before, after),
        [BACKSPACE, ..] | [ESCAPE, b'7' | b'8' | b'D' | b'E' | b'M' | b'c', ..] => true,
        [ESCAPE, b'[', body @ ..] => is_moving_sequence(body, is_terminal),
        _ => false,
    };
    moves && is_text(bytes, at.saturating_sub(SAMPLE_BYTES)..at + SAMPLE_BYTES)
}

/// The length of an ending that cannot be judged without what follows it.
pub(super) fn undecided_len(bytes: &[u8], is_terminal: bool, is_drawing: bool) -> usize {
    let tail = &bytes[bytes.len().saturating_sub(MAX_SEQUENCE_BYTES)..];
    if tail.ends_with(b" \r") {
        return 2;
    }
    let sequence = memchr::memrchr(ESCAPE, tail).map(|start| &tail[start..]);
    match sequence {
        Some([ESCAPE]) => 1,
        Some([ESCAPE, b'[', body @ ..]) if body.iter().all(is_parameter) => body.len() + 2,
        _ if is_terminal && tail.ends_with(b"\r") => 1,
        _ if is_terminal || is_drawing => tail.len() - whole_characters(tail),
        _ => 0,
    }
}

fn is_parameter(byte: &u8) -> bool {
    (b' '..=b'?').contains(byte)
}

fn is_moving_sequence(body: &[u8], is_terminal: bool) -> bool {
    let len = body.iter().take(MAX_SEQUENCE_BYTES).take_while(|byte| is_parameter(byte)).count();
    match (&body[..len], body.get(len)) {
        (b"" | b"0" | b"1", Some(b'G')) => is_terminal,
        // The other screen, a line editor, a frame, and a hidden cursor: drawing is about to begin.
        (b"?47" | b"?1047" | b"?1049" | b"?2004" | b"?2026", Some(b'h')) => true,
        (b"?25", Some(b'l')) => is_terminal,
        (parameters, Some(action)) => {
            b"@ABCDEFGHJLMPSTX`adefrsu".contains(action)
                && parameters.iter().all(|&byte| byte.is_ascii_digit() || byte == b';')
        }
        _ => false,
    }
}

/// Readline wraps with a space and a return. A progress bar would start its line again.
fn is_editors_wrap(before: &[u8], after: &[u8]) -> bool {
    let near = &before[before.len().saturating_sub(super::MAX_COLUMNS)..];
    let line = &near[memchr::memrchr2(b'\n', b'\r', near).map_or(0, |end| end + 1)..];
    let is_first_row = !near[..near.len() - line.len()].ends_with(b"\r");
    is_first_row
        && line.len() > MIN_COLUMNS
        && matches!(line, [.., last, b' '] if last.is_ascii_graphic())
        && after.first().is_some_and(|next| next.is_ascii_graphic() && Some(next) != line.first())
}

fn is_text(bytes: &[u8], near: Range<usize>) -> bool {
    let sample = &bytes[near.start..near.end.min(bytes.len())];
    let invalid: usize = sample.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    let zeros = memchr::memchr_iter(0, sample).count();
    // A sample may begin or end inside a character.
    invalid + zeros <= 3 + sample.len() / 16
}
