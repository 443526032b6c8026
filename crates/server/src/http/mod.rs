//! The listener and the routes.
//!
//! On a stop it takes no more connections, ends watches and waits, lets other requests finish for
//! a bounded time, and closes what it wrote to.

mod across;
mod body;
mod connection;
mod console;
mod download;
mod export;
mod extract;
mod grpc;
mod histogram;
mod lines;
mod openapi;
mod operations;
mod otlp;
mod query;
mod records;
mod respond;
mod streams;
mod summary;
mod tokens;
mod watch;

use std::io;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::{delete, get, post};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::unix::pipe;
use tokio::runtime::Builder;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::problem::{Code, Problem};
use crate::service::{Service, Settings};

const BACKLOG: i32 = 4096;
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
/// After a failure to accept, such as for want of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub struct Tls(TlsAcceptor);

impl Tls {
    /// From PEM files. The error names the file.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, String> {
        let unreadable = |what, path: &Path, error| {
            format!("cannot read a PEM {what} from {}: {error}", path.display())
        };
        let chain = CertificateDer::pem_file_iter(certificate)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain = chain.map_err(|error| unreadable("certificate", certificate, error))?;
        let secret = PrivateKeyDer::from_pem_file(key)
            .map_err(|error| unreadable("private key", key, error))?;
        #[allow(deprecated, reason = "the other provider needs more build tools than a C compiler")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, secret))
            .map_err(|error| {
                let (certificate, key) = (certificate.display(), key.display());
                format!("{certificate} and {key} are not a certificate and its key: {error}")
            })?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self(TlsAcceptor::from(Arc::new(config))))
    }
}

pub struct Server {
    service: Arc<Service>,
    listener: TcpListener,
    tls: Option<Tls>,
}

impl Server {
    pub fn new(
        listener: TcpListener,
        tls: Option<Tls>,
        settings: Settings,
    ) -> Result<Self, Problem> {
        // The default is too short for a fleet that reconnects at once.
        let _ = rustix::net::listen(&listener, BACKLOG);
        Ok(Self { service: Arc::new(Service::new(settings)?), listener, tls })
    }

    /// Serves until the pipe `stop` becomes readable.
    pub fn run(self, stop: OwnedFd) -> io::Result<()> {
        crate::allocator::return_large_buffers();
        let runtime = Builder::new_multi_thread().enable_all().thread_name("serve").build()?;
        let service = self.service.clone();
        let served = runtime.block_on(self.serve(stop));
        runtime.shutdown_timeout(STOP_TIMEOUT);
        service.close();
        served
    }

    async fn serve(self, stop: OwnedFd) -> io::Result<()> {
        let Self { service, listener, tls } = self;
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let stop = pipe::Receiver::from_owned_fd(stop)?;
        let (router, mut connections) = (router(&service), JoinSet::new());
        service.start_maintenance();
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((socket, _)) => {
                        let is_surplus = connections.len() >= service.settings.max_connections;
                        let tls = tls.as_ref().map(|tls| tls.0.clone());
                        let router = (!is_surplus).then(|| router.clone());
                        connections.spawn(connection::serve(service.clone(), socket, tls, router));
                    }
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                },
                Some(_) = connections.join_next() => {}
                _ = stop.readable() => break,
            }
        }
        drop(listener);
        service.stopping.cancel();
        let _ = tokio::time::timeout(STOP_TIMEOUT, connections.join_all()).await;
        Ok(())
    }
}

fn router(service: &Arc<Service>) -> Router {
    let no_route = "there is no such route; /openapi.json lists them";
    let no_method = "the route does not take that method; /openapi.json lists those that it does";
    Router::new()
        .route("/v1/streams", get(streams::list))
        .route(
            "/v1/streams/{name}",
            get(streams::status).patch(streams::report).delete(streams::delete),
        )
        .route("/v1/streams/{name}/records", get(records::page).post(records::append))
        .route("/v1/streams/{name}/delivery", get(streams::delivery))
        .route("/v1/streams/{name}/watch", get(watch::watch))
        .route("/v1/streams/{name}/export", get(export::export))
        .route("/v1/streams/{name}/summary", get(summary::summary))
        .route("/v1/streams/{name}/histogram", get(histogram::histogram))
        .route("/v1/runs", get(across::runs))
        .route("/v1/search", get(across::search))
        .route("/v1/usage", get(across::usage))
        .route("/v1/failures", get(across::failures))
        .route("/v1/logs", post(otlp::logs))
        .route("/v1/traces", post(otlp::traces))
        .route("/v1/metrics", post(otlp::metrics))
        .route("/v1/tokens", get(tokens::list).post(tokens::mint))
        .route("/v1/tokens/{name}", delete(tokens::revoke))
        .route("/healthz", get(operations::health))
        .route("/readyz", get(operations::readiness))
        .route("/metrics", get(operations::metrics))
        .route("/openapi.json", get(openapi::document))
        .merge(console::routes())
        .merge(grpc::routes())
        .merge(otlp::grpc::routes())
        .fallback(async move || Code::RouteUnknown.because(no_route))
        .method_not_allowed_fallback(async move || Code::MethodNotAllowed.because(no_method))
        .layer(axum::middleware::from_fn(grpc::refuse_other_methods))
        .layer(axum::middleware::from_fn_with_state(service.clone(), respond::observe))
        .with_state(service.clone())
}
