//! Decides a line's level, and whether it is content.
//!
//! Every line is content but a logger's record that holds none. In plain logs, text is not content
//! either. A level is given only where a known shape states one, in a line's first part.

mod clock;
mod json;
mod quoting;
mod text;
mod tools;
mod word;

use tailspool_journal::Level;

use crate::content::{ContentRule, embeds_content};
use crate::json::Index;

/// How far into a coloured line its level is looked for.
const PLAIN_PREFIX_BYTES: usize = 256;
const ESCAPE: u8 = 0x1b;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Class {
    pub level: Option<Level>,
    pub content: bool,
}

const CONTENT: Class = Class { level: None, content: true };

#[derive(Default)]
pub struct Classifier {
    rule: ContentRule,
    /// The lines before began a pretty-printed JSON value and have not ended it.
    in_document: bool,
    plain: Vec<u8>,
    index: Index,
}

impl Classifier {
    pub fn new(rule: ContentRule) -> Self {
        Self { rule, ..Self::default() }
    }

    /// For a line or its first part. `whole` says that no more of the line is to come.
    #[inline]
    pub fn classify(&mut self, line: &[u8], whole: bool) -> Class {
        self.classify_text(line, whole, false)
    }

    /// The same for the message of a record whose logger gave the level apart.
    pub fn classify_message(&mut self, message: &[u8], whole: bool) -> Class {
        self.classify_text(message, whole, true)
    }

    /// For a later part of a line. What began as a logger's record may go on as anything.
    pub fn classify_more(&self, earlier: Class, part: &[u8]) -> Class {
        let is_suspect = || is_redrawn(part) || quoting::may_quote_content(part);
        let content = earlier.content || self.rule != ContentRule::PlainLogs && is_suspect();
        Class { content, ..earlier }
    }

    fn classify_text(&mut self, line: &[u8], whole: bool, is_message: bool) -> Class {
        let rule = self.rule;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        // Most text has none of these, and one search for them spares three.
        let is_object = line.starts_with(b"{\"");
        let is_simple = !is_object && memchr::memchr3(ESCAPE, b'\r', b'{', line).is_none();
        let coloured = !is_object
            && !is_simple
            && memchr::memchr(ESCAPE, &line[..line.len().min(PLAIN_PREFIX_BYTES)]).is_some();
        let plain = match coloured {
            true => without_escapes(line, PLAIN_PREFIX_BYTES, &mut self.plain),
            false => line,
        };
        let trimmed = plain.trim_ascii();
        if trimmed.is_empty() {
            // What has not shown itself yet could be anything.
            let is_harmless = whole && (is_message || rule == ContentRule::PlainLogs);
            return Class { level: None, content: !is_harmless || self.in_document };
        }

        if self.in_document && json::could_continue(trimmed) {
            self.in_document = !matches!(plain[0], b'}' | b']') || json::opens_document(trimmed);
            if whole && plain[0] == b'{' {
                let class = json::classify(line, &mut self.index, rule);
                if !class.content {
                    self.in_document = false;
                    return class;
                }
            }
            return CONTENT;
        }
        let is_json = json::starts_value(trimmed, whole);
        self.in_document = is_json && json::opens_document(trimmed);
        if is_json {
            let class = if trimmed[0] == b'{' {
                json::classify(line, &mut self.index, rule)
            } else {
                CONTENT
            };
            return Class { content: class.content || !whole, ..class };
        }
        let heading = text::heading(if is_simple { line } else { last_drawn(plain) });
        let is_record = || {
            let is_one_line = || memchr::memchr(b'\n', line).is_none();
            heading.is_some_and(|it| it.is_record)
                && (is_simple || !is_redrawn(line))
                && is_one_line()
        };
        let content = match rule {
            ContentRule::PlainLogs => !is_simple && embeds_content(line),
            _ if !is_message && !is_record() => true,
            _ if is_simple => quoting::quotes_content(line, whole),
            _ => {
                let plain = without_escapes(line, usize::MAX, &mut self.plain);
                embeds_content(plain) || quoting::quotes_content(plain, whole)
            }
        };
        Class { level: heading.map(|it| it.level), content }
    }
}

/// Whether a line has codes other than colours, so that it may hold more than its start tells of.
fn is_redrawn(line: &[u8]) -> bool {
    let line = line.trim_ascii_end();
    memchr::memchr2_iter(ESCAPE, b'\r', line).any(|at| match &line[at..] {
        [ESCAPE, b'[', code @ ..] => {
            !matches!(code.iter().find(|byte| !matches!(byte, b'0'..=b';')), Some(b'm' | b'K'))
        }
        code => !code.starts_with(b"\x1b(B"),
    })
}

/// What stands before a carriage return has been drawn over.
fn last_drawn(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii_end();
    &line[memchr::memrchr(b'\r', line).map_or(0, |cr| cr + 1)..]
}

/// About the first `bytes` of a line, without its colours and cursor movements.
fn without_escapes<'a>(mut line: &[u8], bytes: usize, plain: &'a mut Vec<u8>) -> &'a [u8] {
    plain.clear();
    while plain.len() < bytes && !line.is_empty() {
        let window = &line[..line.len().min(bytes)];
        // Codes often stand in a row.
        let next = if line[0] == ESCAPE { Some(0) } else { memchr::memchr(ESCAPE, window) };
        let Some(escape) = next else {
            plain.extend_from_slice(window);
            break;
        };
        plain.extend_from_slice(&line[..escape]);
        line = match &line[escape + 1..] {
            [b'[', rest @ ..] => {
                let end = rest.iter().position(|byte| (0x40..=0x7e).contains(byte));
                &rest[end.map_or(rest.len(), |end| end + 1)..]
            }
            [b'(', _, rest @ ..] | rest => rest,
        };
    }
    plain
}

#[cfg(test)]
mod tests;
