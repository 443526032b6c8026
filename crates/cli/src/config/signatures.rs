//! The config file's `[[signatures]]`, which extend the table of known failures.

use serde::Deserialize;
use tailspool_supervise::{FailureClass, Signature};

/// Its pattern is compiled by `run` alone, so that no other command pays for it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignatureConfig {
    name: String,
    class: FailureClass,
    pattern: String,
    advice: Option<String>,
}

impl SignatureConfig {
    pub fn compile(&self) -> Result<Signature, String> {
        let Self { name, class, pattern, advice } = self.clone();
        let wrong =
            |why| format!("the pattern of the signature {name:?} in the config file: {why}");
        let pattern = pattern.parse().map_err(wrong)?;
        Ok(Signature { name, class, pattern, advice })
    }
}
