//! A page of an answer across runs for one caller: checked, audited, withheld and bounded.

use std::time::{Duration, Instant};

use tailspool_catalog::{Asker, Catalog, PageLimit, Paged, RunFilter, fitted_page};
use tailspool_query::cursor::{Signed, Windowed};

use crate::access::{Caller, Scope};
use crate::problem::{Code, Result};

/// With the wait for a turn, and a second try for a smaller page, within about ten seconds.
const TIMEOUT: Duration = Duration::from_secs(3);
/// What signing adds to the catalog's cursor.
const SIGNING_BYTES: usize = 128;

pub(crate) struct Question {
    /// `runs`, `search`, `usage` or `failures`.
    pub kind: &'static str,
    pub filter: RunFilter,
    /// All of the question as it was written, to which cursors are bound.
    pub text: String,
    pub cursor: Option<String>,
    pub max_items: usize,
    pub max_bytes: usize,
}

impl Caller {
    /// `ask` puts the question to the catalog, which keeps to what the asker reaches and may see.
    pub fn answer<P: Paged>(
        &self,
        question: Question,
        ask: impl Fn(&Catalog, &Asker<'_>, &RunFilter, &PageLimit) -> tailspool_query::Result<P>,
    ) -> Result<P> {
        self.require(Scope::Read, None)?;
        let Question { kind, mut filter, text, cursor, max_items, max_bytes } = question;
        let cursors = Signed::new(&self.service.cursor_key, &[kind, &self.grant.subject, &text]);
        if filter.file.is_some() || filter.repo.is_some() {
            self.require(Scope::Content, None)?;
        }
        let mut after = None;
        if let Some(cursor) = &cursor {
            let detail = "the cursor does not belong to this query and subject; send it whole, with the \
                 parameters that it came with, or start again without it";
            let window = cursors.decode_name(cursor).and_then(Windowed::decode);
            let window =
                window.ok_or_else(|| self.deny(None, Code::CursorInvalid.because(detail)))?;
            filter.since = window.since;
            filter.until = window.until;
            after = Some(window.cursor.to_owned());
        }
        self.service.audit_question(&self.grant, kind)?;

        let size = |page: &P| serde_json::to_vec(page).map_or(0, |json| json.len());
        let mut page = fitted_page(max_items, max_bytes - SIGNING_BYTES, size, |items| {
            let asker = Asker {
                reach: &self.grant.reach,
                sees_content: self.grant.sees_content(),
                deadline: Some(Instant::now() + TIMEOUT),
                progress: None,
            };
            let limit = PageLimit { cursor: after.clone(), items, bytes: max_bytes / 2 };
            ask(&self.service.catalog, &asker, &filter, &limit)
        })?;
        if let Some(cursor) = page.cursor_mut() {
            let window = Windowed { since: filter.since, until: filter.until, cursor };
            *cursor = cursors.encode_name(&window.to_string());
        }
        Ok(page)
    }
}
