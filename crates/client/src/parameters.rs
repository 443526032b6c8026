//! A selection as the query parameters of a server's routes.

use tailspool_common::rfc3339;
use tailspool_query::{Filter, Range};
use tailspool_streams::Selection;

pub(crate) type Parameters = Vec<(&'static str, String)>;

/// The most that a server takes, and as good as any more.
const MAX_NUMBER: u64 = i64::MAX as u64;

/// The cursor, if there is one, must be the server's own.
pub(crate) fn start(selection: Selection<'_>) -> Parameters {
    if let Some(cursor) = selection.cursor {
        return vec![("cursor", cursor.into())];
    }
    let Range { from, since, tail, previous, .. } = *selection.range;
    let number = |number: u64| number.min(MAX_NUMBER).to_string();
    let mut parameters = given([
        ("from", from.map(number)),
        ("since", since.map(rfc3339)),
        ("tail", tail.map(number)),
        ("previous", previous.then(|| "true".into())),
    ]);
    parameters.extend((parameters.len() > 1).then(|| ("intersect", "true".into())));
    parameters
}

pub(crate) fn filter(selection: Selection<'_>) -> Parameters {
    let Filter { until, level, sources, pattern, context, .. } = selection.filter;
    let mut parameters = given([
        // A cursor is bound to its filter, and the next call may stop elsewhere.
        ("until", until.filter(|_| selection.range.stop_at.is_none()).map(rfc3339)),
        ("level", level.map(|level| level.as_str().into())),
        ("grep", pattern.as_ref().map(|pattern| pattern.as_str().into())),
        ("context", (*context > 0).then(|| context.to_string())),
    ]);
    parameters.extend(sources.iter().map(|source| ("source", source.clone())));
    parameters
}

pub(crate) fn given<const N: usize>(parameters: [(&'static str, Option<String>); N]) -> Parameters {
    parameters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
