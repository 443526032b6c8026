//! The work on the store that no command waits for: the rest of a sweep, and repacking. Each is done
//! by a `tailspool prune` of its own, which outlives the command that started it.

use std::io;
use std::path::PathBuf;
use std::process::Child;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tailspool_common::units::parse_duration;
use tailspool_journal::Wake;
use tailspool_supervise::process::detached;

use crate::input::variable;
use crate::output::Usage;

const REPACK_VARIABLE: &str = "TAILSPOOL_REPACK_AFTER";
/// Whatever a script does next with the stream or the store's files is mostly done by then.
const DEFAULT_REPACK_AFTER: Duration = Duration::from_secs(5);
const NEVER: &str = "never";

/// How long a stream rests before it is repacked.
#[derive(Clone, Copy)]
pub struct RepackAfter(pub Option<Duration>);

impl RepackAfter {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text == NEVER {
            return Ok(Self(None));
        }
        let delay = parse_duration(text).map_err(|cause| format!("{cause}, or `{NEVER}`"))?;
        Ok(Self(Some(delay)))
    }

    pub fn choose(configured: Option<Self>) -> Result<Self> {
        let Some(text) = variable(REPACK_VARIABLE) else {
            return Ok(configured.unwrap_or(Self(Some(DEFAULT_REPACK_AFTER))));
        };
        let chosen = Self::parse(&text.to_string_lossy());
        Ok(chosen.map_err(|cause| Usage(format!("{REPACK_VARIABLE}: {cause}")))?)
    }
}

#[derive(Clone)]
pub struct Background {
    pub store_dir: PathBuf,
    pub repack_after: RepackAfter,
}

impl Background {
    pub fn finish_sweep(&self, limit: Option<u64>) {
        tracing::info!("left the rest of a sweep to another process");
        let limit = limit.map(|limit| format!("--max-store-size={limit}"));
        // If it cannot start, the next writer sweeps in a minute.
        let _ = self.prune("--sweep-only", limit.as_deref());
    }

    /// What starts the process that repacks. None if streams are not to be repacked.
    pub fn repack_starter(self) -> Option<Wake> {
        self.repack_after.0?;
        // It would be one of the agent's processes, and be ended with them. The run starts its own.
        if variable("TAILSPOOL_STREAM").is_some() {
            return Some(Arc::new(|| {}));
        }
        let waiter = Mutex::new(None::<JoinHandle<_>>);
        Some(Arc::new(move || {
            let mut waiter = waiter.lock();
            if waiter.as_ref().is_none_or(JoinHandle::is_finished) {
                let started = self.prune("--repack-only", None).and_then(|mut child| {
                    std::thread::Builder::new().name("repack".into()).spawn(move || child.wait())
                });
                *waiter = started
                    .inspect(|_| tracing::info!("left repacking to another process"))
                    .inspect_err(|cause| tracing::warn!(%cause, "cannot start repacking"))
                    .ok();
            }
        }))
    }

    fn prune(&self, job: &str, flag: Option<&str>) -> io::Result<Child> {
        let delay = self.repack_after.0.map(|delay| format!("{}ms", delay.as_millis()));
        let mut command = detached::command()?;
        command.args(["prune", job, "--config", "/dev/null"]).args(flag);
        command.arg("--dir").arg(&self.store_dir);
        command.env(REPACK_VARIABLE, delay.as_deref().unwrap_or(NEVER)).spawn()
    }
}
