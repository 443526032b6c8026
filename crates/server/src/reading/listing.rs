//! A bounded page of a list by name: the streams, or the tokens, that a caller reaches.

use std::collections::VecDeque;
use std::time::Instant;

use tailspool_journal::{Error as StoreError, StreamName};
use tailspool_query::Status;
use tailspool_query::cursor::Signed;

use super::SEARCH_TIMEOUT;
use crate::access::{Caller, Scope};
use crate::problem::{Code, Result};

/// For the cursor, which holds a name, and the keys around it.
const ENVELOPE_BYTES: usize = 288;

/// Streams that are looked at together, which a store on the network does side by side.
const INFO_BATCH: usize = 128;

pub(crate) struct Listing {
    pub labels: Vec<(String, String)>,
    pub cursor: Option<String>,
    pub max_items: usize,
    pub max_bytes: usize,
}

impl Caller {
    pub fn list_streams(&self, listing: &Listing) -> Result<Vec<u8>> {
        self.require(Scope::Read, None)?;
        let names = || {
            let mut names = self.service.store().list()?;
            let is_admin = self.grant.has(Scope::Admin);
            names.retain(|name| {
                self.grant.reach.holds_name(name) && (is_admin || !name.is_reserved())
            });
            Ok(names)
        };
        let mut infos = VecDeque::new();
        self.list("streams", listing, names, StreamName::as_str, |name, rest, room| {
            if infos.is_empty() {
                let count = rest.len().min(INFO_BATCH).min(listing.max_items + 1);
                infos = self.service.store().infos(&rest[..count]).into();
            }
            let Some(info) = infos.pop_front() else { return Ok(None) };
            let info = match info {
                // Its own route tells of a stream that cannot be read.
                Err(StoreError::NotFound(_) | StoreError::Unreadable(_)) => return Ok(None),
                info => info?,
            };
            let has = |(key, value): &(String, String)| info.labels.get(key) == Some(value);
            let wanted =
                self.grant.reach.holds_labels(&info.labels) && listing.labels.iter().all(has);
            Ok(wanted.then(|| fitted(Status::new(name, info), room)))
        })
    }

    pub fn list_tokens(&self, listing: &Listing) -> Result<Vec<u8>> {
        self.require(Scope::Admin, None)?;
        let grants = || self.service.tokens.list();
        self.list(
            "tokens",
            listing,
            grants,
            |grant| &grant.name,
            |grant, _, _| {
                let is_within = self.grant.exceeded_by(grant).is_none();
                Ok(is_within.then(|| serde_json::to_vec(grant).unwrap_or_default()))
            },
        )
    }

    /// `render` gets each entry in turn, with the entries from it on.
    fn list<T>(
        &self,
        key: &str,
        listing: &Listing,
        all: impl FnOnce() -> Result<Vec<T>>,
        name_of: fn(&T) -> &str,
        mut render: impl FnMut(&T, &[T], usize) -> Result<Option<Vec<u8>>>,
    ) -> Result<Vec<u8>> {
        let scope = [key, &self.grant.subject, &format!("{:?}", listing.labels)];
        let cursors = Signed::new(&self.service.cursor_key, &scope);
        let after =
            listing.cursor.as_deref().map_or(Some(""), |cursor| cursors.decode_name(cursor));
        let after = after.ok_or_else(|| {
            let detail =
                "the cursor is not one for this list, subject and filter; start again without it";
            self.deny(None, Code::CursorInvalid.because(detail))
        })?;

        let (all, deadline) = (all()?, Instant::now() + SEARCH_TIMEOUT);
        let mut json = format!(r#"{{"{key}":["#).into_bytes();
        let (room, mut count, mut last, mut cursor) =
            (listing.max_bytes - ENVELOPE_BYTES, 0, None, None);
        for (index, entry) in all.iter().enumerate().filter(|(_, entry)| name_of(entry) > after) {
            // A cursor shows its name, so a page ends only on one that it lists.
            let rendered = render(entry, &all[index..], room)?;
            let is_full = |rendered: &Vec<u8>| {
                count == listing.max_items || json.len() + rendered.len() >= room
            };
            if last.is_some()
                && (rendered.as_ref().is_some_and(is_full) || Instant::now() >= deadline)
            {
                cursor = last.map(|name| cursors.encode_name(name));
                break;
            }
            if let Some(rendered) = rendered {
                json.extend(last.map(|_| b','));
                json.extend(rendered);
                count += 1;
                last = Some(name_of(entry));
            }
        }
        json.push(b']');
        json.extend(
            cursor.map(|cursor| format!(r#","cursor":"{cursor}""#)).unwrap_or_default().bytes(),
        );
        json.push(b'}');
        Ok(json)
    }
}

/// Labels that would overflow a page by themselves are left to the stream's own route.
fn fitted(mut status: Status, room: usize) -> Vec<u8> {
    let mut json = serde_json::to_vec(&status).unwrap_or_default();
    if json.len() > room {
        status.labels = [("tailspool.cut".into(), "true".into())].into();
        json = serde_json::to_vec(&status).unwrap_or_default();
    }
    json
}
