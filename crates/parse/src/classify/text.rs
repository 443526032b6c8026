//! The level of a line of text, and whether the line is a logger's record.
//!
//! Loggers put it among the first few words, after nothing but a time, tags and a logger's name.
//! Reading stops at the first word that is none of those, so "error" in a sentence is only a word.

use tailspool_journal::Level;

use super::word::Word;
use super::{clock, tools};
use crate::failure::crash;
use crate::level::may_name_level;
use crate::log_record::is_among;
use crate::{named_level, ocsf};

const MAX_WORDS: usize = 10;
/// `tracing` pads its levels to one width. Source code and stack frames are indented further.
const MAX_INDENT: usize = 2;

/// With a level, any of these makes a line of logfmt a record.
const RECORD_KEYS: [&str; 7] = ["msg", "message", "event", "time", "ts", "t", "timestamp"];

/// What a line's start says.
#[derive(Clone, Copy)]
pub(super) struct Heading {
    pub level: Level,
    /// It also has a time, or is logfmt with a message. A compiler's error has neither.
    pub is_record: bool,
}

impl Heading {
    fn of_tool(level: Level) -> Self {
        Self { level, is_record: false }
    }
}

/// What the words so far have been.
#[derive(Default)]
struct Preamble {
    words: usize,
    timed: bool,
    /// One of the times was a time of day, or since some start.
    clocked: bool,
    /// The first word was no logger's.
    quoted: bool,
    /// The last word was a time.
    just_timed: bool,
    /// Words after the last time that may be a host's or a logger's name.
    names: usize,
    /// How many of the last words were plain numbers, such as the ids of a process and a thread.
    numbers: usize,
    /// Every word ended in a colon and one space, as in `cc1: ` and `main.c:3:5: `.
    located: bool,
    /// The first word was a tag, or `npm`.
    tagged: bool,
}

pub(super) fn heading(line: &[u8]) -> Option<Heading> {
    let line = line.trim_ascii_end();
    let mut rest = line.trim_ascii_start();
    let indent = line.len() - rest.len();
    if let Some(level) = tools::by_start(rest, indent) {
        return Some(Heading::of_tool(level));
    }
    // A table's row has a bar before its first cell, which a logger's columns have not.
    if indent > MAX_INDENT && !is_uptime(rest) || rest.starts_with(b"|") {
        return None;
    }
    let mut next = Word::first_of(rest);
    if indent == 0 {
        let may_be_crash = matches!(next.text, [.., b':'] | [b't' | b'T', ..]);
        if may_be_crash && crash(line).is_some() {
            return Some(Heading::of_tool(Level::Error));
        }
        if let Some(level) = glog(line) {
            return Some(Heading { level, is_record: true });
        }
    }

    let mut before = Preamble { located: indent == 0, ..Preamble::default() };
    while !rest.is_empty() && before.words < MAX_WORDS {
        let Word { text: word, after, .. } = next;
        if matches!(word, b"OCSF" | b"[OCSF" | b"[OCSF]") {
            let level =
                after.split(u8::is_ascii_whitespace).take(4).find_map(ocsf::tagged_level)?;
            return Some(before.heading(level, || false));
        }
        if !word[0].is_ascii_digit() {
            let after_time = || stated_after_time(word, rest, &before);
            if let Some(level) = stated(word, after, &before).or_else(after_time) {
                return Some(before.heading(level, || clock::follows_level(rest)));
            }
        }
        if next.is_pair() {
            let is_level = |key| is_among(key, &["level", "lvl", "severity"]);
            let level = named_level(logfmt(rest).find(|&(key, _)| is_level(key))?.1)?;
            let has_record_key = || logfmt(rest).any(|(key, _)| is_among(key, &RECORD_KEYS));
            return Some(before.heading(level, has_record_key));
        }
        // What `grep -n` finds keeps its indentation.
        before.located = before.located
            && word.ends_with(b":")
            && rest.len() == word.len() + 1 + after.len()
            && rest[word.len()] == b' ';
        if before.located
            && before.words == 0
            && let Some(level) = tools::by_name(&word[..word.len() - 1], after)
        {
            return Some(Heading::of_tool(level));
        }
        if before.words == 0
            && !word[0].is_ascii_digit()
            && is_timestamp(after)
            && let Some(level) = namespaced(word)
        {
            return Some(Heading { level, is_record: true });
        }
        if !before.admit(next) {
            return None;
        }
        rest = after;
        next = Word::first_of(rest);
    }
    None
}

impl Preamble {
    fn heading(&self, level: Level, goes_on_as_record: impl FnOnce() -> bool) -> Heading {
        Heading { level, is_record: !self.quoted && (self.clocked || goes_on_as_record()) }
    }

    /// False if no level can follow this word.
    fn admit(&mut self, next: Word<'_>) -> bool {
        let Word { text: word, after, .. } = next;
        self.words += 1;
        let is_number = next.is_number();
        self.numbers = if is_number { self.numbers + 1 } else { 0 };
        self.quoted |= self.words == 1 && clock::opens_quotation(word, after);
        let follows_date = self.just_timed;
        let is_counted = is_uptime(word) || is_number && is_compact_time(word, after);
        self.just_timed = is_counted || is_time(word);
        if self.just_timed {
            self.clocked = self.clocked || is_counted || clock::has_clock(word, follows_date);
            self.timed = true;
            self.names = 0;
            return true;
        }
        let is_tag = word.starts_with(b"[") || word.ends_with(b"]") || word == b"|";
        self.clocked = self.clocked || is_tag && clock::is_unix_time(word);
        if self.words == 1 {
            self.tagged = is_tag || word == b"npm";
        }
        if self.located || is_tag || self.tagged && self.words == 1 {
            return true;
        }
        // Python's `app.db - ERROR - …`.
        if self.words <= 2 && (word == b"-" && self.words == 2 || after.starts_with(b"- ")) {
            return true;
        }
        if self.timed {
            // Capitals alone are a code, such as `PM`, `UTC` or a facility, and start no sentence.
            self.names += usize::from(next.has_lowercase());
            return self.names <= 2;
        }
        if self.words == 1 {
            // A file's or a host's name, or Compose's `web-1  | `, but no mark of a comment.
            let next = after.strip_prefix(b"| ").unwrap_or(after);
            if is_timestamp(next) {
                return word[0].is_ascii_alphanumeric()
                    || word[0] == b'/' && word != b"//"
                    || word == b"-";
            }
        }
        // The month and day of syslog's `Mar  4 10:15:02`, of Apache's `[Wed Mar 04 10:15:02`, and
        // the dash of Nest's `[Nest] 4312  - 03/04/2026`.
        self.words <= 2 + usize::from(self.tagged)
            && word.len() <= 3
            && after.first().is_some_and(u8::is_ascii_digit)
    }
}

/// Whether a text starts with a date and a time to the second, or with Unix time and a date.
fn is_timestamp(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_digit)
        && match text.get(4..17) {
            Some([b'-' | b'/', _, _, b'-' | b'/', _, _, b' ' | b'T', _, _, b':', _, _, b':']) => {
                true
            }
            Some([.., b' ', _, _, _, _, b'.' | b'-', _]) => {
                text[..10].iter().all(u8::is_ascii_digit)
            }
            _ => false,
        }
}

/// For a number: the date of `260304 101502`, or Unix time before a date.
fn is_compact_time(number: &[u8], after: &[u8]) -> bool {
    let digits = after.iter().take_while(|byte| byte.is_ascii_digit()).count();
    matches!((number.len(), digits), (6 | 8, 6) | (10, 4))
}

/// `bridge:error`, of Node's `debug`, and Apache's `[core:error]`.
fn namespaced(word: &[u8]) -> Option<Level> {
    let word = word.strip_suffix(b"]").unwrap_or(word);
    let colon = word.iter().rposition(|&byte| byte == b':')?;
    // Not Rust's `app::error`.
    named_level(&word[colon + 1..]).filter(|_| !word[..colon].ends_with(b":"))
}

/// The forms that count only in a line that has a time. `rest` starts with `word`.
fn stated_after_time(word: &[u8], rest: &[u8], before: &Preamble) -> Option<Level> {
    match word {
        _ if !before.timed => None,
        &[letter] if before.numbers >= 2 && before.names == 0 => tools::logcat_priority(letter),
        &[letter, b'/', ..] if before.just_timed => tools::logcat_brief(letter, &rest[2..]),
        [b'#', ..] if before.just_timed => tools::annotation(word),
        // Nest's, and PostgreSQL's `LOG:`.
        b"LOG" | b"LOG:" if before.names == 0 => Some(Level::Info),
        b"VERBOSE" if before.names == 0 => Some(Level::Trace),
        [b'[', .., b']'] if before.names == 0 => namespaced(word),
        [b'a'..=b'z' | b'A'..=b'Z', .., b'a'..=b'z'] if before.just_timed => namespaced(word),
        _ => None,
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
    if !(may_name_level(word) || before.located && word.ends_with(b"Warning:")) {
        return None;
    }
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
        // After a time, a tag or `npm`.
        [] | [b':'] => before.just_timed || before.words == 1 && before.tagged && !before.timed,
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

/// The keys and values of `time=… level=warn msg="…"`. What stands in quotes is no key.
fn logfmt(mut rest: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let equals = memchr::memchr(b'=', rest)?;
        let key = rest[..equals].rsplit(u8::is_ascii_whitespace).next()?;
        let value;
        (value, rest) = match &rest[equals + 1..] {
            [b'"', quoted @ ..] => {
                let mut escaped = false;
                quoted.split_at(
                    quoted
                        .iter()
                        .position(|&byte| {
                            let closes = byte == b'"' && !escaped;
                            escaped = byte == b'\\' && !escaped;
                            closes
                        })
                        .unwrap_or(quoted.len()),
                )
            }
            bare => bare.split_at(memchr::memchr(b' ', bare).unwrap_or(bare.len())),
        };
        Some((key, value))
    })
}
