//! What is masked before it is stored.

use std::sync::Arc;

use tailspool_mask::Rules;

use crate::{Error, ErrorKind, Result};

/// What is replaced with `[redacted:KIND]` before it reaches the disk.
///
/// By default that is every secret known by its shape, name or place, and the values of the
/// environment variables that seem to be secrets.
#[derive(Clone, Default, derive_more::Debug)]
// It shows no secret.
#[debug("Masking {{ is_off: {is_off}, .. }}")]
#[must_use]
pub struct Masking {
    is_off: bool,
    secrets: Vec<Vec<u8>>,
    patterns: Vec<String>,
    exceptions: Vec<String>,
}

impl Masking {
    /// Keeps secrets as they are.
    pub fn off() -> Self {
        Self { is_off: true, ..Self::default() }
    }

    /// Also masks this value wherever it appears, in any common encoding. A value under 6
    /// characters (8 digits), or a common word, is refused when the masking is put to use.
    pub fn secret(mut self, value: impl AsRef<[u8]>) -> Self {
        self.secrets.push(value.as_ref().to_vec());
        self
    }

    /// Also masks each match of a regular expression within a line, or its first group.
    pub fn pattern(mut self, regex: &str) -> Self {
        self.patterns.push(regex.into());
        self
    }

    /// Leaves alone a find whose whole value, or whole name, matches a regular expression.
    pub fn exception(mut self, regex: &str) -> Self {
        self.exceptions.push(regex.into());
        self
    }

    pub(crate) fn rules(&self) -> Result<Arc<Rules>> {
        let wrong = |message| Error::new(ErrorKind::InvalidInput, message);
        if self.is_off {
            if !(self.secrets.is_empty() && self.patterns.is_empty()) {
                return Err(wrong("masking is off, so it takes no secrets or patterns".into()));
            }
            return Ok(Arc::new(Rules::none()));
        }
        let mut rules = Rules::builtin();
        for pattern in &self.patterns {
            rules.add_pattern(pattern).map_err(|why| wrong(format!("masking pattern: {why}")))?;
        }
        for regex in &self.exceptions {
            rules.add_exception(regex).map_err(|why| wrong(format!("masking exception: {why}")))?;
        }
        for (name, value) in std::env::vars_os() {
            rules.add_variable(name.as_encoded_bytes(), value.as_encoded_bytes());
        }
        for (number, secret) in (1..).zip(&self.secrets) {
            let refused = |why| wrong(format!("secret number {number} cannot be masked: {why}"));
            rules.add_secret(secret).map_err(refused)?;
        }
        Ok(Arc::new(rules))
    }
}
