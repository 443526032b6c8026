//! One connection to NATS, behind blocking calls that may be made from any thread.
//!
//! A request is repeated while NATS reconnects or elects a leader, for a bounded time. Once a JetStream
//! stream has been failing for longer than that, its requests fail quickly until one succeeds.

mod api;
mod connect;
mod connection_errors;

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::{Client, HeaderMap, Request, RequestErrorKind};
use bytes::Bytes;
use futures_util::StreamExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tailspool_journal::{Error, Result, Watch};
use tokio::runtime::{Handle, Runtime};
use tokio::task::JoinHandle;

pub(crate) use self::api::{Message, Subject};
use self::connection_errors::ConnectionErrors;
use crate::{OpenError, Settings};

const TIMEOUT: Duration = Duration::from_secs(5);
/// A request to a leader that has died is never answered. Each further try waits twice as long.
const FIRST_TRY: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(50);
const FAIL_QUICKLY_FOR: Duration = Duration::from_millis(250);
/// Nothing announces a writer's death, and an announcement can be lost with a leader.
const WAKE_AT_LEAST_EVERY: Duration = Duration::from_secs(3);

const NO_STREAM: u32 = 10059;
const SERVER_IS_FULL: u32 = 10023;

const UNREACHABLE: &str = "NATS cannot be reached";
const NO_QUORUM: &str = "JetStream does not respond: it may lack a quorum or disk space";
const STALLED: &str = "JetStream does not respond: nats-server may be stalled, or its disk full";
const JETSTREAM_OFF: &str = "JetStream is off for this NATS server or account; start nats-server \
                             with --jetstream, or see in its log whether its disk is full";
const FULL: &str = "JetStream's storage is full; raise its limit, and keep max_store_size below it";

pub(crate) struct Nats {
    client: Client,
    handle: Handle,
    runtime: Option<Runtime>,
    connection_errors: ConnectionErrors,
    /// By JetStream stream.
    troubles: Mutex<HashMap<String, Outage>>,
}

#[derive(Clone, Copy)]
struct Outage {
    since: Instant,
    latest: Instant,
    cause: &'static str,
}

struct Call<'a> {
    stream: &'a str,
    subject: String,
    headers: Option<HeaderMap>,
    payload: Bytes,
    first_try: Duration,
}

type Answer<T> = std::result::Result<T, Refusal>;

struct Reply<T> {
    answer: Answer<T>,
    /// An earlier try went unanswered, and may have been carried out.
    is_repeat: bool,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Refusal {
    #[serde(default)]
    err_code: u32,
    #[serde(default)]
    description: String,
}

impl Refusal {
    /// No leader, not the leader, offline, or too busy.
    fn is_transient(&self) -> bool {
        matches!(self.err_code, 10008 | 10009 | 10118 | 10167)
    }

    pub fn needs_max_bytes(&self) -> bool {
        self.err_code == 10113
    }

    /// For a stream's `max_bytes`: in the account, on a server, in one stream, or on enough peers.
    pub fn lacks_room(&self) -> bool {
        matches!(self.err_code, 10002 | 10047 | 10122)
            || self.description.contains("insufficient storage")
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { err_code, description }: Refusal) -> Self {
        let is_full = matches!(err_code, 10002 | SERVER_IS_FULL | 10047)
            || description.contains("maximum bytes")
            || description.contains("no space");
        Self::Unavailable(match err_code {
            _ if is_full => FULL.into(),
            10039 | 10076 => JETSTREAM_OFF.into(),
            NO_STREAM => {
                "NATS has lost a JetStream stream of the store; restore it, or restart tailspool \
                 to create an empty one"
                    .into()
            }
            // Its description may name a file of the NATS server.
            10077 => "JetStream could not store a message; the log of nats-server says why".into(),
            _ => format!("JetStream refused: {description}"),
        })
    }
}

impl Nats {
    pub fn connect(settings: &Settings) -> std::result::Result<Self, OpenError> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("nats")
            .enable_all()
            .build()
            .map_err(Error::from)?;
        let handle = runtime.handle().clone();
        let connection_errors = ConnectionErrors::default();
        let client = block_on(&handle, connect::connect(settings, connection_errors.clone()))?;
        Ok(Self {
            client,
            handle,
            runtime: Some(runtime),
            connection_errors,
            troubles: Mutex::default(),
        })
    }

    pub fn is_clustered(&self) -> bool {
        self.client.server_info().cluster.is_some()
    }

    /// New with each start of the server that we are connected to.
    pub fn server_id(&self) -> String {
        self.client.server_info().server_id
    }

    pub fn connections_made(&self) -> u64 {
        self.client.statistics().connects.load(Ordering::Relaxed)
    }

    /// Whether any request failed a moment ago. Others may then have been cut off too.
    pub fn had_outage_within(&self, span: Duration) -> bool {
        self.troubles.lock().get("").is_some_and(|outage| outage.latest.elapsed() < span)
    }

    pub fn watch(&self, subject: String, wake: Arc<dyn Fn() + Send + Sync>) -> Watch {
        let client = self.client.clone();
        Box::new(Watching(self.handle.spawn(async move {
            let Ok(mut news) = client.subscribe(subject).await else { return };
            // The first is for what happened before the subscription.
            loop {
                wake();
                if let Ok(None) = tokio::time::timeout(WAKE_AT_LEAST_EVERY, news.next()).await {
                    return;
                }
            }
        })))
    }

    fn call<T: DeserializeOwned>(&self, call: &Call<'_>) -> Result<Reply<T>> {
        let outage = self.troubles.lock().get(call.stream).copied();
        let outage = outage.filter(|outage| outage.latest.elapsed() < TIMEOUT);
        let since = outage.map_or_else(Instant::now, |outage| outage.since);
        if let Some(Outage { latest, cause, .. }) = outage
            && latest - since > TIMEOUT
            && latest.elapsed() < FAIL_QUICKLY_FOR
        {
            return Err(Error::Unavailable(cause.into()));
        }
        let (mut wait, mut is_repeat) = (call.first_try, false);
        loop {
            let cause = match self.try_once(call, wait)? {
                Attempt::Answered(Err(refusal)) if refusal.is_transient() => NO_QUORUM,
                Attempt::Answered(answer) => {
                    // Its leader then steps down, and all that follows looks like a lost quorum.
                    if answer.as_ref().is_err_and(|refusal| refusal.err_code == SERVER_IS_FULL) {
                        self.connection_errors.note(FULL);
                    }
                    self.troubles.lock().remove(call.stream);
                    return Ok(Reply { answer, is_repeat });
                }
                Attempt::NotSent => UNREACHABLE,
                Attempt::Unheard if call.subject == api::ACCOUNT_INFO || !self.is_clustered() => {
                    JETSTREAM_OFF
                }
                Attempt::Unheard => NO_QUORUM,
                Attempt::Unanswered => {
                    wait *= 2;
                    if self.is_clustered() { NO_QUORUM } else { STALLED }
                }
            };
            is_repeat = true;
            let cause = self.connection_errors.latest().unwrap_or(cause);
            let outage = Outage { since, latest: Instant::now(), cause };
            self.troubles.lock().extend([(call.stream.into(), outage), (String::new(), outage)]);
            if since.elapsed() > TIMEOUT {
                return Err(Error::Unavailable(cause.into()));
            }
            std::thread::sleep(PAUSE);
        }
    }

    fn try_once<T: DeserializeOwned>(&self, call: &Call<'_>, wait: Duration) -> Result<Attempt<T>> {
        #[derive(Deserialize)]
        struct Refused {
            error: Option<Refusal>,
        }

        // The client would keep the request, and send it long after we have given up.
        if self.client.connection_state() != State::Connected {
            return Ok(Attempt::NotSent);
        }
        let mut request = Request::new().payload(call.payload.clone()).timeout(None);
        request.headers.clone_from(&call.headers);
        let sent = self.client.send_request(call.subject.clone(), request);
        let reply = match block_on(&self.handle, async { tokio::time::timeout(wait, sent).await }) {
            Ok(Ok(reply)) => reply.payload,
            Ok(Err(error)) if error.kind() == RequestErrorKind::NoResponders => {
                return Ok(Attempt::Unheard);
            }
            _ => return Ok(Attempt::Unanswered),
        };
        let strange =
            |error| Error::Unavailable(format!("cannot parse JetStream's response: {error}"));
        // A refusal is short, and a long answer need not be parsed twice.
        if reply.len() < 4096
            && let Some(refusal) = serde_json::from_slice::<Refused>(&reply).map_err(strange)?.error
        {
            return Ok(Attempt::Answered(Err(refusal)));
        }
        Ok(Attempt::Answered(Ok(serde_json::from_slice(&reply).map_err(strange)?)))
    }
}

enum Attempt<T> {
    Answered(Answer<T>),
    NotSent,
    /// Nobody listens on its subject.
    Unheard,
    Unanswered,
}

impl Drop for Nats {
    /// The last reference may go on an async thread, where a runtime must not be waited for.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

struct Watching(JoinHandle<()>);

impl Drop for Watching {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Unlike [`Handle::block_on`] it works on another runtime's thread too, where collectors drop writers.
fn block_on<T>(handle: &Handle, future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let _entered = handle.enter();
    let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
    let mut future = pin!(tokio::task::unconstrained(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return value,
            Poll::Pending => std::thread::park(),
        }
    }
}
