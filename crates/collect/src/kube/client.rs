//! kube's client on our own connections, so that proxies and certificates mean the same here as
//! everywhere else.

use std::sync::Arc;

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use kube::config::Kubeconfig;
use kube::{Client, Config};
use tailspool_common::HttpUrl;
use tailspool_net::{Dialer, Proxy, Verifier};
use tower::retry::RetryLayer;
use tower::{BoxError, ServiceBuilder};

/// The `proxy-url` of a context's cluster. kube itself does not tell it from `HTTPS_PROXY`.
pub(super) fn proxy_setting(file: &Kubeconfig, context: Option<&String>) -> Option<String> {
    let name = context.or(file.current_context.as_ref())?;
    let context = file.contexts.iter().find(|it| it.name == *name)?.context.as_ref()?;
    let cluster = file.clusters.iter().find(|it| it.name == context.cluster)?.cluster.as_ref()?;
    let url = cluster.proxy_url.as_ref().filter(|url| !url.is_empty())?;
    // To kubectl the proxy always resolves the name.
    Some(url.replacen("socks5://", "socks5h://", 1))
}

pub(super) fn build(
    mut config: Config,
    url: &HttpUrl,
    proxy: Option<Proxy>,
) -> Result<Client, BoxError> {
    let mut tls = config.rustls_client_config()?;
    if !config.accept_invalid_certs {
        let verifier: Arc<Verifier> = match (&config.root_cert_file, &config.root_cert) {
            (None, Some(certificates)) => Verifier::of(certificates.clone()),
            (file, _) => Verifier::new(file.as_deref())?,
        };
        tls.dangerous().set_certificate_verifier(verifier);
    }
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }

    let forwarder = proxy.as_ref().filter(|proxy| proxy.forwards(url));
    if let Some(authorization) = forwarder.and_then(Proxy::authorization) {
        config.headers.push(("proxy-authorization".parse()?, authorization));
    }
    let dialer = Dialer { forwards: forwarder.is_some(), proxy };
    let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(dialer));
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_write_timeout(config.write_timeout);
    let http: legacy::Client<_, Body> =
        legacy::Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);

    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(RetryLayer::new(RetryPolicy::server_retry()))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}
