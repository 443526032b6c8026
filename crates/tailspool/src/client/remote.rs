//! A client of a server, and its timeouts.

use std::sync::Arc;
use std::time::Duration;

use tailspool_client::{Credential, RetryPolicy};

use super::{Client, LONGEST_WAIT};
use crate::{Error, ErrorKind, Masking, Result};

/// How often a request is repeated to an address that has never answered.
const FIRST_RETRIES: u32 = 3;

/// How long a client of a server waits, for [`crate::Client::remote_with`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Timeouts {
    silence: Duration,
    retry_for: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { silence: Duration::from_secs(30), retry_for: Duration::from_secs(60) }
    }
}

impl Timeouts {
    /// A connection that is silent for this long counts as broken. The default is 30 s.
    pub fn silence(self, silence: Duration) -> Self {
        Self { silence, ..self }
    }

    /// How long a call is tried again before it fails. The default is a minute.
    pub fn retry_for(self, retry_for: Duration) -> Self {
        Self { retry_for, ..self }
    }
}

impl Client {
    /// A client of the server at `url`. It connects when it is used, and repeats a request that
    /// fails on the way; an append is still stored once. The server masks what is appended.
    ///
    /// # Errors
    /// If the URL or the token is malformed.
    pub fn remote(url: &str, token: &str) -> Result<Self> {
        Self::remote_with(url, token, Timeouts::default())
    }

    /// The same, with its own timeouts.
    ///
    /// # Errors
    /// As [`Self::remote`].
    pub fn remote_with(url: &str, token: &str, timeouts: Timeouts) -> Result<Self> {
        let Timeouts { silence, retry_for } = timeouts;
        let invalid = |message: String| Error::new(ErrorKind::InvalidInput, message);
        if silence.is_zero() {
            return Err(invalid("the silence timeout must be more than zero".into()));
        }
        // A deadline must fit an `Instant`.
        let silence = silence.min(Duration::from_secs(u32::MAX.into()));
        let policy = RetryPolicy { silence, retry_for, first_retries: FIRST_RETRIES };
        let credential = Credential::Token(token.into());
        let server =
            tailspool_client::Client::with_policy(url, credential, policy).map_err(invalid)?;
        // A page that is held open must not pass for silence.
        Ok(Self::new(Arc::new(server), Masking::off(), LONGEST_WAIT.min(silence / 2)))
    }
}
