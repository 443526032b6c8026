//! Counts a request's messages before it is decoded: two bytes of one become about two hundred.

use prost::encoding::{WireType, decode_key, decode_varint};
use tailspool_parse::json;

use crate::Encoding;

const MAX_PARTS: usize = 500_000;
const PART_BYTES: usize = 256;
/// The decoder refuses what is deeper.
const MAX_DEPTH: usize = 101;

#[derive(Clone, Copy)]
enum Part {
    Request,
    ResourceLogs,
    Pairs,
    ScopeLogs,
    Record,
    Pair,
    Value,
    Values,
}

pub(crate) fn are_too_many(encoding: Encoding, body: &[u8]) -> bool {
    count(encoding, body) > MAX_PARTS
}

/// About the memory that the decoded request takes. One that has too many parts is not decoded.
pub(crate) fn decoded_bytes(encoding: Encoding, body: &[u8]) -> usize {
    let count = count(encoding, body);
    if count > MAX_PARTS { 0 } else { count * PART_BYTES + body.len() }
}

fn count(encoding: Encoding, body: &[u8]) -> usize {
    let mut count = 0;
    match encoding {
        Encoding::Json => count = count_json(body),
        Encoding::Protobuf => _ = count_protobuf(Part::Request, body, MAX_DEPTH, &mut count),
    }
    count
}

fn count_json(body: &[u8]) -> usize {
    json::compact(body.iter().copied()).filter(|it| matches!(it, (b'{' | b'[', false))).count()
}

/// None where it is malformed, which is where the decoder will stop.
fn count_protobuf(part: Part, mut body: &[u8], depth: usize, count: &mut usize) -> Option<()> {
    while !body.is_empty() && *count <= MAX_PARTS {
        let (tag, wire_type) = decode_key(&mut body).ok()?;
        let len: usize = match wire_type {
            WireType::Varint => decode_varint(&mut body).ok().map(|_| 0)?,
            WireType::SixtyFourBit => 8,
            WireType::ThirtyTwoBit => 4,
            WireType::LengthDelimited => decode_varint(&mut body).ok()?.try_into().ok()?,
            WireType::StartGroup | WireType::EndGroup => 0,
        };
        let (field, rest) = body.split_at_checked(len)?;
        body = rest;
        let inner = match (part, tag) {
            (Part::Request, 1) => Part::ResourceLogs,
            (Part::ResourceLogs, 1) | (Part::Value, 6) => Part::Pairs,
            (Part::ResourceLogs, 2) => Part::ScopeLogs,
            (Part::ScopeLogs, 2) => Part::Record,
            (Part::Pairs, 1) | (Part::Record, 6) => Part::Pair,
            (Part::Record, 5) | (Part::Pair, 2) | (Part::Values, 1) => Part::Value,
            (Part::Value, 5) => Part::Values,
            _ => continue,
        };
        *count += 1;
        // A group may hold what only looks like a part, and the decoder goes on after it.
        let _ = depth.checked_sub(1).and_then(|depth| count_protobuf(inner, field, depth, count));
    }
    Some(())
}
