//! Reads the files that go line by line: `.env`, INI, and lists of secrets or logins.

use shlex::bytes::Shlex;

use crate::{find, shape};

/// How far a quoted value may run over later lines. It holds a private key.
const MAX_QUOTED_LEN: usize = 16 * 1024;

pub enum FileLine<'a> {
    /// A comment, or a key's armour.
    Remark,
    Section(&'a [u8]),
    Setting {
        name: &'a [u8],
        /// As the shell reads it.
        value: Vec<u8>,
        /// As it stands, but for its quotes. Docker takes it so, and other readers have other escapes.
        literal: &'a [u8],
    },
    Bare(&'a [u8]),
}

pub fn read(mut text: &[u8]) -> Vec<FileLine<'_>> {
    let line_len = |text: &[u8]| memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len());
    let mut lines = Vec::new();
    loop {
        text = text.trim_ascii_start();
        let mut len = line_len(text);
        let line = text[..len].trim_ascii_end();
        lines.push(match (line, split_setting(line)) {
            ([], _) => return lines,
            (_, Some((name, written))) => {
                let start = line.len() - written.len();
                let (value, more_lines) = shell_value(written, &text[start..]);
                for _ in 0..more_lines {
                    len += memchr::memchr(b'\n', &text[len..]).map_or(0, |at| at + 1);
                    len += line_len(&text[len..]);
                }
                let literal = unquote(written.strip_suffix(b",").unwrap_or(written));
                let value = value.unwrap_or_else(|| without_comment(literal).to_vec());
                FileLine::Setting { name, value, literal }
            }
            ([b'#'] | [b'#' | b';', b' ' | b'#', ..] | b"---", _) => FileLine::Remark,
            _ if line.starts_with(b"-----") => FileLine::Remark,
            ([b'[', name @ .., b']'], _) if len < text.len() && shape::looks_written(name) => {
                FileLine::Section(name)
            }
            _ => FileLine::Bare(line.strip_prefix(b"- ").map_or(line, unquote)),
        });
        text = &text[len..];
    }
}

/// The name and what follows it in `NAME=value`, `name: value`, `name = value` or `"name": "value",`.
fn split_setting(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let line = line.strip_prefix(b"export ").unwrap_or(line);
    let (name, rest) = line.split_at(line.iter().position(|byte| matches!(byte, b'=' | b':'))?);
    let value = rest[1..].trim_ascii_start();
    let is_variable = !name.iter().any(u8::is_ascii_lowercase)
        && rest[0] == b'='
        && !value.iter().all(|&byte| byte == b'=');
    let is_spaced = name.starts_with(b"\"") || rest.get(1) == Some(&b' ');
    let is_quoted = rest[0] == b'=' && unquote(value).len() < value.len();
    let name = unquote(name.trim_ascii());
    let is_name = name.iter().all(|&byte| shape::is_word_byte(byte) || b"-.".contains(&byte))
        && (shape::looks_written(name) || find::is_secret_name(name) && name.contains(&b'_'));
    (is_name && (is_variable || is_spaced || is_quoted || find::is_secret_name(name)))
        .then_some((name, value))
}

/// A value in quotes without them and their escapes, and how many more lines it takes. `written` is
/// its first line, and `rest` all the text from its start.
fn shell_value(written: &[u8], rest: &[u8]) -> (Option<Vec<u8>>, usize) {
    if !matches!(written, [b'"' | b'\'', ..]) {
        return (None, 0);
    }
    if let Some(value) = Shlex::new(written.strip_suffix(b",").unwrap_or(written)).next() {
        return (Some(value), 0);
    }
    let value = Shlex::new(&rest[..rest.len().min(MAX_QUOTED_LEN)]).next();
    let more_lines = value.as_ref().map_or(0, |value| memchr::memchr_iter(b'\n', value).count());
    (value, more_lines)
}

/// A value as it stands, and as readers take it that unescape a quote anywhere.
pub fn other_readings(literal: &[u8]) -> [Vec<u8>; 2] {
    let escapes_quote = |at: usize| matches!(literal[at..], [b'\\', b'"' | b'\'', ..]);
    let unescaped = (0..literal.len()).filter(|&at| !escapes_quote(at)).map(|at| literal[at]);
    [literal.to_vec(), unescaped.collect()]
}

pub fn without_comment(text: &[u8]) -> &[u8] {
    text[..memchr::memmem::find(text, b" #").unwrap_or(text.len())].trim_ascii_end()
}

pub fn unquote(text: &[u8]) -> &[u8] {
    match text {
        [open @ (b'"' | b'\'' | b'`'), inner @ .., close] if open == close => inner,
        _ => text,
    }
}
