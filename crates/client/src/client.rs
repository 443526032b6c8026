//! Requests to one server. The token goes nowhere else, and into no message.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use tailspool_common::{Backoff, HttpUrl};
use tailspool_net::{HttpConnector, TlsFiles, retry_after, why_unreachable};
use tailspool_parse::terminal::inert;
use tailspool_query::RemovalNotice;
use tailspool_streams::RetryState;
use ureq::http::{Request, Response};
use ureq::{Agent, Body};

use crate::shipping::ProducerProgress;

/// Less than a server keeps an idle connection.
const IDLE_AGE: Duration = Duration::from_secs(50);
/// A shipper uses this many at once.
const IDLE_CONNECTIONS: usize = 16;
const BACKOFF: Backoff =
    Backoff::new(Duration::from_millis(50), Duration::from_secs(2)).with_jitter(0.5, 1.0);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
/// Between looks for a stream that is not there.
const MISSING_DELAY: Duration = Duration::from_millis(500);
/// No server takes a longer request head.
const MAX_TOKEN_BYTES: usize = 64 * 1024;
/// Twice the most that a page takes.
pub(crate) const MAX_ANSWER_BYTES: u64 = 1 << 20;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Copy)]
pub struct RetryPolicy {
    /// After this a connection counts as broken.
    pub silence: Duration,
    pub retry_for: Duration,
    /// How often a request is repeated to an address that has never answered.
    pub first_retries: u32,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        // Several of a watch's heartbeats.
        let silence = Duration::from_secs(45);
        Self { silence, retry_for: Duration::from_secs(60), first_retries: 0 }
    }
}

#[derive(Clone)]
pub enum Credential {
    Token(String),
    /// Read for each request, since platforms rotate such files.
    File(PathBuf),
}

impl Credential {
    pub fn token(&self) -> Result<String, String> {
        let token = match self {
            Self::Token(token) => token.clone(),
            Self::File(path) => {
                let read = |file: File| io::read_to_string(file.take(MAX_TOKEN_BYTES as u64 + 1));
                let failed = |why| format!("cannot read the token from {}: {why}", path.display());
                File::open(path).and_then(read).map_err(failed)?
            }
        };
        let is_too_long = token.len() > MAX_TOKEN_BYTES;
        let token = token.trim_start_matches('\u{feff}').trim();
        if is_too_long || token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("the token must be one word, as `tailspool token create` printed it".into());
        }
        Ok(token.into())
    }
}

#[derive(Clone, Debug, Default, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// None if no answer came.
    pub status: Option<u16>,
    /// Empty if the answer was not a Tailspool server's.
    pub code: String,
    pub message: String,
    pub retry_after: Option<Duration>,
    pub removed: Option<Box<RemovalNotice>>,
    /// With a batch's conflict.
    pub progress: Option<Box<ProducerProgress>>,
}

impl Failure {
    /// Whether the same request may yet succeed.
    pub fn is_transient(&self) -> bool {
        matches!(self.status, None | Some(408 | 429 | 500..))
    }

    /// How long to wait before the try after this many that failed.
    pub fn pause(&self, failures: u32) -> Duration {
        self.asked_pause() + BACKOFF.delay(failures)
    }

    fn asked_pause(&self) -> Duration {
        self.retry_after.unwrap_or_default().min(MAX_RETRY_AFTER)
    }

    /// From the body of an answer, or of a watch's last event.
    pub(crate) fn of_problem(status: Option<u16>, json: &[u8], server: &str) -> Self {
        #[derive(Deserialize)]
        struct Problem {
            status: u16,
            code: String,
            detail: String,
            removed: Option<Box<RemovalNotice>>,
        }
        match serde_json::from_slice(json) {
            Ok(Problem { status, code, detail, removed }) => Self {
                status: Some(status),
                code,
                message: inert(&detail),
                removed,
                ..Self::default()
            },
            Err(_) if matches!(status, Some(413 | 414 | 431)) => {
                let message =
                    format!("the request is too large for {server}, or a proxy before it");
                Self { status, code: "too_large".into(), message, ..Self::default() }
            }
            Err(_) => {
                let said =
                    status.map_or("something else".into(), |status| format!("status {status}"));
                let message =
                    format!("{server} answered with {said}, and not as a Tailspool server does");
                Self { status, message, ..Self::default() }
            }
        }
    }
}

#[derive(Clone)]
pub struct Client {
    /// Without a final slash.
    url: Arc<str>,
    credential: Credential,
    agent: Agent,
    policy: RetryPolicy,
    has_answered: Arc<AtomicBool>,
    /// Its latest answer to a shipped batch was a success, and offered them.
    pub(crate) takes_short_lines: Arc<AtomicBool>,
    /// Its own producers that are not in use, with their last batches. A producer's batches must
    /// arrive in order, so appends that overlap take one each.
    pub(crate) idle_producers: Arc<Mutex<Vec<(String, u64)>>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Call<'a> {
    pub method: &'a str,
    pub path: &'a str,
    pub query: &'a [(&'a str, String)],
    pub headers: &'a [(&'a str, &'a str)],
    pub body: Option<&'a [u8]>,
    /// A long silence is no sign of a lost server. Only for a call without a body.
    pub may_be_silent: bool,
}

impl<'a> Call<'a> {
    pub fn get(path: &'a str, query: &'a [(&'a str, String)]) -> Self {
        Self { method: "GET", path, query, ..Self::default() }
    }
}

impl Client {
    /// The error says what is wrong with the call.
    pub fn new(url: &str, credential: Credential) -> Result<Self, String> {
        Self::with_policy(url, credential, RetryPolicy::default())
    }

    pub fn with_policy(
        url: &str,
        credential: Credential,
        policy: RetryPolicy,
    ) -> Result<Self, String> {
        let checked =
            HttpUrl::parse(url).and_then(HttpUrl::without_user).and_then(HttpUrl::without_query);
        let checked = checked.map_err(|cause| {
            format!("the server's URL is not valid: {cause}; write it like http://HOST:PORT or https://HOST")
        })?;
        credential.token()?;
        let connector = HttpConnector::new(&checked, &TlsFiles::default(), |config| {
            let silence = Some(policy.silence);
            let config = config.timeout_per_read(silence).timeout_per_write(silence);
            let config = config.max_idle_age(IDLE_AGE).max_idle_connections(IDLE_CONNECTIONS);
            config.max_idle_connections_per_host(IDLE_CONNECTIONS)
        })?;
        Ok(Self {
            url: url.trim_end_matches('/').into(),
            credential,
            agent: connector.agent(),
            policy,
            has_answered: Arc::default(),
            takes_short_lines: Arc::default(),
            idle_producers: Arc::default(),
        })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Whether there is a network on the way, so that compressing pays.
    pub fn is_far(&self) -> bool {
        !HttpUrl::parse(self.url()).is_ok_and(|url| url.is_loopback())
    }

    /// Waits out a busy server, and the restart of one that has answered before.
    pub fn persist<T>(&self, mut request: impl FnMut() -> Result<T>) -> Result<T> {
        let mut retry = RetryState::default();
        retry.outage = Some((Instant::now(), 0));
        loop {
            match request().inspect_err(|failure| self.note_failure(failure, &mut retry)) {
                Err(_) if retry.is_brief => retry.wait(Duration::MAX),
                result => return result,
            };
        }
    }

    /// The step of every loop that asks a server again: after a failure, when the next try is due.
    pub(crate) fn note_failure(&self, failure: &Failure, retry: &mut RetryState) {
        let (since, failures) = retry.outage.unwrap_or((Instant::now(), 0));
        let is_early = failure.is_transient() && failures < self.policy.first_retries;
        retry.outage = Some((since, failures.saturating_add(1)));
        retry.is_brief = (is_early || self.is_worth_retrying(failure))
            && since.elapsed() + failure.asked_pause() < self.policy.retry_for;
        let pause = if failure.is_transient() { failure.pause(failures) } else { MISSING_DELAY };
        if failure.is_transient() {
            tracing::info!(cause = failure.message, ?pause, "a request has failed");
        }
        retry.pause(pause);
    }

    /// An address that has never answered is more likely misspelt than down.
    pub(crate) fn is_worth_retrying(&self, failure: &Failure) -> bool {
        failure.is_transient() && self.has_answered.load(Relaxed)
    }

    pub(crate) fn bytes(&self, call: Call<'_>) -> Result<Vec<u8>> {
        self.body_of(self.send(call)?)
    }

    pub(crate) fn body_of(&self, response: Response<Body>) -> Result<Vec<u8>> {
        let mut body = response.into_body();
        body.with_config().limit(MAX_ANSWER_BYTES).read_to_vec().map_err(|error| match error {
            ureq::Error::BodyExceedsLimit(_) => Failure::of_problem(Some(200), &[], self.url()),
            error => self.unreachable(error),
        })
    }

    pub(crate) fn parse<'a, T: Deserialize<'a>>(&self, json: &'a [u8]) -> Result<T> {
        serde_json::from_slice(json).map_err(|_| Failure::of_problem(Some(200), &[], self.url()))
    }

    pub(crate) fn send(&self, call: Call<'_>) -> Result<Response<Body>> {
        let token =
            self.credential.token().map_err(|message| Failure { message, ..Failure::default() })?;
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(call.query).finish();
        let separator = if query.is_empty() { "" } else { "?" };
        let url = format!("{}{}{separator}{query}", self.url, call.path);
        let mut request = Request::builder().method(call.method).uri(url);
        for (name, value) in call.headers {
            request = request.header(*name, *value);
        }
        request = request.header("authorization", format!("Bearer {token}"));
        let response = match call.body {
            Some(body) => request.body(body).map(|request| self.agent.run(request)),
            None if call.may_be_silent => request.body(()).map(|request| {
                let request = self.agent.configure_request(request).timeout_per_read(None);
                self.agent.run(request.build())
            }),
            None => request.body(()).map(|request| self.agent.run(request)),
        };
        let unsendable = |error| Failure {
            status: Some(400),
            code: "parameter_invalid".into(),
            message: format!("cannot make that request: {error}"),
            ..Failure::default()
        };
        let mut response =
            response.map_err(unsendable)?.map_err(|error| self.unreachable(error))?;
        // A proxy answers so for a server that it cannot find.
        if !(response.status().is_server_error() && self.agent.config().proxy().is_some()) {
            self.has_answered.store(true, Relaxed);
        }
        if response.status().is_success() {
            return Ok(response);
        }
        let json = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec();
        let status = Some(response.status().as_u16());
        Err(Failure {
            retry_after: retry_after(response.headers()),
            progress: ProducerProgress::of_headers(response.headers()).map(Box::new),
            ..Failure::of_problem(status, &json.unwrap_or_default(), self.url())
        })
    }

    pub(crate) fn unreachable(&self, error: impl ToString) -> Failure {
        let message = format!("cannot reach {}: {}", self.url(), why_unreachable(error));
        Failure { message, ..Failure::default() }
    }
}
