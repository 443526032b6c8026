//! The config file's `[serve]` table.

#![cfg_attr(not(feature = "server"), allow(dead_code))]

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::values::{age_limit, size_limit};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7420";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServeConfig {
    /// The address to listen on, as `HOST:PORT`.
    /// [default: {{default serve --listen}}]
    pub listen: Option<String>,
    /// The certificate chain for HTTPS, as PEM. It requires `tls_key`.
    pub tls_cert: Option<PathBuf>,
    /// The private key of the certificate, as PEM.
    pub tls_key: Option<PathBuf>,
    /// Allows listening without TLS on an address other than loopback, for example behind a proxy.
    pub allow_plaintext: bool,
    /// How many requests each subject may send per second, or 0 for no limit.
    /// [default: {{count cli/commands/serve.rs:DEFAULT_RATE_LIMIT}}]
    pub rate_limit: Option<u32>,
    /// How many requests and watches each subject may have open.
    /// [default: {{count cli/commands/serve.rs:DEFAULT_MAX_CONCURRENT}}]
    pub max_concurrent: Option<NonZeroUsize>,
    /// How many connections the server keeps open in total.
    /// [default: {{count cli/commands/serve.rs:DEFAULT_MAX_CONNECTIONS}}]
    pub max_connections: Option<NonZeroUsize>,
    /// How long a shipper may be silent before its running stream is marked `interrupted`.
    /// [default: {{duration cli/commands/serve.rs:DEFAULT_SHIPPER_TIMEOUT}}]
    #[serde(deserialize_with = "age_limit")]
    pub shipper_timeout: Option<Duration>,
    /// The most disk space that the audit trail may use.
    /// [default: {{default run --max-size}}]
    #[serde(deserialize_with = "size_limit")]
    pub audit_max_size: Option<u64>,
    /// How long the audit trail keeps its events, or `"none"` for no limit.
    #[serde(deserialize_with = "age_limit")]
    pub audit_max_age: Option<Duration>,
}

impl ServeConfig {
    /// Where a browser on this machine finds a server that was started with no flags.
    pub fn url(&self) -> String {
        let scheme = if self.tls_cert.is_some() { "https" } else { "http" };
        browsable(scheme, self.listen.as_deref().unwrap_or(DEFAULT_ADDRESS))
    }
}

pub fn browsable(scheme: &str, address: &str) -> String {
    match address.parse::<SocketAddr>() {
        Ok(any) if any.ip().is_unspecified() => format!("{scheme}://localhost:{}", any.port()),
        _ => format!("{scheme}://{address}"),
    }
}
