//! The file of defaults. A flag beats the environment, which beats this.
//!
//! An unknown key is an error: a misspelt limit or secret pattern must not pass in silence.

use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use tailspool_journal::Tenants;

use crate::commands::collect;
use crate::commands::run::SignatureEntry;
use crate::input::read_at_most;
use crate::masking::MaskConfig;
use crate::output::Usage;
use crate::shared_store::NatsConfig;
use crate::units::{parse_age_limit, parse_size_limit};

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
    pub collect: Vec<collect::CollectorConfig>,
    pub mask: MaskConfig,
    pub nats: NatsConfig,
    pub serve: ServeConfig,
    #[serde(with = "crate::tenants")]
    pub tenants: Option<Tenants>,
    pub signatures: Vec<SignatureEntry>,
}

/// The `[serve]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(not(feature = "server"), allow(dead_code))]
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
            Err(error) if named.is_none() && is_absent(&path, &error) => return Ok(Self::default()),
            Err(error) => return Err(wrong(format!("cannot read it: {error}")).into()),
        };
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| wrong("it is not UTF-8 text; save it as UTF-8".into()))?;
        let mut config: Self = toml::from_str(text).map_err(|error| {
            // The parser's own rendering quotes the line, which may hold a secret.
            let line = error
                .span()
                .map(|span| 1 + bytes.iter().take(span.start).filter(|&&b| b == b'\n').count());
            let place = line.map(|line| format!("line {line}{}: ", key_on(text, line)));
            wrong(format!("{}{}", place.unwrap_or_default(), error.message()))
        })?;
        config.dir = config.dir.map(|dir| resolve(&path, &dir));
        config.collect.iter_mut().for_each(|entry| entry.resolve_paths(&|to| resolve(&path, to)));
        let files = config
            .mask
            .secret_files
            .iter_mut()
            .chain(&mut config.serve.tls_cert)
            .chain(&mut config.serve.tls_key)
            .chain(config.nats.files());
        files.for_each(|file| *file = resolve(&path, file));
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

/// Reads a value that is written as on the command line, or as a bare number.
pub fn parsed<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        toml::Value::Integer(number) => number.to_string(),
        other => format!("a {}", other.type_str()),
    };
    parse(&text).map(Some).map_err(D::Error::custom)
}

pub fn size_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    parsed(deserializer, parse_size_limit)
}

pub fn age_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    parsed(deserializer, parse_age_limit)
}
