//! A secret that stands alone on a line, under a sentence that announces it.

use super::lead::Name;
use super::lines::is_margin;
use super::names::{self, NameClass, SecretKind, Strictness};
use super::values::Ending;
use super::{Outcome, Probe, Span, harmless, judge};
use crate::shape;
use crate::text::{Scan, Text};

/// How many lines under the sentence the secret may stand.
pub const MAX_LINES: u8 = 3;
const MAX_SENTENCE_LEN: usize = 80;
const MAX_MARGIN_LEN: usize = 64;
/// They stand up to three words before the name: `your new API token`.
const POINTERS: [&[u8]; 6] = [b"this", b"This", b"your", b"Your", b"following", b"enerated"];

/// The end of the line, if it reads like `Use this password to log in:`. The name ends at `at`.
pub fn sentence_end(text: &Text, name: &Name, at: usize) -> Scan<Option<usize>> {
    let is_pointer = |word: &[u8]| {
        POINTERS.iter().any(|pointer| word.last() == pointer.last() && word.ends_with(pointer))
    };
    let mut last_words = name.lead.rsplit(|&byte| byte == b' ').skip(1).take(3);
    if name.class.kind > SecretKind::Secret
        || name.quote.is_some()
        || !name.lead.ends_with(b" ")
        || is_hopeless(text.slice(at, at + MAX_SENTENCE_LEN))
        || !last_words.any(is_pointer)
    {
        return Ok(None);
    }
    let mut colon = at;
    while colon < at + MAX_SENTENCE_LEN && !b":\\\"\n".contains(&text.at(colon)?) {
        colon += 1;
    }
    let subject = shape::words(text.slice(at, colon)).last().unwrap_or_default();
    if text.at(colon)? != b':' || str::from_utf8(subject).is_ok_and(names::describes) {
        return Ok(None);
    }
    let end = text.skip_blanks(colon + 1)?;
    Ok(text.line_break(end)?.map(|_| end))
}

/// Whether what has arrived after the name plainly does not end in a colon.
fn is_hopeless(rest: &[u8]) -> bool {
    memchr::memchr3(b':', b'"', b'\n', rest).is_some_and(|at| match rest[at..] {
        [b':', b' ', next, ..] | [b':', next, ..] => next > b' ' && next != b'\\',
        [b':'] => false,
        _ => true,
    })
}

/// Masks the next line that is not blank, if it is one random word. Starts at a line's end.
pub fn value(text: &Text, at: usize, class: NameClass, lines_left: u8) -> Scan<Outcome> {
    let Some(line) = text.line_break(at)? else { return Ok(Outcome::NOTHING) };
    if matches!(text.at(line - 1)?, b'\r' | b'r') {
        return Ok(Outcome::go_on(line, Probe::Announced { class, lines_left }));
    }
    let mut end = line;
    while end < line + MAX_MARGIN_LEN {
        text.hold_nothing();
        let diff_mark = usize::from(end == line && matches!(text.at(end)?, b'+' | b'-'));
        let start = text.skip_blanks(end + diff_mark)?;
        text.hold_from(start);
        end = text.skip(start, |byte| byte > b' ' && !b"\\\"'".contains(&byte))?;
        if matches!(text.at(end)?, b' ' | b'\t') {
            continue;
        }
        let (word, strictness) = (text.slice(start, end), Strictness::Generated);
        if is_margin(text.slice(line, start))
            && judge::meets(word, class.strictness.max(strictness))
            && !harmless::is_harmless(word)
        {
            let found = Outcome::mask(Span::new(start, end, class.kind()));
            return Ok(found.then_if(
                text.is_past_window(end),
                end,
                Probe::ValueRest(Ending::Space),
            ));
        }
        if lines_left > 1 && is_margin(text.slice(line, end)) && !text.is_past_window(end) {
            return Ok(Outcome::go_on(end, Probe::Announced { class, lines_left: lines_left - 1 }));
        }
        break;
    }
    Ok(Outcome::NOTHING)
}
