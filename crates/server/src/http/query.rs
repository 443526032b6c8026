//! Query strings. A parameter that a route does not know is an error, since a misspelt filter must
//! not pass in silence.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde_json::json;
use tailspool_common::units::{parse_pair, parse_time};
use tailspool_journal::StreamName;
use tailspool_parse::parse_level;
use tailspool_query::{Filter, Pattern, Range};
use utoipa::IntoParams;

use crate::problem::{Code, Problem, Result};
use crate::reading::{Listing, MAX_PAGE_BYTES, MIN_PAGE_BYTES, Selection, Start};

const MAX_PATTERN_BYTES: usize = 4096;
const MAX_COMPILED_PATTERN_BYTES: usize = 2 << 20;
/// OpenAPI's integers are signed.
pub(super) const MAX_NUMBER: u64 = i64::MAX as u64;
const MAX_SOURCES: usize = 64;
/// Of any other parameter that may repeat.
const MAX_VALUES: usize = 64;

pub(super) struct Query(Vec<(String, String)>);

impl<S: Send + Sync> FromRequestParts<S> for Query {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(Self::parse(parts.uri.query().unwrap_or_default().as_bytes()))
    }
}

impl Query {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub fn all(&mut self, name: &str) -> Vec<String> {
        self.0.extract_if(.., |(key, _)| key == name).map(|(_, value)| value).collect()
    }

    pub fn list<T, E: Display>(
        &mut self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Vec<T>> {
        let texts = self.all(name);
        if texts.len() > MAX_VALUES {
            return Err(wrong(name, format_args!("give at most {MAX_VALUES}")));
        }
        texts.iter().map(|text| parse(text).map_err(|error| wrong(name, error))).collect()
    }

    /// All that has not been taken, as a text that does not depend on the parameters' order.
    pub fn written(&self) -> String {
        let mut pairs = Vec::from_iter(&self.0);
        pairs.sort_by_key(|&(name, _)| name);
        json!(pairs).to_string()
    }

    pub fn text(&mut self, name: &str) -> Result<Option<String>> {
        let mut values = self.all(name);
        if values.len() > 1 { Err(wrong(name, "give it once")) } else { Ok(values.pop()) }
    }

    pub fn parsed<T, E: Display>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        self.text(name)?.map(|text| parse(&text).map_err(|error| wrong(name, error))).transpose()
    }

    pub fn number<T: FromStr + PartialOrd + Display>(
        &mut self,
        name: &str,
        range: RangeInclusive<T>,
    ) -> Result<Option<T>> {
        self.parsed(name, |text| {
            let number = text.parse().ok().filter(|number| range.contains(number));
            number.ok_or_else(|| {
                format!("{text:?} is not a whole number from {} to {}", range.start(), range.end())
            })
        })
    }

    pub fn flag(&mut self, name: &str) -> Result<bool> {
        let flag = self.parsed(name, |text| text.parse().map_err(|_| "write true or false"))?;
        Ok(flag.unwrap_or(false))
    }

    /// Once all that the route knows has been taken.
    pub fn finish(self) -> Result<()> {
        self.finish_because(
            "this route has no such parameter; /openapi.json lists those that it has",
        )
    }

    pub fn finish_because(self, unknown: &str) -> Result<()> {
        self.0.first().map_or(Ok(()), |(name, _)| Err(wrong(name, unknown)))
    }
}

pub(super) fn wrong(name: &str, why: impl Display) -> Problem {
    Code::ParameterInvalid.because(format!("`{name}`: {why}").replace('\n', ". "))
}

/// Where to start reading. Give at most one of these; the default is the oldest record.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct StartQuery {
    /// The `cursor` of the previous page.
    cursor: Option<String>,
    /// With `cursor`, moves back to this record, given as `SEQ` or `SEQ.OFFSET`. Use it if you
    /// consumed only part of the page.
    #[param(value_type = Option<String>, pattern = r"^[0-9]{1,18}(\.[0-9]{1,9})?$")]
    rewind: Option<(u64, u32)>,
    /// Starts at the Nth matching line from the end.
    tail: Option<u64>,
    /// Starts at this sequence number.
    from: Option<u64>,
    /// Starts at the first record at or after this time: RFC 3339, or a duration ago.
    #[param(value_type = Option<String>, example = "10m")]
    since: Option<i64>,
    /// Only the previous attempt, or the previous instance of a container.
    #[param(required = false)]
    previous: bool,
    /// Allows several of `tail`, `from`, `since` and `previous`, each of which narrows the range.
    #[param(required = false)]
    intersect: bool,
}

impl StartQuery {
    pub fn take(query: &mut Query) -> Result<Self> {
        let rewind = |text: &str| {
            let (seq, offset) = text.split_once('.').unwrap_or((text, "0"));
            seq.parse().ok().zip(offset.parse().ok()).ok_or("write it as SEQ or SEQ.OFFSET")
        };
        Ok(Self {
            cursor: query.text("cursor")?,
            rewind: query.parsed("rewind", rewind)?,
            tail: query.number("tail", 0..=MAX_NUMBER)?,
            from: query.number("from", 0..=MAX_NUMBER)?,
            since: query.parsed("since", parse_time)?,
            previous: query.flag("previous")?,
            intersect: query.flag("intersect")?,
        })
    }

    pub fn start(self, before: Option<String>) -> Result<Start> {
        let Self { cursor, rewind, tail, from, since, previous, intersect } = self;
        let count = |given: &[bool]| given.iter().filter(|&&given| given).count();
        let bounds = count(&[tail.is_some(), from.is_some(), since.is_some(), previous]);
        let bounds = if intersect { bounds.min(1) } else { bounds };
        if bounds + count(&[cursor.is_some(), before.is_some()]) > 1 {
            let detail =
                "give only one start: `cursor`, `before`, `tail`, `from`, `since` or `previous`";
            return Err(Code::ParameterInvalid.because(detail));
        }
        Ok(match (cursor, before) {
            (Some(cursor), _) => Start::Cursor(cursor, rewind),
            _ if rewind.is_some() => return Err(wrong("rewind", "it needs a `cursor`")),
            (_, Some(before)) => Start::Before(before),
            _ => Start::At(Range { tail, from, since, previous, ..Range::default() }),
        })
    }
}

/// Filters. A cursor is valid only with the filters that it was created with.
#[derive(Debug, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct FilterQuery {
    /// Omits records before this time, wherever they are in the stream.
    #[param(example = "2026-03-04T10:15:00Z")]
    not_before: Option<String>,
    /// Omits records at or after this time.
    #[param(example = "2036-03-04T10:15:00Z")]
    until: Option<String>,
    /// The minimum level. A line with no level counts as `info`.
    #[param(example = "warn")]
    level: Option<String>,
    /// Only these sources.
    #[param(required = false, max_items = 64)]
    source: Vec<String>,
    /// A regular expression in the syntax of Rust's regex crate. Start it with `(?i)` to ignore
    /// case.
    #[param(max_length = 4096)]
    grep: Option<String>,
    /// Makes `grep` also search the text as it is displayed: without escapes and colours, and with
    /// an event's name and the fields.
    #[param(required = false)]
    visible: bool,
    /// With `grep`, also returns this many lines before and after each match.
    #[param(maximum = 65535)]
    context: Option<u16>,
}

impl FilterQuery {
    pub fn take(query: &mut Query) -> Result<Self> {
        let mut source = query.all("source");
        source.sort();
        source.dedup();
        if source.len() > MAX_SOURCES {
            return Err(wrong("source", format_args!("give at most {MAX_SOURCES}")));
        }
        let (until, level, grep) =
            (query.text("until")?, query.text("level")?, query.text("grep")?);
        let context = query.number("context", 0..=u16::MAX)?.filter(|&lines| lines > 0);
        let not_before = query.text("not_before")?;
        let visible = query.flag("visible")?;
        Ok(Self { not_before, until, level, source, grep, visible, context })
    }

    /// Compiles the pattern, so it is not for an async thread.
    pub fn selection(self, name: StreamName, size: SizeQuery) -> Result<Selection> {
        let Self { not_before, until, level, source, grep, visible, context } = self;
        let level = level.as_deref().map(parse_level).transpose();
        let level = level.map_err(|why| wrong("level", why))?;
        let mut written =
            json!([until, level.map(|level| level.as_str()), source, grep, context]).to_string();
        // Only if they are given, so that the cursors of earlier releases stay valid.
        written.extend(not_before.as_ref().map(|time| format!(" not_before {time}")));
        written.extend(visible.then_some(" visible"));
        let not_before = not_before.as_deref().map(parse_time).transpose();
        let until = until.as_deref().map(parse_time).transpose();
        let filter = Filter {
            not_before: not_before.map_err(|why| wrong("not_before", why))?,
            until: until.map_err(|why| wrong("until", why))?,
            level,
            sources: source,
            pattern: grep.as_deref().map(pattern).transpose()?.map(|it| it.or_visible(visible)),
            context: context.unwrap_or(0).into(),
            withhold: Some(Default::default()),
            topics: None,
        };
        let (max_items, max_bytes) = size.limits();
        Ok(Selection { name, filter, filter_text: written, max_items, max_bytes })
    }
}

/// Compiles a `grep`, so it is not for an async thread.
pub(super) fn pattern(grep: &str) -> Result<Pattern> {
    named_pattern("grep", grep)
}

/// The same for a parameter of any name.
pub(super) fn named_pattern(name: &str, regex: &str) -> Result<Pattern> {
    if regex.len() > MAX_PATTERN_BYTES {
        let why =
            format!("a pattern may be at most {MAX_PATTERN_BYTES} bytes; search for a part of it");
        return Err(wrong(name, why));
    }
    Pattern::within(regex, false, MAX_COMPILED_PATTERN_BYTES).map_err(|why| wrong(name, why))
}

#[derive(Clone, Copy, Default, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct SizeQuery {
    /// The maximum number of entries per page.
    #[param(minimum = 1, maximum = 10000, default = 1000)]
    limit: Option<usize>,
    /// The maximum size of the response body, in bytes.
    #[param(minimum = 16384, maximum = 524288, default = 524288)]
    max_bytes: Option<usize>,
}

impl SizeQuery {
    pub fn take(query: &mut Query) -> Result<Self> {
        let limit = query.number("limit", 1..=10_000)?;
        Ok(Self { limit, max_bytes: query.number("max_bytes", MIN_PAGE_BYTES..=MAX_PAGE_BYTES)? })
    }

    /// The most items, and the most bytes.
    fn limits(self) -> (usize, usize) {
        (self.limit.unwrap_or(1000), self.max_bytes.unwrap_or(MAX_PAGE_BYTES))
    }
}

/// For a list, which can also be chosen from by `label` if `has_labels`.
pub(super) fn listing(mut query: Query, has_labels: bool) -> Result<Listing> {
    let labels = if has_labels { query.all("label") } else { Vec::new() };
    let labels = labels.iter().map(|pair| parse_pair(pair).map_err(|why| wrong("label", why)));
    let mut labels = labels.collect::<Result<Vec<_>>>()?;
    labels.sort();
    let cursor = query.text("cursor")?;
    let (max_items, max_bytes) = SizeQuery::take(&mut query)?.limits();
    query.finish()?;
    Ok(Listing { labels, cursor, max_items, max_bytes })
}
