//! Decides a line's level, and whether it is content, from its first part.
//!
//! Content is withheld unless known to be harmless: all that looks like JSON is content, except a
//! whole, plain log record. A level is given only where a known shape states one.

mod json;
mod text;
mod tools;
mod word;

use tailspool_journal::Level;

use crate::content::embeds_content;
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
    /// The lines before began a pretty-printed JSON value and have not ended it.
    in_document: bool,
    plain: Vec<u8>,
    index: Index,
}

impl Classifier {
    /// `whole` says that no more of the line is to come.
    pub fn classify(&mut self, line: &[u8], whole: bool) -> Class {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        // Most text has none of these, and one search for them spares three.
        let is_object = line.starts_with(b"{\"");
        let is_simple = !is_object && memchr::memchr3(ESCAPE, b'\r', b'{', line).is_none();
        let coloured = !is_object
            && !is_simple
            && memchr::memchr(ESCAPE, &line[..line.len().min(PLAIN_PREFIX_BYTES)]).is_some();
        let plain = if coloured { without_escapes(line, &mut self.plain) } else { line };
        let trimmed = plain.trim_ascii();
        if trimmed.is_empty() {
            // What has not shown itself yet could be anything.
            return Class { level: None, content: !whole || self.in_document };
        }

        if self.in_document && json::could_continue(trimmed) {
            self.in_document = !matches!(plain[0], b'}' | b']') || json::opens_document(trimmed);
            if whole && plain[0] == b'{' {
                let class = json::classify(line, &mut self.index);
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
            let class =
                if trimmed[0] == b'{' { json::classify(line, &mut self.index) } else { CONTENT };
            return Class { content: class.content || !whole, ..class };
        }
        if is_simple {
            return Class { level: text::level(line), content: false };
        }
        Class { level: text::level(last_drawn(plain)), content: embeds_content(line) }
    }
}

/// What stands before a carriage return has been drawn over.
fn last_drawn(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii_end();
    &line[memchr::memrchr(b'\r', line).map_or(0, |cr| cr + 1)..]
}

/// The start of a line, without its colours and cursor movements.
fn without_escapes<'a>(mut line: &[u8], plain: &'a mut Vec<u8>) -> &'a [u8] {
    plain.clear();
    while plain.len() < PLAIN_PREFIX_BYTES && !line.is_empty() {
        let window = &line[..line.len().min(PLAIN_PREFIX_BYTES)];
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
