//! The file of defaults. A flag beats the environment, which beats this.
//!
//! An unknown key is an error: a misspelt limit or secret pattern must not pass in silence.
//!
//! The doc comment of each key is its description in `docs/reference/config.md`. `docgen` fills in
//! the placeholders in double braces.

pub mod collect;
#[cfg(any(feature = "jetstream", feature = "openshell", feature = "server"))]
pub mod key_pair;
pub mod serve;
mod signatures;
mod tenants;
mod values;
pub mod watching;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use tailspool_analysis::Prices;
use tailspool_journal::Tenants;

use self::collect::CollectorConfig;
use self::serve::ServeConfig;
pub use self::signatures::SignatureConfig;
use self::values::{age_limit, size_limit};
use crate::background::RepackAfter;
use crate::input::read_at_most;
use crate::output::Usage;

const MAX_BYTES: u64 = 4 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The directory of the store.
    /// [default: `$XDG_STATE_HOME/tailspool`]
    pub dir: Option<PathBuf>,
    /// The most disk space that each new stream may use. Its oldest records are deleted first.
    /// [default: {{default run --max-size}}]
    #[serde(deserialize_with = "size_limit")]
    pub max_size: Option<u64>,
    /// How long each new stream keeps its records, or `"none"` for no limit.
    #[serde(deserialize_with = "age_limit")]
    pub max_age: Option<Duration>,
    /// The most disk space that all streams together may use. The value is saved in the store, so
    /// it applies to every process.
    /// [default: {{size cli/context.rs:DEFAULT_MAX_STORE_SIZE}}]
    #[serde(deserialize_with = "size_limit")]
    pub max_store_size: Option<u64>,
    /// How long after its last writer has gone a stream is compressed more tightly, by a background
    /// process, or `"never"`. `TAILSPOOL_REPACK_AFTER` overrides it.
    /// [default: {{duration cli/background.rs:DEFAULT_REPACK_AFTER}}]
    #[serde(deserialize_with = "values::repack_after")]
    pub repack_after: Option<RepackAfter>,
    /// Sets `--plain-logs` for every `run`, `record` and `collect`, which declares that their
    /// streams contain no conversation.
    pub plain_logs: bool,
    /// Ends a run when its agents have spent more than this many US dollars.
    #[serde(deserialize_with = "watching::max_cost")]
    pub max_cost: Option<f64>,
    /// Ends a run when its agents have used more than this many tokens, including cached ones. A
    /// string such as `"5M"` is accepted too.
    #[serde(deserialize_with = "watching::max_tokens")]
    pub max_tokens: Option<u64>,
    /// Ends an attempt that repeats the same tool calls with the same results this many times.
    #[serde(deserialize_with = "watching::max_loops")]
    pub max_loops: Option<u64>,
    /// A shell command that `run` starts for each notification, with a JSON object on its stdin.
    pub notify: Option<String>,
    /// A URL to which `run` posts each notification.
    pub webhook: Option<String>,
    /// What to send notifications for: any of `failure`, `loop`, `limit`, `quota`, `success`,
    /// `default` and `all`.
    /// [default: everything but `success`]
    pub notify_on: Option<Vec<watching::NotifyOn>>,
    /// The collectors that `serve` runs, and that `collect` runs when it is given no subcommand.
    pub collect: Vec<CollectorConfig>,
    /// Further secrets to mask, and exceptions.
    pub mask: MaskConfig,
    /// The connection to a store on NATS JetStream.
    pub nats: NatsConfig,
    /// Your own prices for models, which override the built-in prices.
    pub prices: Prices,
    /// The settings of the server.
    pub serve: ServeConfig,
    /// Groups of streams that have their own limits and quotas.
    #[serde(with = "tenants")]
    pub tenants: Option<Tenants>,
    /// Further failures that `run` should recognise.
    pub signatures: Vec<SignatureConfig>,
}

/// The `[mask]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MaskConfig {
    /// Regular expressions for secrets. The first capture group is masked, or the whole match if
    /// there is no group.
    pub patterns: Vec<String>,
    /// Regular expressions for values or names that are not secret. Each must match a whole value
    /// or a whole name.
    pub exceptions: Vec<String>,
    /// The names of environment variables whose values are masked, like `--secret-env`.
    pub secret_env: Vec<String>,
    /// Files whose secrets are masked, like `--secret-file`.
    pub secret_files: Vec<PathBuf>,
}

/// The `[nats]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(not(feature = "jetstream"), allow(dead_code))]
pub struct NatsConfig {
    /// The NATS servers, as `nats://HOST:PORT` or `tls://HOST:PORT`, separated by commas.
    pub url: Option<String>,
    /// How many copies of the data a new store keeps.
    /// [default: {{default serve --replicas}}]
    pub replicas: Option<u8>,
    /// How many JetStream streams a new store is spread over.
    /// [default: {{count jetstream/layout.rs:DEFAULT_SHARDS}}]
    pub shards: Option<u16>,
    /// A NATS credentials file, which holds a user's JWT and seed.
    pub credentials: Option<PathBuf>,
    /// The certificate authority to trust, as PEM.
    /// [default: the system's authorities]
    pub tls_ca: Option<PathBuf>,
    /// A client certificate, as PEM. It requires `tls_key`.
    pub tls_cert: Option<PathBuf>,
    /// The private key of the client certificate, as PEM.
    pub tls_key: Option<PathBuf>,
}

impl Config {
    /// A file that the user named must exist; the default one need not.
    pub fn load(named: Option<&Path>) -> Result<Self> {
        let default =
            || Some(user_dir("XDG_CONFIG_HOME", ".config")?.join("tailspool/config.toml"));
        let Some(path) = named.map(Path::to_owned).or_else(default) else {
            return Ok(Self::default());
        };
        let wrong = |cause: String| Usage(format!("config file {}: {cause}", path.display()));
        let bytes = match read_at_most(&path, MAX_BYTES) {
            Ok(bytes) => bytes,
            Err(error) if named.is_none() && is_absent(&path, &error) => {
                tracing::info!(?path, "there is no config file");
                return Ok(Self::default());
            }
            Err(error) => return Err(wrong(format!("cannot read it: {error}")).into()),
        };
        tracing::info!(?path, "read the config file");
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| wrong("it is not UTF-8 text; save it as UTF-8".into()))?;
        let mut config: Self = toml::from_str(text).map_err(|error| {
            // The parser's own rendering quotes the line, which may hold a secret.
            let line_at = |at| 1 + bytes.iter().take(at).filter(|&&byte| byte == b'\n').count();
            let line = error.span().map(|span| line_at(span.start));
            let location = line.map(|line| format!("line {line}{}: ", key_on(text, line)));
            wrong(format!("{}{}", location.unwrap_or_default(), error.message()))
        })?;
        config.dir = config.dir.map(|dir| resolve(&path, &dir));
        config.collect.iter_mut().for_each(|it| it.source.resolve_paths(&|to| resolve(&path, to)));
        let Self { mask, serve, nats, .. } = &mut config;
        let of_serve = [&mut serve.tls_cert, &mut serve.tls_key];
        let of_nats =
            [&mut nats.credentials, &mut nats.tls_ca, &mut nats.tls_cert, &mut nats.tls_key];
        for file in of_serve.into_iter().chain(of_nats).flatten().chain(&mut mask.secret_files) {
            *file = resolve(&path, file);
        }
        Ok(config)
    }
}

/// A home that is not ours to enter, as after `su`, holds no config of ours.
fn is_absent(path: &Path, error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound || path.symlink_metadata().is_err()
}

fn key_on(text: &str, line: usize) -> String {
    let key = text.lines().nth(line - 1).and_then(|line| line.split_once('='));
    key.map(|(key, _)| format!(" ({})", key.trim())).unwrap_or_default()
}

/// A path in the file may start at the home directory; a relative one starts beside the file.
fn resolve(file: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => file.parent().unwrap_or(file).join(path),
    }
}

/// An XDG base directory. The specification has a relative one ignored.
pub fn user_dir(variable: &str, under_home: &str) -> Option<PathBuf> {
    let set = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    set.or_else(|| Some(std::env::home_dir()?.join(under_home)))
}
