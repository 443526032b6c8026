//! From settings to a connection, or to an error that says which setting to look at. No message shows
//! a password.

use std::path::Path;
use std::time::Duration;

use async_nats::{Client, ConnectErrorKind, ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;
use tailspool_common::{Backoff, UrlError, check_url};
use tailspool_journal::Error;
use tailspool_net::TlsFiles;

use super::ConnectionErrors;
use crate::{OpenError, Settings};

/// A paused server is given up after three of these.
const PING_INTERVAL: Duration = Duration::from_secs(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const RECONNECT_BACKOFF: Backoff =
    Backoff::new(Duration::from_millis(50), Duration::from_millis(500));
/// A block, or the largest key, with its headers.
const MIN_PAYLOAD: usize = 600 * 1024;

pub(super) async fn connect(
    settings: &Settings,
    connection_errors: ConnectionErrors,
) -> Result<Client, OpenError> {
    let parse = |url: &str| {
        check_url(url, &["nats", "tls"])?;
        url.parse::<ServerAddr>().map_err(|_| UrlError::Syntax)
    };
    let servers: Result<Vec<_>, _> = settings.url.split(',').map(str::trim).map(parse).collect();
    let servers = servers.map_err(|cause| {
        OpenError::Usage(format!(
            "the store's URL is not a NATS URL: {cause}; write it like nats://HOST:4222 or \
             tls://HOST:4222, with commas between servers. For a directory, use --dir"
        ))
    })?;
    let addresses = servers.iter().map(|server| format!("{}:{}", server.host(), server.port()));
    let addresses = Vec::from_iter(addresses).join(", ");

    tracing::info!(servers = addresses, "connecting to the store on NATS, with no proxy");
    let options = options(settings, &servers)?.event_callback(move |event| {
        tracing::info!(%event, "the connection to NATS has changed");
        connection_errors.record(&event);
        std::future::ready(())
    });
    let client = options.connect(servers).await.map_err(|error| {
        let advice = match error.kind() {
            ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                "check the user and password in the URL, or nats.credentials in the config file"
            }
            kind if kind == ConnectErrorKind::Tls || error.to_string().contains("ertificate") => {
                "check nats.tls_ca, tls_cert and tls_key in the config file"
            }
            _ => "check that nats-server runs there",
        };
        Error::Unavailable(format!("cannot connect to NATS at {addresses}: {error}; {advice}"))
    })?;
    if client.max_payload() < MIN_PAYLOAD {
        let limit = client.max_payload();
        let small = format!("NATS limits messages to {limit} bytes; set its max_payload to 1MB");
        return Err(Error::Unavailable(small).into());
    }
    Ok(client)
}

fn options(settings: &Settings, servers: &[ServerAddr]) -> Result<ConnectOptions, OpenError> {
    let mut options = ConnectOptions::new()
        .name("tailspool")
        .ping_interval(PING_INTERVAL)
        .connection_timeout(CONNECT_TIMEOUT)
        .reconnect_delay_callback(|tries| {
            // The first try is at once.
            let earlier_failures = u32::try_from(tries).unwrap_or(u32::MAX).checked_sub(2);
            earlier_failures.map_or(Duration::ZERO, |failures| RECONNECT_BACKOFF.delay(failures))
        });
    if let Some(server) = servers.iter().find(|server| server.has_user_pass()) {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = decoded(server.username().unwrap_or_default());
        options = match server.password() {
            Some(password) => options.user_and_password(user, decoded(password)),
            None => options.token(user),
        };
    }
    if let Some(path) = &settings.credentials {
        options = options.credentials(&read(path)?).map_err(|_| {
            let path = path.display();
            OpenError::Usage(format!(
                "{path} is not a credentials file: it needs a user's JWT and seed"
            ))
        })?;
    }
    let files =
        TlsFiles { authority: settings.tls_ca.clone(), identity: settings.tls_identity.clone() };
    options = options.tls_client_config(files.client_config().map_err(OpenError::Usage)?);
    // Also of the servers that the cluster tells us of.
    let wants_tls = servers.iter().any(ServerAddr::tls_required)
        || settings.tls_ca.is_some()
        || settings.tls_identity.is_some();
    // A TLS config alone would demand TLS of every server.
    Ok(if wants_tls { options.require_tls(true) } else { options.tls_optional() })
}

fn read(path: &Path) -> Result<String, OpenError> {
    std::fs::read_to_string(path)
        .map_err(|error| OpenError::Usage(format!("cannot read {}: {error}", path.display())))
}
