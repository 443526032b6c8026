//! A sender's strings and values, as text and as JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::messages::{AnyValue, KeyValue, RawText};

/// Half a surrogate pair becomes U+FFFD, and any other stray byte `?`, so no text grows.
pub(crate) fn string(raw: RawText) -> String {
    let mut bytes = match String::from_utf8(raw) {
        Ok(text) => return text,
        Err(error) => error.into_bytes(),
    };
    let mut at = 0;
    while let Err(error) = str::from_utf8(&bytes[at..]) {
        at += error.valid_up_to();
        let is_surrogate = matches!(bytes[at..], [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..]);
        let replacement = if is_surrogate { "\u{fffd}" } else { "?" };
        bytes[at..at + replacement.len()].copy_from_slice(replacement.as_bytes());
    }
    String::from_utf8(bytes).unwrap_or_default()
}

/// A string as it is, and any other value as JSON.
pub(crate) fn text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub(crate) fn json(value: Option<AnyValue>) -> Value {
    match value.unwrap_or_default() {
        AnyValue { string_value: Some(text), .. } => string(text).into(),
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
        AnyValue { kvlist_value: Some(list), .. } => object(list.values),
        _ => Value::Null,
    }
}

pub(crate) fn object(pairs: Vec<KeyValue>) -> Value {
    pairs.into_iter().map(|pair| (string(pair.key), json(pair.value))).collect()
}

/// As text, unless it is empty. Of equal keys the last counts.
pub(crate) fn attribute(attributes: &[KeyValue], key: &str) -> Option<String> {
    let value = attributes.iter().rfind(|pair| pair.key == key.as_bytes())?.value.clone();
    Some(text(json(value))).filter(|text| !text.is_empty())
}

/// An id of all zeros stands for none.
pub(crate) fn is_id(id: &[u8]) -> bool {
    id.iter().any(|&byte| byte != 0)
}
