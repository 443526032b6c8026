//! The probes: small parsers that each know one kind of secret.
//!
//! A probe keeps no state but its own value and position, and reads only through [`Text`]. It
//! never reads past the end of a line in which it holds something back; to go on in the next
//! line, or past its window, it names a probe to follow it.

mod announced;
mod assignments;
mod bare;
mod ci;
mod code;
mod commands;
mod expressions;
mod harmless;
mod headers;
mod judge;
mod keys;
mod known;
mod kubernetes;
mod lead;
mod lines;
mod marks;
mod markup;
mod names;
mod patterns;
mod piped;
mod positions;
mod spaced;
mod tokens;
mod urls;
mod values;
mod vendors;

pub use known::KnownValues;
pub use patterns::{PatternError, Patterns};
pub use urls::data_source_ending;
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

    /// The same span, where the position `from` has become `to`.
    pub fn moved(self, from: usize, to: usize) -> Span {
        Span { start: self.start - from + to, end: self.end - from + to, ..self }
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

    fn mask_if(is_secret: bool, span: Span) -> Outcome {
        if is_secret { Outcome::mask(span) } else { Outcome::NOTHING }
    }

    fn go_on(at: usize, probe: Probe) -> Outcome {
        Outcome::NOTHING.then(at, probe)
    }

    fn then(self, at: usize, probe: Probe) -> Outcome {
        Outcome { span: self.span, next: [Some((at, probe)), self.next[0]] }
    }

    fn then_if(self, goes_on: bool, at: usize, probe: Probe) -> Outcome {
        if goes_on { self.then(at, probe) } else { self }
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
    WebKey,
    Name,
    PairValue { class: names::NameClass, words_left: u8 },
    BlockLine { class: names::NameClass, indent: u8, lines_left: u8 },
    NextLine { class: names::NameClass, indent: u8 },
    NextItem { class: names::NameClass, in_list: bool },
    NextElement { class: names::NameClass, lines_left: u8 },
    Announced { class: names::NameClass, lines_left: u8 },
    ValueRest(values::Ending),
    Manifest(u8),
    ManifestWord { section: kubernetes::Section, words_left: u8 },
    Bearer,
    Cookie,
    NextCookie,
    Url(u8),
    Pgpass,
    GoDataSource,
    Program(u8),
    Arguments(u8),
    Echo,
    HereString,
    CiCommand,
    KeyedCall,
    CookieJar,
    Known(u32, known::Coverage),
    KnownRest(known::Progress),
    Pattern(u16),
    PatternRest(u16, patterns::DfaState),
}

pub fn add_builtin_triggers(list: &mut TriggerList) {
    tokens::add_triggers(list);
    marks::add_triggers(list);
    keys::add_triggers(list);
    names::add_triggers(list);
    urls::add_triggers(list);
    commands::add_triggers(list);
    piped::add_triggers(list);
    ci::add_triggers(list);
    kubernetes::add_triggers(list);
    positions::add_triggers(list);
    list.add(b"bearer", Probe::Bearer);
}

/// From where the text must be held back, in case a trigger follows that masks what is before it.
pub fn undecided_ending(plain: &[u8]) -> Option<usize> {
    [marks::unmarked_ending(plain), urls::data_source_ending(plain)].into_iter().flatten().min()
}

/// The probe that goes on after a marker, whatever stands before it: each cookie stands for itself.
pub fn after_marker(kind: &[u8]) -> Option<Probe> {
    (kind == b"cookie").then_some(Probe::NextCookie)
}

/// Whether the name alone makes its value a secret.
pub fn is_secret_name(name: &[u8]) -> bool {
    names::name_class(name).is_some_and(|class| {
        class.strictness <= names::Strictness::Mixed && class.kind <= names::SecretKind::Secret
    })
}

/// Whether the name speaks of a secret at all, which is enough in a file of secrets.
pub fn hints_at_secret(name: &[u8]) -> bool {
    names::name_class(name).is_some_and(|class| class.kind <= names::SecretKind::Cookie)
}

/// Whether an environment variable is a secret, by its name and its value.
pub fn is_secret_variable(name: &[u8], value: &[u8]) -> bool {
    let class = names::name_class(name).filter(|class| class.kind <= names::SecretKind::Cookie);
    class.is_some_and(|class| value.contains(&b'\n') || judge::is_quoted_secret(value, name, class))
}

pub fn is_common_word(word: &[u8]) -> bool {
    harmless::is_non_value(word)
        || crate::shape::is_one_of(word, "password secret postgres welcome")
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
            Probe::WebKey => keys::web_key(text, at),
            Probe::Name => assignments::name(context, text, at),
            Probe::PairValue { class, words_left } => {
                lines::pair_value(text, at, class, words_left)
            }
            Probe::BlockLine { class, indent, lines_left } => {
                lines::block_line(text, at, class, indent, lines_left)
            }
            Probe::NextLine { class, indent } => lines::next_line(text, at, class, indent),
            Probe::NextItem { class, in_list } => values::next_item(text, at, class, in_list),
            Probe::NextElement { class, lines_left } => {
                markup::next_element(text, at, class, lines_left)
            }
            Probe::ValueRest(ending) => values::rest(text, at, ending),
            Probe::Announced { class, lines_left } => announced::value(text, at, class, lines_left),
            Probe::Manifest(index) => kubernetes::opening(text, at, index),
            Probe::ManifestWord { section, words_left } => {
                kubernetes::word(text, at, section, words_left)
            }
            Probe::Bearer => headers::bearer(text, at),
            Probe::Cookie => headers::cookie(text, at),
            Probe::NextCookie => headers::next_cookie(text, at),
            Probe::Url(index) => urls::url(text, at, index),
            Probe::Pgpass => urls::pgpass(text, at),
            Probe::GoDataSource => urls::go_data_source(text, at),
            Probe::Program(index) => commands::program(text, at, index),
            Probe::Arguments(index) => commands::arguments(text, at, index),
            Probe::Echo => piped::echo(text, at),
            Probe::HereString => piped::here_string(text, at),
            Probe::CiCommand => ci::command(text, at),
            Probe::KeyedCall => positions::keyed_call(text, at),
            Probe::CookieJar => positions::cookie_jar(text, at),
            Probe::Known(form, coverage) => context.lexicon.known.find(text, at, form, coverage),
            Probe::KnownRest(progress) => context.lexicon.known.rest(text, at, progress),
            Probe::Pattern(index) => context.rules.patterns().find(text, at, index),
            Probe::PatternRest(index, state) => {
                context.rules.patterns().rest(text, at, index, state)
            }
        }?;
        let is_known = matches!(self, Probe::Known(..) | Probe::KnownRest(_));
        let is_allowed = |span: Span| {
            !span.continues && context.rules.patterns().allows(text.slice(span.start, span.end))
        };
        Ok(if !is_known && outcome.span.is_some_and(is_allowed) {
            Outcome::NOTHING
        } else {
            outcome
        })
    }

    /// Whether a marker earlier in the line could make the trigger find more. The others only ask
    /// what stands just before them, and a marker is the answer that makes them find the least.
    pub fn heeds_its_line(self) -> bool {
        !matches!(
            self,
            Probe::Token(_)
                | Probe::Mark(_)
                | Probe::Known(..)
                | Probe::Manifest(_)
                | Probe::GoDataSource
                | Probe::KeyArmour
                | Probe::KeyWithoutArmour
                | Probe::WebKey
        )
    }

    /// A quick test that spares most triggers in ordinary text a run. Where it is true, a run on
    /// less input must not have found anything.
    #[inline(always)]
    pub fn is_hopeless(self, plain: &[u8], at: usize) -> bool {
        match self {
            Probe::Token(prefix) => tokens::is_hopeless(plain, at, prefix),
            Probe::Name => assignments::is_hopeless(plain, at),
            Probe::Url(_) => urls::is_hopeless(plain, at),
            Probe::Program(index) => commands::is_hopeless(plain, at, index),
            _ => false,
        }
    }

    /// Whether the secret starts at the trigger, so that the start of a trigger is held back.
    pub fn masks_its_trigger(self) -> bool {
        match self {
            Probe::Token(prefix) => !prefix.vendor().keeps_prefix,
            Probe::KeyWithoutArmour => true,
            Probe::Known(_, coverage) => coverage != known::Coverage::AfterTrigger,
            _ => false,
        }
    }

    pub fn needs_word_start(self) -> bool {
        !matches!(self, Probe::Known(_, known::Coverage::All))
    }
}
