//! A bounded page of a list by name: the streams, or the tokens, that a caller reaches.

use std::collections::VecDeque;
use std::time::Instant;

use tailspool_journal::{Error as StoreError, StreamName};
use tailspool_query::Status;
use tailspool_query::cursor::Signed;

use super::SEARCH_TIMEOUT;
use crate::access::{Caller, Grant, Scope};
use crate::problem::{Code, Result};

/// For the cursor, which holds a name, and the keys around it.
const ENVELOPE_BYTES: usize = 304;

/// Streams that are looked at together, which a store on the network does side by side.
const INFO_BATCH: usize = 128;

pub(crate) struct Listing {
    pub labels: Vec<(String, String)>,
    pub cursor: Option<String>,
    pub max_items: usize,
    pub max_bytes: usize,
}

/// The JSON of what a list has for one name.
enum Listed {
    Entry(Vec<u8>),
    /// Apart from the entries, whose keys it lacks.
    Unreadable(Vec<u8>),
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
                Ok(info) => info,
                Err(StoreError::NotFound(_)) => return Ok(None),
                Err(
                    error @ (StoreError::Unreadable(_)
                    | StoreError::NewerStream(_)
                    | StoreError::Io(_)),
                ) => {
                    // Its labels are not known, so a selector may not reach it.
                    return Ok(self
                        .grant
                        .reach
                        .selector
                        .is_empty()
                        .then(|| unreadable(name, error)));
                }
                Err(error) => return Err(error.into()),
            };
            let has = |(key, value): &(String, String)| info.labels.get(key) == Some(value);
            let wanted =
                self.grant.reach.holds_labels(&info.labels) && listing.labels.iter().all(has);
            Ok(wanted.then(|| Listed::Entry(fitted(Status::new(name, info), room))))
        })
    }

    pub fn list_tokens(&self, listing: &Listing) -> Result<Vec<u8>> {
        self.require(Scope::Admin, None)?;
        let grants = || self.service.tokens.list();
        let render = |grant: &Grant, _: &_, _| {
            let is_within = self.grant.exceeded_by(grant).is_none();
            Ok(is_within.then(|| Listed::Entry(serde_json::to_vec(grant).unwrap_or_default())))
        };
        self.list("tokens", listing, grants, |grant| &grant.name, render)
    }

    /// `render` gets each entry in turn, with the entries from it on.
    fn list<T>(
        &self,
        key: &str,
        listing: &Listing,
        all: impl FnOnce() -> Result<Vec<T>>,
        name_of: fn(&T) -> &str,
        mut render: impl FnMut(&T, &[T], usize) -> Result<Option<Listed>>,
    ) -> Result<Vec<u8>> {
        let scope = [key, &self.grant.subject, &format!("{:?}", listing.labels)];
        let cursors = Signed::new(&self.service.cursor_key, &scope);
        let after =
            listing.cursor.as_deref().map_or(Some(""), |cursor| cursors.decode_name(cursor));
        let after = after.ok_or_else(|| {
            let detail = "the cursor does not belong to this list, subject and filter; start again \
                 without it";
            self.deny(None, Code::CursorInvalid.because(detail))
        })?;

        let (all, deadline) = (all()?, Instant::now() + SEARCH_TIMEOUT);
        let mut json = format!(r#"{{"{key}":["#).into_bytes();
        let mut unreadable = Vec::new();
        let (room, mut count, mut last, mut cursor) =
            (listing.max_bytes - ENVELOPE_BYTES, 0, None, None);
        for (index, entry) in all.iter().enumerate().filter(|(_, entry)| name_of(entry) > after) {
            // A cursor shows its name, so a page ends only on one that it lists.
            let rendered = render(entry, &all[index..], room)?;
            let is_full = |(Listed::Entry(rendered) | Listed::Unreadable(rendered)): &Listed| {
                count == listing.max_items || json.len() + unreadable.len() + rendered.len() >= room
            };
            if last.is_some()
                && (rendered.as_ref().is_some_and(is_full) || Instant::now() >= deadline)
            {
                cursor = last.map(|name| cursors.encode_name(name));
                break;
            }
            if let Some(rendered) = rendered {
                let (list, rendered) = match rendered {
                    Listed::Entry(rendered) => (&mut json, rendered),
                    Listed::Unreadable(rendered) => (&mut unreadable, rendered),
                };
                list.extend(list.ends_with(b"}").then_some(b','));
                list.extend(rendered);
                count += 1;
                last = Some(name_of(entry));
            }
        }
        json.push(b']');
        if !unreadable.is_empty() {
            json.extend([br#","unreadable":["#, &unreadable[..], b"]"].concat());
        }
        let cursor = cursor.map(|cursor| format!(r#","cursor":"{cursor}""#));
        json.extend((cursor.unwrap_or_default() + "}").bytes());
        Ok(json)
    }
}

fn unreadable(name: &StreamName, error: StoreError) -> Listed {
    let detail = match error {
        // Its text names a path of the server.
        StoreError::Io(error) => format!("{name} cannot be read: {}", error.kind()),
        error => error.to_string(),
    };
    Listed::Unreadable(
        serde_json::json!({"name": name.as_str(), "detail": detail}).to_string().into(),
    )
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
