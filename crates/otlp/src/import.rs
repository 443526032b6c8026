//! A log record or a span as a line.
//!
//! Intake marks a line as content by its text and its fields' names. What only OTLP's conventions
//! and value types can tell is marked here.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tailspool_common::{hex, rfc3339};
use tailspool_journal::{Detail, Kind, Level, Micros};
use tailspool_parse::agents::telemetry::fields::{
    DURATION_MS, EVENT_NAME, EVENTS, LINKS, PARENT_SPAN_ID, SPAN_ID, SPAN_KIND, STATUS,
    STATUS_MESSAGE, TRACE_ID,
};
use tailspool_parse::content::ContentKey;
use tailspool_parse::named_level;
use tailspool_query::JsonRecord;

use crate::json::SPAN_KINDS;
use crate::messages::{AnyValue, KeyValue, LogRecord, Span, SpanEvent, SpanLink};
use crate::value::{is_id, json, object, string, text};

/// For a record's own name, where an attribute gives its event another.
const OTHER_EVENT_NAME: &str = "event_name";

/// What a line has beside its text.
pub(crate) struct Fields {
    pairs: BTreeMap<String, String>,
    hold_content: bool,
}

impl Fields {
    pub fn new(of_resource: &[(String, String)]) -> Self {
        Self { pairs: of_resource.iter().cloned().collect(), hold_content: false }
    }

    fn add(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        let (key, value) = (key.into(), value.into());
        self.hold_content |=
            is_document(&value) || ContentKey::of(key.as_bytes()).holds(|| holds_text(&value));
        self.pairs.insert(key, text(value));
    }

    fn add_attributes(&mut self, attributes: Vec<KeyValue>) {
        attributes.into_iter().for_each(|pair| self.add(string(pair.key), json(pair.value)));
    }

    fn add_id(&mut self, key: &str, id: &[u8]) {
        if is_id(id) {
            self.add(key, hex(id));
        }
    }

    fn into_line(
        self,
        nanos: [u64; 2],
        level: Option<Level>,
        text: Vec<u8>,
    ) -> JsonRecord<'static> {
        let fields = Vec::from_iter(self.pairs);
        JsonRecord {
            time: nanos.into_iter().find(|&nanos| nanos > 0).map(micros),
            level,
            content: self.hold_content,
            text: text.into(),
            detail: (!fields.is_empty()).then_some(Detail { kind: Kind::Line, fields }),
            ..JsonRecord::default()
        }
    }
}

pub(crate) fn log_line(record: LogRecord, mut fields: Fields) -> JsonRecord<'static> {
    fields.add_attributes(record.attributes);
    fields.add_id(TRACE_ID, &record.trace_id);
    fields.add_id(SPAN_ID, &record.span_id);
    // Rust's `tracing` names every event after its place in the source, so the attribute says more.
    let own_name = string(record.event_name);
    let name = fields.pairs.get(EVENT_NAME).filter(|name| !name.is_empty());
    let name = name.unwrap_or(&own_name).clone();
    // These events are the turns of a conversation, whatever their bodies look like.
    fields.hold_content |= [&name, &own_name].iter().any(|name| name.starts_with("gen_ai."));
    if !own_name.is_empty() {
        fields.add(if own_name == name { EVENT_NAME } else { OTHER_EVENT_NAME }, own_name);
    }
    let level = match record.severity_number {
        number @ 1..=24 => Level::from_code((number as u8).div_ceil(4).min(Level::Error as u8)),
        // OTLP's own names may end in a digit, as `WARN2` does.
        _ => named_level(string(record.severity_text).trim_end_matches(['2', '3', '4']).as_bytes()),
    };
    let body = match record.body {
        Some(AnyValue { bytes_value: Some(bytes), .. }) => bytes,
        body => text(json(body)).into_bytes(),
    };
    let text = if body.is_empty() { name.into_bytes() } else { body };
    fields.into_line([record.time_unix_nano, record.observed_time_unix_nano], level, text)
}

/// A span has no severity, so it is content unless its resource declares plain logs.
pub(crate) fn span_line(span: Span, mut fields: Fields, is_plain: bool) -> JsonRecord<'static> {
    fields.hold_content = !is_plain;
    fields.add_attributes(span.attributes);
    fields.add_id(TRACE_ID, &span.trace_id);
    fields.add_id(SPAN_ID, &span.span_id);
    fields.add_id(PARENT_SPAN_ID, &span.parent_span_id);
    fields.add(SPAN_KIND, *SPAN_KINDS.get(span.kind as usize).unwrap_or(&SPAN_KINDS[0]));
    let (start, end) = (span.start_time_unix_nano, span.end_time_unix_nano);
    if 0 < start && start <= end {
        fields.add(DURATION_MS, micros(end - start) as f64 / 1000.0);
    }
    let status = span.status.unwrap_or_default();
    match status.code {
        1 => fields.add(STATUS, "ok"),
        2 => fields.add(STATUS, "error"),
        _ => {}
    }
    if !status.message.is_empty() {
        fields.add(STATUS_MESSAGE, string(status.message));
    }
    if !span.events.is_empty() {
        fields.add(EVENTS, list(span.events.into_iter().map(event)));
    }
    if !span.links.is_empty() {
        fields.add(LINKS, list(span.links.into_iter().map(link)));
    }
    let level = (status.code == 2).then_some(Level::Error);
    fields.into_line([start, end], level, string(span.name).into_bytes())
}

/// As text, since an object in memory takes many times as much.
fn list(objects: impl Iterator<Item = Value>) -> String {
    format!("[{}]", Vec::from_iter(objects.map(text)).join(","))
}

fn event(event: SpanEvent) -> Value {
    let time = rfc3339(micros(event.time_unix_nano));
    json!({"name": string(event.name), "time": time, "attributes": object(event.attributes)})
}

fn link(link: SpanLink) -> Value {
    let (trace, span) = (hex(&link.trace_id), hex(&link.span_id));
    json!({TRACE_ID: trace, SPAN_ID: span, "attributes": object(link.attributes)})
}

fn micros(nanos: u64) -> Micros {
    (nanos / 1000) as Micros
}

/// A command's arguments, or a tool's results, often come as a list.
fn holds_text(value: &Value) -> bool {
    value.is_string() || value.as_array().is_some_and(|values| values.iter().any(holds_text))
}

/// Like a line of JSON, nested data is content unless it is known to be harmless.
fn is_document(value: &Value) -> bool {
    match value {
        Value::Object(members) => !members.is_empty(),
        Value::Array(values) => values.iter().any(is_document),
        Value::String(text) => {
            let object = text.trim_start().trim_start_matches('[').trim_start().strip_prefix('{');
            object.is_some_and(|rest| rest.trim_start().starts_with(['"', '\'']))
        }
        _ => false,
    }
}
