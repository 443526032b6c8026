//! The probes: small parsers that each know one kind of secret.
//!
//! A probe keeps no state but its own value and position, and reads only through [`Text`]. It
//! never reads past the end of a line in which it holds something back; to go on in the next
//! line, or past its window, it names a probe to follow it.

mod keys;
mod marks;
mod patterns;
mod tokens;
mod vendors;

pub use marks::unmarked_ending;
pub use patterns::{PatternError, Patterns};
pub use vendors::token_recipes;

use crate::rules::{Lexicon, Rules};
use crate::text::{Scan, Text};
use crate::triggers::TriggerList;

/// Where two finds start together, the one of lower rank names the secret.
const GENERAL_RANK: u8 = u8::MAX;

/// A stretch of the plain text to mask. Spans order by start, then by rank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    rank: u8,
    pub end: usize,
    pub kind: &'static str,
    /// This is a later piece of a secret that has been counted.
    pub continues: bool,
    /// The secret is a number in JSON, so its marker needs quotes, escaped this deep.
    pub quote_depth: Option<u8>,
}

impl Span {
    fn new(start: usize, end: usize, kind: &'static str) -> Span {
        Span { start, rank: GENERAL_RANK, end, kind, continues: false, quote_depth: None }
    }

    fn ranked(self, rank: u8) -> Span {
        Span { rank, ..self }
    }

    fn continuing(self, continues: bool) -> Span {
        Span { continues, ..self }
    }
}

#[derive(Default)]
pub struct Outcome {
    pub span: Option<Span>,
    pub next: [Option<(usize, Probe)>; 2],
}

impl Outcome {
    const NOTHING: Outcome = Outcome { span: None, next: [None; 2] };

    fn mask(span: Span) -> Outcome {
        Outcome { span: (span.start < span.end).then_some(span), ..Outcome::NOTHING }
    }

    fn go_on(at: usize, probe: Probe) -> Outcome {
        Outcome::NOTHING.then(at, probe)
    }

    fn then(self, at: usize, probe: Probe) -> Outcome {
        Outcome { span: self.span, next: [Some((at, probe)), self.next[0]] }
    }
}

pub struct Context<'a> {
    pub rules: &'a Rules,
    pub lexicon: &'a Lexicon,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Probe {
    Token(tokens::Prefix),
    TokenRest(tokens::Prefix),
    AwsSecret { words_left: u8 },
    Mark(u8),
    KeyArmour,
    KeyWithoutArmour,
    KeyBody(keys::Body),
    Pattern(u16),
    PatternRest(u16, patterns::State),
}

pub fn add_builtin_triggers(list: &mut TriggerList) {
    tokens::add_triggers(list);
    marks::add_triggers(list);
    keys::add_triggers(list);
}

impl Probe {
    pub fn run(self, context: &Context, text: &Text, at: usize) -> Scan<Outcome> {
        let outcome = match self {
            Probe::Token(prefix) => tokens::token(text, at, prefix),
            Probe::TokenRest(prefix) => tokens::rest(text, at, prefix),
            Probe::AwsSecret { words_left } => tokens::aws_secret(text, at, words_left),
            Probe::Mark(index) => marks::marked(text, at, index),
            Probe::KeyArmour => keys::armour(text, at),
            Probe::KeyWithoutArmour => keys::without_armour(text, at),
            Probe::KeyBody(body) => keys::body(text, at, body),
            Probe::Pattern(index) => context.rules.patterns().find(text, at, index),
            Probe::PatternRest(index, state) => {
                context.rules.patterns().rest(text, at, index, state)
            }
        }?;
        let Some(span) = outcome.span.filter(|span| !span.continues) else { return Ok(outcome) };
        if context.rules.patterns().allows(text.slice(span.start, span.end)) {
            return Ok(Outcome::NOTHING);
        }
        if text.touches_marker(span.start, span.end)? {
            return Ok(Outcome { span: None, ..outcome });
        }
        Ok(outcome)
    }

    /// A quick test that spares most triggers in ordinary text a run. It may only be true where
    /// the run would find nothing.
    #[inline]
    pub fn is_hopeless(self, plain: &[u8], at: usize) -> bool {
        match self {
            Probe::Token(prefix) => plain[at] != prefix.bytes()[0],
            _ => false,
        }
    }

    /// Whether the secret starts at the trigger, so that the start of a trigger is held back.
    pub fn masks_its_trigger(self) -> bool {
        match self {
            Probe::Token(prefix) => !prefix.vendor().keeps_prefix,
            Probe::KeyWithoutArmour => true,
            _ => false,
        }
    }

    pub fn needs_word_start(self) -> bool {
        true
    }
}
