//! Recorded text as a summary quotes it: one line, without colours, of bounded length.

use tailspool_common::shorten;
use tailspool_parse::terminal::one_line;

/// How much of a line is looked at.
pub(crate) const HEAD_BYTES: usize = 1024;

pub(crate) fn readable(text: &[u8]) -> String {
    one_line(&String::from_utf8_lossy(&text[..text.len().min(HEAD_BYTES)]))
}

pub(crate) fn brief(text: &str, max_bytes: usize) -> String {
    let mut line = one_line(text);
    shorten(&mut line, max_bytes);
    line
}
