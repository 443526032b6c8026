//! One connection, from its handshake to its close. No peer can keep one for long without using it.
//!
//! The socket is lent to hyper and comes back, so that a request that trickles can be told so, and
//! so that a refusal is read before the close resets it.

use std::convert::Infallible;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{Request, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::respond;
use crate::metrics::GaugeGuard;
use crate::problem::{Code, Problem};
use crate::service::Service;

const HEAD_TIMEOUT: Duration = Duration::from_secs(5);
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
const LINGER: Duration = Duration::from_secs(2);
/// For a client that reads its refusal only when it has sent all of its body.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);
/// For a request's head, and for what waits to be written behind one chunk.
const BUFFER_BYTES: usize = 64 * 1024;
const HTTP2_PING_INTERVAL: Duration = Duration::from_secs(30);
const HTTP2_STREAMS: u32 = 256;
/// What a peer can leave with us of a body that waits for memory.
const HTTP2_WINDOW_BYTES: u32 = 128 * 1024;

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

struct ConnectionState {
    socket: Option<Box<dyn Socket>>,
    /// Requests whose answers have not ended.
    open: usize,
    is_http2: bool,
    /// When the first bytes of a request came, if it has no whole head yet.
    head_begun: Option<Instant>,
    idle_since: Instant,
    blocked_since: Option<Instant>,
}

#[derive(Clone)]
struct SharedSocket(Arc<Mutex<ConnectionState>>);

/// Held from a request's head to the end of its answer.
struct RequestGuard(SharedSocket);

/// Without a router, the server has too many connections.
pub(super) async fn serve(
    service: Arc<Service>,
    tcp: TcpStream,
    tls: Option<TlsAcceptor>,
    router: Option<Router>,
) {
    let _gauge = GaugeGuard::new(&service.metrics.connections);
    let _ = tcp.set_nodelay(true);
    let peer = tcp.peer_addr().ok().map(tracing::field::display);
    tracing::debug!(peer, "accepted a connection");
    let socket: Box<dyn Socket> = match tls {
        None => Box::new(tcp),
        Some(tls) => match timeout(HEAD_TIMEOUT, tls.accept(tcp)).await {
            Ok(Ok(socket)) => Box::new(socket),
            Ok(Err(cause)) => return tracing::info!(peer, %cause, "a TLS handshake has failed"),
            Err(_) => return tracing::info!(peer, "a TLS handshake has timed out"),
        },
    };
    let state = ConnectionState {
        socket: Some(socket),
        open: 0,
        is_http2: false,
        head_begun: None,
        idle_since: Instant::now(),
        blocked_since: None,
    };
    let shared = SharedSocket(Arc::new(Mutex::new(state)));
    let surplus = "the server has too many connections; wait, and try again";
    let refusal = match router {
        Some(router) => serve_requests(&service, &shared, router).await,
        None => Some(Code::Overloaded.because(surplus)),
    };

    let Some(mut socket) = shared.0.lock().socket.take() else { return };
    let linger = match refusal {
        _ if service.stopping.is_cancelled() => LINGER / 10,
        Some(_) => LINGER,
        None => DRAIN_TIMEOUT,
    };
    let close = async {
        if let Some(refusal) = refusal {
            service.count_and_report(&refusal);
            socket.write_all(&respond::raw(&refusal)).await?;
        }
        socket.shutdown().await?;
        let mut unread = vec![0; BUFFER_BYTES / 4];
        while timeout(LINGER, socket.read(&mut unread)).await?? > 0 {}
        io::Result::Ok(())
    };
    let _ = timeout(linger, close).await;
}

/// Returns what is left to tell the peer.
async fn serve_requests(
    service: &Service,
    shared: &SharedSocket,
    router: Router,
) -> Option<Problem> {
    let (routes, for_requests) = (TowerToHyperService::new(router), shared.clone());
    let answer = service_fn(move |request: Request<Incoming>| {
        let guard = RequestGuard::begin(&for_requests, request.version());
        let response = routes.call(request);
        async move {
            let Ok(response) = response.await;
            // Unlike other adapters, this one keeps the body's length.
            Ok::<_, Infallible>(response.map(|body| body.map_err(move |error| guard.keep(error))))
        }
    });
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(BUFFER_BYTES).header_read_timeout(None);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(HTTP2_PING_INTERVAL)
        .max_concurrent_streams(HTTP2_STREAMS)
        .initial_stream_window_size(HTTP2_WINDOW_BYTES)
        .max_send_buf_size(BUFFER_BYTES)
        .max_header_list_size(BUFFER_BYTES as u32);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(shared.clone()), answer));
    let (mut ticks, mut closing) = (tokio::time::interval(Duration::from_secs(1)), false);
    let mut stopping = pin!(service.stopping.cancelled());
    loop {
        let is_idle = tokio::select! {
            biased;
            _ = connection.as_mut() => return None,
            () = stopping.as_mut(), if !closing => true,
            _ = ticks.tick() => {
                let state = shared.0.lock();
                let over = |since: Option<Instant>, limit| since.is_some_and(|since| since.elapsed() > limit);
                if over(state.head_begun, HEAD_TIMEOUT) {
                    let detail = format!("the request headers must arrive within {HEAD_TIMEOUT:?}");
                    return Some(Code::RequestTimeout.because(detail));
                }
                let idle = Some(state.idle_since).filter(|_| state.open == 0);
                if over(state.blocked_since, WRITE_TIMEOUT) || over(idle, IDLE_TIMEOUT + WRITE_TIMEOUT) {
                    return None;
                }
                over(idle, IDLE_TIMEOUT)
            }
        };
        if is_idle && !std::mem::replace(&mut closing, true) {
            connection.as_mut().graceful_shutdown();
        }
    }
}

impl RequestGuard {
    fn begin(shared: &SharedSocket, version: Version) -> Self {
        let mut state = shared.0.lock();
        state.open += 1;
        state.head_begun = None;
        state.is_http2 = version == Version::HTTP_2;
        Self(shared.clone())
    }

    fn keep<T>(&self, value: T) -> T {
        value
    }
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.open -= 1;
        state.idle_since = Instant::now();
    }
}

impl ConnectionState {
    fn with_socket<T>(
        &mut self,
        poll: impl FnOnce(Pin<&mut dyn Socket>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        match &mut self.socket {
            Some(socket) => poll(Pin::new(&mut **socket)),
            None => Poll::Ready(Err(io::ErrorKind::NotConnected.into())),
        }
    }

    fn writing<T>(
        &mut self,
        poll: impl FnOnce(Pin<&mut dyn Socket>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let polled = self.with_socket(poll);
        self.blocked_since =
            polled.is_pending().then(|| self.blocked_since.unwrap_or_else(Instant::now));
        // What came before an answer was the rest of a body that nobody wanted.
        self.head_begun = None;
        polled
    }
}

impl AsyncRead for SharedSocket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (mut state, before) = (self.0.lock(), buffer.filled().len());
        let polled = state.with_socket(|socket| socket.poll_read(cx, buffer));
        let read = &buffer.filled()[before..];
        state.is_http2 |= state.open == 0 && read.starts_with(b"PRI * HTTP/2");
        if !read.trim_ascii().is_empty() && state.open == 0 && !state.is_http2 {
            state.head_begun.get_or_insert_with(Instant::now);
        }
        polled
    }
}

impl AsyncWrite for SharedSocket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.lock().writing(|socket| socket.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.0.lock().writing(|socket| socket.poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.lock().with_socket(|socket| socket.poll_flush(cx))
    }

    /// Left to [`serve`], which may have more to say.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
