//! A server's page, and a cursor for any place in it.
//!
//! A server signs only the end of a page. A place before that is its cursor and how far to rewind.

use serde::Deserialize;
use tailspool_query::JsonRecord;

use crate::api::Query;
use crate::client::{Client, Result};

const OFFSET_DIGITS: usize = 5;

#[derive(Default, Deserialize)]
pub struct Page<'a> {
    #[serde(borrow)]
    pub records: Vec<JsonRecord<'a>>,
    pub cursor: String,
    pub more: bool,
    #[serde(default)]
    pub state: String,
}

impl Page<'_> {
    pub(crate) fn parse(client: &Client, json: &[u8]) -> Result<Page<'static>> {
        let page: Page<'_> = client.parse(json)?;
        Ok(Page { records: page.records.into_iter().map(JsonRecord::into_owned).collect(), ..page })
    }

    /// Stands before the record of that index, but for `taken` bytes of its text. None for a place
    /// that only the page before can name.
    pub fn cursor_at(&self, index: usize, taken: usize) -> Option<String> {
        let (seq, offset) = match self.records.get(index) {
            None => (0, 0),
            Some(JsonRecord { seq: Some(seq), offset, .. }) => {
                (*seq, offset.unwrap_or(0) as usize + taken)
            }
            Some(_) => (self.records[..index].iter().rev().find_map(|record| record.seq)? + 1, 0),
        };
        Some(self.rewound_to(seq, offset))
    }

    /// To 0 is not at all. All have one length.
    pub fn rewound_to(&self, seq: u64, offset: usize) -> String {
        format!("{}.{seq:012x}{offset:0OFFSET_DIGITS$x}", self.cursor)
    }
}

/// The start that [`Page::cursor_at`] stands for.
pub(crate) fn resume_query(cursor: &str) -> Option<Query> {
    let (cursor, rewind) = cursor.split_once('.')?;
    let (seq, offset) = rewind.split_at_checked(rewind.len().checked_sub(OFFSET_DIGITS)?)?;
    let (seq, offset) = (u64::from_str_radix(seq, 16).ok()?, u32::from_str_radix(offset, 16).ok()?);
    let rewind = (seq > 0).then(|| ("rewind", format!("{seq}.{offset}")));
    Some([("cursor", cursor.to_owned())].into_iter().chain(rewind).collect())
}
