//! The time that Docker and the kubelet put before each line.

use jiff::fmt::temporal::DateTimeParser;

use super::Nanos;

const LONGEST_STAMP: usize = "2006-01-02T15:04:05.000000000+07:00".len();

/// The time that `line` starts with, and its length with the space after it.
pub fn leading_stamp(line: &[u8]) -> Option<(Nanos, usize)> {
    let end = memchr::memchr(b' ', &line[..line.len().min(LONGEST_STAMP + 1)])?;
    let time = DateTimeParser::new().parse_timestamp(&line[..end]).ok()?;
    Some((time.as_nanosecond().try_into().ok()?, end + 1))
}
