//! One item as one JSON object. Absent values are left out.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Serialize, Serializer};
use tailspool_common::Clock;
use tailspool_journal::Kind;

use crate::{Item, SequencedRecord, describe_gap};

struct Object<'a>(&'a mut Vec<u8>);

impl Object<'_> {
    fn put(&mut self, key: &str, value: impl Serialize) {
        self.key(key);
        // Strings and numbers into memory: this cannot fail.
        let _ = serde_json::to_writer(&mut *self.0, &value);
    }

    #[inline]
    fn key(&mut self, key: &str) {
        for part in [",\"", key, "\":"] {
            self.0.extend_from_slice(part.as_bytes());
        }
    }

    #[inline]
    fn put_text(&mut self, key: &str, text: &str) {
        self.key(key);
        put_string(text, self.0);
    }

    fn put_some(&mut self, key: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.put(key, value);
        }
    }
}

pub fn write_json(stream: Option<&str>, item: &Item<'_>, clock: &mut Clock, out: &mut Vec<u8>) {
    out.extend_from_slice(match item {
        Item::Withheld(_) => br#"{"kind":"withheld""#,
        _ if item.loss().is_some() => br#"{"kind":"gap""#,
        Item::Record(entry) if entry.record.is_line() => br#"{"kind":"line""#,
        _ => br#"{"kind":"event""#,
    });
    let mut object = Object(out);
    object.put_some("stream", stream);
    if let Item::Record(SequencedRecord { seq, record, .. }) = item {
        object.put("seq", seq);
        object.put_text("time", clock.format(record.time));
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
        (None, Item::Withheld(count)) => object.put("count", count),
        (None, Item::Gap(_)) => {}
    }
    if let Item::Record(entry) = item
        && !entry.record.fields().is_empty()
    {
        object.key("fields");
        let pairs = entry.record.fields().iter().map(|(key, value)| (key, value));
        let _ = serde_json::Serializer::new(&mut *out).collect_map(pairs);
    }
    out.push(b'}');
}

fn put_contents(
    object: &mut Object<'_>,
    SequencedRecord { seq, record, offset, detached }: &SequencedRecord<'_>,
) {
    if let Kind::Event { reason } = record.kind() {
        object.put("reason", reason);
    }
    match str::from_utf8(record.text) {
        Ok(text) => object.put_text("text", text),
        Err(_) => {
            object.put("text", String::from_utf8_lossy(record.text));
            object.put("bytes", BASE64_STANDARD.encode(record.text));
        }
    }
    object.put_some("partial", record.partial.then_some(true));
    object.put_some("continues", record.continues(*seq));
    object.put_some("offset", *offset);
    object.put_some("content", record.content.then_some(true));
    object.put_some("detached", detached.then_some(true));
}

/// The same bytes as `serde_json` writes. Text is most of a page, so it goes eight bytes at a time.
fn put_string(text: &str, out: &mut Vec<u8>) {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let mut rest = text.as_bytes();
    out.reserve(rest.len() + 16);
    out.push(b'"');
    loop {
        if let Some(chunk) = rest.first_chunk() {
            let word = u64::from_le_bytes(*chunk);
            let special =
                (below(word, 0x20) | equal(word, b'"') | equal(word, b'\\')) & (ONES << 7);
            let plain = special.trailing_zeros() as usize / 8;
            out.extend_from_slice(chunk);
            out.truncate(out.len() - 8 + plain);
            rest = &rest[plain..];
            if special == 0 {
                continue;
            }
        }
        let Some(&byte) = rest.split_off_first() else { return out.push(b'"') };
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            0x20.. => out.push(byte),
            8..=10 | 12 | 13 => out.extend_from_slice(&[b'\\', b"btn_fr"[usize::from(byte - 8)]]),
            _ => {
                let digits = [b'0' + (byte >> 4), b"0123456789abcdef"[usize::from(byte & 15)]];
                out.extend_from_slice(&[b'\\', b'u', b'0', b'0', digits[0], digits[1]]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn strings_are_written_as_serde_writes_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let top = [' ', '\u{7f}', '\u{ff}', char::MAX][rng.usize(..4)];
            let text: String = (0..rng.usize(..40)).map(|_| rng.char(..=top)).collect();
            let mut out = Vec::new();
            super::put_string(&text, &mut out);
            assert_eq!(out, serde_json::to_vec(&text).unwrap());
        }
    }
}
