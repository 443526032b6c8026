//! Which session each record belongs to.
//!
//! A record's own attribute decides, and else that of the nearest span around it, of its trace or of
//! its resource. A library's span inside a framework's names none, and must not be counted in another
//! stream.

use std::collections::{BTreeMap, HashMap};
use std::iter::successors;
use std::sync::Arc;

use tailspool_common::{Recent, key_of};
use tailspool_parse::agents::telemetry::fields::SESSION_KEYS;

use crate::export::KIND;
use crate::messages::KeyValue;
use crate::resource::{Lineage, RecordIndex, ResourceRecords};
use crate::value::{attribute, is_id};

const REMEMBERED_TRACES: usize = 4096;
/// A longer value is no id.
const MAX_SESSION_BYTES: usize = 256;
/// Spans may name each other as parents.
const MAX_ANCESTORS: usize = 32;
const SPAN_ID_BYTES: usize = 8;

type Session = Option<Arc<str>>;

/// The session that each recent trace last named, for its records in later requests.
#[derive(Default)]
pub struct TraceSessions(Recent<Session, REMEMBERED_TRACES>);

impl TraceSessions {
    /// All of a resource's records, by session. No `sender` learns from another's traces.
    pub fn split(
        &mut self,
        sender: &str,
        resource: &ResourceRecords,
    ) -> BTreeMap<Session, Vec<RecordIndex>> {
        if resource.instance.as_deref().is_some_and(|instance| !is_random_uuid(instance)) {
            return [(None, resource.lineages().map(|(index, _)| index).collect())].into();
        }
        let sender = key_of((sender, resource.service()));
        let own_session = |record: &Lineage<'_>| session_in(record.attributes).map(Arc::from);
        let mut spans = HashMap::<_, (Session, &[u8])>::new();
        for (_, record) in resource.lineages().filter(|(_, record)| is_id(record.trace)) {
            let session = own_session(&record);
            if session.is_some() {
                self.0.get_or_default(key_of((sender, record.trace))).clone_from(&session);
            }
            if is_id(record.id) {
                // It is hashed again for each record below it.
                let parent = Some(record.parent).filter(|id| id.len() <= SPAN_ID_BYTES);
                spans.insert((record.trace, record.id), (session, parent.unwrap_or_default()));
            }
        }
        let mut sessions = BTreeMap::<_, Vec<_>>::new();
        for (index, record) in resource.lineages() {
            let span = |id| spans.get(&(record.trace, id));
            let ancestors = successors(span(record.parent), |(_, parent)| span(*parent));
            let session = own_session(&record)
                .or_else(|| ancestors.take(MAX_ANCESTORS).find_map(|(it, _)| it.clone()))
                .or_else(|| self.0.get_mut(key_of((sender, record.trace)))?.clone())
                .or_else(|| resource.session.as_deref().map(Arc::from));
            // A shipped stream arrives as the one that it was.
            let is_shipped = attribute(record.attributes, KIND).is_some();
            sessions.entry(session.filter(|_| !is_shipped)).or_default().push(index);
        }
        sessions
    }
}

pub(crate) fn session_in(attributes: &[KeyValue]) -> Option<String> {
    let mut sessions = SESSION_KEYS.iter().filter_map(|key| attribute(attributes, key));
    sessions.find(|session| session.len() <= MAX_SESSION_BYTES)
}

/// As SDKs make up for a process whose instance nobody has named.
fn is_random_uuid(text: &str) -> bool {
    let fits = |(byte, pattern): (u8, &u8)| match pattern {
        b'x' => byte.is_ascii_hexdigit(),
        _ => byte == *pattern,
    };
    text.len() == 36 && text.bytes().zip(b"xxxxxxxx-xxxx-4xxx-xxxx-xxxxxxxxxxxx").all(fits)
}
