//! Makes chosen values of a JSON line smaller, and leaves every other byte as it is.
//!
//! A string stays a string, an array an array and an object an object. The largest values give up
//! the most, and wherever something is left out a note says how much.

use tailspool_common::grouped;
use tailspool_parse::json::Json;

use super::policy::is_untouchable;

/// No value is made smaller than this, which has room for a note.
const LEAST_BYTES: usize = 256;
/// Bounds our recursion, and how often a byte is parsed.
const MAX_DEPTH: usize = 24;
/// An array drops its last elements rather than shrink them all below this part of it.
const ELEMENT_SHARE: usize = 8;
/// A cut leaves each value this part of the budget, which is room for its paths and counts, unless
/// the values would then fill over half of it.
const VALUE_SHARE: usize = 64;

/// Each names values by a path of keys, in which `*` is any element or touchable member.
#[derive(Clone, Copy)]
pub(super) enum Cut {
    Within(&'static str),
    /// The same, for strings only.
    Strings(&'static str),
    /// Image and document blocks at any depth give way to text blocks: half of one is no use.
    Images(&'static str),
    /// An array loses its last elements, and the others stay whole.
    Trailing(&'static str),
}

pub(super) struct Shrinker<'a> {
    /// Ends each note. It needs no escaping, and has at most 150 bytes.
    pub whereabouts: &'a str,
}

impl Shrinker<'_> {
    /// None if the cuts cannot bring the message within the budget.
    pub fn fit(&self, message: Json<'_, str>, cuts: &[Cut], budget: usize) -> Option<String> {
        let mut shrunk: Option<String> = None;
        for &cut in cuts {
            let message = shrunk.as_deref().map_or(Some(message), Json::parse)?;
            let next = self.apply(message, cut, budget);
            if next.as_ref().map_or(message.raw().len(), String::len) <= budget {
                return next.or_else(|| Some(message.raw().to_owned()));
            }
            shrunk = next.or(shrunk);
        }
        None
    }

    /// Comes as near to the budget as one cut can. None if it saves nothing.
    fn apply(&self, message: Json<'_, str>, cut: Cut, budget: usize) -> Option<String> {
        let (Cut::Within(path) | Cut::Strings(path) | Cut::Images(path) | Cut::Trailing(path)) =
            cut;
        let mut values = Vec::new();
        select(message, path, "", &mut values);
        match cut {
            Cut::Within(_) => {}
            Cut::Strings(_) => values.retain(|value| value.is_string()),
            Cut::Trailing(_) => values.retain(|value| value.is_array()),
            Cut::Images(_) => {
                std::mem::take(&mut values).into_iter().for_each(|v| find_images(v, &mut values));
            }
        }
        let sizes: Vec<_> = values.iter().map(|value| value.raw().len()).collect();
        let room =
            sizes.iter().sum::<usize>().saturating_sub(message.raw().len().saturating_sub(budget));
        let share = budget / VALUE_SHARE.max(2 * sizes.len());
        let level = water_level(sizes, room).max(LEAST_BYTES).max(share);
        values.retain(|value| value.raw().len() > level);

        let (text, mut out, mut copied) = (message.raw(), String::new(), 0);
        for value in &values {
            let start = value.raw().as_ptr().addr() - text.as_ptr().addr();
            out.push_str(&text[copied..start]);
            copied = start + value.raw().len();
            match cut {
                Cut::Images(_) => out += &self.note_block(value.raw().len()),
                Cut::Trailing(_) => self.container(*value, level, usize::MAX, 0, &mut out),
                _ => self.value(*value, level, 0, &mut out),
            }
        }
        (!values.is_empty()).then(|| out + &text[copied..])
    }

    /// Writes at most `room` bytes, which is at least [`LEAST_BYTES`] if the value is larger.
    fn value(&self, value: Json<'_, str>, room: usize, depth: usize, out: &mut String) {
        let text = value.raw();
        if text.len() <= room {
            out.push_str(text);
        } else if text.starts_with(['{', '[']) {
            let least = match depth {
                MAX_DEPTH.. => usize::MAX,
                _ if text.starts_with('[') => LEAST_BYTES.max(room / ELEMENT_SHARE),
                _ => LEAST_BYTES,
            };
            self.container(value, room, least, depth, out);
        } else {
            let inner = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
            let inner = inner.unwrap_or(text);
            let keep = if is_base64(inner) { 0 } else { room - self.note(inner.len()).len() - 2 };
            let start = &inner[..escape_boundary(inner, keep)];
            out.extend(["\"", start, &self.note(inner.len() - start.len()), "\""]);
        }
    }

    /// Keeps each member for which there is room, were it shrunk to `least`. An array keeps none
    /// after the first that it drops, so that indices hold.
    fn container(
        &self,
        value: Json<'_, str>,
        room: usize,
        least: usize,
        depth: usize,
        out: &mut String,
    ) {
        let text = value.raw();
        let mut free = room - 2 - self.note_block(text.len()).len();
        let (mut kept, mut dropped, mut of_objects) = (Vec::new(), 0, false);
        for (key, member) in value.entries() {
            let key = key.is_string().then(|| key.raw());
            let framing = key.map_or(1, |key| key.len() + 2);
            match free.checked_sub(framing + member.raw().len().min(least)) {
                Some(left) if key.is_some() || dropped == 0 => {
                    free = left;
                    kept.push((key, member));
                }
                _ => dropped += framing + member.raw().len(),
            }
            of_objects |= member.is_object();
        }

        let sizes: Vec<_> = kept.iter().map(|(_, member)| member.raw().len()).collect();
        let room = free + sizes.iter().map(|&size| size.min(least)).sum::<usize>();
        let level = water_level(sizes, room).max(least);
        out.push_str(&text[..1]);
        for (key, member) in kept {
            out.extend(key.into_iter().flat_map(|key| [key, ":"]));
            self.value(member, level, depth + 1, out);
            out.push(',');
        }
        match (dropped, text.starts_with('{')) {
            (0, _) => out.truncate(out.trim_end_matches(',').len()),
            (_, true) => *out += &format!(r#""tailspool":"{}""#, self.note(dropped)),
            _ if of_objects => *out += &self.note_block(dropped),
            _ => *out += &format!(r#""{}""#, self.note(dropped)),
        }
        out.push_str(&text[text.len() - 1..]);
    }

    pub fn note(&self, bytes: usize) -> String {
        format!("[tailspool: {} bytes left out; {}]", grouped(bytes as u64), self.whereabouts)
    }

    /// The longest form of a note, and a valid content block.
    fn note_block(&self, bytes: usize) -> String {
        format!(r#"{{"type":"text","text":"{}"}}"#, self.note(bytes))
    }
}

/// Finds the values at a path that are large enough to shrink, in the order of the text.
fn select<'a>(value: Json<'a, str>, path: &str, its_key: &str, found: &mut Vec<Json<'a, str>>) {
    if value.raw().len() <= LEAST_BYTES {
        return;
    } else if path.is_empty() {
        return found.push(value);
    }
    let (step, rest) = path.split_once('.').unwrap_or((path, ""));
    for (key, member) in value.entries() {
        let key = key.string();
        // The parser needs every key of a conversation's `message` and of its blocks, so only a
        // path that names them leads there.
        let passed_over = || match (its_key, &*key) {
            ("", "message") => !member.get("content").raw().is_empty(),
            ("message", "content") => true,
            _ => is_untouchable(&key),
        };
        if key == step || step == "*" && !passed_over() {
            select(member, rest, step, found);
        }
    }
}

/// Among content blocks, and among those of their tool results.
fn find_images<'a>(blocks: Json<'a, str>, found: &mut Vec<Json<'a, str>>) {
    let is_image =
        |block: Json<'_, str>| matches!(&*block.get("type").string(), "image" | "document");
    for (_, block) in blocks.entries() {
        if is_image(block) {
            found.push(block);
        } else {
            let inner = block.get("content").entries().map(|(_, inner)| inner);
            found.extend(inner.filter(|&it| is_image(it)));
        }
    }
}

/// The greatest size to which the larger ones can be cut for all to fit in `room`.
fn water_level(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (place, &size) in sizes.iter().enumerate() {
        let level = room / (sizes.len() - place);
        if size > level {
            return level;
        }
        room -= size;
    }
    usize::MAX
}

/// The start of such a string would decode to a damaged file. One letter over and over is not one.
fn is_base64(text: &str) -> bool {
    let classes = [u8::is_ascii_uppercase, u8::is_ascii_lowercase];
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        && classes.iter().all(|class| text.as_bytes().iter().any(class))
}

/// The longest start of a JSON string's inside, within `most` bytes, that splits no character,
/// escape or surrogate pair.
fn escape_boundary(inner: &str, most: usize) -> usize {
    let (most, mut at) = (inner.floor_char_boundary(most), 0);
    while let Some(found) = inner[at..most].find('\\') {
        let escape = at + found;
        let len = match &inner.as_bytes()[escape + 1..] {
            [b'u', b'd' | b'D', digit, _, _, b'\\', b'u', ..] if b"89abAB".contains(digit) => 12,
            [b'u', ..] => 6,
            _ => 2,
        };
        at = escape + len;
        if at > most {
            return escape;
        }
    }
    most
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const SHRINKER: Shrinker<'_> = Shrinker { whereabouts: "see elsewhere" };

    fn fit(text: &str, budget: usize) -> String {
        let shrunk = SHRINKER.fit(Json::parse(text).unwrap(), &[Cut::Within("*")], budget).unwrap();
        assert!(shrunk.len() <= budget);
        shrunk
    }

    fn any_value(rng: &mut fastrand::Rng, depth: usize) -> Value {
        let count = [0, 1, 3, if depth < 2 { 40 } else { 2 }][rng.usize(..4)];
        match rng.u8(..if depth < 5 { 5 } else { 3 }) {
            0 => rng.u64(..).into(),
            1 | 2 => {
                let pieces = ["\"", "\\", "\u{1}", "é", "😀", "a", ","];
                (0..rng.usize(..400)).map(|_| pieces[rng.usize(..7)]).collect::<String>().into()
            }
            3 => (0..count).map(|_| any_value(rng, depth + 1)).collect(),
            _ => (0..count).map(|n| (format!("k{n}"), any_value(rng, depth + 1))).collect(),
        }
    }

    #[test]
    fn any_value_fits_stays_json_keeps_its_type_and_says_that_it_was_cut() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..1500 {
            let bulk = any_value(&mut rng, 0);
            let text = json!({ "bulk": bulk, "uuid": "u".repeat(300) }).to_string();
            let text = text.replace('😀', r"\ud83d\ude00");
            let shrunk = fit(&text, rng.usize(600..8000));
            let parsed: Value = serde_json::from_str(&shrunk).unwrap();
            assert_eq!(std::mem::discriminant(&parsed["bulk"]), std::mem::discriminant(&bulk));
            assert_eq!(parsed["uuid"], "u".repeat(300));
            assert!(shrunk == text || shrunk.contains("bytes left out; see elsewhere]"));
        }
    }

    #[test]
    fn what_a_decoder_would_refuse_or_change_keeps_its_bytes() {
        let odd = r#"{"z": "\ud83d", "\udc00":1e999,"a":123456789012345678901234567890,"bulk":"#;
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        for bulk in [deep, format!(r#""{}""#, r"\ud83d".repeat(5000))] {
            let shrunk = fit(&format!("{odd}{bulk}}}"), 8000);
            assert!(shrunk.starts_with(odd) && Json::parse(&shrunk).is_some(), "{shrunk}");
        }
    }
}
