//! A stored event or span, and its attributes.

use std::borrow::Cow;

use tailspool_common::{key_of, shorten};
use tailspool_journal::{Micros, Record};

use super::fields::{
    DURATION_MS, EVENT_NAME, EVENTS, SESSION_KEYS, SPAN_KIND, STATUS, STATUS_MESSAGE,
};
use crate::agents::shapes::MAX_NAME_BYTES;
use crate::agents::{Agent, Channel, Part, Reading};
use crate::json::{Json, Text, value_end};

/// Where a record that we have shipped keeps its source.
const SHIPPED_SOURCE: &str = "tailspool.source";

#[derive(Clone)]
pub struct Telemetry<'a> {
    /// Equal for a record that was sent again.
    pub key: u64,
    /// The name of its instrumentation scope.
    pub scope: &'a str,
    /// A span's are its start and its end, and an event's are equal.
    pub start: Micros,
    pub end: Micros,
    /// The body or the span's name, and then the attributes that were too long for fields.
    pub text: &'a [u8],
    fields: &'a [(String, String)],
    long: Vec<(&'static str, &'a [u8])>,
}

impl<'a> Telemetry<'a> {
    pub(super) fn of(record: &Record<'a>) -> Self {
        let (time, fields) = (record.time, record.fields());
        let mut telemetry = Self {
            key: key_of((time, record.source, fields, record.text)),
            scope: record.source,
            start: time,
            end: time,
            text: record.text,
            fields,
            long: Vec::new(),
        };
        telemetry.scope = telemetry.field(SHIPPED_SOURCE).unwrap_or(record.source);
        telemetry.end = time.saturating_add(telemetry.micros(DURATION_MS));
        telemetry
    }

    /// Also finds these attributes in the text, where they stand as `KEY=VALUE`. A value that is no
    /// JSON ends where the next of them starts, so name only those that this record can have.
    pub fn with_long(&self, keys: &[&'static str]) -> Self {
        let keys = keys.iter().chain(&[STATUS_MESSAGE, EVENTS]);
        let mut wanted = Vec::from_iter(keys.copied().filter(|key| self.field(key).is_none()));
        let first_in = |text: &[u8], wanted: &[&'static str]| {
            wanted.iter().filter_map(|&key| Some((position_of(key, text)?, key))).min()
        };
        let (mut long, mut rest) = (Vec::new(), self.text);
        while let Some((at, key)) = first_in(rest, &wanted) {
            wanted.retain(|other| *other != key);
            rest = &rest[at + key.len() + 1..];
            let is_json = matches!(rest, [b'{' | b'[', ..]);
            let json_end = is_json.then(|| value_end(rest, 0)).flatten().unwrap_or(0);
            let end = match json_end > 0 && starts_pair(&rest[json_end..]) {
                true => json_end,
                false => first_in(rest, &wanted).map_or(rest.len(), |(at, _)| at.saturating_sub(1)),
            };
            long.push((key, &rest[..end]));
            rest = &rest[end..];
        }
        Self { long, ..self.clone() }
    }

    /// None unless it has something in it.
    pub fn field(&self, key: &str) -> Option<&'a str> {
        let (_, value) = self.fields.iter().find(|(name, _)| name == key)?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn has_field_under(&self, prefix: &str) -> bool {
        self.fields.iter().any(|(name, _)| name.starts_with(prefix))
    }

    /// The first of these attributes that it has, as JSON.
    pub fn json(&self, keys: &[&str]) -> Json<'a> {
        let long = |key| self.long.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
        let value = keys.iter().find_map(|&key| self.field(key).map(str::as_bytes).or(long(key)));
        Json::unchecked(value.unwrap_or_default())
    }

    /// The same as text.
    pub fn text(&self, keys: &[&str]) -> Option<Text<'a>> {
        Some(self.json(keys).source()).filter(|text| !text.is_empty())
    }

    pub fn count(&self, key: &str) -> u64 {
        self.json(&[key]).count()
    }

    pub fn tool_name(&self, key: &str) -> Option<Cow<'a, str>> {
        let mut name = self.field(key)?.to_owned();
        shorten(&mut name, MAX_NAME_BYTES);
        Some(name.into())
    }

    /// For what has no id of its own.
    pub fn id(&self) -> Text<'static> {
        format!("{:x}", self.key).into()
    }

    pub fn event_name(&self) -> &'a str {
        self.field(EVENT_NAME).unwrap_or_default()
    }

    pub fn is_span(&self) -> bool {
        self.field(SPAN_KIND).is_some()
    }

    pub fn has_failed(&self) -> bool {
        self.field(STATUS) == Some("error")
    }

    pub fn session(&self) -> Option<&'a str> {
        SESSION_KEYS.iter().find_map(|key| self.field(key))
    }

    /// An event that tells of a call comes at its end.
    pub fn reading(&self, agent: &'static Agent, parts: Vec<Part<'a>>) -> Reading<'a> {
        let lasted = if self.is_span() { 0 } else { self.micros("duration_ms") };
        Reading {
            id: (!parts.is_empty()).then(|| self.id()),
            session: self.text(&SESSION_KEYS),
            time: Some(self.end),
            call_time: Some(self.start.saturating_sub(lasted)),
            ..Reading::new(agent, Channel::Telemetry, parts)
        }
    }

    /// Of an attribute in milliseconds.
    fn micros(&self, key: &str) -> Micros {
        (self.json(&[key]).number::<f64>().unwrap_or(0.0) * 1000.0).round() as Micros
    }
}

/// Whether a text is empty, or goes on with ` KEY=`.
fn starts_pair(text: &[u8]) -> bool {
    let word = text.strip_prefix(b" ").and_then(|rest| rest.iter().find(|it| b" =".contains(it)));
    text.is_empty() || word == Some(&b'=')
}

fn position_of(key: &str, text: &[u8]) -> Option<usize> {
    let is_pair =
        |&at: &usize| (at == 0 || text[at - 1] == b' ') && text.get(at + key.len()) == Some(&b'=');
    memchr::memmem::find_iter(text, key).find(is_pair)
}
