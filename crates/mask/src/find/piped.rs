//! Passwords that a command line feeds to a program's standard input.

use super::values::{self, Setting};
use super::{Outcome, Probe};
use crate::text::{Scan, Text};
use crate::triggers::TriggerList;

/// What tells that a program reads a password there.
const READERS: [&[u8]; 4] = [b"-stdin", b"--with-token", b"sudo -S", b"chpasswd"];

pub fn add_triggers(list: &mut TriggerList) {
    list.add(b"echo", Probe::Echo);
    list.add(b"ntf ", Probe::Echo);
    list.add(b"<<< ", Probe::HereString);
}

/// `docker login --password-stdin <<< PASSWORD`
pub fn here_string(text: &Text, at: usize) -> Scan<Outcome> {
    let line = text.line_before(at);
    let command = line.rsplit(|byte| b"|;&".contains(byte)).next().unwrap_or_default();
    let reads = READERS.iter().any(|reader| memchr::memmem::find(command, reader).is_some());
    if !reads || !text.has(at, b"<<< ")? {
        return Ok(Outcome::NOTHING);
    }
    values::value(text, at + b"<<< ".len(), &Setting::PASSWORD)
}

/// `echo PASSWORD | docker login --password-stdin`, or the same with `printf`.
pub fn echo(text: &Text, at: usize) -> Scan<Outcome> {
    let is_printf = text.before(at).ends_with(b"pri") && text.has(at, b"ntf ")?;
    let is_echo = text.starts_word(at) && text.has(at, b"echo ")?;
    if !is_printf && !is_echo {
        return Ok(Outcome::NOTHING);
    }
    let mut start = at + if is_printf { b"ntf ".len() } else { b"echo ".len() };
    text.hold_from(start);
    let opened = text.skip_quote(start)?;
    if text.has(start, b"-n ")? || (is_printf && text.has(opened, b"%s")?) {
        start = text.skip_blanks(text.skip(start, |byte| byte > b' ')?)?;
    }
    let word_end = text.skip(text.skip_quote(start)?, |byte| byte > b' ')?;
    if !text.has(word_end, b" | ")? {
        return Ok(Outcome::NOTHING);
    }
    let mut at = word_end + 3;
    while text.line_break(at)?.is_none() && !matches!(text.at(at)?, b'|' | b';' | b'&') {
        for reader in READERS {
            if text.has(at, reader)? {
                return values::value(text, start, &Setting::PASSWORD);
            }
        }
        at += 1;
    }
    Ok(Outcome::NOTHING)
}
