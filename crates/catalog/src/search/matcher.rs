//! Whether a line has what is searched for, and the words around that for a person to read.

use std::cmp::Reverse;
use std::ops::Range;

use tailspool_common::{clip, key_of};
use tailspool_journal::Detail;
use tailspool_parse::json::{Json, tokens, unescaped};
use tailspool_parse::log_record;
use tailspool_parse::terminal::inert;
use tailspool_query::{Error, EscapedSieve, Pattern, Result, find_visible, is_json};

use crate::SearchText;
use crate::lines::Line;
use crate::words::{Phrase, respellings_in};

const MAX_TEXT_BYTES: usize = 1024;
const MAX_COMPILED_BYTES: usize = 2 << 20;
/// On each side of a match.
const CONTEXT_BYTES: usize = 120;
const MAX_MATCH_BYTES: usize = 400;
/// Of one line's strings that have a match.
const MAX_EXCERPTS: usize = 8;
const MAX_NESTING: usize = 3;

pub(crate) struct Matcher {
    needle: Needle,
    /// A line with a match passes one of them.
    sieves: Vec<EscapedSieve>,
    /// The hashes of the words that a match holds, the likeliest to be rare first.
    pub words: Vec<u64>,
}

enum Needle {
    Phrase(Phrase),
    Pattern(Pattern),
}

#[derive(Clone)]
pub(super) struct Excerpt {
    /// Before the match, the match, and after it.
    pub text: [String; 3],
    /// Equal for the same words.
    pub saying: u64,
}

impl Matcher {
    pub fn new(text: &SearchText) -> Result<Self> {
        let words = match text {
            SearchText::Regex(pattern) if !pattern.is_empty() => {
                return Ok(Self::of_pattern(Pattern::within(pattern, false, MAX_COMPILED_BYTES)?));
            }
            SearchText::Words(words) if (1..=MAX_TEXT_BYTES).contains(&words.trim().len()) => {
                words.trim()
            }
            _ => {
                let message = "the text to search for must be 1 to 1,024 bytes long";
                return Err(Error::BadParameter(message.into()));
            }
        };
        let phrase = Phrase::new(words);
        if phrase.words.is_empty() {
            return Ok(Self::of_pattern(Pattern::new(&regex_syntax::escape(words), false)?));
        }
        let mut by_length = Vec::from_iter(&phrase.words);
        by_length.sort_by_key(|(word, _)| Reverse(word.len()));
        // Apart, each is a search for literals, which is several times faster than both in one.
        let signs = match by_length.iter().find(|(word, _)| word.is_ascii()) {
            Some((word, _)) => {
                let respellings = Some(respellings_in(word)).filter(|it| !it.is_empty());
                let respellings = respellings.map(|characters| format!("[{characters}]"));
                Vec::from_iter([format!("(?i-u:{word:.32})")].into_iter().chain(respellings))
            }
            None => vec![r"(?-u:[\x80-\xff])".into()],
        };
        let words = by_length.iter().map(|(_, hash)| *hash).collect();
        let sieves = signs.iter().map(|sign| Ok(EscapedSieve::new(&Pattern::new(sign, false)?)));
        Ok(Self { sieves: sieves.collect::<Result<_>>()?, needle: Needle::Phrase(phrase), words })
    }

    fn of_pattern(pattern: Pattern) -> Self {
        Self {
            sieves: vec![EscapedSieve::new(&pattern)],
            needle: Needle::Pattern(pattern),
            words: Vec::new(),
        }
    }

    /// None if the line has no match. Of JSON there is one for each string with a match, the longest
    /// string first.
    #[inline]
    pub(super) fn excerpts(&self, line: &Line<'_>) -> Option<Vec<Excerpt>> {
        if line.detail.is_none() && !self.may_match(line.text) {
            return None;
        }
        let whole = self.excerpt(line.text, line.head.is_json, line.detail)?;
        let mut found = Vec::new();
        self.add_from_strings(line.text, MAX_NESTING, &mut found);
        found.sort_by_key(|(len, _)| Reverse(*len));
        let excerpts = Vec::from_iter(found.into_iter().take(MAX_EXCERPTS).map(|(_, it)| it));
        Some(if excerpts.is_empty() { vec![whole] } else { excerpts })
    }

    /// The record in which a match starts.
    pub(super) fn seq_in(&self, line: &Line<'_>) -> u64 {
        let has_match = |(at, _): &(usize, u64)| {
            let rest = &line.text[*at..];
            find_visible(rest, line.head.is_json, None, &mut |text| self.find(text)).is_some()
        };
        let Some(((_, first), later)) = line.parts.split_first() else { return line.head.seq };
        later[..later.partition_point(has_match)].last().map_or(*first, |(_, seq)| *seq)
    }

    #[inline]
    fn may_match(&self, stored: &[u8]) -> bool {
        self.sieves.iter().any(|sieve| sieve.may_match(stored))
    }

    fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        match &self.needle {
            Needle::Phrase(phrase) => phrase.find(text),
            Needle::Pattern(pattern) => pattern.matches(text).next(),
        }
    }

    fn excerpt(&self, text: &[u8], is_json: bool, detail: Option<&Detail>) -> Option<Excerpt> {
        // The lines of an event's name and fields belong together.
        let mut find = |text: &[u8]| Some(around(text, self.find(text)?, detail.is_none()));
        find_visible(text, is_json, detail, &mut find)
    }

    fn add_from_strings(&self, json: &[u8], depth: usize, found: &mut Vec<(usize, Excerpt)>) {
        if depth == 0 || !is_json(json) {
            return;
        }
        let text = String::from_utf8_lossy(json);
        let mut tokens = tokens(&text).peekable();
        let mut key = "";
        while let Some(token) = tokens.next().filter(|_| found.len() < 16 * MAX_EXCERPTS) {
            let Some(string) = token.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
                continue;
            };
            if tokens.peek() == Some(&":") {
                key = string;
                continue;
            }
            let passes = self.may_match(string.as_bytes());
            let excerpt = passes.then(|| self.excerpt(string.as_bytes(), true, None)).flatten();
            let Some(mut excerpt) = excerpt else { continue };
            let count = found.len();
            self.add_from_strings(&unescaped(string.as_bytes()), depth - 1, found);
            if found.len() == count {
                if string.len() < CONTEXT_BYTES && !string.contains([' ', '\\']) {
                    explain(&mut excerpt, key, string, json);
                }
                // An id is said once by a call and once by its result.
                if ["id", "Id", "ID"].iter().any(|end| key.ends_with(end)) {
                    excerpt.saying ^= key_of(key);
                }
                found.push((string.len(), excerpt));
            }
        }
    }
}

/// A bare value, such as an id, says little without its key and a logger's message.
fn explain(
    Excerpt { text: [before, _, after], .. }: &mut Excerpt,
    key: &str,
    value: &str,
    json: &[u8],
) {
    if !key.is_empty() {
        before.insert_str(0, &format!("{}: ", tidy(clip(key, 40).as_bytes())));
    }
    let message =
        log_record::messages(Json::unchecked(json.trim_ascii_start())).find_map(Json::text);
    if let Some(message) = message.map(|it| it.decode(CONTEXT_BYTES)).filter(|it| it != value) {
        after.push_str(&format!(" ({})", tidy(message.as_bytes())));
    }
}

fn around(text: &[u8], found: Range<usize>, within_line: bool) -> Excerpt {
    let is_break = |byte: &u8| within_line && matches!(byte, b'\n' | b'\r');
    let is_inside_character = |at: usize| text.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
    let mut start = found.start.saturating_sub(CONTEXT_BYTES);
    let mut end = text.len().min(found.end + CONTEXT_BYTES);
    start += (start..found.start).take_while(|&at| is_inside_character(at)).count();
    end -= (found.end + 1..=end).rev().take_while(|&at| is_inside_character(at)).count();

    let line_start = text[start..found.start].iter().rposition(is_break).map(|at| start + at + 1);
    let line_end = text[found.end..end].iter().position(is_break).map(|at| found.end + at);
    let cut = |is_cut: bool| if is_cut { "…" } else { "" };
    let before = tidy(&text[line_start.unwrap_or(start)..found.start]);
    let after = tidy(&text[found.end..line_end.unwrap_or(end)]);
    let matched = tidy(&text[found.start..found.end.min(found.start + 2 * MAX_MATCH_BYTES)]);
    let text = [
        [cut(line_start.is_none() && start > 0), before.trim_start()].concat(),
        clip(&matched, MAX_MATCH_BYTES).into(),
        [after.trim_end(), cut(line_end.is_none() && end < text.len())].concat(),
    ];
    Excerpt { saying: key_of(&text), text }
}

/// With single spaces, and safe on a terminal.
fn tidy(text: &[u8]) -> String {
    let mut words = String::new();
    for c in String::from_utf8_lossy(text).chars() {
        if !c.is_whitespace() {
            words.push(c);
        } else if !words.ends_with(' ') {
            words.push(' ');
        }
    }
    inert(&words)
}
