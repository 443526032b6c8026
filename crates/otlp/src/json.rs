//! How OTLP's JSON spells values: numbers as strings or not, ids in hex, and null for a default.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

const SEVERITIES: [&str; 6] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"];
/// By their numbers.
pub(crate) const SPAN_KINDS: [&str; 6] =
    ["unspecified", "internal", "server", "client", "producer", "consumer"];
const STATUS_CODES: [&str; 3] = ["unset", "ok", "error"];

/// A body's JSON. serde would take an array for the fields in their order.
pub(crate) fn object(body: &[u8]) -> Result<&[u8], String> {
    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii_start();
    if json.starts_with(b"{") { Ok(json) } else { Err("it must be a JSON object".into()) }
}

pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    json: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(json)?.unwrap_or_default())
}

/// Asked for bytes, `serde_json` takes half a surrogate pair and what is not UTF-8.
pub(crate) fn optional_text<'de, D: Deserializer<'de>>(
    json: D,
) -> Result<Option<Vec<u8>>, D::Error> {
    struct TextVisitor;

    impl<'de> Visitor<'de> for TextVisitor {
        type Value = Option<Vec<u8>>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_none<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_some<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
            json.deserialize_bytes(self)
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
            Ok(Some(bytes.into()))
        }
    }

    json.deserialize_option(TextVisitor)
}

pub(crate) fn text<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<u8>, D::Error> {
    Ok(optional_text(json)?.unwrap_or_default())
}

/// A number or a string, as text. A list in its place is refused unread: it could take 32 times its size.
fn scalar<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    struct ScalarVisitor;

    impl Visitor<'_> for ScalarVisitor {
        type Value = Option<String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a number")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
            Ok(Some(text.into()))
        }

        fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
            Ok(Some(number.to_string()))
        }

        fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
            Ok(Some(number.to_string()))
        }

        fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
            Ok(Some(format!("{number:?}")))
        }
    }

    json.deserialize_any(ScalarVisitor)
}

fn parse<T: FromStr, E: Error>(text: &str) -> Result<T, E> {
    text.parse()
        .map_err(|_| E::custom(format_args!("{text:.40} is not a valid number for this field")))
}

pub(crate) fn optional_number<'de, D: Deserializer<'de>, T: FromStr>(
    json: D,
) -> Result<Option<T>, D::Error> {
    scalar(json)?.map(|text| parse(&text)).transpose()
}

pub(crate) fn number<'de, D: Deserializer<'de>, T: FromStr + Default>(
    json: D,
) -> Result<T, D::Error> {
    Ok(optional_number(json)?.unwrap_or_default())
}

/// Protobuf's own JSON printers write its name.
pub(crate) fn severity<'de, D: Deserializer<'de>>(json: D) -> Result<i32, D::Error> {
    let Some(text) = scalar(json)? else { return Ok(0) };
    let Some(name) = text.strip_prefix("SEVERITY_NUMBER_") else { return parse(&text) };
    let found = (0..).zip(SEVERITIES).find(|(_, known)| name.starts_with(known));
    Ok(found.map_or(0, |(index, _)| 4 * index + 1))
}

pub(crate) fn span_kind<'de, D: Deserializer<'de>>(json: D) -> Result<i32, D::Error> {
    variant(json, "SPAN_KIND_", &SPAN_KINDS)
}

pub(crate) fn status_code<'de, D: Deserializer<'de>>(json: D) -> Result<i32, D::Error> {
    variant(json, "STATUS_CODE_", &STATUS_CODES)
}

/// By its number or its name.
fn variant<'de, D: Deserializer<'de>>(
    json: D,
    prefix: &str,
    names: &[&str],
) -> Result<i32, D::Error> {
    let Some(text) = scalar(json)? else { return Ok(0) };
    let Some(name) = text.strip_prefix(prefix) else { return parse(&text) };
    Ok(names.iter().position(|known| name.eq_ignore_ascii_case(known)).unwrap_or(0) as i32)
}

pub(crate) fn bytes<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Vec<u8>>, D::Error> {
    let wrong = || D::Error::custom("`bytesValue` is not base64");
    let text = Option::<String>::deserialize(json)?;
    text.map(|text| from_base64(&text).ok_or_else(wrong)).transpose()
}

/// Protobuf's own JSON printers write base64, which is of another length.
pub(crate) fn id<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<u8>, D::Error> {
    let text: String = or_default(json)?;
    let id =
        if matches!(text.len(), 16 | 32) { hex::decode(&text).ok() } else { from_base64(&text) };
    id.ok_or_else(|| D::Error::custom("a trace's or a span's id must be hex"))
}

fn from_base64(text: &str) -> Option<Vec<u8>> {
    let standard = text.trim_end_matches('=').replace('-', "+").replace('_', "/");
    BASE64_STANDARD_NO_PAD.decode(standard).ok()
}
