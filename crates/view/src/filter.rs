//! Which records a reader wants. No filter hides a gap.

use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use tailspool_journal::{Level, Micros, Record, Summary};

use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Exclusive.
    pub until: Option<Micros>,
    /// A minimum. A record without a level counts as `info`.
    pub level: Option<Level>,
    /// Empty means all.
    pub sources: Vec<String>,
    pub pattern: Option<Pattern>,
    /// Lines to show on each side of a match.
    pub context: usize,
}

impl Filter {
    /// All but the pattern, which looks at whole lines.
    #[inline]
    pub(crate) fn allows(&self, record: &Record<'_>) -> bool {
        self.until.is_none_or(|until| record.time < until)
            && self.allows_level(record.level)
            && (self.sources.is_empty()
                || self.sources.iter().any(|source| source == record.source))
    }

    /// False only if nothing in the block can be wanted.
    pub(crate) fn may_want(&self, block: &Summary) -> bool {
        let mut levels = Level::ALL.map(Some).into_iter().chain([None]);
        block.gaps > 0
            || self.until.is_none_or(|until| block.earliest < until)
                && levels.any(|level| self.allows_level(level) && block.with_level(level) > 0)
    }

    fn allows_level(&self, level: Option<Level>) -> bool {
        self.level.is_none_or(|minimum| level.unwrap_or(Level::Info) >= minimum)
    }
}

/// A regular expression over a line's bytes. `^` and `$` also match beside a carriage return.
#[derive(Clone, Debug)]
pub struct Pattern(pub(crate) Regex);

impl Pattern {
    pub fn new(pattern: &str, ignore_case: bool) -> Result<Self> {
        let syntax = syntax::Config::new().utf8(false).multi_line(true).crlf(true);
        let built = Regex::builder()
            .syntax(syntax.case_insensitive(ignore_case))
            .configure(Regex::config().utf8_empty(false))
            .build(pattern);
        built.map(Self).map_err(|error| {
            // The parser's message draws the pattern above the cause.
            let message = error.syntax_error().map(ToString::to_string);
            let cause = message.as_deref().and_then(|message| message.rsplit("error: ").next());
            Error::BadPattern {
                pattern: pattern.into(),
                cause: cause.unwrap_or("it is too large").into(),
            }
        })
    }

    /// Where it matches within `text`.
    pub fn matches(&self, text: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.0.find_iter(text).map(|found| found.range())
    }
}
