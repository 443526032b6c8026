//! Who is calling, and what they may do. There is no way in without a token.
//!
//! A missing scope is told before a stream is looked at, and a stream out of reach is answered like
//! one that does not exist.

mod grant;
mod limiter;
mod memory;
mod sessions;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use tailspool_journal::{Error as StoreError, Store, StreamInfo, StreamName};
use tokio_util::sync::CancellationToken;

pub use self::grant::{Grant, Scope, TokenRequest};
pub(crate) use self::limiter::Limiter;
use self::limiter::{QUEUE_TIMEOUT, Subject};
pub(crate) use self::memory::{MemoryShare, Pool, ReservedMemory};
pub(crate) use self::sessions::Sessions;
use self::tokens::Fingerprint;
pub use self::tokens::Tokens;
use crate::problem::{Code, Problem, Result};
use crate::service::Service;

/// One request of a known token, admitted within its subject's limits.
pub(crate) struct Caller {
    pub service: Arc<Service>,
    pub grant: Grant,
    fingerprint: Fingerprint,
    pub subject: Arc<Subject>,
}

impl Caller {
    /// Looks the token up afresh.
    pub async fn admit(service: &Arc<Service>, secret: Option<&str>) -> Result<Arc<Self>> {
        let (shared, fingerprint) = (service.clone(), secret.and_then(Fingerprint::of_secret));
        let detail = match secret {
            Some(_) => {
                "the token is unknown, expired or revoked; `tailspool token create` makes one"
            }
            None => "a token is needed, as `Authorization: Bearer TOKEN`",
        };
        let look_up = move || {
            let grant = fingerprint.map(|known| shared.tokens.find(known)).transpose()?.flatten();
            let refusal = || shared.deny(None, None, Code::TokenInvalid.because(detail));
            grant.zip(fingerprint).ok_or_else(refusal)
        };
        let (grant, fingerprint) = service.limiter.look_up(look_up).await?;
        let subject = service.limiter.admit(&grant.subject)?;
        Ok(Arc::new(Self { service: service.clone(), grant, fingerprint, subject }))
    }

    /// Runs blocking work in the subject's turn, for a request, which can be told to come back.
    pub async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.work_within(QUEUE_TIMEOUT, work).await
    }

    /// `timeout` bounds the wait for the turn.
    pub async fn work_within<T: Send + 'static>(
        self: &Arc<Self>,
        timeout: Duration,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let caller = self.clone();
        let turns = [&self.subject.workers, &self.service.limiter.workers];
        limiter::run(turns, timeout, move || work(&caller)).await
    }

    /// Why its session was cancelled, which may be only for want of a look at the token.
    pub async fn cancellation(&self) -> Problem {
        let (service, fingerprint) = (self.service.clone(), self.fingerprint);
        match self.service.limiter.look_up(move || service.tokens.find(fingerprint)).await {
            Ok(None) => Code::TokenInvalid.because("the token has expired or been revoked"),
            Ok(Some(_)) => Code::StoreFailed.because("the token could not be checked; try again"),
            Err(problem) => problem,
        }
    }

    /// Revokes the token if it is a link's, and says whether it was.
    pub fn sign_out(&self) -> Result<bool> {
        let is_revoked = self.service.tokens.sign_out(self.fingerprint)?;
        if is_revoked {
            // A failing trail must not keep the token alive.
            let audited = self.service.audit("sign_out", &self.grant, None, &[]);
            audited.unwrap_or_else(|problem| self.service.report(&problem));
        }
        Ok(is_revoked)
    }

    /// Is cancelled when the token is revoked or expires.
    pub fn session(&self) -> Arc<CancellationToken> {
        self.service.sessions.join(self.fingerprint)
    }

    pub fn deny(&self, name: Option<&StreamName>, refusal: Problem) -> Problem {
        self.service.deny(Some(&self.grant), name, refusal)
    }

    pub fn require(&self, scope: Scope, name: Option<&StreamName>) -> Result<()> {
        if self.grant.has(scope) {
            return Ok(());
        }
        let detail = format!("this needs a token with the `{scope}` scope");
        Err(self.deny(name, Code::ScopeMissing.because(detail)))
    }

    /// All that can be checked without looking at the stream.
    pub fn may(&self, scope: Scope, name: &StreamName) -> Result<()> {
        if name.is_reserved() && scope != Scope::Read {
            let detail =
                format!("{name} belongs to the server, and cannot be written to or deleted");
            return Err(self.deny(Some(name), Code::Forbidden.because(detail)));
        }
        self.require(if name.is_reserved() { Scope::Admin } else { scope }, Some(name))?;
        if self.grant.reach.holds_name(name) { Ok(()) } else { Err(self.out_of_reach(name)) }
    }

    /// The stream, if it exists and the token reaches it with that scope.
    pub fn stream(&self, scope: Scope, name: &StreamName) -> Result<StreamInfo> {
        self.may(scope, name)?;
        let info = self.service.store().info(name);
        if matches!(info, Err(StoreError::NotFound(_)))
            && let Some(last) = self.service.store().removals(name).unwrap_or_default().pop()
            && self.grant.reach.holds_labels(&last.labels)
        {
            return Err(Problem::removed(&last));
        }
        match info {
            Ok(info) if self.grant.reach.holds_labels(&info.labels) => Ok(info),
            Ok(_) => Err(self.out_of_reach(name)),
            // Alike in every way, so that a selector learns nothing.
            Err(
                StoreError::NotFound(_) | StoreError::Unreadable(_) | StoreError::NewerStream(_),
            ) if !self.grant.reach.selector.is_empty() => Err(self.out_of_reach(name)),
            Err(error) => Err(error.into()),
        }
    }

    pub fn out_of_reach(&self, name: &StreamName) -> Problem {
        self.deny(Some(name), Problem::no_stream(name))
    }
}

/// The key that signs cursors. It is kept in the store, so that they outlive the server.
pub(crate) fn cursor_key(store: &dyn Store) -> Result<Vec<u8>> {
    let name = StreamName::derive("cursor-key");
    loop {
        if let Some(key) = store.key(&name)? {
            return Ok(key);
        }
        store.compare_and_set(&name, None, Some(&random::<32>()?))?;
    }
}

/// Bytes from the system's generator.
fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| StoreError::Io(std::io::Error::other(error.to_string())))?;
    Ok(bytes)
}
