//! A body of lines as records. It is checked whole before any of it is stored.

use std::borrow::Cow;

use tailspool_query::{JsonRecord, ShortLineReader};

use super::body::BOM;
use crate::problem::{Code, Problem, Result};
use crate::writing::{Records, storing_cost};

/// The records that do not fit in this are parsed twice rather than held.
const HELD_BYTES: usize = 7 << 20;
/// For a small body, the same as a multiple of its size.
const HELD_FACTOR: usize = 4;
/// A key and a value, and the allocator's share of each.
const FIELD_BYTES: usize = size_of::<(String, String)>() + 64;
const SHORT_LINE_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BodyFormat {
    Text,
    Json,
    /// JSON records and short lines, as a shipper sends them.
    Mixed,
}

impl BodyFormat {
    /// The memory that storing the body takes. A line is copied as it is joined and masked.
    pub fn cost(self, body: &[u8]) -> usize {
        let held = if self == Self::Text { 0 } else { held_bytes(body) };
        storing_cost(body.len()) + 3 * line_len_bound(body) + held
    }

    pub fn records(self, body: &[u8]) -> Result<Records<'_>> {
        match self {
            Self::Text => Ok(text_records(body)),
            Self::Json => json_records(body),
            Self::Mixed => mixed_records(body),
        }
    }
}

/// No line is longer. Short lines are passed over many at a time.
fn line_len_bound(mut rest: &[u8]) -> usize {
    let mut bound = rest.len().min(SHORT_LINE_BYTES);
    while let Some(start) = rest.get(..SHORT_LINE_BYTES) {
        let end = memchr::memrchr(b'\n', start).or_else(|| memchr::memchr(b'\n', rest));
        bound = bound.max(end.unwrap_or(rest.len()));
        rest = end.map_or(&[], |end| &rest[end + 1..]);
    }
    bound
}

fn held_bytes(body: &[u8]) -> usize {
    (body.len() * HELD_FACTOR).min(HELD_BYTES)
}

/// Each line exactly as it is. The last needs no newline.
fn text_records(body: &[u8]) -> Records<'_> {
    Box::new(
        lines(body).map(|text| JsonRecord { text: Cow::Borrowed(text), ..JsonRecord::default() }),
    )
}

fn json_records(body: &[u8]) -> Result<Records<'_>> {
    let body = body.strip_prefix(BOM).unwrap_or(body);
    let (held, rest) = parse_start(body).unwrap_or((Vec::new(), body));
    let numbered = (held.len() as u64 + 1..).zip(lines(rest));
    let rest = numbered.filter(|(_, line)| !line.trim_ascii().is_empty()).map(parse_line);
    rest.clone().try_for_each(|record| record.map(drop))?;
    Ok(Box::new(held.into_iter().chain(rest.flatten())))
}

fn mixed_records(body: &[u8]) -> Result<Records<'_>> {
    let (mut held, mut room) = (Vec::new(), held_bytes(body));
    let mut reader = ShortLineReader::default();
    for (number, line) in (1..).zip(lines(body)) {
        if ShortLineReader::is_short(line) {
            let cause = "it is neither JSON nor a short line that may follow the record before it";
            reader.read(line).ok_or_else(|| no_record(number, cause))?;
            continue;
        }
        let record = parse_line((number, line))?;
        reader.follow(&record);
        // The list grows by doubling.
        room = room.saturating_sub(held_size(&record) + size_of::<JsonRecord<'_>>());
        held.extend((room > 0).then_some(record));
    }

    let (mut held, mut reader) = (held.into_iter(), ShortLineReader::default());
    Ok(Box::new((1..).zip(lines(body)).filter_map(move |(number, line)| {
        if ShortLineReader::is_short(line) {
            return reader.read(line);
        }
        let record = held.next().or_else(|| parse_line((number, line)).ok())?;
        reader.follow(&record);
        Some(record)
    })))
}

/// As many records as may be held, by one parser and so with one buffer, and the lines after them. None
/// unless each of their lines is one good record.
fn parse_start(body: &[u8]) -> Option<(Vec<JsonRecord<'_>>, &[u8])> {
    let mut parser = serde_json::Deserializer::from_str(str::from_utf8(body).ok()?)
        .into_iter::<JsonRecord<'_>>();
    let (mut room, mut end) = (held_bytes(body), 0);
    let most = lines(body).count().min(room / size_of::<JsonRecord<'_>>());
    let mut records = Vec::with_capacity(most);
    while room > 0
        && records.len() < most
        && let Some(record) = parser.next()
    {
        end = parser.byte_offset() + 1;
        let ends_its_line = matches!(body.get(end - 1), None | Some(b'\n'));
        let record = record.ok().filter(|record| ends_its_line && record.withheld.is_none())?;
        room = room.saturating_sub(held_size(&record));
        records.push(record);
    }
    let (start, rest) = body.split_at(end.min(body.len()));
    (lines(start).count() == records.len()).then_some((records, rest))
}

fn held_size(record: &JsonRecord<'_>) -> usize {
    let text = if let Cow::Owned(text) = &record.text { text.capacity() } else { 0 };
    let fields = record.fields().iter().map(|(key, value)| FIELD_BYTES + key.len() + value.len());
    size_of::<JsonRecord<'_>>() + text + fields.sum::<usize>()
}

fn lines(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', rest).or((!rest.is_empty()).then_some(rest.len()))?;
        let line = &rest[..end];
        rest = rest.get(end + 1..).unwrap_or_default();
        Some(line)
    })
}

fn parse_line((number, line): (u64, &[u8])) -> Result<JsonRecord<'_>> {
    let cause: String = match str::from_utf8(line).map(serde_json::from_str::<JsonRecord<'_>>) {
        Ok(Ok(record)) if record.withheld.is_none() => return Ok(record),
        Ok(Ok(_)) => "`kind` must be line, event or gap".into(),
        Ok(Err(error)) => error.to_string().replace(" at line 1 column ", " at column "),
        Err(_) => "it is not UTF-8; put such text in `bytes`, as base64".into(),
    };
    Err(no_record(number, &cause))
}

fn no_record(number: u64, cause: &str) -> Problem {
    Code::BodyInvalid
        .because(format!("line {number} is not a valid record, so nothing was stored: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(count: usize) -> String {
        String::from_iter((0..count).map(|number| format!("{{\"text\":\"{number}\"}}\n")))
    }

    #[test]
    fn the_records_past_those_that_are_held_come_all_the_same_and_are_checked_first() {
        let good = body(1000);
        let held = parse_start(good.as_bytes()).map_or(0, |(held, _)| held.len());
        assert!((1..1000).contains(&held), "{held}");
        let records = json_records(good.as_bytes()).into_iter().flatten();
        let expected = (0..1000).map(|number| number.to_string().into_bytes());
        assert!(records.map(|record| record.text.into_owned()).eq(expected));

        let refusal = json_records(format!("{good}{{\n").as_bytes()).err();
        assert!(refusal.is_some_and(|problem| problem.detail.starts_with("line 1001 ")));
    }

    #[test]
    fn the_bound_on_lines_is_exact_for_a_long_one() {
        let short = "short\n".repeat(2000);
        assert_eq!(line_len_bound(short.as_bytes()), SHORT_LINE_BYTES);
        for end in ["", "\n", &format!("\n{short}")] {
            let body = format!("{short}{}{end}", "x".repeat(9000));
            assert_eq!(line_len_bound(body.as_bytes()), 9000);
        }
    }

    #[test]
    fn short_lines_follow_json_records_whether_those_are_held_or_not() {
        let pair = |seq| {
            let time = "2026-03-04T10:15:02Z";
            format!("{{\"seq\":{seq},\"time\":\"{time}\",\"text\":\"{seq}\"}}\n0 {}\n", seq + 1)
        };
        let good = String::from_iter((0..1000).step_by(2).map(pair));
        let records = mixed_records(good.as_bytes()).into_iter().flatten();
        let expected = (0..1000).map(|seq| (Some(seq), seq.to_string().into_bytes()));
        assert!(records.map(|record| (record.seq, record.text.into_owned())).eq(expected));

        let refusal = mixed_records(format!("{good}9 x\n").as_bytes()).err();
        assert!(refusal.is_some_and(|problem| problem.detail.starts_with("line 1001 ")));
    }
}
