//! Which records a reader wants. No filter hides a gap.

use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use regex_syntax::hir::{Hir, HirKind};
use tailspool_journal::{Level, Micros, Record, Summary};
use tailspool_parse::content::ContentRule;
use tailspool_parse::events::Event;

use crate::withhold::{is_withheld, may_hold_content};
use crate::{Error, Result};

/// At worst, each unit of a pattern's width costs a few milliseconds on the longest record.
const MAX_WIDTH: usize = 1024;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Hides each record that is stamped before it, wherever it stands.
    pub not_before: Option<Micros>,
    /// Exclusive.
    pub until: Option<Micros>,
    /// A minimum. A record without a level counts as `info`, unless it is an agent's error, failed
    /// call or warning. A guard's event of a failed call passes as an error.
    pub level: Option<Level>,
    /// Empty means all.
    pub sources: Vec<String>,
    pub pattern: Option<Pattern>,
    /// Lines to show on each side of a match.
    pub context: usize,
    /// What is content by this rule is only counted, whatever the level and the pattern, so that no
    /// count reveals what it says. A command's arguments are left out.
    pub withhold: Option<ContentRule>,
    /// With it, the level and the sources choose among lines alone.
    pub topics: Option<Topics>,
}

/// For a reader that follows lines and events on separate terms.
#[derive(Clone, Copy, Debug)]
pub struct Topics {
    pub lines: bool,
    pub events: bool,
    /// Hides each line that is stamped before it, wherever it stands.
    pub lines_since: Option<Micros>,
}

impl Filter {
    pub(crate) fn passes_all(&self) -> bool {
        matches!(
            self,
            Self { not_before: None, until: None, level: None, sources, pattern: None, context: _, withhold: None, topics: None }
                if sources.is_empty()
        )
    }

    /// All but the pattern, which looks at whole lines.
    #[inline]
    pub fn allows(&self, record: &Record<'_>) -> bool {
        self.allows_origin(record)
            && (self.allows_level(record.level) || self.topics.is_some() && !record.is_line())
            && !self.hides(record)
    }

    #[inline]
    pub(crate) fn withholds(&self, record: &Record<'_>) -> bool {
        self.hides(record) && self.allows_origin(record)
    }

    /// Whether agents' lines are read for their levels. Those would tell of withheld content.
    pub fn reads_agents(&self) -> bool {
        self.level > Some(Level::Info) && self.withhold.is_none() && self.topics.is_none()
    }

    /// Whether a record that it does not allow may pass by what an agent says in it.
    #[inline]
    pub(crate) fn may_allow_as_agents(&self, record: &Record<'_>) -> bool {
        record.content && record.level.is_none() && record.is_line() && self.allows_origin(record)
    }

    /// A guard stores a failed call as a warning, and no line of an agent need tell of it.
    #[inline]
    pub(crate) fn allows_as_failed_call(&self, record: &Record<'_>) -> bool {
        record.level == Some(Level::Warn)
            && matches!(Event::of(record), Some(Event::ToolCall(call)) if call.error == Some(true))
            && self.allows_origin(record)
            && !self.hides(record)
    }

    fn hides(&self, record: &Record<'_>) -> bool {
        is_withheld(self.withhold, record)
    }

    fn allows_origin(&self, record: &Record<'_>) -> bool {
        let has_source =
            || self.sources.is_empty() || self.sources.iter().any(|source| source == record.source);
        self.until.is_none_or(|until| record.time < until)
            && self.not_before.is_none_or(|start| record.time >= start)
            && match self.topics {
                None => has_source(),
                Some(topics) if !record.is_line() => topics.events,
                Some(Topics { lines, lines_since, .. }) => {
                    lines && lines_since.is_none_or(|since| record.time >= since) && has_source()
                }
            }
    }

    /// False only if nothing in the block can be wanted.
    pub(crate) fn may_want(&self, block: &Summary) -> bool {
        let mut levels = Level::ALL.map(Some).into_iter().chain([None]);
        let may_want_lines = |topics: Topics| {
            topics.lines && topics.lines_since.is_none_or(|since| block.latest >= since)
        };
        block.gaps > 0
            || block.events > 0 && self.topics.is_some_and(|topics| topics.events)
            || self.topics.is_none_or(may_want_lines)
                && self.until.is_none_or(|until| block.earliest < until)
                && self.not_before.is_none_or(|start| block.latest >= start)
                && (self.withhold.is_some_and(|rule| may_hold_content(rule, block))
                    || self.reads_agents() && block.levels[1][0] > 0
                    || block.events > 0 && block.with_level(Some(Level::Warn)) > 0
                    || levels.any(|level| self.allows_level(level) && block.with_level(level) > 0))
    }

    fn allows_level(&self, level: Option<Level>) -> bool {
        self.level.is_none_or(|minimum| level.unwrap_or(Level::Info) >= minimum)
    }
}

/// A regular expression over a line's bytes. `^` and `$` also match beside a carriage return.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub(crate) regex: Regex,
    text: String,
    /// A filter also holds it against a record's text as people see it.
    pub(crate) is_visible: bool,
}

impl Pattern {
    pub fn new(pattern: &str, ignore_case: bool) -> Result<Self> {
        Self::compile(pattern, ignore_case, 10 << 20)
    }

    /// For a search that must answer in time, and cannot stop inside a record. Compiled, it may
    /// take `max_bytes`.
    pub fn within(pattern: &str, ignore_case: bool, max_bytes: usize) -> Result<Self> {
        let parsed = syntax::parse_with(pattern, &dialect().case_insensitive(ignore_case));
        if parsed.is_ok_and(|parsed| width(&parsed, false) > MAX_WIDTH) {
            let cause = "it is too large; with its repetitions expanded, it may have at most 1,024 \
                 classes, groups and assertions";
            return Err(Error::BadPattern { pattern: pattern.into(), cause: cause.into() });
        }
        Self::compile(pattern, ignore_case, max_bytes)
    }

    fn compile(pattern: &str, ignore_case: bool, max_bytes: usize) -> Result<Self> {
        let built = Regex::builder()
            .syntax(dialect().case_insensitive(ignore_case))
            .configure(Regex::config().utf8_empty(false).nfa_size_limit(Some(max_bytes)))
            .build(pattern);
        let text = format!("{}{pattern}", if ignore_case { "(?i)" } else { "" });
        built.map(|regex| Self { regex, text, is_visible: false }).map_err(|error| {
            // The parser's message draws the pattern above the cause.
            let message = error.syntax_error().map(ToString::to_string);
            let cause = message.as_deref().and_then(|message| message.rsplit("error: ").next());
            let cause = cause.unwrap_or("it is too large").into();
            Error::BadPattern { pattern: pattern.into(), cause }
        })
    }

    /// As a filter, it then also finds what is [seen](crate::find_visible) of a record.
    #[must_use]
    pub fn or_visible(self, is_visible: bool) -> Self {
        Self { is_visible, ..self }
    }

    /// Matches any text that holds a match of this pattern, whatever stands around that.
    pub(crate) fn sieve(&self) -> Option<Regex> {
        if self.is_visible {
            return None;
        }
        let pattern = syntax::parse_with(&self.text, &dialect()).ok()?;
        if pattern.properties().look_set().is_empty() {
            return Some(self.regex.clone());
        }
        self.loosened(&Hir::clone)
    }

    /// Without its assertions, and with what `widen` makes of each literal and class.
    pub(crate) fn loosened(&self, widen: &dyn Fn(&Hir) -> Hir) -> Option<Regex> {
        let pattern = syntax::parse_with(&self.text, &dialect()).ok()?;
        let config = Regex::config().utf8_empty(false);
        Regex::builder().configure(config).build_from_hir(&loosened(&pattern, widen)).ok()
    }

    /// At least 1. At worst, a search takes time in proportion to it. A literal counts by its
    /// length, since it may overlap itself.
    pub(crate) fn width(&self) -> usize {
        syntax::parse_with(&self.text, &dialect()).map_or(MAX_WIDTH, |parsed| width(&parsed, true))
    }

    /// With its flags.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Where it matches within `text`.
    pub fn matches(&self, text: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.regex.find_iter(text).map(|found| found.range())
    }
}

fn dialect() -> syntax::Config {
    syntax::Config::new().utf8(false).multi_line(true).crlf(true)
}

/// About how many places in a pattern a search can be at, at once.
fn width(pattern: &Hir, is_repeated: bool) -> usize {
    match pattern.kind() {
        HirKind::Literal(text) if is_repeated => text.0.len(),
        HirKind::Empty | HirKind::Literal(_) | HirKind::Class(_) | HirKind::Look(_) => 1,
        HirKind::Capture(group) => width(&group.sub, is_repeated).saturating_add(1),
        HirKind::Repetition(many) => {
            let copies = many.max.unwrap_or(many.min).max(1) as usize;
            let choice = usize::from(many.max != Some(many.min));
            width(&many.sub, is_repeated || copies > 1)
                .saturating_add(choice)
                .saturating_mul(copies)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(|part| width(part, is_repeated)).fold(0, usize::saturating_add)
        }
    }
}

/// The parser limits how deep this goes.
fn loosened(pattern: &Hir, widen: &dyn Fn(&Hir) -> Hir) -> Hir {
    let each = |parts: &[Hir]| parts.iter().map(|part| loosened(part, widen)).collect();
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => Hir::empty(),
        HirKind::Capture(group) => loosened(&group.sub, widen),
        HirKind::Repetition(many) => Hir::repetition(many.with(loosened(&many.sub, widen))),
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)),
        HirKind::Literal(_) | HirKind::Class(_) => widen(pattern),
    }
}
