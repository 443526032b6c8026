//! What every command starts from: the configuration and the store.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tailspool_journal::{FileStore, StreamName};

use crate::background::{Background, RepackAfter};
use crate::config::{Config, user_dir};
use crate::input::variable;
use crate::output::Usage;

const DEFAULT_MAX_STORE_SIZE: u64 = 4 << 30;
/// Enough for a sweep of any but a large store.
const SWEEP_GRACE: Duration = Duration::from_millis(25);

pub struct Context {
    pub config: Config,
    /// For a store that has no limit of its own.
    pub max_store_size: u64,
    pub repack_after: RepackAfter,
    pub has_dir_flag: bool,
    /// Neither a flag, the environment nor the config file names the store.
    #[cfg_attr(not(feature = "server"), allow(dead_code))]
    pub has_default_dir: bool,
    /// None if nothing says where it is, which only matters to commands that use it.
    store: Option<Arc<FileStore>>,
}

impl Context {
    pub fn new(dir: Option<PathBuf>, config: Option<&Path>) -> Result<Self> {
        // An agent's own calls find the default config file, which its run may not have been given.
        let is_guest = variable("TAILSPOOL_STREAM").is_some() && config.is_none() && dir.is_none();
        let config = Config::load(config)?;
        let own_limit = config.max_store_size.filter(|_| !is_guest);
        let no_lower = config.max_store_size.unwrap_or(0).max(DEFAULT_MAX_STORE_SIZE);
        let max_store_size = own_limit.unwrap_or(no_lower);
        let has_dir_flag = dir.is_some();
        let dir = dir
            .or_else(|| variable("TAILSPOOL_DIR").map(Into::into))
            .or_else(|| config.dir.clone());
        let has_default_dir = dir.is_none();
        let dir = dir.or_else(Self::default_dir);
        // Absolute, since a child that is told of it may change its directory.
        let dir = dir.map(|dir| std::path::absolute(&dir).unwrap_or(dir));
        let repack_after = RepackAfter::choose(config.repack_after)?;
        let store = dir.map(|dir| {
            tracing::info!(?dir, "the local store");
            let background = Background { store_dir: dir.clone(), repack_after };
            Arc::new(
                FileStore::new(dir)
                    .sweeping_to(max_store_size)
                    .repacking_by(background.repack_starter())
                    .with_limit(own_limit)
                    .with_tenants(config.tenants.clone().filter(|_| !is_guest)),
            )
        });
        Ok(Self { config, max_store_size, repack_after, has_dir_flag, has_default_dir, store })
    }

    pub fn default_dir() -> Option<PathBuf> {
        Some(user_dir("XDG_STATE_HOME", ".local/state")?.join("tailspool"))
    }

    pub fn store(&self) -> Result<&Arc<FileStore>> {
        let unplaced = "there is no home directory for the store; give --dir or set TAILSPOOL_DIR";
        self.store.as_ref().ok_or_else(|| Usage(unplaced.into()).into())
    }

    pub fn store_dir(&self) -> Option<&Path> {
        self.store.as_ref().map(|store| store.dir())
    }

    pub fn last_run(&self) -> Result<StreamName> {
        let store = self.store()?;
        store.last_run()?.ok_or_else(|| {
            anyhow::anyhow!(
                "nothing has been run with the store at {}; name a stream (`tailspool ls` lists \
                 them), or record one with `tailspool run -- COMMAND`",
                store.dir().display()
            )
        })
    }

    /// Our exit must not wait for a long sweep, nor may short runs leave it undone for ever. So a
    /// process of its own finishes it.
    pub fn hand_over_sweep(&self) {
        let Some(store) = self.store.as_ref().filter(|store| !store.await_sweep(SWEEP_GRACE))
        else {
            return;
        };
        let background =
            Background { store_dir: store.dir().into(), repack_after: self.repack_after };
        background.finish_sweep(store.known_limit());
    }
}
