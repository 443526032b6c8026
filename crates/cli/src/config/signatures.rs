//! The config file's `[[signatures]]`, which extend the table of known failures.

use serde::Deserialize;
use tailspool_supervise::{FailureClass, Signature};

/// Its pattern is compiled by `run` alone, so that no other command pays for it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignatureConfig {
    /// The name under which the failure is reported.
    name: String,
    /// `"fatal"` to give up, `"transient"` to restart, or `"quota"` to wait for a usage limit to
    /// reset.
    class: FailureClass,
    /// A regular expression, which is matched against each of the last lines of a failed attempt.
    pattern: String,
    /// A next step to show with the failure.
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
