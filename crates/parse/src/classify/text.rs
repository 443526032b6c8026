//! The level of a line of text.
//!
//! Loggers put it among the first few words, after nothing but a time, tags and a logger's name.
//! Reading stops at the first word that is none of those, so "error" in a sentence is only a word.

use tailspool_journal::Level;

use crate::failure::crash;
use crate::{named_level, ocsf};

const MAX_WORDS: usize = 10;
/// `tracing` pads its levels to one width. Source code and stack frames are indented further.
const MAX_INDENT: usize = 2;

/// What the words so far have been.
#[derive(Default)]
struct Preamble {
    words: usize,
    timed: bool,
    /// The last word was a time.
    just_timed: bool,
    /// Words after a time that may be a host's or a logger's name.
    names: usize,
    /// Every word ended in a colon, as in `cc1: ` and `main.c:3:5: `.
    located: bool,
}

pub(super) fn level(line: &[u8]) -> Option<Level> {
    let line = line.trim_ascii_end();
    let mut rest = line.trim_ascii_start();
    let indent = line.len() - rest.len();
    if indent > MAX_INDENT && !is_uptime(rest) {
        return None;
    }
    if indent == 0
        && let Some(level) = glog(line).or_else(|| crash(line).map(|_| Level::Error))
    {
        return Some(level);
    }

    let mut before = Preamble { located: indent == 0, ..Preamble::default() };
    while !rest.is_empty() && before.words < MAX_WORDS {
        let len = rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len());
        let (word, after) = (&rest[..len], rest[len..].trim_ascii_start());
        if matches!(word, b"OCSF" | b"[OCSF" | b"[OCSF]") {
            return after.split(u8::is_ascii_whitespace).take(4).find_map(ocsf::tagged_level);
        }
        if let Some(level) = stated(word, after, &before) {
            return Some(level);
        }
        if word.iter().position(|&byte| byte == b'=').is_some_and(|equals| equals > 0) {
            return logfmt(rest);
        }
        if !before.admit(word, after) {
            return None;
        }
        rest = after;
    }
    None
}

impl Preamble {
    /// False if no level can follow this word.
    fn admit(&mut self, word: &[u8], after: &[u8]) -> bool {
        self.words += 1;
        self.located &= word.ends_with(b":");
        self.just_timed = is_time(word) || is_uptime(word);
        self.timed |= self.just_timed;
        let is_tag = word.starts_with(b"[") || word.ends_with(b"]") || word == b"|";
        if self.just_timed || self.located || is_tag || self.words == 1 && word == b"npm" {
            return true;
        }
        // Python's `app.db - ERROR - …`.
        if self.words <= 2 && (word == b"-" && self.words == 2 || after.starts_with(b"- ")) {
            return true;
        }
        if self.timed {
            self.names += usize::from(word.iter().any(u8::is_ascii_alphabetic));
            return self.names <= 2;
        }
        // The month and day of syslog's `Mar  4 10:15:02`.
        self.words <= 2 && word.len() <= 3 && after.first().is_some_and(u8::is_ascii_digit)
    }
}

fn is_time(word: &[u8]) -> bool {
    let word = word.strip_prefix(b"[").unwrap_or(word);
    word.len() >= 5
        && word[0].is_ascii_digit()
        && word[1..5].iter().any(|byte| b":-/".contains(byte))
}

/// `tracing`'s `0.001234567s`.
fn is_uptime(text: &[u8]) -> bool {
    let seconds = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    matches!(text[seconds..], [b'.', _, _, _, _, _, _, _, _, _, b's', ..]) && seconds > 0
}

/// The level that this word states, given what stands around it.
fn stated(word: &[u8], after: &[u8], before: &Preamble) -> Option<Level> {
    let bracketed = matches!(word[0], b'[' | b'<');
    let word = &word[usize::from(bracketed)..];
    let len = word.iter().position(|byte| !byte.is_ascii_alphabetic()).unwrap_or(word.len());
    let (name, tail) = word.split_at(len);
    // Python's `app.py:3: DeprecationWarning: …`.
    if before.located && before.words > 0 && tail == b":" && name.ends_with(b"Warning") {
        return Some(Level::Warn);
    }
    let level = named_level(name)?;
    let stated = match tail {
        _ if after.starts_with(b"= ") => false,
        [b']' | b'>', ..] if bracketed => true,
        [] | [b':' | b']' | b'|' | b'!' | b'[', ..] if name[1].is_ascii_uppercase() => true,
        // `error: …`, `error[E0308]: …`, and the same after a file and line.
        [b':'] | [b'[', .., b':'] if before.located => {
            level >= Level::Warn || before.words == 0 && after.contains(&b' ')
        }
        [] if before.located => after.starts_with(b"error:") || after.starts_with(b"TS"),
        // After a time, or `npm`.
        [] | [b':'] => before.just_timed || before.words == 1 && !before.timed,
        _ => false,
    };
    stated.then_some(level)
}

/// `E0304 10:15:02.120331 …`, also with the year.
fn glog(line: &[u8]) -> Option<Level> {
    let level = match line.first()? {
        b'I' => Level::Info,
        b'W' => Level::Warn,
        b'E' | b'F' => Level::Error,
        _ => return None,
    };
    let digits = line[1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let timed = matches!(line[1 + digits..], [b' ', _, _, b':', _, _, b':', ..]);
    (timed && matches!(digits, 4 | 8)).then_some(level)
}

/// `time=… level=warn msg="…"`. What stands in quotes is no key.
fn logfmt(mut rest: &[u8]) -> Option<Level> {
    loop {
        let equals = memchr::memchr(b'=', rest)?;
        let key = rest[..equals].rsplit(u8::is_ascii_whitespace).next()?;
        let value;
        (value, rest) = match &rest[equals + 1..] {
            [b'"', quoted @ ..] => {
                let mut escaped = false;
                quoted.split_at(quoted.iter().position(|&byte| {
                    let closes = byte == b'"' && !escaped;
                    escaped = byte == b'\\' && !escaped;
                    closes
                })?)
            }
            bare => bare.split_at(memchr::memchr(b' ', bare).unwrap_or(bare.len())),
        };
        if ["level", "lvl", "severity"].iter().any(|name| name.as_bytes().eq_ignore_ascii_case(key))
        {
            return named_level(value);
        }
    }
}
