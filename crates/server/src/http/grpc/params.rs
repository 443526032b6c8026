//! A request's sandbox, filters and times, checked and in a reader's terms.

use prost_types::Timestamp;
use tailspool_journal::{Level, Micros, StreamName};
use tailspool_openshell::micros;
use tailspool_parse::parse_level;
use tailspool_query::{Filter, Topics};

use crate::http::query::wrong;
use crate::problem::Result;
use crate::reading::{MAX_PAGE_BYTES, Selection};

const MAX_SOURCES: usize = 64;
const PAGE_RECORDS: usize = 1000;
/// For each search of a tail. With the wait for a turn, within ten seconds.
pub(super) const TAIL_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(2);

/// As on a gateway, a cursor is good whatever the filters.
pub(super) fn selection(name: StreamName, filter: Filter) -> Selection {
    let filter_text = "openshell".into();
    // No record needs cutting to fit the largest page.
    Selection { name, filter, filter_text, max_items: PAGE_RECORDS, max_bytes: MAX_PAGE_BYTES }
}

pub(super) fn filter(topics: Topics, sources: Vec<String>, level: &str) -> Result<Filter> {
    if sources.len() > MAX_SOURCES {
        return Err(wrong("sources", format_args!("give at most {MAX_SOURCES}")));
    }
    let level = match level {
        "" => None,
        "OCSF" => Some(Level::Info),
        name => Some(parse_level(name).map_err(|why| wrong("min_level", why))?),
    };
    Ok(Filter { level, sources, topics: Some(topics), ..Filter::default() })
}

/// None if it is unset on both wires.
pub(super) fn time(field: &str, time: Option<Timestamp>, millis: i64) -> Result<Option<Micros>> {
    if time.is_none() && millis == 0 {
        return Ok(None);
    }
    let is_normal = time.is_none_or(|time| (0..1_000_000_000).contains(&time.nanos));
    let impossible =
        "invalid time; it must be in the years 1 to 9999, with nanos from 0 to 999999999";
    micros(time, millis).filter(|_| is_normal).map(Some).ok_or_else(|| wrong(field, impossible))
}
