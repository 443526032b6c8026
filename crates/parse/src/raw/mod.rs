//! JSON as slices of the text that it came in.
//!
//! Nothing is decoded unless asked for, so what we leave alone keeps its bytes: the order of keys,
//! large numbers, and the half surrogate pairs that JavaScript writes and a decoder refuses.

mod object;
mod text;

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer as _;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

pub use self::object::Object;
pub use self::text::{compact, escaped_len, indent, is_valid, quote, tokens, unquoted};

/// One valid value, with no space around it.
#[derive(Clone, Copy)]
pub struct Json<'a>(&'a str);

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
            walk(self.0, visit);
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
pub fn word(member: Option<Json<'_>>) -> Cow<'_, str> {
    member.and_then(Json::string).unwrap_or_default()
}

/// The elements of a valid array, one at a time. None if it is any other value.
pub fn elements(json: &str) -> Option<impl Iterator<Item = &str>> {
    let mut rest = json.strip_prefix('[')?;
    Some(std::iter::from_fn(move || {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        let element = values.next()?.ok()?;
        rest = rest[values.byte_offset()..].trim_ascii_start().strip_prefix(',').unwrap_or("");
        Some(element.get())
    }))
}

pub fn array(elements: &[impl AsRef<str>]) -> String {
    format!("[{}]", elements.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(","))
}

/// False unless `text` is one valid object or array. A member that it breaks in is visited with an
/// empty value.
fn walk<'a>(text: &'a str, visit: impl FnMut(Option<Json<'a>>, Json<'a>)) -> bool {
    let mut parser = serde_json::Deserializer::from_str(text);
    (&mut parser).deserialize_any(Members(visit)).and_then(|()| parser.end()).is_ok()
}

struct Members<F>(F);

impl<'a, F: FnMut(Option<Json<'a>>, Json<'a>)> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<&RawValue>()? {
            let value = map.next_value::<&RawValue>();
            self.0(Some(Json(key.get())), Json(value.as_ref().map_or("", |value| value.get())));
            value?;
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
