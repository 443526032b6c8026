//! The config file's `[[signatures]]`, which extend the table of known failures.

use serde::Deserialize;
use tailspool_supervise::{FailureClass, Signature};

/// Its pattern is compiled by `run` alone, so that no other command pays for it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignatureConfig {
    name: String,
    class: FailureClass,
    pattern: String,
    advice: Option<String>,
}

impl SignatureConfig {
    pub fn compile(&self) -> Result<Signature, String> {
        let pattern = self.pattern.parse().map_err(|error| {
            format!("the pattern of the signature {:?} in the config file: {error}", self.name)
        })?;
        Ok(Signature {
            name: self.name.clone(),
            class: self.class,
            pattern,
            advice: self.advice.clone(),
        })
    }
}
