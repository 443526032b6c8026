//! Values that stand on a later line than their name: `name:` and `value:` pairs, and YAML blocks.

use super::judge::Form;
use super::names::{NameClass, Strictness};
use super::values::Setting;
use super::{Outcome, Probe, Span, assignments, judge, values};
use crate::shape;
use crate::text::{Quote, Scan, Text};

/// How many words after `name: DB_PASSWORD` its `value` is looked for.
pub const PAIR_REACH: u8 = 12;
/// The same, within the object that a secret's name opens.
pub const OBJECT_REACH: u8 = 20;
pub const MAX_BLOCK_LINES: u8 = 64;

/// Takes off what says where a line came from: `web-1 | `, `[INFO] ` or grep's `a.yml:3:`.
fn without_origin(line: &[u8]) -> &[u8] {
    let word_len = line.iter().take_while(|&&byte| byte > b' ' && !b"\"'(".contains(&byte)).count();
    let (word, rest) = line.split_at(word_len);
    match (word, rest.trim_ascii_start()) {
        // What a marker replaced was no origin.
        _ if shape::contains(word, crate::MARKER_OPENING) => line,
        ([b'[', .., b']'], _) if rest.starts_with(b" ") => rest,
        (_, [b'|', after @ ..]) => after,
        ([.., b'0'..=b'9', b':' | b'-'] | [.., b'0'..=b'9', b':' | b'-', b'-'], _)
            if word.contains(&b'.') =>
        {
            rest
        }
        _ => line,
    }
}

/// The length of grep's `a.yml-3-` or `3-`, which reads as the start of the name after it.
pub fn context_origin_len(name: &[u8]) -> usize {
    let digits = name.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if digits > 0 && name[digits..].starts_with(b"-") && !name.contains(&b'.') {
        return digits + 1;
    }
    let Some(dot) = memchr::memrchr(b'.', name) else { return 0 };
    let mut parts = name[dot..].split(|&byte| byte == b'-');
    match (parts.next(), parts.next(), parts.next()) {
        (Some(extension), Some(number @ [_, ..]), Some(_))
            if number.iter().all(u8::is_ascii_digit) =>
        {
            dot + extension.len() + number.len() + 2
        }
        _ => 0,
    }
}

/// Whether the text has no letters, but for its origin's or a timestamp's, and opens no list.
pub fn is_margin(text: &[u8]) -> bool {
    let text = without_origin(text);
    text.iter().enumerate().all(|(at, byte)| match byte {
        b'T' | b'Z' => at > 0 && text[at - 1].is_ascii_digit(),
        b't' => at > 0 && text[at - 1] == b'\\',
        _ => !byte.is_ascii_alphabetic() && !b"({,".contains(byte),
    })
}

/// Looks for the `value:` that follows a secret's `name:`, on this line or the next few.
pub fn pair_value(text: &Text, at: usize, class: NameClass, words_left: u8) -> Scan<Outcome> {
    let start = text.skip(at, |byte| !byte.is_ascii_alphabetic() && !b"\\}>".contains(&byte))?;
    let end = text.skip(start, |byte| byte.is_ascii_alphabetic())?;
    let word = shape::words(text.slice(start, end)).last().unwrap_or_default();
    if word == b"value" && text.before(start).ends_with(b"--") && text.at(end)? == b' ' {
        return values::value(text, end + 1, &Setting::new(Form::Argument, class));
    }
    // HTML's `<meta>` and Terraform's `variable` have their own words for it.
    let is_value = word.eq_ignore_ascii_case(b"value")
        || (word == b"content" && text.at(end)? == b'=')
        || (word == b"default" && text.at(text.skip_blanks(end)?)? == b'=');
    if is_value && let Some(found) = assignments::value_after_key(text, end, class)? {
        return Ok(found);
    }
    let (next, cost) = match text.line_break(end)? {
        Some(next) if matches!(text.at(next - 1)?, b'\r' | b'r') => (next, 0),
        Some(next) => (next, 4),
        // A timestamp's letters and a path's parts only prefix the line.
        None if end > start => (end, u8::from(end > start + 1 && !b"/.".contains(&text.at(end)?))),
        None if text.at(end)? == b'\\' => (end + text.escape(end)?.0 + 1, 0),
        None => return Ok(Outcome::NOTHING),
    };
    Ok(match words_left.checked_sub(cost) {
        Some(words_left) if !shape::is_one_of(word, "name key from") => {
            Outcome::go_on(next, Probe::PairValue { class, words_left })
        }
        _ => Outcome::NOTHING,
    })
}

/// Where the line's text starts, if that is deeper than `indent`. Up to there the line may hold a
/// prefix, such as a diff's mark or a number.
fn skip_indent(text: &Text, line: usize, indent: u8) -> Scan<Option<usize>> {
    let mut margin = line + usize::from(indent);
    for at in line..margin {
        if text.line_break(at)?.is_some() {
            return Ok(None);
        }
    }
    // From line 9 to line 10, grep's prefix grows.
    if indent > 0 && text.at(margin - 1)?.is_ascii_digit() && b":-".contains(&text.at(margin)?) {
        margin += 1;
    }
    let start = text.skip_blanks(margin)?;
    Ok((start > margin && is_margin(text.slice(line, margin))).then_some(start))
}

/// Masks the lines of a YAML block that are indented deeper than its name. Starts at a line's end.
pub fn block_line(
    text: &Text,
    at: usize,
    class: NameClass,
    indent: u8,
    lines_left: u8,
) -> Scan<Outcome> {
    let Some(line) = text.line_break(at)? else { return Ok(Outcome::NOTHING) };
    if matches!(text.at(line - 1)?, b'\r' | b'r') {
        return Ok(Outcome::go_on(line, Probe::BlockLine { class, indent, lines_left }));
    }
    let Some(start) = skip_indent(text, line, indent)? else { return Ok(Outcome::NOTHING) };
    text.hold_from(start);
    let end = text.skip(start, |byte| byte >= b' ' && !matches!(byte, b'\\' | b'"'))?;
    let value = text.slice(start, end);
    if lines_left == 0 || !judge::is_quoted_secret(value, b"", class) {
        return Ok(Outcome::NOTHING);
    }
    let span = Span::new(start, end, class.kind()).continuing(lines_left < MAX_BLOCK_LINES);
    Ok(match text.is_past_window(end) {
        true => Outcome::mask(span).then(end, Probe::ValueRest(values::Ending::Space)),
        false => Outcome::mask(span)
            .then(end, Probe::BlockLine { class, indent, lines_left: lines_left - 1 }),
    })
}

/// A value that stands alone, indented, on the line after its name. Starts at a line's end.
pub fn next_line(text: &Text, at: usize, class: NameClass, indent: u8) -> Scan<Outcome> {
    let Some(line) = text.line_break(at)? else { return Ok(Outcome::NOTHING) };
    if matches!(text.at(line - 1)?, b'\r' | b'r') {
        return Ok(Outcome::go_on(line, Probe::NextLine { class, indent }));
    }
    let Some(start) = skip_indent(text, line, indent)? else { return Ok(Outcome::NOTHING) };
    text.hold_from(start);
    let mut end = start;
    let quote = text.quote(start)?;
    if text.has(start + quote.map_or(0, Quote::width), b"--")? {
        return Ok(Outcome::NOTHING);
    }
    let is_quoted = quote.is_some();
    while text.line_break(end)?.is_none() && (is_quoted || text.quote(end)?.is_none()) {
        if matches!(text.at(end)?, b' ' | b':' | b'(' | b'<') {
            return Ok(Outcome::NOTHING);
        }
        end += text.escape(end)?.0.max(1);
    }
    values::value(
        text,
        start,
        &Setting::new(Form::Spaced, class.with_strictness(Strictness::Mixed)),
    )
}
