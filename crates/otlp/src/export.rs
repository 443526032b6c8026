//! A stream's records and gaps as one request. What OTLP has no place for is a `tailspool.` attribute.

use prost::Message;
use tailspool_journal::{Kind, Labels, Level, Micros, Position, StreamName, now};
use tailspool_parse::content::ContentRule;
use tailspool_query::{Item, SequencedRecord, describe_gap};

use crate::messages::{
    AnyValue, KeyValue, LogRecord, LogsRequest, Resource, ResourceLogs, Scope, ScopeLogs,
};
use crate::resource::{LABEL_PREFIX, SERVICE};

/// Tells a record that was sent twice from one that was printed twice.
const UID: &str = "log.record.uid";
/// On every record that we send.
pub(crate) const KIND: &str = "tailspool.kind";

#[derive(Default)]
pub struct Export {
    records: Vec<LogRecord>,
    bytes: usize,
}

impl Export {
    pub fn count(&self) -> usize {
        self.records.len()
    }

    /// Of the records, encoded.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// `place` is where the reader stands before the item.
    pub fn add(&mut self, item: &Item<'_>, place: Position, rule: ContentRule) {
        let mut record = match item {
            Item::Record(entry) => stored(entry, rule),
            _ => LogRecord { time_unix_nano: nanos(now()), ..LogRecord::default() },
        };
        let kind = match (item.loss(), item) {
            (Some(loss), _) => {
                record.event_name = "tailspool.gap".into();
                record.body = Some(string(describe_gap(item)));
                set_level(&mut record, Level::Warn);
                record.attributes.push(pair("tailspool.reason", string(loss.reason.as_str())));
                record.attributes.extend(loss.lost.map(|lost| pair("tailspool.lost", int(lost))));
                "gap"
            }
            _ if item.is_line() => "line",
            _ => "event",
        };
        let Position { identity, epoch, seq, gaps_told, .. } = place;
        let (created, nonce) = (identity.created, identity.nonce);
        let uid = match item {
            Item::Record(entry) => format!("{created:x}{nonce:016x}-{epoch}-{}", entry.seq),
            _ => format!("{created:x}{nonce:016x}-{epoch}-{seq}-gap{gaps_told}"),
        };
        record.attributes.extend([pair(KIND, string(kind)), pair(UID, string(uid))]);
        record.observed_time_unix_nano = record.time_unix_nano;
        self.bytes += record.encoded_len();
        self.records.push(record);
    }

    /// As protobuf. The stream is the service.
    pub fn encode(self, name: &StreamName, labels: &Labels) -> Vec<u8> {
        let mut attributes = vec![pair(SERVICE, string(name.as_str()))];
        for (key, value) in labels {
            attributes.push(pair(&format!("{LABEL_PREFIX}{key}"), string(value)));
        }
        let scope = Scope { name: "tailspool".into(), version: env!("CARGO_PKG_VERSION").into() };
        let logs = ResourceLogs {
            resource: Some(Resource { attributes }),
            scope_logs: vec![ScopeLogs { scope: Some(scope), log_records: self.records }],
        };
        LogsRequest { resource_logs: vec![logs] }.encode_to_vec()
    }
}

fn stored(
    &SequencedRecord { seq, record, .. }: &SequencedRecord<'_>,
    rule: ContentRule,
) -> LogRecord {
    let body = match str::from_utf8(record.text) {
        Ok(text) => string(text),
        Err(_) => AnyValue { bytes_value: Some(record.text.into()), ..AnyValue::default() },
    };
    let mut out =
        LogRecord { time_unix_nano: nanos(record.time), body: Some(body), ..LogRecord::default() };
    if let Some(level) = record.level {
        set_level(&mut out, level);
    }
    for (key, value) in record.fields() {
        match (&**key, value.len(), hex::decode(value)) {
            ("trace_id", 32, Ok(id)) => out.trace_id = id,
            ("span_id", 16, Ok(id)) => out.span_id = id,
            // No record's field can pass for an attribute of ours.
            _ if key.starts_with("tailspool.") || key == UID => {
                out.attributes.push(pair(&format!("fields.{key}"), string(value)));
            }
            _ => out.attributes.push(pair(key, string(value))),
        }
    }
    let yes = || AnyValue { bool_value: Some(true), ..AnyValue::default() };
    let reason = if let Kind::Event { reason } = record.kind() { Some(reason) } else { None };
    out.event_name = reason.cloned().unwrap_or_default().into();
    let ours = [
        ("tailspool.seq", Some(int(seq))),
        ("tailspool.source", Some(string(record.source))),
        ("tailspool.reason", reason.map(string)),
        ("tailspool.via", record.via.map(string)),
        ("tailspool.content", rule.covers(&record).then(yes)),
        ("tailspool.partial", record.partial.then(yes)),
        ("tailspool.continues", record.continues(seq).map(int)),
    ];
    out.attributes.extend(ours.into_iter().filter_map(|(key, value)| Some(pair(key, value?))));
    out
}

fn set_level(record: &mut LogRecord, level: Level) {
    record.severity_number = 4 * level as i32 - 3;
    record.severity_text = level.as_str().to_ascii_uppercase().into();
}

/// A time that OTLP cannot hold is unknown.
fn nanos(time: Micros) -> u64 {
    u64::try_from(time).ok().and_then(|time| time.checked_mul(1000)).unwrap_or(0)
}

fn pair(key: &str, value: AnyValue) -> KeyValue {
    KeyValue { key: key.into(), value: Some(value) }
}

fn string(text: impl Into<String>) -> AnyValue {
    AnyValue { string_value: Some(text.into().into_bytes()), ..AnyValue::default() }
}

fn int(number: u64) -> AnyValue {
    AnyValue { int_value: Some(number.try_into().unwrap_or(i64::MAX)), ..AnyValue::default() }
}
