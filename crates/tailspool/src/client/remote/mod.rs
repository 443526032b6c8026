//! The backend for a server. Every request is safe to repeat, and is repeated while that may help.

mod append;
mod pager;

use std::time::Duration;

use tailspool_client as remote;
use tailspool_client::{Credential, Failure, RetryPolicy};
use tailspool_common::units::parse_time;
use tailspool_journal::StreamName;
use tailspool_query::Status;

use self::append::Producers;
use self::pager::RemotePager;
use super::backend::{Backend, Batch, Pager};
use super::time::system_time;
use super::{Appended, NewRecord, Query, Stream, StreamState};
use crate::{Error, ErrorKind, Result};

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

pub(super) struct Remote {
    client: remote::Client,
    silence: Duration,
    producers: Producers,
}

impl Remote {
    pub fn new(url: &str, token: &str, Timeouts { silence, retry_for }: Timeouts) -> Result<Self> {
        let invalid = |message: String| Error::new(ErrorKind::InvalidInput, message);
        if silence.is_zero() {
            return Err(invalid("the timeout for silence must be more than zero".into()));
        }
        // A deadline must fit an `Instant`.
        let silence = silence.min(Duration::from_secs(u32::MAX.into()));
        let policy = RetryPolicy { silence, retry_for, first_retries: FIRST_RETRIES };
        let client = remote::Client::with_policy(url, Credential::Token(token.into()), policy);
        Ok(Self { client: client.map_err(invalid)?, silence, producers: Producers::default() })
    }
}

impl Backend for Remote {
    fn list(&self) -> Result<Vec<Stream>> {
        self.client.streams(&[]).map_err(error)?.into_iter().map(stream).collect()
    }

    fn stream(&self, name: &StreamName) -> Result<Stream> {
        stream(self.client.persist(|| self.client.status(name)).map_err(error)?)
    }

    fn pager(&self, name: &StreamName, query: &Query) -> Result<Box<dyn Pager>> {
        // A page that is held open must not pass for silence.
        Ok(Box::new(RemotePager::new(self.client.clone(), name, query, self.silence / 2)))
    }

    fn append(
        &self,
        name: &StreamName,
        batch: Option<Batch<'_>>,
        records: &[NewRecord],
    ) -> Result<Appended> {
        let send = |batch: Batch<'_>| append::append(&self.client, name, batch, records);
        match batch {
            Some(batch) => send(batch),
            None => self.producers.with_next_batch(send),
        }
    }
}

fn error(failure: Failure) -> Error {
    let kind = match (&*failure.code, failure.status) {
        _ if failure.is_transient() => ErrorKind::Io,
        (_, Some(401 | 403)) => ErrorKind::Denied,
        ("not_found", _) => ErrorKind::NotFound,
        ("cursor_invalid", _) => ErrorKind::InvalidCursor,
        ("batch_conflict", _) => ErrorKind::BatchConflict,
        ("", _) => ErrorKind::Unsupported,
        _ => ErrorKind::InvalidInput,
    };
    Error::new(kind, failure.message)
}

fn stream(status: Status) -> Result<Stream> {
    let updated = parse_time(&status.updated);
    Ok(Stream {
        state: match &*status.state {
            "running" => StreamState::Running,
            "exited" => StreamState::Exited,
            "interrupted" => StreamState::Interrupted,
            _ => StreamState::Idle,
        },
        name: status.name,
        exit_code: status.exit_code,
        restarts: status.restarts,
        first_seq: status.first_seq,
        last_seq: status.last_seq,
        disk_bytes: status.disk_bytes,
        updated: system_time(updated.map_err(|why| Error::new(ErrorKind::Unsupported, why))?),
        labels: status.labels,
    })
}
