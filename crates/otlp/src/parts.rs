//! Counts a request's messages without decoding it: two bytes of one become about two hundred.

use prost::encoding::{WireType, decode_key, decode_varint};
use serde::de::IgnoredAny;
use tailspool_parse::json::{Json, compact};

use crate::{Encoding, Signal, json};

const MAX_PARTS: usize = 500_000;
const PART_BYTES: usize = 256;
/// Storing a field copies it several times as JSON, in which a control character takes six bytes.
const CONTROLS_PER_PART: usize = 8;
/// The decoder refuses what is deeper.
const MAX_DEPTH: usize = 101;
/// From a request of metrics down to its data points, the tags that lead on.
const DATA_POINT_TAGS: [&[u32]; 5] = [&[1], &[2], &[2], &[5, 7, 9, 10, 11], &[1]];

#[derive(Clone, Copy)]
enum Part {
    Request,
    Resource,
    Pairs,
    Scope,
    LogRecord,
    Span,
    Event,
    Link,
    Pair,
    /// A value whose own text is stored as it is.
    Body,
    Value,
    Values,
}

pub(crate) fn are_too_many(encoding: Encoding, signal: Signal, body: &[u8]) -> bool {
    count(encoding, signal, body) > MAX_PARTS
}

/// About the memory that the decoded request takes. One that has too many parts is not decoded.
pub(crate) fn decoded_bytes(encoding: Encoding, signal: Signal, body: &[u8]) -> usize {
    let count = count(encoding, signal, body);
    if count > MAX_PARTS { 0 } else { count * PART_BYTES + body.len() }
}

pub(crate) fn count_data_points(encoding: Encoding, body: &[u8]) -> Result<usize, String> {
    if encoding == Encoding::Protobuf {
        return count_along(&DATA_POINT_TAGS, body).ok_or_else(|| "it is not protobuf".into());
    }
    fn list<'a>(json: Json<'a>, names: [&str; 2]) -> impl Iterator<Item = Json<'a>> + use<'a> {
        json.get(names[0]).or(|| json.get(names[1])).elements()
    }
    let request = json::object(body)?;
    serde_json::from_slice::<IgnoredAny>(request).map_err(|error| error.to_string())?;
    let request = Json::unchecked(request);
    let resources = request.get("resourceMetrics").or(|| request.get("resource_metrics"));
    if resources.is_given() && !resources.is_array() {
        return Err("`resourceMetrics` is not a list".into());
    }
    let points = resources
        .elements()
        .flat_map(|resource| list(resource, ["scopeMetrics", "scope_metrics"]))
        .flat_map(|scope| scope.get("metrics").elements())
        .flat_map(Json::members)
        .flat_map(|(_, data)| list(data, ["dataPoints", "data_points"]));
    Ok(points.count())
}

fn count_along(path: &[&[u32]], mut body: &[u8]) -> Option<usize> {
    let Some((tags, rest)) = path.split_first() else { return Some(1) };
    let mut count = 0;
    while !body.is_empty() {
        let (tag, field) = next_field(&mut body)?;
        if tags.contains(&tag) {
            count += count_along(rest, field)?;
        }
    }
    Some(count)
}

fn count(encoding: Encoding, signal: Signal, body: &[u8]) -> usize {
    let mut count = 0;
    match encoding {
        Encoding::Json => count = count_json(body),
        Encoding::Protobuf => {
            count_protobuf(signal, Part::Request, body, MAX_DEPTH, &mut count);
        }
    }
    count
}

fn count_json(body: &[u8]) -> usize {
    compact(body.iter().copied()).filter(|it| matches!(it, (b'{' | b'[', false))).count()
}

/// None where it is malformed, which is where the decoder will stop.
fn count_protobuf(
    signal: Signal,
    part: Part,
    mut body: &[u8],
    depth: usize,
    count: &mut usize,
) -> Option<()> {
    while !body.is_empty() && *count <= MAX_PARTS {
        let (tag, field) = next_field(&mut body)?;
        let inner = match (part, tag) {
            (Part::Request, 1) => Part::Resource,
            (Part::Resource, 1) | (Part::Body | Part::Value, 6) => Part::Pairs,
            (Part::Resource, 2) => Part::Scope,
            (Part::Scope, 2) if signal == Signal::Traces => Part::Span,
            (Part::Scope, 2) => Part::LogRecord,
            (Part::Span, 11) => Part::Event,
            (Part::Span, 13) => Part::Link,
            (Part::Pairs, 1) | (Part::LogRecord, 6) => Part::Pair,
            (Part::Span, 9) | (Part::Event, 3) | (Part::Link, 4) => Part::Pair,
            (Part::LogRecord, 5) => Part::Body,
            (Part::Pair, 2) | (Part::Values, 1) => Part::Value,
            (Part::Body | Part::Value, 5) => Part::Values,
            // Texts that become fields.
            (Part::Value, 1 | 7)
            | (Part::Pair, 1)
            | (Part::LogRecord, 12)
            | (Part::Span, 15)
            | (Part::Event, 2) => {
                let controls = field.iter().filter(|it| **it < b' ' && !it.is_ascii_whitespace());
                *count += controls.count() / CONTROLS_PER_PART;
                continue;
            }
            _ => continue,
        };
        *count += 1;
        // A group may hold what only looks like a part, and the decoder goes on after it.
        if let Some(depth) = depth.checked_sub(1) {
            count_protobuf(signal, inner, field, depth, count);
        }
    }
    Some(())
}

/// Its tag and its bytes.
fn next_field<'a>(body: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (tag, wire_type) = decode_key(body).ok()?;
    let len: usize = match wire_type {
        WireType::Varint => decode_varint(body).ok().map(|_| 0)?,
        WireType::SixtyFourBit => 8,
        WireType::ThirtyTwoBit => 4,
        WireType::LengthDelimited => decode_varint(body).ok()?.try_into().ok()?,
        WireType::StartGroup | WireType::EndGroup => 0,
    };
    Some((tag, body.split_off(..len)?))
}
