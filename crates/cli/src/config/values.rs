//! Values that the config file writes as the command line does.

use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use tailspool_common::units::{parse_age_limit, parse_size_limit};

use crate::background::RepackAfter;

/// Reads a value that is written as on the command line, or as a bare number.
pub fn parsed<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        toml::Value::Integer(number) => number.to_string(),
        toml::Value::Float(number) => number.to_string(),
        other => format!("a {}", other.type_str()),
    };
    parse(&text).map(Some).map_err(D::Error::custom)
}

pub fn size_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    parsed(deserializer, parse_size_limit)
}

pub fn age_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    parsed(deserializer, parse_age_limit)
}

pub fn repack_after<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<RepackAfter>, D::Error> {
    parsed(deserializer, RepackAfter::parse)
}
