//! A `[[collect]]` table: its `kind`, the keys that all kinds have, and the kind's own.
//!
//! Each kind has one `Args`, which is read from flags and from a `[[collect]]` table alike.

pub mod agents;
#[cfg(feature = "docker")]
pub mod docker;
pub mod file;
#[cfg(feature = "kubernetes")]
pub mod kube;
#[cfg(feature = "openshell")]
pub mod openshell;
mod source;

use std::time::Duration;

use anyhow::Result;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use tailspool_journal::{Labels, WriterOptions};

pub use self::source::Source;
use super::values::{age_limit, size_limit};

pub struct CollectorConfig {
    pub source: Box<dyn Source>,
    labels: Labels,
    max_size: Option<u64>,
    max_age: Option<Duration>,
    pub plain_logs: Option<bool>,
}

#[derive(Deserialize)]
struct Table {
    /// The kind of collector: `"agents"`, `"file"`, `"kube"`, `"docker"` or `"openshell"`.
    kind: String,
    /// Labels to add to the collector's streams.
    #[serde(default)]
    labels: Labels,
    /// The most disk space that each of its streams may use.
    /// [default: the top-level `max_size`]
    #[serde(default, deserialize_with = "size_limit")]
    max_size: Option<u64>,
    /// How long each of its streams keeps its records.
    /// [default: the top-level `max_age`]
    #[serde(default, deserialize_with = "age_limit")]
    max_age: Option<Duration>,
    /// Declares that its streams contain no conversation.
    /// [default: the top-level `plain_logs`]
    plain_logs: Option<bool>,
    #[serde(flatten)]
    own: toml::Table,
}

fn source(kind: &str, own: toml::Table) -> Result<Box<dyn Source>, String> {
    type Read = fn(toml::Table) -> Result<Box<dyn Source>, String>;
    let kinds: &[(&str, Read)] = &[
        ("agents", read::<agents::Args>),
        ("file", read::<file::Args>),
        #[cfg(feature = "kubernetes")]
        ("kube", read::<kube::Args>),
        #[cfg(feature = "docker")]
        ("docker", read::<docker::Args>),
        #[cfg(feature = "openshell")]
        ("openshell", read::<openshell::Args>),
    ];
    let (_, read) = kinds.iter().find(|(name, _)| *name == kind).ok_or_else(|| {
        let names: Vec<_> = kinds.iter().map(|(name, _)| *name).collect();
        format!("{kind:?} is not a kind of collector: this build has {}", names.join(", "))
    })?;
    read(own)
}

fn read<T: Source + DeserializeOwned + 'static>(
    own: toml::Table,
) -> Result<Box<dyn Source>, String> {
    match own.try_into::<T>() {
        Ok(source) => Ok(Box::new(source)),
        Err(error) => Err(error.to_string().trim_end().replace('\n', " ")),
    }
}

impl<'de> Deserialize<'de> for CollectorConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Table { kind, labels, max_size, max_age, plain_logs, own } =
            Table::deserialize(deserializer)?;
        let source = source(&kind, own)
            .map_err(|cause| D::Error::custom(format!("[[collect]]: {cause}")))?;
        Ok(Self { source, labels, max_size, max_age, plain_logs })
    }
}

impl CollectorConfig {
    pub fn of(source: Box<dyn Source>) -> Self {
        Self { source, labels: Labels::new(), max_size: None, max_age: None, plain_logs: None }
    }

    /// Fills in what the flags left open.
    pub fn beneath(&self, flags: WriterOptions) -> WriterOptions {
        WriterOptions {
            max_size: flags.max_size.or(self.max_size),
            max_age: flags.max_age.or(self.max_age),
            labels: self.labels.clone().into_iter().chain(flags.labels).collect(),
            ..flags
        }
    }
}
