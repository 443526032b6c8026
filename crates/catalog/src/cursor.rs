//! Places in answers. A cursor says nothing that the page before it did not, or its next item would not.

use std::cmp::Reverse;

use tailspool_journal::Micros;
use tailspool_query::{Error, Result};

use crate::PageLimit;

/// Sorts runs newest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunKey<'a> {
    pub started: Reverse<Micros>,
    pub stream: &'a str,
    pub first_seq: Reverse<u64>,
}

/// The next thing to give: a run, and in a search a record in it or in one of its tool results.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place<'a> {
    pub run: RunKey<'a>,
    /// Empty for the run's own stream.
    pub result: &'a str,
    pub seq: Reverse<u64>,
}

impl<'a> Place<'a> {
    pub fn of(page: &'a PageLimit) -> Result<Option<Self>> {
        page.cursor.as_deref().map(|text| Self::parse(text).ok_or_else(bad_cursor)).transpose()
    }

    fn parse(text: &'a str) -> Option<Self> {
        let [started, stream, first_seq, result, seq] =
            Vec::from_iter(text.split('~')).try_into().ok()?;
        let (started, first_seq) =
            (Reverse(started.parse().ok()?), Reverse(first_seq.parse().ok()?));
        Some(Self {
            run: RunKey { started, stream, first_seq },
            result,
            seq: Reverse(seq.parse().ok()?),
        })
    }

    pub fn cursor(&self) -> String {
        let Self { run: RunKey { started, stream, first_seq }, result, seq } = self;
        format!("{}~{stream}~{}~{result}~{}", started.0, first_seq.0, seq.0)
    }
}

/// For lists that are ranked by figures which change, so that only the rank is a place.
pub(crate) fn page_by_rank<T>(
    mut all: Vec<T>,
    page: &PageLimit,
) -> Result<(Vec<T>, Option<String>)> {
    let start: usize =
        page.cursor.as_deref().map_or(Ok(0), str::parse).map_err(|_| bad_cursor())?;
    let end = start.saturating_add(page.items.max(1));
    let cursor = (end < all.len()).then(|| end.to_string());
    all.truncate(end);
    Ok((all.split_off(start.min(all.len())), cursor))
}

fn bad_cursor() -> Error {
    Error::BadCursor("the cursor belongs to a different query; try again without it".into())
}
