//! Users' own patterns and exceptions.
//!
//! A pattern is a DFA tried at each byte that can start it, so it says exactly when an ending
//! could still become a match. Patterns work on bytes, within a line, and their classes are ASCII.

use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::primitives::StateID;
use regex_automata::util::{start, syntax};
use regex_automata::{Anchored, Input, MatchKind, meta};

use super::{Outcome, Probe, Span};
use crate::text::{Scan, Text, is_line_end};

const KIND: &str = "custom";
const MAX_DFA_BYTES: usize = 2 << 20;

pub type DfaState = StateID;

/// A pattern or an exception that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the pattern `{pattern}`: {reason}")]
pub struct PatternError {
    pattern: String,
    reason: String,
}

struct Pattern {
    dfa: dense::DFA<Vec<u32>>,
    /// Finds the first group within a match, if the pattern has one.
    groups: Option<meta::Regex>,
    can_start: [bool; 256],
}

#[derive(Default)]
pub struct Patterns {
    patterns: Vec<Pattern>,
    exceptions: Vec<meta::Regex>,
}

impl Patterns {
    pub fn add(&mut self, source: &str) -> Result<(), PatternError> {
        let regex = compile(source, source)?;
        if regex.is_match("") {
            return Err(PatternError::new(
                source,
                "it matches empty text; use `+` in place of `*`",
            ));
        }
        if self.patterns.len() == usize::from(u16::MAX) {
            return Err(PatternError::new(source, "there are too many; join some with `|`"));
        }
        let limits = dense::Config::new()
            .start_kind(StartKind::Anchored)
            .match_kind(MatchKind::LeftmostFirst)
            .dfa_size_limit(Some(MAX_DFA_BYTES))
            .determinize_size_limit(Some(MAX_DFA_BYTES));
        let dfa = dense::Builder::new()
            .configure(limits)
            .syntax(byte_syntax())
            .thompson(thompson::Config::new().utf8(false))
            .build(source)
            .map_err(|_| {
                PatternError::new(source, "it is too complex; split it or shorten its repeats")
            })?;
        let can_start = std::array::from_fn(|byte| {
            [None, Some(b' '), Some(b'a')]
                .into_iter()
                .filter_map(|before| begin(&dfa, before))
                .any(|state| !dfa.is_dead_state(dfa.next_state(state, byte as u8)))
        });
        let groups = (regex.captures_len() > 1).then_some(regex);
        self.patterns.push(Pattern { dfa, groups, can_start });
        Ok(())
    }

    pub fn add_exception(&mut self, source: &str) -> Result<(), PatternError> {
        compile(source, source)?;
        self.exceptions.push(compile(&format!(r"\A(?:{source})\z"), source)?);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// Whether an exception matches all of a value or a name.
    pub fn allows(&self, text: &[u8]) -> bool {
        self.exceptions.iter().any(|exception| exception.is_match(text))
    }

    /// The places from `from` on where a pattern may match.
    pub fn starts<'a>(
        &'a self,
        plain: &'a [u8],
        from: usize,
    ) -> impl Iterator<Item = (usize, Probe)> {
        (0..=u16::MAX).zip(&self.patterns).flat_map(move |(index, pattern)| {
            let can_start = move |&at: &usize| pattern.can_start[usize::from(plain[at])];
            (from..plain.len()).filter(can_start).map(move |at| (at, Probe::Pattern(index)))
        })
    }

    pub fn find(&self, text: &Text, at: usize, index: u16) -> Scan<Outcome> {
        let pattern = &self.patterns[usize::from(index)];
        let before = text.before(at).last().copied().filter(|&byte| !is_line_end(byte));
        let Some(state) = begin(&pattern.dfa, before) else { return Ok(Outcome::NOTHING) };
        // Whether `\b` holds here depends on what the marker replaced.
        if text.follows_marker(at) && pattern.dfa.universal_start_state(Anchored::Yes).is_none() {
            return Ok(Outcome::NOTHING);
        }
        text.hold_from(at);
        let (end, unfinished) = pattern.walk(text, at, state, Text::is_far)?;
        let Some(end) = end else { return Ok(Outcome::NOTHING) };
        let (start, group_end) = pattern.first_group(text, at, end)?.unwrap_or((at, end));
        Ok(match unfinished {
            Some((next, state)) if group_end == end => Outcome::mask(Span::new(start, next, KIND))
                .then(next, Probe::PatternRest(index, state)),
            _ => Outcome::mask(Span::new(start, group_end, KIND)),
        })
    }

    pub fn rest(&self, text: &Text, at: usize, index: u16, state: DfaState) -> Scan<Outcome> {
        text.hold_from(at);
        let piece = |end| Outcome::mask(Span::new(at, end, KIND).continuing(true));
        Ok(match self.patterns[usize::from(index)].walk(text, at, state, Text::is_stage_end)? {
            (Some(_), Some((next, state))) => {
                piece(next).then(next, Probe::PatternRest(index, state))
            }
            (Some(end), None) => piece(end),
            (None, _) => Outcome::NOTHING,
        })
    }
}

/// Where the match ends so far, and the place and state to go on from if it may grow.
type Walk = (Option<usize>, Option<(usize, DfaState)>);

impl Pattern {
    fn walk<'a>(
        &self,
        text: &Text<'a>,
        mut at: usize,
        mut state: DfaState,
        far: fn(&Text<'a>, usize) -> bool,
    ) -> Scan<Walk> {
        let mut end = None;
        while !far(text, at) {
            let byte = text.at(at)?;
            let ends_line = is_line_end(byte);
            state = if ends_line {
                self.dfa.next_eoi_state(state)
            } else {
                self.dfa.next_state(state, byte)
            };
            // The DFA tells of a match one byte after its end.
            if self.dfa.is_match_state(state) {
                end = Some(at);
            }
            if ends_line
                || self.dfa.is_dead_state(state)
                || (end == Some(at) && self.is_final(state))
            {
                return Ok((end, None));
            }
            at += 1;
        }
        Ok((end, (end == Some(at - 1)).then_some((at, state))))
    }

    fn is_final(&self, state: DfaState) -> bool {
        (0..=u8::MAX).rev().all(|byte| self.dfa.is_dead_state(self.dfa.next_state(state, byte)))
            && !self.dfa.is_match_state(self.dfa.next_eoi_state(state))
    }

    fn first_group(&self, text: &Text, at: usize, end: usize) -> Scan<Option<(usize, usize)>> {
        let Some(regex) = &self.groups else { return Ok(None) };
        // One byte on either side, for `\b`, `^` and `$`.
        let from = at - usize::from(text.before(at).last().is_some_and(|&byte| !is_line_end(byte)));
        let to = end + usize::from(!is_line_end(text.at(end)?));
        let input =
            Input::new(text.slice(from, to)).range(at - from..end - from).anchored(Anchored::Yes);
        let mut captures = regex.create_captures();
        regex.search_captures(&input, &mut captures);
        Ok(captures
            .iter()
            .skip(1)
            .flatten()
            .next()
            .map(|group| (from + group.start, from + group.end)))
    }
}

impl PatternError {
    fn new(pattern: &str, reason: impl ToString) -> Self {
        PatternError { pattern: pattern.to_owned(), reason: reason.to_string() }
    }
}

fn begin(dfa: &dense::DFA<Vec<u32>>, before: Option<u8>) -> Option<DfaState> {
    dfa.start_state(&start::Config::new().anchored(Anchored::Yes).look_behind(before)).ok()
}

fn byte_syntax() -> syntax::Config {
    syntax::Config::new().unicode(false).utf8(false)
}

fn compile(pattern: &str, source: &str) -> Result<meta::Regex, PatternError> {
    let config = meta::Config::new().utf8_empty(false);
    meta::Builder::new().configure(config).syntax(byte_syntax()).build(pattern).map_err(|error| {
        match error.syntax_error() {
            Some(syntax) => PatternError::new(source, syntax),
            None => PatternError::new(source, "it is too large; shorten its repeats"),
        }
    })
}
