//! JSON as slices of the text that it came in.
//!
//! Nothing is decoded unless asked for, so what we leave alone keeps its bytes: the order of keys,
//! large numbers, and the half surrogate pairs that JavaScript writes and a decoder refuses.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer as _;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// One valid value, with no space around it.
#[derive(Clone, Copy)]
pub(super) struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok().map(|raw: &RawValue| Self(raw.get()))
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn len(self) -> usize {
        self.0.len()
    }

    /// A string's value.
    pub fn string(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inner.contains('\\') {
            return serde_json::from_str::<String>(self.0).ok().map(Cow::Owned);
        }
        Some(inner.into())
    }

    /// Visits an object's members, or with no key an array's elements.
    pub fn for_each(self, visit: impl FnMut(Option<Self>, Self)) {
        if self.0.starts_with(['{', '[']) {
            // The text has been parsed before.
            let _ = serde_json::Deserializer::from_str(self.0).deserialize_any(Members(visit));
        }
    }

    /// Several members in one pass. Of equal keys the last counts, as for the SDKs.
    pub fn members<const N: usize>(self, names: [&str; N]) -> [Option<Self>; N] {
        let mut found = [None; N];
        self.for_each(|key, value| {
            let key = key.and_then(Self::string);
            if let Some(place) = names.iter().position(|name| Some(*name) == key.as_deref()) {
                found[place] = Some(value);
            }
        });
        found
    }

    pub fn get(self, name: &str) -> Option<Self> {
        self.members([name])[0]
    }
}

/// A member that should be a string, or else nothing.
pub(super) fn word(member: Option<Json<'_>>) -> Cow<'_, str> {
    member.and_then(Json::string).unwrap_or_default()
}

struct Members<F>(F);

impl<'a, F: FnMut(Option<Json<'a>>, Json<'a>)> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.0(Some(Json(key.get())), Json(value.get()));
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut seq: A) -> Result<(), A::Error> {
        while let Some(value) = seq.next_element::<&RawValue>()? {
            self.0(None, Json(value.get()));
        }
        Ok(())
    }
}
