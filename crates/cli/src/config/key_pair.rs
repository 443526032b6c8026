//! A certificate and its key, which are given together or not at all.

use crate::output::Usage;

/// `half` is the message for just one of them.
pub fn key_pair<T>(cert: Option<T>, key: Option<T>, half: &str) -> Result<Option<(T, T)>, Usage> {
    if cert.is_some() == key.is_some() { Ok(cert.zip(key)) } else { Err(Usage(half.into())) }
}
