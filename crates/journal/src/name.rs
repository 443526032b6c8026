//! Stream names. A `StreamName` is always safe to use as one component of a path.

use std::fmt;
use std::str::FromStr;

use crate::Error;

const MAX_LEN: usize = 200;
pub(crate) const RESERVED_PREFIX: &str = "tailspool.";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamName(String);

impl StreamName {
    /// A name for any text, such as a program's. Text that had to be altered gains a hash, so that
    /// different texts keep different names. The result is never reserved.
    pub fn derive(text: &str) -> Self {
        if let Ok(name) = text.parse::<Self>()
            && !name.is_reserved()
        {
            return name;
        }
        let mut stem: String = text
            .trim_start_matches(|c: char| !c.is_ascii_alphanumeric())
            .chars()
            .map(|c| if is_allowed(c) { c } else { '-' })
            .take(MAX_LEN - "-00000000".len())
            .collect();
        if stem.is_empty() {
            stem.push_str("stream");
        } else if stem.starts_with(RESERVED_PREFIX) {
            stem = stem.replacen('.', "-", 1);
        }
        Self(format!("{stem}-{:08x}", crc32fast::hash(text.as_bytes())))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the name is one of Tailspool's own, which users read but do not write.
    pub fn is_reserved(&self) -> bool {
        self.0.starts_with(RESERVED_PREFIX)
    }
}

fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}

impl FromStr for StreamName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let valid = text.len() <= MAX_LEN
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(is_allowed);
        if valid { Ok(Self(text.to_owned())) } else { Err(Error::BadName(text.to_owned())) }
    }
}

impl fmt::Display for StreamName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_safe_names_parse() {
        for good in ["a", "0", "Run_1.log-x", &"a".repeat(200)] {
            assert!(good.parse::<StreamName>().is_ok(), "{good}");
        }
        for bad in ["", ".", "..", "../x", "a/b", "-a", ".a", "a b", "é", "a\n", &"a".repeat(201)]
        {
            assert!(bad.parse::<StreamName>().is_err(), "{bad}");
        }
    }

    #[test]
    fn derived_names_are_valid_and_distinct() {
        assert_eq!(StreamName::derive("cargo").as_str(), "cargo");
        let long = "x".repeat(300);
        let texts = ["a b", "a/b", "", "..", "日本", "tailspool.audit", &long, &long[1..]];
        let names: std::collections::BTreeSet<_> = texts.map(StreamName::derive).into();
        assert_eq!(names.len(), texts.len());
        for name in names {
            assert!(!name.as_str().parse::<StreamName>().unwrap().is_reserved());
        }
    }
}
