//! Reduces the end of an attempt's output to what stays the same when its failure recurs.
//!
//! An agent's work differs from one attempt to the next, so none of it may be compared.

use super::quoting::is_error_label;
use super::structure::{Place, Reading};
use super::tail::Line;
use super::{SAME_MOMENT, Tail};

/// How far from the end we look for the line that names the error.
const LINES_SEARCHED: usize = 3;
/// A shorter last line, such as "exiting", says too little alone.
const ENOUGH_WORDS: usize = 4;

/// The message that an attempt ended on, without its numbers, ids and times.
pub(crate) fn last_words(tails: &[Tail]) -> Vec<String> {
    let mut outputs: Vec<_> = tails.iter().map(|tail| (tail.source, tail.lines())).collect();
    let ended = |lines: &[Line]| lines.first().map(|line| line.arrived);
    let end = outputs.iter().filter_map(|(_, lines)| ended(lines)).max();
    outputs.retain(|(_, lines)| ended(lines).is_some_and(|time| Some(time + SAME_MOMENT) >= end));

    let mut words: Vec<_> = outputs.iter().filter_map(|(_, lines)| error_message(lines)).collect();
    if words.is_empty() {
        let stderr_first = outputs.iter().min_by_key(|(source, _)| *source != "stderr");
        words.extend(stderr_first.map(|(_, lines)| last_sentence(lines)));
    }
    words.concat().iter().map(|text| generalize(text)).collect()
}

/// From the last line that names an error to the end.
fn error_message(lines: &[Line]) -> Option<Vec<&str>> {
    let places = (0..lines.len()).map(|index| Place { lines, index });
    let mut closing = places.filter(|place| !place.is_continuation()).take(LINES_SEARCHED);
    let first = closing.find(|place| match place.reading() {
        Reading::Error(_) => true,
        Reading::Quotation => false,
        Reading::Plain => place.line().text.split_whitespace().any(is_error_label),
    })?;
    Some(lines[..=first.index].iter().map(|line| &*line.text).collect())
}

fn last_sentence(lines: &[Line]) -> Vec<&str> {
    let mut words = 0;
    let is_needed = |text: &&str| {
        let needed = words < ENOUGH_WORDS;
        words += text.split_whitespace().count();
        needed
    };
    lines.iter().map(|line| &*line.text).take_while(is_needed).collect()
}

/// Keeps the words, and puts one `#` for each run of those that vary.
fn generalize(line: &str) -> String {
    let mut kept: Vec<&str> = Vec::new();
    let mut after_tmp = false;
    for word in line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-') {
        if !word.contains(char::is_alphanumeric) {
            continue;
        }
        // Temporary files are named at random: /tmp/tmp.qWeRty
        let is_temporary = std::mem::replace(&mut after_tmp, word == "tmp");
        let word = if is_temporary || varies(word) { "#" } else { word };
        if word != "#" || kept.last() != Some(&"#") {
            kept.push(word);
        }
    }
    kept.join(" ")
}

fn varies(word: &str) -> bool {
    const CALENDAR: &str =
        "Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec AM PM";
    let is_hex = word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    // A random id with no digit still changes case far more often than a name does.
    let humps = word.as_bytes().windows(2);
    let humps = humps.filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    let is_random = word.len() >= 16 && humps.count() * 6 > word.len();
    word.contains(|c: char| c.is_ascii_digit())
        || is_hex
        || is_random
        || word.starts_with("tmp")
        || CALENDAR.split(' ').any(|name| name == word)
}
