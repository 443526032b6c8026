//! Times and counts in words.

use std::borrow::Cow;

use jiff::Timestamp;
use tailspool_journal::Micros;

/// In UTC and of fixed width, so that times sort as text.
pub fn rfc3339(time: Micros) -> String {
    const YEAR_ONE: Micros = -62_135_596_800_000_000;
    format!("{:.6}", Timestamp::from_microsecond(time.max(YEAR_ONE)).unwrap_or(Timestamp::MAX))
}

/// A time from [`rfc3339`], without its fraction.
pub fn to_the_second(time: &str) -> String {
    format!("{}Z", time.split('.').next().unwrap_or_default())
}

/// Remembers the last time that it formatted, which the next record usually shares.
#[derive(Clone, Default)]
pub struct Clock {
    time: Option<Micros>,
    text: String,
}

impl Clock {
    pub fn format(&mut self, time: Micros) -> &str {
        if self.time.replace(time) != Some(time) {
            self.text = rfc3339(time);
        }
        &self.text
    }
}

/// A key or a value, in quotes unless it is one plain word.
pub fn quoted(text: &str) -> Cow<'_, str> {
    let is_bare = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
    if is_bare { text.into() } else { format!("{text:?}").into() }
}

/// At most `max_bytes`, and then `…` if there was more.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    let start = &text[..text.floor_char_boundary(max_bytes)];
    if start.len() == text.len() { text.into() } else { format!("{start}…").into() }
}

pub fn shorten(text: &mut String, max_bytes: usize) {
    if let Cow::Owned(start) = clip(text, max_bytes) {
        *text = start;
    }
}

/// `1,200`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 stream`, `1,200 streams`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// In lower case, two digits a byte.
pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

/// A path as it is shown to someone in `directory`. One that is not within it stays as it is.
pub fn relative_to<'a>(directory: &str, path: &'a str) -> &'a str {
    let directory = Some(directory.trim_end_matches('/')).filter(|it| !it.is_empty());
    let within = directory.and_then(|it| path.strip_prefix(it)?.strip_prefix('/'));
    within.filter(|rest| !rest.trim().is_empty()).unwrap_or(path)
}
