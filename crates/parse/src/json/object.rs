//! An object whose members can be changed, while the others keep their bytes.

use std::borrow::Cow;
use std::fmt;

use super::{Json, quote};

/// An object's members in order, each value as JSON text.
#[derive(Clone, Default)]
pub struct Object<'a>(Vec<(String, Cow<'a, str>)>);

impl<'a> Object<'a> {
    pub fn parse(json: &'a str) -> Option<Self> {
        Json::parse(json).filter(|json| json.is_object()).map(|json| Self::salvage(json.raw()))
    }

    /// The members before the point where `json` breaks off. The member that it breaks in has an
    /// empty value.
    pub fn salvage(json: &'a str) -> Self {
        let members = Json::unchecked(json.trim_ascii_start()).members();
        Self(members.map(|(key, value)| (key.string().into(), value.raw().into())).collect())
    }

    /// A member as it was parsed. Of a repeated key it is the last, which is the one clients see.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        parsed(&self.0.iter().rfind(|(name, _)| name == key)?.1)
    }

    /// Empty if the member is missing or no object.
    pub fn object(&self, key: &str) -> Self {
        self.get(key).map(Self::salvage).unwrap_or_default()
    }

    pub fn string(&self, key: &str) -> Option<String> {
        let value = Json::unchecked(self.get(key)?);
        value.is_string().then(|| value.string().into())
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), &**value))
    }

    pub fn remove(&mut self, key: &str) -> Option<&'a str> {
        let value = self.get(key);
        self.0.retain(|(name, _)| name != key);
        value
    }

    /// Removes and returns the parsed members that `chosen` picks.
    pub fn take_if(&mut self, chosen: impl Fn(&str, &str) -> bool) -> Vec<(String, &'a str)> {
        let taken = self.0.extract_if(.., |(key, value)| chosen(key, value));
        taken.filter_map(|(key, value)| Some((key, parsed(&value)?))).collect()
    }

    pub fn with(mut self, key: &str, json: impl Into<Cow<'a, str>>) -> Self {
        self.remove(key);
        self.0.push((key.to_owned(), json.into()));
        self
    }
}

fn parsed<'a>(value: &Cow<'a, str>) -> Option<&'a str> {
    match value {
        Cow::Borrowed(value) => Some(value),
        Cow::Owned(_) => None,
    }
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        for (index, (key, value)) in self.members().enumerate() {
            write!(f, "{}{}:{value}", if index == 0 { "" } else { "," }, quote(key))?;
        }
        f.write_str("}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_object_keeps_the_bytes_of_its_other_members() {
        let object = Object::parse(r#"{"b":1.000000000000000000001,"x":0,"a":"\u0041"}"#).unwrap();
        let changed = object.with("x", "[]").to_string();
        assert_eq!(changed, r#"{"b":1.000000000000000000001,"a":"\u0041","x":[]}"#);
    }
}
