//! One resource's log records or spans: what names their stream, and what all of their lines share.

use std::mem::take;

use tailspool_parse::content::PLAIN_LOGS_LABEL;
use tailspool_query::JsonRecord;

use crate::import::{Fields, log_line, span_line};
use crate::messages::{KeyValue, LogRecord, Resource, ResourceLogs, ResourceSpans, Scope, Span};
use crate::sessions::session_in;
use crate::value::{attribute, json, string, text};

pub(crate) const SERVICE: &str = "service.name";
pub(crate) const LABEL_PREFIX: &str = "tailspool.label.";
const INSTANCE: &str = "service.instance.id";
/// They often hold the prompt, and would make every record content.
const ARGUMENTS: [&str; 2] = ["process.command_args", "process.command_line"];
/// A resource's attributes are on each of its records, so only this much of them is kept.
const RESOURCE_BYTES: usize = 1536;
const MAX_SOURCE_BYTES: usize = 1024;

pub struct ResourceRecords {
    service: String,
    pub(crate) instance: Option<String>,
    pub(crate) session: Option<String>,
    plain_logs: Option<String>,
    fields: Vec<(String, String)>,
    scopes: Vec<ScopeRecords>,
}

/// It has only one of the two kinds.
#[derive(Default)]
struct ScopeRecords {
    name: Option<String>,
    logs: Vec<LogRecord>,
    spans: Vec<Span>,
}

/// Of a record in its resource. They sort as they are to be stored: log records as they came, and
/// spans as they ended, which an exporter loses by grouping them by scope.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordIndex {
    end_nanos: u64,
    scope: u32,
    nth: u32,
}

/// What tells the session of a log record or a span.
pub(crate) struct Lineage<'a> {
    pub attributes: &'a [KeyValue],
    pub trace: &'a [u8],
    /// Empty for a log record.
    pub id: &'a [u8],
    /// For a log record, the span that it was written in.
    pub parent: &'a [u8],
}

impl From<ResourceLogs> for ResourceRecords {
    fn from(logs: ResourceLogs) -> Self {
        let scopes = logs.scope_logs.into_iter();
        let scopes = scopes.map(|it| ScopeRecords { logs: it.log_records, ..it.scope.into() });
        Self::new(logs.resource, scopes.collect())
    }
}

impl From<ResourceSpans> for ResourceRecords {
    fn from(spans: ResourceSpans) -> Self {
        let scopes = spans.scope_spans.into_iter();
        let scopes = scopes.map(|it| ScopeRecords { spans: it.spans, ..it.scope.into() });
        Self::new(spans.resource, scopes.collect())
    }
}

impl From<Option<Scope>> for ScopeRecords {
    fn from(scope: Option<Scope>) -> Self {
        let name = scope.map(|scope| string(scope.name));
        let name = name.filter(|name| (1..=MAX_SOURCE_BYTES).contains(&name.len()));
        Self { name, ..Self::default() }
    }
}

impl ResourceRecords {
    fn new(resource: Option<Resource>, scopes: Vec<ScopeRecords>) -> Self {
        let attributes = resource.unwrap_or_default().attributes;
        let exported = || attribute(&attributes, &format!("{LABEL_PREFIX}{PLAIN_LOGS_LABEL}"));
        Self {
            service: attribute(&attributes, SERVICE).unwrap_or_else(|| "unknown_service".into()),
            instance: attribute(&attributes, INSTANCE),
            session: session_in(&attributes),
            plain_logs: attribute(&attributes, PLAIN_LOGS_LABEL).or_else(exported),
            fields: shared_fields(attributes),
            scopes,
        }
    }

    pub(crate) fn has_records(&self) -> bool {
        self.lineages().next().is_some()
    }

    pub fn service(&self) -> &str {
        &self.service
    }

    /// For records of no session: `SERVICE.INSTANCE`, which may need altering to be a name.
    pub fn stream_name(&self) -> String {
        let service = &self.service;
        self.instance.as_ref().map_or(service.clone(), |instance| format!("{service}.{instance}"))
    }

    /// The one label that a resource can give its stream: by its own name, or as we export it.
    pub fn plain_logs_label(&self) -> Option<(String, String)> {
        Some((PLAIN_LOGS_LABEL.into(), self.plain_logs.clone()?))
    }

    /// Each record can be taken once.
    pub fn take_line(&mut self, index: RecordIndex) -> JsonRecord<'static> {
        let (scope, nth) = (&mut self.scopes[index.scope as usize], index.nth as usize);
        let fields = Fields::new(&self.fields);
        let line = match scope.spans.get_mut(nth) {
            Some(span) => span_line(take(span), fields, self.plain_logs.as_deref() == Some("true")),
            None => log_line(take(&mut scope.logs[nth]), fields),
        };
        JsonRecord { source: scope.name.clone().map(Into::into), ..line }
    }

    pub(crate) fn lineages(&self) -> impl Iterator<Item = (RecordIndex, Lineage<'_>)> {
        (0..).zip(&self.scopes).flat_map(|(scope, records)| {
            let logs = (0..).zip(&records.logs).map(move |(nth, log)| {
                let LogRecord { attributes, trace_id: trace, span_id: parent, .. } = log;
                let lineage = Lineage { attributes, trace, id: &[], parent };
                (RecordIndex { end_nanos: 0, scope, nth }, lineage)
            });
            // Within a scope their order is truer than their times, which may be rounded.
            let mut end_nanos = 0;
            let spans = (0..).zip(&records.spans).map(move |(nth, span)| {
                end_nanos = span.end_time_unix_nano.max(end_nanos);
                let Span { attributes, trace_id: trace, span_id: id, .. } = span;
                let lineage = Lineage { attributes, trace, id, parent: &span.parent_span_id };
                (RecordIndex { end_nanos, scope, nth }, lineage)
            });
            logs.chain(spans)
        })
    }
}

/// The smallest first, and a count of those that do not fit.
fn shared_fields(attributes: Vec<KeyValue>) -> Vec<(String, String)> {
    let pairs = attributes.into_iter().map(|pair| (string(pair.key), pair.value));
    let kept = pairs
        .filter(|(key, _)| ![SERVICE, INSTANCE].contains(&&**key) && !ARGUMENTS.contains(&&**key));
    let mut fields =
        Vec::from_iter(kept.map(|(key, value)| (format!("resource.{key}"), text(json(value)))));
    fields.sort_by_key(|(key, value)| key.len() + value.len());
    let (all, mut bytes) = (fields.len(), 0);
    fields.retain(|(key, value)| {
        bytes += key.len() + value.len();
        bytes <= RESOURCE_BYTES
    });
    if fields.len() < all {
        fields.push(("resource.dropped_attributes_count".into(), (all - fields.len()).to_string()));
    }
    fields
}
