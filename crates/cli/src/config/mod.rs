//! The file of defaults. A flag beats the environment, which beats this.
//!
//! An unknown key is an error: a misspelt limit or secret pattern must not pass in silence.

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
use crate::input::read_at_most;
use crate::output::Usage;

const MAX_BYTES: u64 = 4 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub dir: Option<PathBuf>,
    #[serde(deserialize_with = "size_limit")]
    pub max_size: Option<u64>,
    #[serde(deserialize_with = "age_limit")]
    pub max_age: Option<Duration>,
    #[serde(deserialize_with = "size_limit")]
    pub max_store_size: Option<u64>,
    pub plain_logs: bool,
    #[serde(deserialize_with = "watching::max_cost")]
    pub max_cost: Option<f64>,
    #[serde(deserialize_with = "watching::max_tokens")]
    pub max_tokens: Option<u64>,
    #[serde(deserialize_with = "watching::max_loops")]
    pub max_loops: Option<u64>,
    pub notify: Option<String>,
    pub webhook: Option<String>,
    pub notify_on: Option<Vec<watching::NotifyOn>>,
    pub collect: Vec<CollectorConfig>,
    pub mask: MaskConfig,
    pub nats: NatsConfig,
    pub prices: Prices,
    pub serve: ServeConfig,
    #[serde(with = "tenants")]
    pub tenants: Option<Tenants>,
    pub signatures: Vec<SignatureConfig>,
}

/// The `[mask]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MaskConfig {
    pub patterns: Vec<String>,
    pub exceptions: Vec<String>,
    pub secret_env: Vec<String>,
    pub secret_files: Vec<PathBuf>,
}

/// The `[nats]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(not(feature = "jetstream"), allow(dead_code))]
pub struct NatsConfig {
    pub url: Option<String>,
    pub replicas: Option<u8>,
    pub shards: Option<u16>,
    pub credentials: Option<PathBuf>,
    pub tls_ca: Option<PathBuf>,
    pub tls_cert: Option<PathBuf>,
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
