//! One item as one JSON object. Absent values are left out.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde::ser::Serializer;
use tailspool_journal::Kind;

use super::words::{Clock, describe_gap};
use crate::{Entry, Item};

struct Object<'a>(&'a mut Vec<u8>);

impl Object<'_> {
    fn put(&mut self, key: &str, value: impl Serialize) {
        for part in [",\"", key, "\":"] {
            self.0.extend_from_slice(part.as_bytes());
        }
        // Strings and numbers into memory: this cannot fail.
        let _ = serde_json::to_writer(&mut *self.0, &value);
    }

    fn put_some(&mut self, key: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.put(key, value);
        }
    }
}

struct Fields<'a>(&'a [(String, String)]);

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

pub(super) fn write(stream: Option<&str>, item: &Item<'_>, clock: &mut Clock, out: &mut Vec<u8>) {
    out.extend_from_slice(match item {
        _ if item.loss().is_some() => br#"{"kind":"gap""#,
        Item::Record(entry) if entry.record.is_line() => br#"{"kind":"line""#,
        _ => br#"{"kind":"event""#,
    });
    let mut object = Object(out);
    object.put_some("stream", stream);
    if let Item::Record(Entry { seq, record, .. }) = item {
        object.put("seq", seq);
        object.put("time", clock.format(record.time));
        object.put_some("source", Some(record.source).filter(|source| !source.is_empty()));
        object.put_some("via", record.via);
        object.put_some("level", record.level.map(|level| level.as_str()));
    }
    match (item.loss(), item) {
        (Some(loss), _) => {
            object.put("reason", loss.reason.as_str());
            object.put_some("lost", loss.lost);
            object.put("text", describe_gap(item));
        }
        (None, Item::Record(entry)) => put_contents(&mut object, entry),
        (None, Item::Gap(_)) => {}
    }
    if let Item::Record(Entry { record, .. }) = item {
        object.put_some("fields", (!record.fields().is_empty()).then(|| Fields(record.fields())));
    }
    out.push(b'}');
}

fn put_contents(object: &mut Object<'_>, Entry { seq, record, offset, .. }: &Entry<'_>) {
    if let Kind::Event { reason } = record.kind() {
        object.put("reason", reason);
    }
    match str::from_utf8(record.text) {
        Ok(text) => object.put("text", text),
        Err(_) => {
            object.put("text", String::from_utf8_lossy(record.text));
            object.put("bytes", BASE64_STANDARD.encode(record.text));
        }
    }
    object.put_some("partial", record.partial.then_some(true));
    object.put_some("continues", record.continues(*seq));
    object.put_some("offset", *offset);
    object.put_some("content", record.content.then_some(true));
}

/// JSON lets DEL and the C1 controls stand as they are, and terminals obey some of them.
pub(crate) fn escape_controls(out: &mut Vec<u8>, start: usize) {
    if out[start..].iter().any(|byte| matches!(byte, 0x7f | 0xc2)) {
        let json = out.split_off(start);
        for c in String::from_utf8_lossy(&json).chars() {
            let text = if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
            out.extend_from_slice(text.as_bytes());
        }
    }
}
