//! What only the console reads of a stream. It is checked, audited and withheld as a page is.

use std::time::{Duration, Instant};

use tailspool_analysis::{Course, Summarizing, Summary};
use tailspool_journal::{StreamName, open_pinned};
use tailspool_query::{Edits, EditsQuery, Filter, Range, Readings, ReadingsQuery, Scan, Tally};

use super::{MAX_PAGE_BYTES, SEARCH_TIMEOUT, View};
use crate::access::{Caller, Scope};
use crate::problem::Result;

/// Of what one line says, when a reader asks for all of it.
const MAX_WHOLE_BYTES: usize = 4 << 20;
/// A count is shown while the rest is counted.
const TALLY_TIMEOUT: Duration = Duration::from_millis(500);

impl Caller {
    /// The run that holds the record `at`, or else the last; and whether it is the last.
    pub fn run(
        &self,
        name: &StreamName,
        at: Option<u64>,
        course: &mut Course,
    ) -> Result<(Summary, bool)> {
        let View { identity, withhold } = self.view(name)?;
        let open = &|| open_pinned(self.service.store(), name, identity);
        let deadline = Some(Instant::now() + SEARCH_TIMEOUT);
        let prices = &self.service.settings.prices;
        Ok(Summarizing { open, name, prices, withhold, deadline, at, reads_ahead: false }
            .read_into(Some(course))?)
    }

    /// Of the lines that start at `seqs`, which rise.
    pub fn readings(
        &self,
        name: &StreamName,
        seqs: &[u64],
        sources: Vec<String>,
        is_whole: bool,
    ) -> Result<Readings> {
        self.require(Scope::Content, Some(name))?;
        let identity = self.view(name)?.identity;
        let open = &|| open_pinned(self.service.store(), name, identity);
        let longest = r#"{"readings":[],"next":18446744073709551615}"#;
        let max_bytes = if is_whole { MAX_WHOLE_BYTES } else { MAX_PAGE_BYTES } - longest.len();
        let deadline = Instant::now() + SEARCH_TIMEOUT;
        Ok(ReadingsQuery { name, seqs, sources, is_whole, max_bytes, deadline }.read(open)?)
    }

    /// The diffs of the file at `path`, among the records `seqs`.
    pub fn edits(
        &self,
        name: &StreamName,
        path: &str,
        seqs: std::ops::Range<u64>,
        is_patch: bool,
    ) -> Result<Edits> {
        self.require(Scope::Content, Some(name))?;
        let identity = self.view(name)?.identity;
        let open = &|| open_pinned(self.service.store(), name, identity);
        let deadline = Instant::now() + SEARCH_TIMEOUT;
        let max_bytes = MAX_PAGE_BYTES;
        Ok(EditsQuery { name, path, seqs, is_patch, max_bytes, deadline }.read(open)?)
    }

    /// What is withheld is decided here, whatever `filter` says.
    pub fn tally(&self, name: &StreamName, filter: Filter, from: Option<u64>) -> Result<Tally> {
        let View { identity, withhold } = self.view(name)?;
        let open = &|| open_pinned(self.service.store(), name, identity);
        let range = Range { from, ..Range::default() };
        let scan = Scan::open_with(open, name, &range, Filter { withhold, ..filter })?;
        Ok(Tally::read(scan, Instant::now() + TALLY_TIMEOUT)?)
    }
}
