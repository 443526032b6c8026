//! `-v` and `RUST_LOG`: our own `tracing` events, on stderr.
//!
//! Events hold names, counts and causes, and never a credential or recorded text. Those of our
//! libraries may, so they are never shown. With no subscriber an event costs one comparison.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use tailspool_mask::Rules;
use tailspool_parse::terminal::inert;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

use crate::input::{text_variable, variable};

/// The start of each of our crates' targets.
const OURS: &str = "tailspool";

/// `wraps` says that we start another program, which inherits `RUST_LOG`.
pub fn start(verbosity: u8, wraps: bool) {
    let targets = match verbosity {
        0 => text_variable("RUST_LOG").and_then(|directives| requested(&directives, wraps)),
        1 => Some(Targets::new().with_default(LevelFilter::INFO)),
        _ => Some(Targets::new().with_default(LevelFilter::DEBUG)),
    };
    let Some(targets) = targets else { return };
    let mut rules = Rules::builtin();
    for (name, value) in std::env::vars_os() {
        rules.add_variable(name.as_bytes(), value.as_bytes());
    }
    let lines = tracing_subscriber::fmt::layer().with_writer(Arc::new(Stderr(rules)));
    let only_ours = filter_fn(|metadata| metadata.target().starts_with(OURS));
    let subscriber = tracing_subscriber::registry().with(lines).with(targets).with(only_ours);
    let _ = tracing::subscriber::set_global_default(subscriber);
    tracing::info!(version = env!("CARGO_PKG_VERSION"), pid = std::process::id(), "started");
}

/// None if the directives are not meant for us.
fn requested(directives: &str, wraps: bool) -> Option<Targets> {
    // Inside a run the variable is the agent's, and so is our stderr.
    if variable("TAILSPOOL_STREAM").is_some() {
        return None;
    }
    let is_level =
        |directive: &str| !directive.is_empty() && directive.parse::<LevelFilter>().is_ok();
    let is_meant = |directive: &&str| directive.starts_with(OURS) || !wraps && is_level(directive);
    let is_understood = |directive: &&str| directive.parse::<Targets>().is_ok();
    let meant = directives.split(',').map(str::trim).filter(is_meant).filter(is_understood);
    Some(Vec::from_iter(meant).join(",")).filter(|meant| !meant.is_empty())?.parse().ok()
}

/// Each write is one event. A cause may quote a peer, so it is masked, and stays on its line.
struct Stderr(Rules);

impl Write for &Stderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = inert(&self.0.mask_str(String::from_utf8_lossy(event).trim_end())) + "\n";
        // There is nowhere to report a failure.
        let _ = io::stderr().write_all(line.as_bytes());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
