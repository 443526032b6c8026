//! Internal to Tailspool: OpenShell's log API, and its lines and events to and from records.
//!
//! A line that becomes a [`LogEntry`] and then a line again is unchanged, but for its sandbox's id, its
//! time below a microsecond, its level's spelling, and an empty source, which is spelled out. Nothing
//! here masks.

#[cfg(test)]
mod tests;

/// The messages, `open_shell_client` and `open_shell_server`.
#[allow(clippy::all)]
pub mod v1 {
    tonic::include_proto!("openshell.v1");
}

use std::collections::BTreeMap;

use prost_types::Timestamp;
use tailspool_journal::{Kind, Level, Micros, Record};
use tailspool_parse::{named_level, ocsf};
use v1::{PlatformEvent, SandboxLogLine};

/// The descriptors of `v1`, as an encoded `FileDescriptorSet`.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/openshell.bin"));

/// The field that holds a line's target.
const TARGET: &str = "target";
/// Where a line's own field of that name goes.
const OWN_TARGET: &str = "fields.target";
const OCSF: &str = "OCSF";

/// A line or an event, in a record's terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogEntry {
    pub time: Option<Micros>,
    pub source: String,
    pub kind: Kind,
    pub level: Option<Level>,
    pub text: String,
    pub fields: Vec<(String, String)>,
}

impl From<SandboxLogLine> for LogEntry {
    fn from(line: SandboxLogLine) -> Self {
        let time = micros(line.event_time, line.timestamp_ms);
        let (mut level, mut fields) = (named_level(line.level.as_bytes()), line.fields);
        if line.level == OCSF {
            level = Some(ocsf::level(&line.message));
            for (key, value) in ocsf::fields(&line.message) {
                fields.entry(key.into()).or_insert_with(|| value.into());
            }
        }
        if let Some(own) = fields.remove(TARGET) {
            fields.insert(OWN_TARGET.into(), own);
        }
        if !line.target.is_empty() {
            fields.insert(TARGET.into(), line.target);
        }
        let (source, fields) = (or(line.source, "gateway"), fields.into_iter().collect());
        Self { time, source, kind: Kind::Line, level, text: line.message, fields }
    }
}

impl From<PlatformEvent> for LogEntry {
    fn from(event: PlatformEvent) -> Self {
        let warns = event.r#type.eq_ignore_ascii_case("warning");
        Self {
            time: micros(event.event_time, event.timestamp_ms),
            source: or(event.source, "platform"),
            kind: Kind::Event { reason: or(event.reason, "Unknown") },
            level: Some(if warns { Level::Warn } else { Level::Info }),
            text: event.message,
            fields: event.metadata.into_iter().collect(),
        }
    }
}

/// Text that is not UTF-8 gets U+FFFD.
impl From<&Record<'_>> for LogEntry {
    fn from(record: &Record<'_>) -> Self {
        Self {
            time: Some(record.time),
            source: record.source.into(),
            kind: record.kind().clone(),
            level: record.level,
            text: String::from_utf8_lossy(record.text).into_owned(),
            fields: record.fields().to_vec(),
        }
    }
}

impl LogEntry {
    /// Times are given both ways, so that old clients read them too. No level is `INFO`.
    pub fn into_line(self, sandbox_id: &str) -> SandboxLogLine {
        let mut fields: BTreeMap<_, _> = self.fields.into_iter().collect();
        let mut level = self.level.unwrap_or(Level::Info).as_str().to_ascii_uppercase();
        if fields.contains_key(ocsf::CLASS) {
            level = OCSF.into();
            for (key, value) in ocsf::fields(&self.text) {
                if fields.get(key).is_some_and(|stored| stored == value) {
                    fields.remove(key);
                }
            }
        }
        let target = fields.remove(TARGET).unwrap_or_default();
        if let Some(own) = fields.remove(OWN_TARGET) {
            fields.insert(TARGET.into(), own);
        }
        SandboxLogLine {
            sandbox_id: sandbox_id.into(),
            timestamp_ms: self.time.map_or(0, |time| time.div_euclid(1000)),
            event_time: self.time.map(timestamp),
            level,
            target,
            message: self.text,
            source: self.source,
            fields,
        }
    }

    pub fn into_event(self) -> PlatformEvent {
        PlatformEvent {
            timestamp_ms: self.time.map_or(0, |time| time.div_euclid(1000)),
            event_time: self.time.map(timestamp),
            source: self.source,
            r#type: if self.level >= Some(Level::Warn) { "Warning" } else { "Normal" }.into(),
            reason: match self.kind {
                Kind::Event { reason } => reason,
                Kind::Gap { reason, .. } => reason.as_str().into(),
                Kind::Line => String::new(),
            },
            message: self.text,
            metadata: self.fields.into_iter().collect(),
        }
    }
}

/// A time from either wire. `None` if it is unset, or outside the years 1 to 9999.
pub fn micros(time: Option<Timestamp>, old_millis: i64) -> Option<Micros> {
    const VALID: std::ops::Range<Micros> = -62_135_596_800_000_000..253_402_207_200_000_000;
    let micros = match time {
        Some(time) => time.seconds.checked_mul(1_000_000)?.checked_add((time.nanos / 1000).into()),
        None => old_millis.checked_mul(1000).filter(|&micros| micros != 0),
    };
    micros.filter(|micros| VALID.contains(micros))
}

pub fn timestamp(time: Micros) -> Timestamp {
    let nanos = i32::try_from(time.rem_euclid(1_000_000) * 1000).unwrap_or_default();
    Timestamp { seconds: time.div_euclid(1_000_000), nanos }
}

fn or(text: String, default: &str) -> String {
    if text.is_empty() { default.into() } else { text }
}
