//! A resource's log records as lines.
//!
//! Intake marks a line as content by its text and its fields' names. What only OTLP's conventions
//! and value types can tell is marked here.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use tailspool_common::hex;
use tailspool_journal::{Detail, Kind, Level, Micros};
use tailspool_parse::content::{ContentKey, PLAIN_LOGS_LABEL};
use tailspool_parse::named_level;
use tailspool_query::JsonRecord;

use crate::messages::{AnyValue, KeyValue, LogRecord, ResourceLogs};

pub(crate) const SERVICE: &str = "service.name";
pub(crate) const LABEL_PREFIX: &str = "tailspool.label.";
const INSTANCE: &str = "service.instance.id";
/// They often hold the prompt, and would make every record content.
const ARGUMENTS: [&str; 2] = ["process.command_args", "process.command_line"];
/// A resource's attributes are on each of its records, so only this much of them is kept.
const RESOURCE_BYTES: usize = 1536;
const MAX_SOURCE_BYTES: usize = 1024;

impl ResourceLogs {
    /// Of its records.
    pub fn count(&self) -> usize {
        self.scope_logs.iter().map(|scope| scope.log_records.len()).sum()
    }

    /// `SERVICE.INSTANCE`, which may need altering to be a name.
    pub fn stream_name(&self) -> String {
        let service = self.attribute(SERVICE).unwrap_or_else(|| "unknown_service".into());
        self.attribute(INSTANCE).map_or(service.clone(), |instance| format!("{service}.{instance}"))
    }

    /// The one label that a resource can give its stream: by its own name, or as we export it.
    pub fn plain_logs_label(&self) -> Option<(String, String)> {
        let exported = || self.attribute(&format!("{LABEL_PREFIX}{PLAIN_LOGS_LABEL}"));
        Some((PLAIN_LOGS_LABEL.into(), self.attribute(PLAIN_LOGS_LABEL).or_else(exported)?))
    }

    fn attribute(&self, key: &str) -> Option<String> {
        let mut attributes = self.resource.iter().flat_map(|resource| &resource.attributes);
        let value = attributes.rfind(|pair| pair.key == key)?.value.clone();
        Some(text(json(value))).filter(|text| !text.is_empty())
    }

    pub fn lines(self) -> impl Iterator<Item = JsonRecord<'static>> {
        let shared = shared_fields(self.resource.unwrap_or_default().attributes);
        let records = self.scope_logs.into_iter().flat_map(|logs| {
            let scope = logs.scope.map(|scope| scope.name);
            let source = scope.filter(|name| (1..=MAX_SOURCE_BYTES).contains(&name.len()));
            logs.log_records.into_iter().map(move |record| (record, source.clone()))
        });
        records.map(move |(record, source)| line(record, source, shared.clone()))
    }
}

/// The smallest first, and a count of those that do not fit.
fn shared_fields(attributes: Vec<KeyValue>) -> BTreeMap<String, String> {
    let is_kept = |pair: &KeyValue| {
        ![SERVICE, INSTANCE].contains(&&*pair.key) && !ARGUMENTS.contains(&&*pair.key)
    };
    let field = |pair: KeyValue| (format!("resource.{}", pair.key), text(json(pair.value)));
    let mut fields = Vec::from_iter(attributes.into_iter().filter(is_kept).map(field));
    fields.sort_by_key(|(key, value)| key.len() + value.len());
    let (all, mut bytes) = (fields.len(), 0);
    fields.retain(|(key, value)| {
        bytes += key.len() + value.len();
        bytes <= RESOURCE_BYTES
    });
    if fields.len() < all {
        fields.push(("resource.dropped_attributes_count".into(), (all - fields.len()).to_string()));
    }
    fields.into_iter().collect()
}

fn line(
    record: LogRecord,
    source: Option<String>,
    mut fields: BTreeMap<String, String>,
) -> JsonRecord<'static> {
    let mut content = false;
    for KeyValue { key, value } in record.attributes {
        let value = json(value);
        content |=
            is_document(&value) || ContentKey::of(key.as_bytes()).holds(|| holds_text(&value));
        fields.insert(key, text(value));
    }
    if !record.event_name.is_empty() {
        fields.insert("event.name".into(), record.event_name);
    }
    for (key, id) in [("trace_id", record.trace_id), ("span_id", record.span_id)] {
        if id.iter().any(|&byte| byte != 0) {
            fields.insert(key.into(), hex(&id));
        }
    }
    // These events are the turns of a conversation, whatever their bodies look like.
    content |= fields.get("event.name").is_some_and(|name| name.starts_with("gen_ai."));
    let nanos = [record.time_unix_nano, record.observed_time_unix_nano];
    let fields = Vec::from_iter(fields);
    JsonRecord {
        time: nanos.into_iter().find(|&nanos| nanos > 0).map(|nanos| (nanos / 1000) as Micros),
        source: source.map(Into::into),
        level: match record.severity_number {
            number @ 1..=24 => Level::from_code((number as u8).div_ceil(4).min(Level::Error as u8)),
            // OTLP's own names may end in a digit, as `WARN2` does.
            _ => named_level(record.severity_text.trim_end_matches(['2', '3', '4']).as_bytes()),
        },
        content,
        text: match record.body {
            Some(AnyValue { bytes_value: Some(bytes), .. }) => bytes.into(),
            body => text(json(body)).into_bytes().into(),
        },
        detail: (!fields.is_empty()).then_some(Detail { kind: Kind::Line, fields }),
        ..JsonRecord::default()
    }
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

fn text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn json(value: Option<AnyValue>) -> Value {
    match value.unwrap_or_default() {
        AnyValue { string_value: Some(text), .. } => text.into(),
        AnyValue { bool_value: Some(flag), .. } => flag.into(),
        AnyValue { int_value: Some(number), .. } => number.into(),
        AnyValue { double_value: Some(number), .. } if number.is_finite() => number.into(),
        AnyValue { double_value: Some(number), .. } => number.to_string().into(),
        // As text where it is text, so that the masker can read it.
        AnyValue { bytes_value: Some(bytes), .. } => String::from_utf8(bytes)
            .unwrap_or_else(|error| BASE64_STANDARD.encode(error.as_bytes()))
            .into(),
        AnyValue { array_value: Some(array), .. } => {
            array.values.into_iter().map(|value| json(Some(value))).collect()
        }
        AnyValue { kvlist_value: Some(list), .. } => {
            list.values.into_iter().map(|pair| (pair.key, json(pair.value))).collect()
        }
        _ => Value::Null,
    }
}
