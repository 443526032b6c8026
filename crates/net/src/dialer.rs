//! Opens connections for the clients that run on hyper, directly or through a proxy. TLS with the
//! server is the caller's, on top of it.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceExt};

use crate::proxy::Protocol;
use crate::{Proxy, TlsFiles};

const KEEPALIVE: Duration = Duration::from_secs(30);

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

#[derive(Clone)]
pub struct Dialer {
    pub proxy: Option<Proxy>,
    /// The proxy is handed requests, with [`Proxy::authorization`] among their headers. Otherwise
    /// it is asked for a tunnel, as HTTP/2 and TLS need.
    pub forwards: bool,
}

impl Dialer {
    async fn dial(self, target: Uri) -> Result<Dialed, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tracing::debug!(host = target.host(), port = target.port_u16(), "opening a connection");
        let Some(proxy) = &self.proxy else {
            let stream = MaybeHttpsStream::Http(tcp.oneshot(target).await?);
            return Ok(Dialed { stream, is_forwarding: false });
        };
        // With no source, since callers show only the innermost error.
        let stream = self.through(proxy, tcp, target).await.map_err(|error| {
            let outermost: &(dyn Error + 'static) = &*error;
            let innermost = std::iter::successors(Some(outermost), |&it| it.source()).last();
            format!("through the proxy {proxy}: {}", innermost.unwrap_or(outermost))
        })?;
        Ok(Dialed { stream, is_forwarding: self.forwards })
    }

    async fn through(
        &self,
        proxy: &Proxy,
        tcp: HttpConnector,
        target: Uri,
    ) -> Result<Stream, BoxError> {
        let scheme = if proxy.protocol == Protocol::Https { "https" } else { "http" };
        let address: Uri = format!("{scheme}://{}:{}", proxy.host, proxy.port).parse()?;
        let tls = TlsFiles::default().client_config()?;
        let to_proxy = HttpsConnector::from((tcp, tls));
        match proxy.protocol {
            Protocol::Http | Protocol::Https if self.forwards => to_proxy.oneshot(address).await,
            Protocol::Http | Protocol::Https => {
                let mut tunnel = Tunnel::new(address, to_proxy);
                if let Some(authorization) = proxy.authorization() {
                    tunnel = tunnel.with_auth(authorization);
                }
                Ok(tunnel.oneshot(target).await?)
            }
            Protocol::Socks4 { resolves_locally } => {
                let socks = SocksV4::new(address, to_proxy).local_dns(resolves_locally);
                Ok(socks.oneshot(target).await?)
            }
            Protocol::Socks5 { resolves_locally } => {
                let mut socks = SocksV5::new(address, to_proxy).local_dns(resolves_locally);
                if let Some((user, password)) = proxy.credentials.clone() {
                    socks = socks.with_auth(user, password);
                }
                Ok(socks.oneshot(target).await?)
            }
        }
    }
}

impl Service<Uri> for Dialer {
    type Response = Dialed;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Dialed, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        Box::pin(self.clone().dial(target))
    }
}

/// A connection that tells hyper whether to write whole URLs in its requests.
pub struct Dialed {
    stream: Stream,
    is_forwarding: bool,
}

impl Connection for Dialed {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_forwarding)
    }
}

impl Read for Dialed {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl Write for Dialed {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
