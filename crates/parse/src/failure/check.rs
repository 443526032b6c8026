//! How test runners and `make` report a check that failed.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::severity::{Severity, assess};
use crate::terminal::one_line;

/// Whether a trimmed line has the very form of such a report. Its first word rules out almost every
/// line, so every recorded line can be asked.
#[inline]
pub(crate) fn states_failed_check(line: &[u8]) -> bool {
    match line {
        // Go and Bun.
        [b'-', ..] => line.starts_with(b"--- FAIL: "),
        [b'(', ..] => line.starts_with(b"(fail) "),
        // pytest, unittest, Ninja, Go, Jest and Vitest.
        [b'F', b'A', b'I', b'L', rest @ ..] => match rest.strip_prefix(b"ED").unwrap_or(rest) {
            [b' ', b'=', ..] => false,
            rest => matches!(rest, [] | [b' ' | b'\t', ..] | [b':', b' ', ..]),
        },
        // TAP, where a test that is yet to be written may fail.
        [b'n', b'o', b't', b' ', b'o', b'k', b' ', b'0'..=b'9', rest @ ..] => {
            memchr::memmem::find(rest, b"# TODO").is_none()
        }
        [b't', b'e', b's', b't', b' ', rest @ ..] => rest.ends_with(b" ... FAILED"),
        [b'm', b'a', b'k', b'e', rest @ ..] => match rest {
            [b'[', _, b']', rest @ ..] | rest => rest.starts_with(b": *** "),
        },
        _ => false,
    }
}

/// The same for a line that has no level, with the looser forms too: it may have been stored by an
/// earlier version, or have got its verdict in a later part.
#[inline]
pub fn is_failed_check(line: &[u8]) -> bool {
    const STARTS: [&str; 7] = ["not ok", "make", "E   ", "✕", "✗", "✘", "✖"];
    static FAIL: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("FAIL"));
    let line = line.trim_ascii();
    let may_be = matches!(line, [b'n' | b'm' | b'E' | 0xe2, ..])
        && STARTS.iter().any(|start| line.starts_with(start.as_bytes()))
        || FAIL.find(line).is_some();
    states_failed_check(line)
        || may_be
            && assess(&one_line(&String::from_utf8_lossy(line)))
                .is_some_and(|(sign, _)| sign.severity == Severity::Failure)
}
