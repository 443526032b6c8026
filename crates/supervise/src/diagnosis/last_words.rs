//! Reduces the end of an attempt's output to what stays the same when its failure recurs.
//!
//! An agent's work differs from one attempt to the next, so none of it may be compared.

use tailspool_parse::failure::{Claim, is_error_label, stable_words};

use super::structure::LineInTail;
use super::tail::TailLine;
use super::{SAME_MOMENT, Tail};

/// How far from the end we look for the line that names the error.
const LINES_SEARCHED: usize = 3;
/// A shorter last line, such as "exiting", says too little alone.
const ENOUGH_WORDS: usize = 4;

/// The message that an attempt ended on, without its numbers, ids and times.
pub(crate) fn last_words(tails: &[Tail]) -> Vec<String> {
    let mut outputs: Vec<_> = tails.iter().map(|tail| (tail.source, tail.lines())).collect();
    let ended = |lines: &[TailLine]| lines.first().map(|line| line.arrived);
    let end = outputs.iter().filter_map(|(_, lines)| ended(lines)).max();
    outputs.retain(|(_, lines)| ended(lines).is_some_and(|time| Some(time + SAME_MOMENT) >= end));

    let mut words: Vec<_> = outputs.iter().filter_map(|(_, lines)| error_message(lines)).collect();
    if words.is_empty() {
        let stderr_first = outputs.iter().min_by_key(|(source, _)| *source != "stderr");
        words.extend(stderr_first.map(|(_, lines)| last_sentence(lines)));
    }
    words.concat().iter().map(|text| Vec::from_iter(stable_words(text)).join(" ")).collect()
}

/// From the last line that names an error to the end.
fn error_message(lines: &[TailLine]) -> Option<Vec<&str>> {
    let located = (0..lines.len()).map(|index| LineInTail { lines, index });
    let mut closing = located.filter(|located| !located.is_continuation()).take(LINES_SEARCHED);
    let first = closing.find(|located| match located.claim() {
        Some(claim) => matches!(claim, Claim::Error(_)),
        None => located.line().text.split_whitespace().any(is_error_label),
    })?;
    Some(lines[..=first.index].iter().map(|line| &*line.text).collect())
}

fn last_sentence(lines: &[TailLine]) -> Vec<&str> {
    let mut words = 0;
    let is_needed = |text: &&str| {
        let needed = words < ENOUGH_WORDS;
        words += text.split_whitespace().count();
        needed
    };
    lines.iter().map(|line| &*line.text).take_while(is_needed).collect()
}
