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
    pub listen: Option<String>,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub allow_plaintext: bool,
    pub rate_limit: Option<u32>,
    pub max_concurrent: Option<NonZeroUsize>,
    pub max_connections: Option<NonZeroUsize>,
    #[serde(deserialize_with = "age_limit")]
    pub shipper_timeout: Option<Duration>,
    #[serde(deserialize_with = "size_limit")]
    pub audit_max_size: Option<u64>,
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
