//! A plain line among JSON records, written as what sets it apart from the record before it.
//!
//! Escaping and parsing JSON costs more than masking and storing a line does, so a shipper sends most
//! lines in this form to a server that offers it:
//!
//! ```text
//! LEVEL ["*"] [DELTA] " " TEXT "\n"
//! ```
//!
//! `LEVEL` is a digit, from 0 for none to 5 for `error`, and `*` marks content. The line has the source
//! of the record before it and the next `seq`. Its time is that record's plus `DELTA`, a signed count of
//! microseconds. `TEXT` is any bytes but a newline. A short line can say nothing that JSON cannot.

use std::borrow::Cow;
use std::io::Write;
use std::ops::Range;

use tailspool_journal::{Level, Micros, Record};

use crate::{Item, JsonRecord, SequencedRecord};

/// Of a body in which JSON records and short lines are mixed.
pub const SHORT_LINES_TYPE: &str = "application/x-tailspool-lines";

/// Every line is compared by its source, so a few bytes must not stand for a long one.
const MAX_SOURCE_BYTES: usize = 256;
/// From 1970 to the start of 9999, where a time in JSON is exact.
const TIMES: Range<Micros> = 0..253_370_764_800_000_000;

#[derive(Clone, Copy)]
struct Previous {
    seq: u64,
    time: Micros,
}

impl Previous {
    /// None if no short line may follow such a record.
    fn new(seq: u64, time: Micros, source: &str) -> Option<Self> {
        let is_usable = seq < u64::MAX && TIMES.contains(&time) && source.len() <= MAX_SOURCE_BYTES;
        is_usable.then_some(Self { seq, time })
    }
}

/// Must be shown every item of one body, in order.
#[derive(Default)]
pub struct ShortLineWriter {
    previous: Option<Previous>,
    source: String,
}

impl ShortLineWriter {
    /// False if the item has no short form, and the caller is to write it as JSON.
    #[inline]
    pub fn write(&mut self, item: &Item<'_>, out: &mut Vec<u8>) -> bool {
        let previous = self.previous.take();
        let Item::Record(SequencedRecord { seq, record, offset: None, detached: false }) = item
        else {
            return false;
        };
        self.previous = Previous::new(*seq, record.time, record.source);
        if record.source != self.source {
            record.source.clone_into(&mut self.source);
            return false;
        }
        let fits = |previous: &Previous| previous.seq + 1 == *seq && is_plain(record);
        let Some(previous) = previous.filter(fits).filter(|_| self.previous.is_some()) else {
            return false;
        };
        out.push(b'0' + Level::code(record.level));
        if record.content {
            out.push(b'*');
        }
        if record.time != previous.time {
            // A number into memory: this cannot fail.
            let _ = write!(out, "{:+}", record.time - previous.time);
        }
        out.push(b' ');
        out.extend_from_slice(record.text);
        out.push(b'\n');
        true
    }
}

fn is_plain(record: &Record<'_>) -> bool {
    record.detail.is_none()
        && !record.partial
        && record.link.is_none()
        && memchr::memchr(b'\n', record.text).is_none()
}

/// Must be shown every line of one body, in order.
#[derive(Default)]
pub struct ShortLineReader<'a> {
    previous: Option<Previous>,
    source: Option<Cow<'a, str>>,
}

impl<'a> ShortLineReader<'a> {
    /// Any other line is to be a JSON record.
    #[inline]
    pub fn is_short(line: &[u8]) -> bool {
        line.first().is_some_and(u8::is_ascii_digit)
    }

    /// Takes note of a record that came as JSON.
    pub fn follow(&mut self, record: &JsonRecord<'a>) {
        let source = record.source.as_deref().unwrap_or_default();
        let place = record.seq.zip(record.time);
        self.previous = place.and_then(|(seq, time)| Previous::new(seq, time, source));
        self.source = self.previous.and_then(|_| record.source.clone());
    }

    /// None if the line is malformed, or may not follow the record before it. It comes without its newline.
    #[inline]
    pub fn read(&mut self, line: &'a [u8]) -> Option<JsonRecord<'a>> {
        let previous = self.previous?;
        let (head, text) = line.split_at(line.iter().position(|&byte| byte == b' ')?);
        let (level, head) = match head {
            [b'0', rest @ ..] => (None, rest),
            [digit, rest @ ..] => (Some(Level::from_code(digit.checked_sub(b'0')?)?), rest),
            [] => return None,
        };
        let (content, delta) = head.strip_prefix(b"*").map_or((false, head), |rest| (true, rest));
        let time = match delta {
            [] => previous.time,
            [b'+' | b'-', ..] => {
                previous.time.checked_add(str::from_utf8(delta).ok()?.parse().ok()?)?
            }
            _ => return None,
        };
        let seq = previous.seq + 1;
        self.previous = Some(Previous::new(seq, time, "")?);
        Some(JsonRecord {
            seq: Some(seq),
            time: Some(time),
            source: self.source.clone(),
            level,
            content,
            text: Cow::Borrowed(&text[1..]),
            ..JsonRecord::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use tailspool_common::Clock;
    use tailspool_journal::{Detail, GapReason, Kind, Link};

    use super::*;
    use crate::write_json;

    fn as_json(item: &Item<'_>) -> Vec<u8> {
        let mut json = Vec::new();
        write_json(None, item, &mut Clock::default(), &mut json);
        json
    }

    #[test]
    fn a_record_is_read_back_as_its_json_would_be() {
        let mut rng = fastrand::Rng::with_seed(1);
        let long = "s".repeat(MAX_SOURCE_BYTES + 1);
        let details = [
            Detail { kind: Kind::Line, fields: vec![("k".into(), "v".into())] },
            Detail { kind: Kind::Event { reason: "made".into() }, fields: Vec::new() },
            Detail::gap(GapReason::Overflow, Some(3)),
        ];
        let (mut writer, mut body, mut expected) =
            (ShortLineWriter::default(), Vec::new(), Vec::new());
        let (mut seq, mut time, mut source) = (1, 0, "");
        for _ in 0..20_000 {
            seq += 1 + u64::from(rng.u8(..20) == 0);
            time = match rng.u8(..20) {
                0 => [-1, TIMES.end, Micros::MIN, Micros::MAX][rng.usize(..4)],
                1..8 => rng.i64(TIMES),
                _ => time,
            };
            if rng.u8(..10) == 0 {
                source = ["", "stdout", "a \"b\"", &long][rng.usize(..4)];
            }
            let text =
                Vec::from_iter((0..rng.usize(..6)).map(|_| b"a 1*+{\"\r\n\xff"[rng.usize(..10)]));
            let record = Record {
                time,
                source,
                level: Level::from_code(rng.u8(..6)),
                content: rng.bool(),
                partial: rng.u8(..20) == 0,
                link: (rng.u8(..20) == 0).then_some(Link::Back(1)),
                text: &text,
                detail: details.get(rng.usize(..30)),
                via: None,
            };
            let item = Item::Record(SequencedRecord { seq, record, offset: None, detached: false });
            let json = as_json(&item);
            if !writer.write(&item, &mut body) {
                body.extend([&json[..], b"\n"].concat());
            }
            expected.push(json);
        }

        let (mut reader, mut short_count) = (ShortLineReader::default(), 0);
        for (line, json) in body.split(|&byte| byte == b'\n').zip(&expected) {
            let from_json: JsonRecord<'_> = serde_json::from_slice(json).unwrap();
            if ShortLineReader::is_short(line) {
                assert_eq!(format!("{:?}", reader.read(line).unwrap()), format!("{from_json:?}"));
                short_count += 1;
            } else {
                assert_eq!(line, json);
                reader.follow(&from_json);
            }
        }
        assert!(short_count > 4000, "{short_count}");
    }

    #[test]
    fn a_line_that_is_malformed_or_has_nothing_to_follow_is_refused() {
        let read = |before: JsonRecord<'static>, line: &'static str| {
            let mut reader = ShortLineReader::default();
            reader.follow(&before);
            reader.read(line.as_bytes()).is_some()
        };
        let good = || JsonRecord { seq: Some(1), time: Some(5), ..JsonRecord::default() };
        assert!(read(good(), "5*-5 "));
        for line in
            ["", " ", "0", "6 a", "00 a", "0+ a", "0-6 a", "0+1* a", "0+9223372036854775807 a"]
        {
            assert!(!read(good(), line), "{line}");
        }
        for before in [
            JsonRecord { seq: None, ..good() },
            JsonRecord { seq: Some(u64::MAX), ..good() },
            JsonRecord { time: None, ..good() },
            JsonRecord { source: Some("s".repeat(MAX_SOURCE_BYTES + 1).into()), ..good() },
        ] {
            assert!(!read(before, "0 a"));
        }
    }
}
