//! `--store`: the commands that can keep their journal on NATS JetStream in place of the directory.

use std::sync::Arc;

use anyhow::Result;
use tailspool_journal::Store;

use crate::context::Context;
use crate::input::text_variable;
use crate::output::Usage;

const STORE_VARIABLE: &str = "TAILSPOOL_STORE";

#[derive(clap::Args)]
#[cfg_attr(not(feature = "jetstream"), allow(dead_code))]
pub struct StoreArgs {
    /// Use a store on NATS JetStream: nats://HOST:PORT or tls://HOST:PORT, with commas between
    /// servers [env: TAILSPOOL_STORE]
    #[arg(long = "store", value_name = "URL", global = true, help_heading = "NATS")]
    store_url: Option<String>,

    /// The number of JetStream replicas, when creating a store [default: 3 in a cluster, otherwise
    /// 1]
    #[arg(long, value_name = "N", global = true, help_heading = "NATS")]
    replicas: Option<u8>,

    /// The number of JetStream streams to spread the data over, when creating a store [default: 8]
    #[arg(long, value_name = "N", global = true, help_heading = "NATS")]
    shards: Option<u16>,
}

impl StoreArgs {
    #[cfg(feature = "server")]
    pub fn is_given(&self) -> bool {
        self.store_url.is_some()
    }

    /// None for the directory. `--dir` is a flag, and so beats the environment and the config file.
    pub fn url(&self, context: &Context) -> Option<String> {
        let ambient = || {
            let variable = text_variable(STORE_VARIABLE);
            variable.or_else(|| context.config.nats.url.clone()).filter(|_| !context.has_dir_flag)
        };
        self.store_url.clone().or_else(ambient)
    }

    /// A directory holds its own catalog. For a store on NATS, each machine has one in its cache.
    #[cfg(feature = "server")]
    pub fn catalog_dir(&self, context: &Context) -> Option<std::path::PathBuf> {
        let Some(url) = self.url(context) else { return Some(context.store().ok()?.catalog_dir()) };
        let cache = crate::config::user_dir("XDG_CACHE_HOME", ".cache")?;
        Some(cache.join("tailspool").join(format!("catalog-{}", tailspool_mcp::short_hash([url]))))
    }

    pub fn open(&self, context: &Context) -> Result<Arc<dyn Store>> {
        match self.url(context) {
            Some(url) => self.connect(&url, context),
            None if self.replicas.is_some() || self.shards.is_some() => Err(Usage(
                "--replicas and --shards only apply to a store on NATS; add --store".into(),
            )
            .into()),
            None => Ok(context.store()?.clone()),
        }
    }

    #[cfg(feature = "jetstream")]
    fn connect(&self, url: &str, context: &Context) -> Result<Arc<dyn Store>> {
        use tailspool_jetstream::{JetStreamStore, OpenError, Settings};

        use crate::config::key_pair::key_pair;

        let config = &context.config.nats;
        let half = "the config file needs both nats.tls_cert and nats.tls_key";
        let tls_identity = key_pair(config.tls_cert.clone(), config.tls_key.clone(), half)?;
        let settings = Settings {
            replicas: self.replicas.or(config.replicas),
            shards: self.shards.or(config.shards),
            credentials: config.credentials.clone(),
            tls_ca: config.tls_ca.clone(),
            tls_identity,
            max_store_size: context.max_store_size,
            enlarges_shards: context.config.max_store_size == Some(context.max_store_size),
            ..Settings::new(url)
        };
        match JetStreamStore::open(&settings) {
            Ok(store) => Ok(Arc::new(store)),
            Err(OpenError::Usage(message)) => Err(Usage(message).into()),
            Err(error) => Err(error.into()),
        }
    }

    #[cfg(not(feature = "jetstream"))]
    fn connect(&self, _: &str, _: &Context) -> Result<Arc<dyn Store>> {
        let lacking = "this tailspool was built without the `jetstream` feature; use one that has \
                       it, or give --dir";
        Err(Usage(lacking.into()).into())
    }
}
