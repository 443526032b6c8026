//! Finds the secrets of a frame, also those that a program has wrapped, cut or half drawn.
//!
//! Nothing tells where a program broke a line, so the lines are read three ways: apart, glued and
//! spaced. What only the last two find must look like a secret or stand at the margin. A secret that
//! has been seen is known again by any eight of its characters, wherever scrolling or editing leaves them.

use std::ops::Range;
use std::sync::Arc;

use tailspool_common::Recent;
use tailspool_mask::{Found, Rules, is_plain_word, looks_random};

use super::emulator::Frame;

const FRAGMENT_LEN: usize = 8;
/// A program may keep this many columns free at its right.
const MARGIN_COLUMNS: usize = 8;
const BORDER: char = '│';
const MAX_CELLS: usize = 8;
/// What follows a text that was cut short.
const CUT_MARKS: [&str; 3] = ["…", "...", "^C"];
const MAX_CUTS: usize = 4;

pub(super) struct ScreenSecrets {
    rules: Arc<Rules>,
    /// Of the secrets so far, with their kinds. They are only ever in memory.
    fragments: Recent<&'static str, 16_384>,
}

/// A line or a table's cell, without the indent and the decoration around it.
struct Strip<'a> {
    line: usize,
    offset: usize,
    text: &'a str,
    /// The column of its end, and how many are free after that.
    end_column: usize,
    room: usize,
    adjoins: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Apart,
    Glued,
    Spaced,
}

impl ScreenSecrets {
    pub fn new(rules: Arc<Rules>) -> Self {
        Self { rules, fragments: Recent::default() }
    }

    /// For each line. Of one that is not new, only what its neighbours can change.
    pub fn find(&mut self, frame: &Frame, is_new: &[bool]) -> Vec<Vec<Found>> {
        let mut found = vec![Vec::new(); frame.lines.len()];
        if !self.rules.is_enabled() || !is_new.contains(&true) {
            return found;
        }
        let cells = (0..MAX_CELLS).map(|cell| strips(frame, Some(cell)));
        for strips in [strips(frame, None)].into_iter().chain(cells).filter(|it| !it.is_empty()) {
            let mut in_strips = vec![Vec::new(); strips.len()];
            for reading in [Reading::Apart, Reading::Glued, Reading::Spaced] {
                self.read(&strips, reading, &mut in_strips);
            }
            let new = (0..strips.len()).filter(|&index| is_new[strips[index].line]);
            let begun = Vec::from_iter(new.map(|it| (it, self.begun(&strips, it, &in_strips))));
            begun.into_iter().for_each(|(index, secrets)| in_strips[index].extend(secrets));
            find_headless(&strips, frame.is_window, &mut in_strips);
            for (strip, secrets) in strips.iter().zip(in_strips) {
                found[strip.line].extend(secrets.into_iter().map(|Found { range, kind }| Found {
                    range: strip.offset + range.start..strip.offset + range.end,
                    kind,
                }));
            }
        }
        for (line, secrets) in frame.lines.iter().zip(&found) {
            self.learn(line.text.as_bytes(), secrets);
        }
        for (line, secrets) in frame.lines.iter().zip(&mut found) {
            let recognised = self.recognise(line.text.as_bytes(), secrets);
            self.learn(line.text.as_bytes(), &recognised);
            secrets.extend(recognised);
        }
        found
    }

    fn read(&self, strips: &[Strip<'_>], reading: Reading, found: &mut [Vec<Found>]) {
        let (mut text, mut starts) = (String::new(), Vec::new());
        for (index, strip) in strips.iter().enumerate() {
            text.push_str(strips[..index].last().map_or("", |last| joint(last, strip, reading)));
            starts.push(text.len());
            text.push_str(strip.text);
        }
        text.push('\n');
        for Found { range, kind } in self.rules.locate(text.as_bytes()) {
            let first = starts.partition_point(|&start| start <= range.start) - 1;
            let parts = (first..strips.len()).take_while(|&index| starts[index] < range.end);
            let parts = parts.map(|index| {
                let end = (range.end - starts[index]).min(strips[index].text.len());
                (index, range.start.saturating_sub(starts[index])..end)
            });
            let mut parts = Vec::from_iter(parts.filter(|(_, part)| !part.is_empty()));
            if reading != Reading::Apart && kind != "known" {
                parts.truncate(believable(strips, &parts, found));
            }
            parts.into_iter().for_each(|(index, range)| found[index].push(Found { range, kind }));
        }
    }

    /// The starts of secrets at which a strip breaks off.
    fn begun(&self, strips: &[Strip<'_>], index: usize, found: &[Vec<Found>]) -> Vec<Found> {
        let strip = &strips[index];
        let cuts = CUT_MARKS.iter().flat_map(|mark| strip.text.match_indices(mark).take(MAX_CUTS));
        let ends = cuts.map(|(at, _)| at).chain([strip.text.len()]);
        // A lone word may go on from what is above it.
        let mut heads = vec![String::new()];
        if strip.adjoins && !strip.text.contains(' ') {
            let (above, in_above) = (&strips[index - 1], &found[index - 1]);
            if in_above.iter().any(Found::is_private_key) {
                heads.push(format!("-----BEGIN PRIVATE KEY-----\n{}\n", above.text));
            } else if !reaches(in_above, above.text.len()) {
                heads.extend([above.text.to_owned(), format!("{} ", above.text)]);
            }
        }
        let found = &found[index];
        let begun_at = |end: usize| {
            heads.iter().find_map(|head| {
                let text = [head, &strip.text[..end]].concat();
                let Found { range, kind } = self.rules.begun_secret(text.as_bytes())?;
                Some(Found { range: range.start.saturating_sub(head.len())..end, kind })
            })
        };
        ends.filter(|&end| end > 0 && !reaches(found, end)).filter_map(begun_at).collect()
    }

    fn learn(&mut self, line: &[u8], secrets: &[Found]) {
        for secret in secrets {
            for fragment in fragments(&line[secret.range.clone()]) {
                if self.fragments.get_mut(fragment).is_none() {
                    self.fragments.insert(fragment, secret.kind, 1);
                }
            }
        }
    }

    /// The words that have a fragment of an earlier secret, and are not wholly `found`.
    fn recognise(&mut self, line: &[u8], found: &[Found]) -> Vec<Found> {
        let mut recognised: Vec<Found> = Vec::new();
        if self.fragments.values().next().is_none() {
            return recognised;
        }
        for (at, window) in line.array_windows::<FRAGMENT_LEN>().enumerate() {
            let covers = |it: &Found| it.range.start <= at && at + FRAGMENT_LEN <= it.range.end;
            if !recognised.last().is_some_and(covers)
                && let Some(&mut kind) = self.fragments.get_mut(u64::from_le_bytes(*window))
                && !found.iter().any(covers)
            {
                let start = line[..at].iter().rposition(|&byte| !is_token_byte(byte));
                let end = at + FRAGMENT_LEN + token_len(&line[at + FRAGMENT_LEN..]);
                recognised.push(Found { range: start.map_or(0, |before| before + 1)..end, kind });
            }
        }
        recognised
    }
}

/// Sorts secrets and unites those that touch. One whose kind is known gives it.
pub(super) fn merge(secrets: &mut Vec<Found>) {
    secrets.sort_by_key(|secret| (secret.range.start, secret.kind == "secret"));
    secrets.dedup_by(|next, kept| {
        let touches = next.range.start <= kept.range.end;
        if touches {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        touches
    });
}

/// Whether something random is left in a line whose `secrets` are masked.
pub(super) fn has_random_word(line: &str, secrets: &[Found]) -> bool {
    let mut masked = Vec::new();
    Found::mask_all(secrets, line.as_bytes(), 0..line.len(), &mut masked);
    let mut words = masked.split(|byte| !byte.is_ascii_alphanumeric());
    words.any(|word| word.len() >= FRAGMENT_LEN && !is_plain_word(word))
}

/// Those that harmless text is unlikely to have.
fn fragments(secret: &[u8]) -> impl Iterator<Item = u64> {
    let is_telling =
        |it: &&[u8; FRAGMENT_LEN]| it.iter().all(u8::is_ascii_graphic) && !is_plain_word(*it);
    secret.array_windows().filter(is_telling).map(|window| u64::from_le_bytes(*window))
}

/// Each line, or the cell of that number in each line that has one.
fn strips(frame: &Frame, cell: Option<usize>) -> Vec<Strip<'_>> {
    let mut strips: Vec<Strip<'_>> = Vec::new();
    for (index, line) in frame.lines.iter().enumerate() {
        let text = line.text.as_str();
        let Some(place) = cell.map_or(Some(0..text.len()), |cell| find_cell(text, cell)) else {
            continue;
        };
        let above = frame.lines[..index].last().filter(|_| line.adjoins);
        let kept = undecorated(text, place.clone(), above.map_or("", |above| &above.text));
        if kept.is_empty() {
            continue;
        }
        let column = |at: usize| text[..at].chars().count();
        let columns = frame.columns.max(1);
        let end_column = (column(kept.end) - 1) % columns + 1;
        let has_border = cell.is_some() && place.end < text.len();
        let room = match has_border {
            true => column(place.end) - column(kept.end),
            false => columns - end_column,
        };
        let adjoins = line.adjoins && strips.last().is_some_and(|last| last.line + 1 == index);
        let (offset, text) = (kept.start, &text[kept]);
        strips.push(Strip { line: index, offset, text, end_column, room, adjoins });
    }
    strips
}

fn find_cell(line: &str, number: usize) -> Option<Range<usize>> {
    let cell = line.split(BORDER).nth(number).filter(|cell| cell.len() < line.len())?;
    let start = cell.as_ptr().addr() - line.as_ptr().addr();
    Some(start..start + cell.len())
}

/// Without blanks and symbols at its ends, or a quote's or a diff's sign that the line above has too.
fn undecorated(line: &str, place: Range<usize>, above: &str) -> Range<usize> {
    let is_decoration = |c: char| c == ' ' || !c.is_ascii() && !c.is_alphanumeric();
    let mut text = line[place.clone()].trim_start_matches(is_decoration);
    let column = line[..place.end - text.len()].chars().count();
    if let Some(sign @ ('+' | '-' | '>' | '|' | '#')) = above.chars().nth(column)
        && let Some(rest) = text.strip_prefix(sign).filter(|rest| !rest.starts_with("--"))
    {
        text = rest.trim_start();
    }
    let start = place.end - text.len();
    let text = text.strip_suffix(" |").unwrap_or(text).trim_end_matches(is_decoration);
    start..start + text.len()
}

fn joint(above: &Strip<'_>, below: &Strip<'_>, reading: Reading) -> &'static str {
    let is_full = above.room <= MARGIN_COLUMNS;
    let has_break = above.text.ends_with(['-', '_', '/', '.', '+', '=']);
    let last_word = above.text.rsplit(' ').next().unwrap_or_default();
    match reading {
        _ if !below.adjoins => "\n",
        Reading::Apart => "\n",
        Reading::Glued if is_full || has_break => "",
        // It may have been wrapped to a narrower width than the screen's.
        Reading::Glued if above.end_column + MARGIN_COLUMNS >= below.end_column => "",
        Reading::Glued => "\n",
        Reading::Spaced if is_plain_word(last_word.as_bytes()) => " ",
        Reading::Spaced if is_full || has_break || last_word == above.text => "",
        Reading::Spaced => " ",
    }
}

/// How many of the `parts` of a secret in joined strips to believe, given what else is `found`.
fn believable(
    strips: &[Strip<'_>],
    parts: &[(usize, Range<usize>)],
    found: &[Vec<Found>],
) -> usize {
    let bytes =
        |(index, part): &(usize, Range<usize>)| &strips[*index].text.as_bytes()[part.clone()];
    let was_wrapped = |&(index, ref part): &(usize, Range<usize>)| {
        let above = strips[..index].last().filter(|_| strips[index].adjoins && part.start == 0);
        above.is_some_and(|above| above.room <= part.len() + MARGIN_COLUMNS)
    };
    if parts.iter().all(|part| is_plain_word(bytes(part)) && !was_wrapped(part)) {
        return 0;
    }
    // A secret that is whole without the line before does not swallow the word which that ends with.
    if let [head, (next, _), ..] = parts
        && is_plain_word(bytes(head))
        && found[*next].iter().any(|secret| secret.range.start == 0 && !secret.is_private_key())
    {
        return 0;
    }
    // Likewise the word which the next line starts with.
    let is_next_word = |part: &(usize, Range<usize>)| {
        let (above, line) = (&strips[part.0 - 1], strips[part.0].text.as_bytes());
        let word = &line[..token_len(line)];
        let is_name = matches!(line[word.len()..], [b'=' | b':', b' ' | b'!'..=b'<' | b'>'.., ..]);
        let may_be_rest = above.room <= MARGIN_COLUMNS && !word.iter().any(u8::is_ascii_lowercase);
        let word =
            if is_name { word } else { bytes(part).split(|&it| it == b' ').next().unwrap_or(word) };
        let is_small_word = word.len() < FRAGMENT_LEN && word.iter().all(u8::is_ascii_lowercase);
        let is_whole = reaches(&found[part.0 - 1], above.text.len())
            || is_small_word && part.0 > parts[0].0 + 1;
        is_whole && is_plain_word(word) && (is_name || !may_be_rest || word.starts_with(b"--"))
    };
    parts.iter().skip(1).position(is_next_word).map_or(parts.len(), |count| count + 1)
}

/// Finds random words whose start is out of sight: above the top of a window, or left of the `<` of
/// a line editor that scrolls sideways.
fn find_headless(strips: &[Strip<'_>], is_window: bool, found: &mut [Vec<Found>]) {
    let mut goes_on = false;
    for (index, strip) in strips.iter().enumerate() {
        let start = usize::from(strip.offset == 0 && strip.text.starts_with('<'));
        let text = &strip.text.as_bytes()[start..];
        let word = &text[..token_len(text)];
        // A title may stand above the window.
        let is_at_edge = start > 0 || is_window && strip.line < 2 || goes_on && strip.adjoins;
        let is_headless = is_at_edge
            && word.len() >= FRAGMENT_LEN
            && word.iter().any(u8::is_ascii_uppercase)
            && looks_random(word);
        if is_headless && !reaches(&found[index], start + word.len()) {
            found[index].push(Found { range: start..start + word.len(), kind: "secret" });
        }
        goes_on = is_headless && word.len() == text.len();
    }
}

fn reaches(found: &[Found], end: usize) -> bool {
    found.iter().any(|secret| secret.range.start < end && end <= secret.range.end)
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-+/".contains(&byte)
}

fn token_len(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| is_token_byte(byte)).count()
}
