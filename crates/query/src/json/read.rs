//! A record's JSON read back: from a server's page, or from a client that appends.
//!
//! Only `text` is required. A key that is none of ours becomes a field, so that nothing is lost.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tailspool_journal::{Detail, GapReason, Kind, Level, Link, Loss, Micros, Record};
use tailspool_parse::json::{Json, compact};
use tailspool_parse::{numbered_level, parse_level};

use crate::{Item, SequencedRecord};

const MAX_FIELDS: usize = 1024;
const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct JsonRecord<'a> {
    pub seq: Option<u64>,
    pub time: Option<Micros>,
    pub source: Option<Cow<'a, str>>,
    pub via: Option<Cow<'a, str>>,
    pub level: Option<Level>,
    pub content: bool,
    pub partial: bool,
    pub continues: Option<u64>,
    pub offset: Option<u32>,
    pub detached: bool,
    pub text: Cow<'a, [u8]>,
    /// None for a line with no fields.
    pub detail: Option<Detail>,
    /// It stands for this many records that were withheld.
    pub withheld: Option<u64>,
}

impl JsonRecord<'_> {
    pub fn into_owned(self) -> JsonRecord<'static> {
        let owned = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        JsonRecord {
            source: self.source.map(owned),
            via: self.via.map(owned),
            text: Cow::Owned(self.text.into_owned()),
            ..self
        }
    }

    pub fn kind(&self) -> &Kind {
        self.detail.as_ref().map_or(&Kind::Line, |detail| &detail.kind)
    }

    pub fn fields(&self) -> &[(String, String)] {
        self.detail.as_ref().map_or(&[], |detail| &detail.fields)
    }

    /// As the reader that it came from yielded it.
    pub fn item(&self) -> Item<'_> {
        let record = Record {
            time: self.time.unwrap_or(0),
            source: self.source.as_deref().unwrap_or_default(),
            via: self.via.as_deref(),
            level: self.level,
            content: self.content,
            partial: self.partial,
            link: self.continues.map(Link::Seq),
            text: &self.text,
            detail: self.detail.as_ref(),
        };
        match (self.withheld, self.seq, record.kind()) {
            (Some(count), ..) => Item::Withheld(count),
            (_, None, &Kind::Gap { reason, lost }) => Item::Gap(Loss { reason, lost }),
            (_, seq, _) => {
                let (seq, offset, detached) = (seq.unwrap_or(0), self.offset, self.detached);
                Item::Record(SequencedRecord { seq, record, offset, detached })
            }
        }
    }
}

impl<'a> From<Item<'a>> for JsonRecord<'a> {
    fn from(item: Item<'a>) -> Self {
        match item {
            Item::Withheld(count) => Self { withheld: Some(count), ..Self::default() },
            Item::Gap(Loss { reason, lost }) => {
                Self { detail: Some(Detail::gap(reason, lost)), ..Self::default() }
            }
            Item::Record(SequencedRecord { seq, record, offset, detached }) => Self {
                seq: Some(seq),
                time: Some(record.time),
                source: Some(record.source.into()),
                via: record.via.map(Cow::Borrowed),
                level: record.level,
                content: record.content,
                partial: record.partial,
                continues: record.continues(seq),
                offset,
                detached,
                text: record.text.into(),
                detail: record.detail.cloned(),
                withheld: None,
            },
        }
    }
}

/// Borrows where the JSON has no escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for JsonRecord<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(RecordVisitor)
    }
}

struct RecordVisitor;

impl<'de> Visitor<'de> for RecordVisitor {
    type Value = JsonRecord<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a `text`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut record = JsonRecord::default();
        let (mut kind, mut reason, mut text, mut bytes, mut lost) = (None, None, None, None, None);
        let mut fields = Fields::default();
        while let Some(Text(key)) = map.next_key()? {
            let named = |error: A::Error| A::Error::custom(format_args!("`{key}`: {error}"));
            let mut string = || {
                let text = map.next_value::<Option<Text<'de>>>().map_err(named)?;
                Ok::<_, A::Error>(text.map(|Text(text)| text))
            };
            match &*key {
                "kind" => kind = string()?,
                "reason" => reason = string()?,
                "text" => text = string()?,
                "bytes" => bytes = string()?,
                "source" => record.source = string()?,
                "via" => record.via = string()?,
                "time" => record.time = string()?.map(|time| parse_time(&time)).transpose()?,
                "level" => record.level = level_of(map.next_value()?)?,
                "seq" => record.seq = map.next_value().map_err(named)?,
                "continues" => record.continues = map.next_value().map_err(named)?,
                "offset" => record.offset = map.next_value().map_err(named)?,
                "lost" => lost = map.next_value().map_err(named)?,
                "partial" => {
                    record.partial = map.next_value::<Option<bool>>().map_err(named)? == Some(true)
                }
                "detached" => record.detached = map.next_value::<&RawValue>()?.get() == "true",
                "fields" => {
                    let given = map.next_value::<Option<Fields>>().map_err(named)?;
                    fields.0.extend(given.unwrap_or_default().0);
                }
                _ => match (&*key, map.next_value::<&RawValue>()?) {
                    ("content", flag) if matches!(flag.get(), "true" | "false" | "null") => {
                        record.content |= flag.get() == "true";
                    }
                    (_, value) => fields.add(key.into_owned(), value)?,
                },
            }
            fields.check_count()?;
        }

        let kind = match (kind.as_deref(), reason) {
            (None | Some("line"), reason) => {
                fields.0.extend(reason.map(|reason| ("reason".into(), reason.into_owned())));
                Kind::Line
            }
            (Some("event"), Some(reason)) if !reason.is_empty() => {
                Kind::Event { reason: reason.into_owned() }
            }
            (Some("gap"), Some(reason)) => Kind::Gap { reason: parse_gap_reason(&reason)?, lost },
            (Some("event" | "gap"), _) => {
                return Err(A::Error::custom("an event or a gap needs a `reason`"));
            }
            (Some("withheld"), _) => {
                let count = fields.0.iter().find(|(key, _)| key == "count");
                record.withheld =
                    Some(count.and_then(|(_, count)| count.parse().ok()).unwrap_or(0));
                return Ok(record);
            }
            _ => return Err(A::Error::custom("`kind` must be line, event or gap")),
        };
        record.text = match (bytes, text) {
            (Some(bytes), _) => {
                let decoded = BASE64_STANDARD.decode(&*bytes);
                Cow::Owned(decoded.map_err(|_| A::Error::custom("`bytes` is not base64"))?)
            }
            (None, Some(Cow::Borrowed(text))) => Cow::Borrowed(text.as_bytes()),
            (None, Some(Cow::Owned(text))) => Cow::Owned(text.into_bytes()),
            (None, None) if kind == Kind::Line => return Err(A::Error::custom("it has no `text`")),
            (None, None) => Cow::default(),
        };
        if kind != Kind::Line || !fields.0.is_empty() {
            record.detail = Some(Detail { kind, fields: fields.0 });
        }
        Ok(record)
    }
}

/// A value that is no string is kept as its JSON.
#[derive(Default)]
struct Fields(Vec<(String, String)>);

impl Fields {
    fn add<E: Error>(&mut self, key: String, value: &RawValue) -> Result<(), E> {
        let value = match value.get() {
            json if json.starts_with('"') => serde_json::from_str(json)
                .map_err(|_| E::custom("a string has half of a surrogate pair"))?,
            json if is_too_deep(json) => {
                return Err(E::custom(format_args!(
                    "a value is nested more than {MAX_DEPTH} deep"
                )));
            }
            json => json.to_owned(),
        };
        self.0.push((key, value));
        self.check_count()
    }

    fn check_count<E: Error>(&self) -> Result<(), E> {
        match self.0.len() {
            ..=MAX_FIELDS => Ok(()),
            _ => Err(E::custom(format_args!("a record may have at most {MAX_FIELDS} fields"))),
        }
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            self.add(key, value)?;
        }
        Ok(self)
    }
}

fn is_too_deep(json: &str) -> bool {
    let mut depth = 0_usize;
    compact(json.bytes()).any(|token| {
        match token {
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH
    })
}

/// By name or by number, as in a line of JSON on a pipe.
fn level_of<E: Error>(value: &RawValue) -> Result<Option<Level>, E> {
    let json = Json::unchecked(value.get());
    match json.number().and_then(numbered_level) {
        None if json.is_string() => parse_level(&json.string()).map(Some).map_err(E::custom),
        None if json.is_given() => parse_level(json.raw()).map(Some).map_err(E::custom),
        level => Ok(level),
    }
}

fn parse_time<E: Error>(text: &str) -> Result<Micros, E> {
    let time = text.parse::<jiff::Timestamp>().map(|time| time.as_microsecond());
    time.map_err(|_| E::custom("`time` must be RFC 3339, like 2026-03-04T10:15:02Z"))
}

fn parse_gap_reason<E: Error>(text: &str) -> Result<GapReason, E> {
    GapReason::ALL.into_iter().find(|reason| reason.as_str() == text).ok_or_else(|| {
        let known = GapReason::ALL.map(GapReason::as_str).join(", ");
        E::custom(format_args!("a gap's `reason` must be one of {known}"))
    })
}
